"""Scorers that are a weighted mean of each row's merit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.pieces import is_array
from gpuxai.errors import InputError
from gpuxai.kernels.device import Array
from gpuxai.methods.census import Census
from gpuxai.methods.scoring.scorer import Scorer, predicted_class
from gpuxai.models.model import Task


@dataclass(frozen=True)
class MeanMerit(Scorer):
    merit: Callable[[Any, Task, Array, Array], Array]
    task: Task
    purpose: str = "value"

    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        merits = self.merit(batch.device.xp, self.task, responses, batch.target[:, None]).astype(np.float64, copy=False)
        return _totals(batch, merits), merits, batch.present

    def scores(self, state: np.ndarray, weight: float) -> np.ndarray:
        return state / weight


def _totals(batch: Batch, merits: Array) -> np.ndarray:
    merits[:, batch.rows :] = 0  # a loss need not be finite on the padding
    totals = batch.device.to_host(batch.device.xp.einsum("sr,r->s", merits, batch.weights[0]))
    if not np.isfinite(totals).all():
        raise InputError("The score is not finite for some rows. Choose another, or mend the loss.")
    return totals


def accuracy(xp: Any, task: Task, responses: Array, target: Array) -> Array:
    if task.kind == "multiclass":
        return predicted_class(xp, responses) == target[0].astype(np.int16)
    return ((responses > 0.5) == (target == 1)).all(axis=0)


def log_likelihood(xp: Any, task: Task, responses: Array, target: Array) -> Array:
    if task.kind == "multiclass":
        chance = sum(response * (target[0] == k) for k, response in enumerate(responses))
    else:
        chance = xp.where(target[0] == 1, responses[0], 1 - responses[0])
    least = float(np.finfo(task.precision).eps)
    return xp.log(xp.clip(chance, least, 1 - least))


def less_squared_error(xp: Any, task: Task, responses: Array, target: Array) -> Array:
    return -((responses - target) ** 2).mean(axis=0)


def less_absolute_error(xp: Any, task: Task, responses: Array, target: Array) -> Array:
    return -abs(responses - target).mean(axis=0)


class RSquared(Scorer):
    """With several targets, the mean of theirs."""

    def __init__(self, census: Census) -> None:
        self._means, self._variances = census.target_moments
        if not (self._variances > 1e-28 * self._means**2).all():
            raise InputError("R² is not defined, because y is constant. Use scoring='neg_mean_squared_error'.")

    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        means, variances = map(batch.device.adopt, (self._means, self._variances))
        merits = -((responses - batch.target[:, None]) ** 2 / variances[:, None]).mean(axis=0)
        return _totals(batch, merits), merits, ((batch.target - means) ** 2 / variances).mean(axis=0, keepdims=True)

    def scores(self, state: np.ndarray, weight: float) -> np.ndarray:
        return 1 + state / weight


def less_brier_score(xp: Any, task: Task, responses: Array, target: Array) -> Array:
    if task.kind == "binary":
        return less_squared_error(xp, task, responses, target)
    return -sum((response - (target[0] == k).astype(np.float64)) ** 2 for k, response in enumerate(responses))


@dataclass(frozen=True)
class OwnLoss:
    """The user's `loss(y, prediction)`, of arrays with the rows first, on the device that does the work."""

    loss: Callable[[Array, Array], Array]

    def __call__(self, xp: Any, task: Task, responses: Array, target: Array) -> Array:
        def by_row(array: Array) -> Array:
            rows = xp.broadcast_to(array, (len(array), *responses.shape[1:])).reshape(len(array), -1).T
            return rows[:, 0].copy() if len(array) == 1 else rows.copy()

        truth = by_row(target.astype(np.int64) if task.classes else target)
        try:
            losses = self.loss(truth, by_row(responses))
        except TypeError as error:
            raise InputError(
                f"A function given as scoring is called as loss(y, prediction), and raised: {error}"
            ) from error
        if not is_array(losses) or losses.shape != truth.shape[:1]:
            raise InputError("A function given as scoring must return an array with one loss for each row.")
        return -losses.astype(np.float64).reshape(responses.shape[1:])
