"""Conditional (observational) SHAP of any model, after Aas, Jullum and Løland (2021).

A coalition's worth is the mean response when the unknown features are drawn given the known ones,
from a Gaussian copula fitted to the background. With the features in some order, their normal
scores are L·ε for a Cholesky factor L and independent ε. Knowing the first k features fixes the
first k of ε, so one draw of the rest serves every step of an ordering.

Each sample is an ordering and its reverse, each with a draw and its mirror image. The spread of
the samples gives the standard errors. Categories are ranked in the order of their levels, and
missing values rank lowest.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins, starts_of
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.device import Array, Device, Tables
from gpuxai.models.model import Estimate, Game, Model

BACKGROUND_ROWS = 10_000
SAMPLES = 64
RIDGE = 1e-6
"""Lets a column be an exact function of others."""


class Copula:
    def __init__(self, values: np.ndarray, shares: np.ndarray) -> None:
        """From a background's values (features, rows) and its rows' shares."""
        values, shares = values[:, shares > 0], shares[shares > 0]
        distinct, middles, thresholds, scores = [], [], [], np.empty(values.shape)
        for at, column in enumerate(np.nan_to_num(values, nan=-np.inf)):
            own, places = np.unique(column, return_inverse=True)
            masses = np.bincount(places, shares)
            middles.append(ndtri(np.cumsum(masses) - masses / 2))
            thresholds.append(ndtri(np.cumsum(masses)[:-1].clip(max=1)))
            distinct.append(own)
            scores[at] = middles[-1][places]
        centered = scores - (scores @ shares)[:, None]
        covariance = (centered * shares) @ centered.T
        spreads = np.sqrt(covariance.diagonal()).clip(1e-12)
        self.correlation = (covariance / spreads / spreads[:, None] + RIDGE * np.eye(len(values))) / (1 + RIDGE)
        np.fill_diagonal(self.correlation, 1)
        self._by_value, self._by_score = Bins([own[1:] for own in distinct]), Bins(thresholds)
        self._tables = Tables(
            scores=np.concatenate([np.append(own[0], own) for own in middles]),
            values=np.concatenate([np.append(np.nan, np.where(own == -np.inf, np.nan, own)) for own in distinct]),
            starts=starts_of(self._by_value.sizes)[:-1],
        )

    def scores(self, device: Device, values: Array) -> Array:
        scores, _, starts = self._tables.on(device)
        return scores[self._by_value.encode(device, values) + starts[:, None]]

    def values(self, device: Device, scores: Array) -> Array:
        """Values that the background has. Both are Columns."""
        _, values, starts = self._tables.on(device)
        return values[self._by_score.encode(device, scores) + starts[:, None]]


class Conditional(Estimate):
    estimated = True

    def __init__(self, model: Model, game: Game) -> None:
        if game.engine == "xgboost":
            raise InputError('engine="xgboost" has no conditional SHAP. Use "auto".')
        background = game.background or game.sample(BACKGROUND_ROWS)
        self._model, self._players, self._size, self._seed = model, game.players, game.size, game.seed
        self.engine, self.unit = model.engine, model.task.unit_of(model.shap_response)
        self._copula, self.background_rows = Copula(*background.gather()), background.rows
        self.row_bytes = 64 * len(model.features) * (game.size + 1)
        device = choose_device(model.only_device or "cpu")
        nothing = Batch.of(device, np.full((len(model.features), 1), np.nan))
        worths = [self._worths(nothing, *order, steps=1) for sample in range(SAMPLES) for order in self._orders(sample)]
        self.base_values = np.mean([device.to_host(worth)[:, 0, 0] for worth in worths], axis=0)

    def _orders(self, sample: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each player's place, with the noise for each feature's."""
        random = np.random.default_rng([self._seed, sample])
        places, noise = random.permutation(self._size), random.normal(size=(2, len(self._players)))
        return [(places, noise[0]), (self._size - 1 - places, noise[1])]

    def _worths(self, batch: Batch, places: np.ndarray, noise: np.ndarray, steps: int) -> Array:
        """As the first 0, 1, ... players become known: (outputs, steps, rows)."""
        device, xp, rows = batch.device, batch.device.xp, batch.rows
        turn = places[self._players]
        order = np.argsort(turn, kind="stable")
        lower = np.linalg.cholesky(self._copula.correlation[np.ix_(order, order)])
        back = np.argsort(order)
        inverse = solve_triangular(lower, np.eye(len(order)), lower=True)[np.ix_(back, back)]
        scores = batch.shared(self._copula, lambda: self._copula.scores(device, batch.values))
        fixed, known = device.adopt(inverse) @ scores[:, :rows], device.adopt(turn[:, None] < np.arange(steps))
        draws = device.adopt(noise[:, None, None, None] * np.array([1.0, -1.0])[:, None, None])
        innovations = xp.where(known[:, None, :, None], fixed[:, None, None], draws)
        drawn = device.columns(device.adopt(lower[np.ix_(back, back)]) @ innovations.reshape(len(order), -1))
        values = self._copula.values(device, drawn)[:, : 2 * steps * rows].reshape(innovations.shape)
        values = xp.where(known[:, None, :, None], batch.values[:, None, None, :rows], values)
        mixed = Batch.of(device, values.reshape(len(order), -1))
        responses = self._model.predict(mixed, self._model.shap_response)[:, : mixed.rows]
        return responses.reshape(-1, 2, steps, rows).mean(axis=1, dtype=np.float64)

    def _estimate(self, batch: Batch) -> Array:
        xp = batch.device.xp
        totals = xp.zeros((2, self._model.outputs, self._size, batch.values.shape[1]))
        for sample in range(SAMPLES):
            gains = 0
            for places, noise in self._orders(sample):
                worths = self._worths(batch, places, noise, self._size + 1)
                gains = gains + (worths[:, places + 1] - worths[:, places]) / 2
            totals[0, ..., : batch.rows] += gains / SAMPLES
            totals[1, ..., : batch.rows] += gains**2 / SAMPLES
        totals[1] = xp.sqrt(xp.maximum(totals[1] - totals[0] ** 2, 0) / (SAMPLES - 1))
        return totals.astype(np.float32)
