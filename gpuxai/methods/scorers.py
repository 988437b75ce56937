"""Scorers, by scikit-learn's names, for many sets of predictions at once.

Responses are shaped (outputs, sets, rows). Most scores are a weighted mean of a merit per row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins, by_column, starts_of, tally
from gpuxai.kernels.device import Array, Tables
from gpuxai.methods.arguments import one_of
from gpuxai.methods.census import Census
from gpuxai.models.model import Task


class Scorer(ABC):
    purpose = "value"
    """As in `Model.response_for`."""

    @abstractmethod
    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        """The state, each row's merit in each set (sets, rows), and its mass (1, rows).

        To first order, a score is the weighted sum of the merits over that of the masses, plus a
        constant. Intervals rest on that.
        """

    @abstractmethod
    def scores(self, state: np.ndarray, weight: float) -> np.ndarray: ...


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
    return batch.device.to_host((merits * batch.weights).sum(axis=1))


def predicted_class(xp: Any, responses: Array) -> Array:
    """The first of the most probable classes, as the libraries choose."""
    best, chosen = responses[0], xp.zeros(responses.shape[1:], np.int16)
    for k in range(1, len(responses)):
        chosen = xp.maximum(chosen, (responses[k] > best) * np.int16(k))
        best = xp.maximum(best, responses[k])
    return chosen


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


class Auc(Scorer):
    """From each class's histogram of the scores.

    Each score of a pilot sample has a bin to itself, and so has each gap between two. So the AUC
    is exact where the pilot is all the rows. Otherwise a pair in one gap counts as a tie, which
    moves the AUC by less than the gaps' mean share of the rows, about 1 / (pilot rows).
    """

    purpose = "ranking"

    def __init__(self, census: Census, pilot: dict[str, np.ndarray]) -> None:
        self._positive_share = float(census.target_moments[0].item())
        if not 1e-15 < self._positive_share < 1 - 1e-15:
            raise InputError("AUC is not defined, because y has one class only. Choose another scorer.")
        scores, positive = _rounded(pilot["responses"][0]), pilot["target"][0].astype(np.int32)
        self._bins = Bins.isolating([np.unique(row) for row in scores])
        self._sizes = 2 * self._bins.sizes
        # A row's merit is the share of the other class, in the pilot, that it is rightly ordered against.
        placements = []
        for at, (row, size) in enumerate(zip(scores, self._sizes, strict=True)):
            cells = 2 * self._bins.encode_column(at, row) + positive
            below = _shares_below(np.bincount(cells, pilot["weights"][0], size).reshape(-1, 2))
            placements.append(np.column_stack([1 - below[:, 1], below[:, 0]]))
        self._tables = Tables(placements=np.concatenate(placements), starts=starts_of(self._sizes)[:-1])

    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        device, share = batch.device, self._positive_share
        cells = 2 * self._bins.encode(device, _rounded(responses[0])) + batch.target.astype(np.int32)
        placements, starts = self._tables.on(device)
        mass = device.xp.where(batch.target == 1, 1 / share, 1 / (1 - share))
        return tally(device, self._sizes, cells, batch.weights), mass * placements[cells + starts[:, None]], mass

    def scores(self, state: np.ndarray, weight: float) -> np.ndarray:
        histograms = [cells.reshape(-1, 2) for cells in by_column(state, self._sizes)]
        return np.array([_shares_below(both)[:, 0] @ both[:, 1] / both[:, 1].sum() for both in histograms])


def _rounded(scores: Array) -> Array:
    """Sums of the same leaves in another order must still tie."""
    return scores.astype(np.float32).astype(np.float64)


def _shares_below(histograms: np.ndarray) -> np.ndarray:
    totals = histograms.sum(axis=0)
    return (np.cumsum(histograms, axis=0) - histograms / 2) / np.where(totals > 0, totals, 1)


CLASSIFIERS = "binary", "multiclass"
MERITS = {
    "accuracy": accuracy,
    "neg_log_loss": log_likelihood,
    "neg_mean_squared_error": less_squared_error,
    "neg_mean_absolute_error": less_absolute_error,
}
APPLIES_TO = {
    "accuracy": (*CLASSIFIERS, "multilabel"),
    "neg_log_loss": CLASSIFIERS,
    "roc_auc": ("binary",),
    "r2": ("regression",),
    "neg_mean_squared_error": ("regression",),
    "neg_mean_absolute_error": ("regression",),
}


def default_scorer(task: Task) -> str:
    return "r2" if task.kind == "regression" else "accuracy"


def check_scorer(name: Any, task: Task) -> str:
    fitting = [known for known, kinds in APPLIES_TO.items() if task.kind in kinds]
    if task.unit != "probability" and "neg_log_loss" in fitting:
        fitting.remove("neg_log_loss")
    return str(one_of(f"For this {task.kind} model, scoring", name, fitting))


def make_scorer(name: str, task: Task, census: Census, pilot: Callable[[], dict[str, np.ndarray]]) -> Scorer:
    if name in MERITS:
        return MeanMerit(MERITS[name], task, "decision" if name == "accuracy" else "value")
    return RSquared(census) if name == "r2" else Auc(census, pilot())
