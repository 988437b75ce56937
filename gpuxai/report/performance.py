"""How well the model does, and how its predictions and the outcomes are spread, from one prediction of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction, joined, total_weight
from gpuxai.kernels.bins import tally
from gpuxai.kernels.device import Array
from gpuxai.methods.census import Census
from gpuxai.methods.ratios import ratio
from gpuxai.methods.result import About
from gpuxai.methods.scoring.catalog import make_scorer, names_for
from gpuxai.methods.scoring.scorer import PilotRows, Scorer
from gpuxai.methods.study import Method, Study
from gpuxai.models.asks import AtPoints, no_points
from gpuxai.models.model import Model
from gpuxai.report.attempts import reason_of

METRICS = {
    "regression": ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"],
    "binary": [
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "ks",
        "average_precision",
        "neg_log_loss",
        "neg_brier_score",
    ],
    "multiclass": ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr", "neg_log_loss", "neg_brier_score"],
    "multilabel": ["accuracy"],
}
PILOT_CELLS, LEAST_PILOT_ROWS = 1 << 14, 1024
"""Over all outputs and segments. The pilot's predictions are the bins of the ranking metrics."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Performance:
    """Weighted, but for `class_rows`. What needs a target is empty or None without one."""

    n_rows: int
    counted_rows: int
    """Those with a positive weight."""
    metrics: dict[str, float]
    """By the scorers' names, with losses positive and without `neg_`."""
    undefined: dict[str, str]
    """The metrics that these rows do not define, with the reason."""
    prediction_mean: np.ndarray
    prediction_std: np.ndarray
    """(K,)"""
    outcome_mean: np.ndarray | None
    """(K,): of the target, or the share of the output's class."""
    class_rows: np.ndarray | None
    class_shares: np.ndarray | None
    """For each class, if a row has exactly one."""

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"metric": list(self.metrics), "value": list(self.metrics.values())})


@dataclass(frozen=True)
class _Pilot(Reduction):
    model: Model

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        predict = cache(lambda response: self.model.predict(batch, response)[:, None])
        arrays = {purpose: predict(self.model.response_for(purpose)) for purpose in ("decision", "ranking")}
        arrays |= {"target": batch.target, "weights": batch.weights}
        return {name: [batch.to_host(array)] for name, array in arrays.items()}


def pilot_rows(study: Study, segments: int = 1) -> int:
    return max(PILOT_CELLS // (study.model.outputs * segments), LEAST_PILOT_ROWS)


def pilot_of(study: Study, count: int) -> Callable[[str, int], PilotRows]:
    """As `make_scorer` takes it. One read of a sample serves every metric, and only if one asks."""

    @cache
    def rows() -> dict[str, np.ndarray]:
        (state,), _ = study.limited(count).run(_Pilot(study.model))
        return {name: joined(arrays) for name, arrays in state.items()}

    def pilot(purpose: str, histograms: int) -> PilotRows:
        weights = rows()["weights"][0]
        return PilotRows(rows()[purpose], rows()["target"][0].astype(np.int32), ratio(weights, weights.sum()))

    return pilot


class Scores(Method):
    def __init__(self, study: Study, census: Census, pilot: Callable[[str, int], PilotRows]) -> None:
        model, task = study.model, study.model.task
        self._model, self.unit, self.engine = model, task.unit, model.engine
        self._classes = len(task.classes) if study.layout.targets and task.kind != "multilabel" else 0
        self._scorers: dict[str, Scorer] = {}
        self._undefined: dict[str, str] = {}
        for name in METRICS[task.kind] if study.layout.targets else []:
            try:
                if name in names_for(task):
                    self._scorers[name] = make_scorer(name, model, census, pilot)
            except InputError as error:
                self._undefined[name] = reason_of(error)
        self.row_bytes = 64 * model.outputs
        purposes = "value", *(scorer.purpose for scorer in self._scorers.values())
        responses = map(model.response_for, purposes)
        self._predictions = {response: AtPoints(model, response, [], 0, no_points) for response in responses}
        self.asks = list(self._predictions.values())

    def _responses(self, batch: Batch, purpose: str) -> Array:
        return self._predictions[self._model.response_for(purpose)](batch)

    def _score(self, batch: Batch, scorer: Scorer) -> Any:
        """The scorer's state. One that overflows is NaN, which every merge keeps."""
        responses = self._responses(batch, scorer.purpose)
        try:
            return scorer.step(batch, responses)[0]
        except InputError:
            return np.full(1, np.nan)

    def step(self, batch: Batch) -> dict[str, Any]:
        device, weights = batch.device, batch.weights[0]
        predictions = self._responses(batch, "value")[:, 0].astype(np.float64)
        weight = float(weights.sum())
        mean = (predictions * weights).sum(axis=1) / (weight or 1)
        state = {
            "weight": weight,
            "counted": int((weights > 0).sum()),
            "sums": device.to_host(mean) * weight,
            "deviations": device.to_host(((predictions - mean[:, None]) ** 2 * weights).sum(axis=1)),
            "outcomes": device.to_host((batch.target * weights).sum(axis=1)),
            "scores": {name: self._score(batch, scorer) for name, scorer in self._scorers.items()},
        }
        if self._classes:
            sizes, codes = np.array([self._classes]), batch.target.astype(np.int32)
            state["classes"] = np.stack([tally(device, sizes, codes, own) for own in (batch.present, batch.weights)])
        return state

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        """Deviations are from each state's own mean, so that a large mean costs them no precision."""
        both = super().merge(first, second)
        if first["weight"] and second["weight"]:
            gap = first["sums"] / first["weight"] - second["sums"] / second["weight"]
            both["deviations"] += gap**2 * first["weight"] * second["weight"] / both["weight"]
        return both

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Performance:
        weight, metrics, undefined = total_weight(state["weight"]), {}, dict(self._undefined)
        for name, scorer in self._scorers.items():
            try:
                score = float(scorer.scores(state["scores"][name], weight)[0])
            except InputError:
                undefined[name] = "it needs rows of every class"
                continue
            if np.isfinite(score):
                metrics[name.removeprefix("neg_")] = 0 - score if name.startswith("neg_") else score
            else:
                undefined[name] = "it overflows, because some errors are too large"
        outputs, rows, shares = study.model.outputs, None, None
        outcomes = np.broadcast_to(state["outcomes"] / weight, outputs) if study.layout.targets else None
        if self._classes:
            rows, shares = state["classes"][0].astype(np.int64), state["classes"][1] / weight
            outcomes = shares[-outputs:]
        return Performance(
            n_rows=about["n_rows"],
            counted_rows=state["counted"],
            metrics=metrics,
            undefined=undefined,
            prediction_mean=state["sums"] / weight,
            prediction_std=np.sqrt(state["deviations"] / weight),
            outcome_mean=outcomes,
            class_rows=rows,
            class_shares=shares,
        )
