"""Scorers of a ranking: AUC, Gini, KS and average precision, from each class's histogram of the scores.

Each score of a pilot sample has a bin to itself, and so has each gap between two. So a scorer is
exact where the pilot is all the rows. Otherwise the rows in one gap count as tied, and a gap holds
about 1 / (pilot rows) of them.
"""

from collections.abc import Callable

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins, by_column, starts_of, tally
from gpuxai.kernels.device import Array, Tables
from gpuxai.methods.ratios import ratio
from gpuxai.methods.scoring.scorer import PilotRows, Scorer

Measured = tuple[float, np.ndarray, np.ndarray]
"""A score, and its gradients by the histograms of the negative and of the positive class."""


def auc(negative: np.ndarray, positive: np.ndarray) -> Measured:
    below, above = (ratio(np.cumsum(own) - own / 2, own.sum()) for own in (negative, positive[::-1]))
    score = float(ratio(below @ positive, positive.sum()))
    return score, ratio(above[::-1] - score, negative.sum()), ratio(below - score, positive.sum())


def gini(negative: np.ndarray, positive: np.ndarray) -> Measured:
    score, by_negative, by_positive = auc(negative, positive)
    return 2 * score - 1, 2 * by_negative, 2 * by_positive


def ks(negative: np.ndarray, positive: np.ndarray) -> Measured:
    first, second = (ratio(np.cumsum(own), own.sum()) for own in (negative, positive))
    at = int(np.abs(first - second).argmax())
    sign, below = np.sign(first[at] - second[at]), np.arange(len(first)) <= at
    slopes = ratio(below - first[at], negative.sum()), ratio(second[at] - below, positive.sum())
    return abs(first[at] - second[at]), sign * slopes[0], sign * slopes[1]


def average_precision(negative: np.ndarray, positive: np.ndarray) -> Measured:
    hits, chosen = (np.cumsum(own[::-1])[::-1] for own in (positive, negative + positive))
    precision, recalled = ratio(hits, chosen), ratio(positive, positive.sum())
    score = float(precision @ recalled)
    by_negative = -np.cumsum(ratio(recalled * precision, chosen))
    return (
        score,
        by_negative,
        by_negative + np.cumsum(ratio(recalled, chosen)) + ratio(precision - score, positive.sum()),
    )


class Ranking(Scorer):
    purpose = "ranking"

    def __init__(
        self, measure: Callable[..., Measured], average: str, classes: int, pilot: PilotRows, rounded: bool
    ) -> None:
        """`average` is "binary", or scikit-learn's "ovr" or "ovo", perhaps followed by "_weighted".

        If `rounded`, scores are compared in float32, so that sums of the same leaves in another order still tie.
        """
        self._measure, self._average, self._rounded = measure, average, rounded
        self._kinds = classes if average.startswith("ovo") else 2
        self._outputs, self._sets = pilot.responses.shape[:2]
        scores, kinds = self._flat(np, pilot.responses, pilot.classes[None])
        self._bins = Bins.isolating([np.unique(own) for own in scores])
        self._sizes = self._kinds * self._bins.sizes
        cells = [self._kinds * self._bins.encode_column(at, own) + kinds[at] for at, own in enumerate(scores)]
        totals = np.concatenate(
            [np.bincount(own, pilot.shares, size) for own, size in zip(cells, self._sizes, strict=True)]
        )
        self._tables = Tables(influence=self._evaluate(totals)[1], starts=starts_of(self._sizes)[:-1])

    def _flat(self, xp: Array, responses: Array, classes: Array) -> tuple[Array, Array]:
        """The scores, and which histogram each row is in, both shaped (outputs × sets, rows)."""
        scores = (responses.astype(np.float32) if self._rounded else responses).astype(np.float64)
        kinds = classes == xp.arange(self._outputs)[:, None] if self._average.startswith("ovr") else classes
        kinds = xp.broadcast_to(kinds.astype(np.int32)[:, None], scores.shape)
        return scores.reshape(-1, scores.shape[2]), kinds.reshape(-1, scores.shape[2])

    def _evaluate(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each set's score, and the gradients, laid out as the totals."""
        scores, gradients = np.zeros(self._sets), np.zeros_like(totals)
        for at, (own, slopes) in enumerate(
            zip(by_column(totals, self._sizes), by_column(gradients, self._sizes), strict=True)
        ):
            own, slopes = own.reshape(-1, self._kinds), slopes.reshape(-1, self._kinds)
            positive, masses = at // self._sets if self._average.startswith("ovo") else 1, own.sum(axis=0)
            others = [kind for kind in range(self._kinds) if kind != positive]
            for negative in others:
                share = 1 / (self._outputs * len(others))
                if self._average.endswith("weighted"):
                    both = (masses[positive] + masses[negative]) / (2 * len(others))
                    share = both if self._average.startswith("ovo") else masses[positive]
                score, by_negative, by_positive = self._measure(own[:, negative], own[:, positive])
                scores[at % self._sets] += share * score
                slopes[:, negative] += share * by_negative
                slopes[:, positive] += share * by_positive
        return scores, gradients

    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        device = batch.device
        scores, kinds = self._flat(device.xp, responses, batch.target)
        cells = self._kinds * self._bins.encode(device, scores) + kinds
        influence, starts = self._tables.on(device)
        merits = influence[cells + starts[:, None]].reshape(responses.shape).sum(axis=0)
        return tally(device, self._sizes, cells, batch.weights), merits, batch.present

    def scores(self, state: np.ndarray, weight: float) -> np.ndarray:
        if not all(own.reshape(-1, self._kinds).sum(axis=0).all() for own in by_column(state, self._sizes)):
            raise InputError("This scorer needs rows of every class, and y lacks one. Choose another scorer.")
        return self._evaluate(state / weight)[0]
