"""Scorers of the confusion matrix: balanced accuracy, precision, recall and F1."""

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.bins import tally
from gpuxai.kernels.device import Array, Tables
from gpuxai.methods.ratios import ratio
from gpuxai.methods.scoring.scorer import PilotRows, Scorer, predicted_class

SHARES = {"precision": (0, 1), "recall": (1, 0), "f1": (0.5, 0.5)}
"""A class's score is its hits over a mix of its actual and its predicted rows."""


class Confusion(Scorer):
    purpose = "decision"

    def __init__(self, measure: str, average: str, classes: int, pilot: PilotRows) -> None:
        """`average` is scikit-learn's, or "balanced" for the mean over the classes that y has."""
        self._mix, self._average, self._classes = SHARES[measure], average, classes
        cells = pilot.classes * classes + predicted_class(np, pilot.responses)
        matrices = np.stack([np.bincount(own, pilot.shares, classes**2) for own in cells])
        self._tables = Tables(influence=self._evaluate(matrices)[1], starts=np.arange(len(cells)) * classes**2)

    def _evaluate(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each set's score, and its gradient by each cell (actual, predicted)."""
        matrices = matrices.reshape(-1, self._classes, self._classes)
        hits, actual, predicted = matrices.diagonal(axis1=1, axis2=2), matrices.sum(axis=2), matrices.sum(axis=1)
        base = self._mix[0] * actual + self._mix[1] * predicted
        counted = {
            "binary": np.arange(self._classes) + 0 * hits,
            "macro": actual + predicted > 0,
            "balanced": actual > 0,
            "weighted": actual,
        }[self._average]
        shares, each = ratio(counted, counted.sum(axis=1, keepdims=True)), ratio(hits, base)
        scores, by_hit = (shares * each).sum(axis=1), ratio(shares, base)
        by_actual = -by_hit * each * self._mix[0] + (each - scores[:, None]) * (self._average == "weighted")
        by_predicted = -by_hit * each * self._mix[1]
        return scores, by_hit[:, None] * np.eye(self._classes) + by_actual[:, :, None] + by_predicted[:, None]

    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        cells = batch.target.astype(np.int32) * self._classes + predicted_class(batch.device.xp, responses)
        influence, starts = self._tables.on(batch.device)
        state = tally(batch.device, np.full(len(cells), self._classes**2), cells, batch.weights)
        return state, influence[cells + starts[:, None]], batch.present

    def scores(self, state: np.ndarray, weight: float) -> np.ndarray:
        return self._evaluate(state / weight)[0]
