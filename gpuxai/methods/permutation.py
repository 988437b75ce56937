"""Permutation importance: how far the score falls when one column is shuffled over all rows."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction, joined
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Tables
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.census import SAMPLE_ROWS, Census
from gpuxai.methods.intervals import Intervals
from gpuxai.methods.result import About, Result, tidy
from gpuxai.methods.scorers import check_scorer, default_scorer, make_scorer
from gpuxai.methods.study import Method, Study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationImportance(Result):
    importances: np.ndarray
    """(F, R): the baseline score less the score after each shuffle."""
    baseline_score: float
    interval: np.ndarray
    """(F, 2): 95%, for the mean, over the sampling of rows and the shuffles together."""
    scoring: str

    @property
    def importances_mean(self) -> np.ndarray:
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> np.ndarray:
        return self.importances.std(axis=1)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature, with a column for each repeat."""
        repeats = {f"repeat_{at}": values for at, values in enumerate(self.importances.T, 1)}
        summary = {"mean": self.importances_mean, "std": self.importances_std}
        return tidy(
            {"feature": self.feature_names}, **summary, low=self.interval[:, 0], high=self.interval[:, 1], **repeats
        )

    def plot(self, *, ax: Any = None, max_features: int = 20) -> Any:
        from gpuxai.plots.importance import permutation_bars

        return permutation_bars(self, ax, max_features)


class Shuffled:
    """Responses after each shuffle of each feature, and last without one."""

    def __init__(self, study: Study, census: Census, repeats: int) -> None:
        self._model, (self.bins, counts, values) = study.model, census.codebook
        self._shuffles = Shuffles(counts, repeats, study.seed)
        self._values = values and Tables(
            values=np.concatenate(values), starts=starts_of(self.bins.sizes)[:-1].repeat(repeats)
        )
        self.row_bytes = len(counts) * repeats * (32 + 8 * study.model.outputs)

    def donors(self, batch: Batch) -> Array:
        """Their codes, shaped (features × repeats, rows)."""
        return batch.shared(self, lambda: self._shuffles.donors(batch.device, batch.start, batch.values.shape[1]))

    def responses(self, batch: Batch, purpose: str) -> Array:
        def compute() -> Array:
            points = self.donors(batch)
            if self._values:
                values, starts = self._values.on(batch.device)
                points = values[points + starts[:, None]]
            return self._model.responses(batch, response, range(len(batch.values)), points)

        response = self._model.response_for(purpose)
        return batch.shared((self, response), compute)


@dataclass(frozen=True)
class Pilot(Reduction):
    """Keeps the scores that a ranking is made from."""

    shuffled: Shuffled

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        arrays = {
            "responses": self.shuffled.responses(batch, "ranking"),
            "target": batch.target,
            "weights": batch.weights,
        }
        return {name: [batch.to_host(array)] for name, array in arrays.items()}


class Permutation(Method):
    def __init__(self, study: Study, census: Census, scoring: Any, repeats: int) -> None:
        model, task = study.model, study.model.task
        if not study.layout.targets:
            raise InputError("Permutation importance needs the true outcomes. Give the Explainer y.")
        self._several = isinstance(scoring, list | tuple | set)
        wanted = scoring if self._several else [default_scorer(task) if scoring is None else scoring]
        names = [check_scorer(name, task) for name in wanted or [wanted]]
        self._repeats = whole_number("n_repeats", repeats, 1)
        self.unit, self.engine = "", model.engine
        self._shuffled = Shuffled(study, census, self._repeats)
        self._intervals = Intervals(census.codebook.counts, self._repeats)
        self._weight, self.row_bytes = census.weight, self._shuffled.row_bytes

        @cache
        def pilot() -> dict[str, np.ndarray]:
            (state,), _ = study.limited(SAMPLE_ROWS).run(Pilot(self._shuffled))
            return {name: joined(arrays) for name, arrays in state.items()}

        self._scorers = {name: make_scorer(name, task, census, pilot) for name in names}

    def step(self, batch: Batch) -> dict[str, Any]:
        shuffled = self._shuffled
        bands = [self._intervals.bands(batch, codes) for codes in (batch.codes(shuffled.bins), shuffled.donors(batch))]
        states = {}
        for name, scorer in self._scorers.items():
            state, merits, mass = scorer.step(batch, shuffled.responses(batch, scorer.purpose))
            states[name] = {"scores": state, "spread": self._intervals.step(batch, *bands, merits, mass)}
        return states

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Any:
        results = {}
        for name, scorer in self._scorers.items():
            scores = scorer.scores(state[name]["scores"], self._weight)
            importances = (scores[-1] - scores[:-1]).reshape(-1, self._repeats)
            results[name] = PermutationImportance(
                importances=importances,
                baseline_score=float(scores[-1]),
                interval=self._intervals.around(importances.mean(axis=1), state[name]["spread"]),
                scoring=name,
                **{**about, "unit": f"drop in {name}"},
            )
        return results if self._several else next(iter(results.values()))
