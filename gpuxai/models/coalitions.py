"""SHAP values of any model, from its responses to mixtures of a row and a background row.

A coalition's worth is the mean response when its features come from the row and the others from
the background. With few features every coalition is tried, and the values are exact. With more,
each background row gets its own random orderings of the features, each with its reverse: that is
exact for interactions of up to two features, and always adds up. The spread between a background
row's orderings gives the standard errors.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.device import Array
from gpuxai.models.model import Estimate, Game

if TYPE_CHECKING:
    from gpuxai.models.called import CalledModel

BACKGROUND_ROWS = 100
MOST_ENUMERATED = 10
LEAST_ORDERINGS = 200
CALL_CELLS = 1 << 19
"""In the matrix of one call: enough to hide a call's overhead, and few enough to stay in cache."""


class Coalitions(Estimate):
    def __init__(self, model: "CalledModel", game: Game) -> None:
        self._model, self._size = model, game.size
        self._players = game.players[model.stages.sources]
        self.engine, self.unit = model.engine, model.task.unit
        (values, weights), self._seed = (game.background or game.sample(BACKGROUND_ROWS)).gather(), game.seed
        self._background, self._weights = model.stages.matrix(values), weights
        self.background_rows, self.estimated = len(weights), self._size > MOST_ENUMERATED
        device = choose_device(model.only_device or "cpu")
        self.base_values = device.to_host(model.call(device.adopt(self._background.copy()), "auto")) @ self._weights
        self._orderings = max(2, math.ceil(LEAST_ORDERINGS / len(weights)))
        coalitions = 2 * self._orderings * (self._size + 1) if self.estimated else 2**self._size
        self.row_bytes = 40 * model.outputs * coalitions

    def _estimate(self, batch: Batch) -> Array:
        xp, matrix = batch.device.xp, self._model.stages.matrix(batch.values[:, : batch.rows])
        totals = xp.zeros((2, self._model.outputs, batch.values.shape[1], self._size))
        for at, weight in enumerate(self._weights.tolist()):
            values, variances = (self._sampled if self.estimated else self._enumerated)(batch, matrix, at)
            totals[0, :, : batch.rows] += weight * values
            totals[1, :, : batch.rows] += weight**2 * variances
        totals[1] = xp.sqrt(totals[1])
        return xp.ascontiguousarray(totals.swapaxes(2, 3), dtype=np.float32)

    def _enumerated(self, batch: Batch, matrix: Array, at: int) -> tuple[Array, float]:
        count = self._size
        known = (np.arange(2**count) >> np.arange(count)[:, None]) & 1 == 1
        chance = np.array([1 / (count * math.comb(count - 1, others)) for others in range(count)])
        shares = np.where(known, 1, -1) * chance[known.sum(axis=0) - known]
        worth = self._worth(batch, matrix, at, known)
        return (worth - worth[..., :1]) @ batch.device.adopt(shares.T), 0.0

    def _sampled(self, batch: Batch, matrix: Array, at: int) -> tuple[Array, Array]:
        count, random = self._size, np.random.default_rng([self._seed, at])
        places = random.permuted(np.tile(np.arange(count), (self._orderings, 1)), axis=1)
        places = np.stack([places, count - 1 - places])
        known = np.moveaxis(places, 2, 0)[..., None] < np.arange(count + 1)
        worth = self._worth(batch, matrix, at, known.reshape(count, -1))
        before = batch.device.adopt(places + (count + 1) * np.arange(2 * self._orderings).reshape(2, -1, 1))
        gains = (worth[..., before + 1] - worth[..., before]).mean(axis=2)
        return gains.mean(axis=2), gains.var(axis=2, ddof=1) / self._orderings

    def _worth(self, batch: Batch, matrix: Array, at: int, known: np.ndarray) -> Array:
        """Shaped (outputs, rows, coalitions), for `known` shaped (players, coalitions)."""
        device, model = batch.device, self._model
        mask, other = device.adopt(known[self._players, None]), device.adopt(self._background[:, at, None, None])
        worth = device.xp.empty((model.outputs, batch.rows, known.shape[1]))
        for first in range(0, batch.rows, step := max(CALL_CELLS // mask.size, 1)):
            mixtures = device.xp.where(mask, matrix[:, first : first + step, None], other)
            responses = model.call(mixtures.reshape(len(matrix), -1), "auto")
            worth[:, first : first + step] = responses.reshape(model.outputs, -1, known.shape[1])
        return worth
