"""Permutation importance: how far the score falls when one column is shuffled over all rows."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction, joined
from gpuxai.kernels.device import Array
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.census import SAMPLE_ROWS, Census
from gpuxai.methods.intervals import Intervals
from gpuxai.methods.result import About, Result, tidy
from gpuxai.methods.scorers import check_scorer, default_scorer, make_scorer
from gpuxai.methods.study import Method, Study
from gpuxai.models.model import Model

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


@dataclass(frozen=True)
class Shuffled(Reduction):
    """Responses after each shuffle of each feature, and last without one. As a reduction, it keeps them."""

    model: Model
    shuffles: Shuffles

    @property
    def row_bytes(self) -> int:  # type: ignore[override]
        return self.shuffles.features * self.shuffles.repeats * (48 + 16 * self.model.outputs)

    def __call__(self, batch: Batch) -> tuple[Array, Array]:
        donors = self.shuffles.donors(batch.device, batch.start, batch.values.shape[1])
        return donors, self.model.responses(batch, "auto", range(self.shuffles.features), donors)

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        arrays = {"responses": self(batch)[1], "target": batch.target, "weights": batch.weights}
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
        self._shuffled = Shuffled(model, Shuffles(census.code_counts, self._repeats, study.seed))
        self._intervals = Intervals(census.code_counts, self._repeats)
        self._weight, self.row_bytes = census.weight, self._shuffled.row_bytes

        @cache
        def pilot() -> dict[str, np.ndarray]:
            (state,), _ = study.limited(SAMPLE_ROWS).run(self._shuffled)
            return {name: joined(arrays) for name, arrays in state.items()}

        self._scorers = {name: make_scorer(name, task, census, pilot) for name in names}

    def step(self, batch: Batch) -> dict[str, Any]:
        donors, responses = self._shuffled(batch)
        bands = [self._intervals.bands(batch, codes) for codes in (self._shuffled.model.codes(batch), donors)]
        states = {}
        for name, scorer in self._scorers.items():
            state, merits, mass = scorer.step(batch, responses)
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
