"""Permutation importance: how far the score falls when one column is shuffled over all rows."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import Reduction, joined
from gpuxai.kernels.device import Array
from gpuxai.methods.census import SAMPLE_ROWS, Census
from gpuxai.methods.donors import Shuffled
from gpuxai.methods.groups import Players, players_alone
from gpuxai.methods.intervals import Intervals
from gpuxai.methods.ratios import ratio
from gpuxai.methods.result import About, Result, renamed, tidy
from gpuxai.methods.scoring.catalog import check_scorer, make_scorer
from gpuxai.methods.scoring.scorer import PilotRows, Scorer
from gpuxai.methods.study import Method, Study

if TYPE_CHECKING:
    import pandas as pd

PILOT_CELLS = 1 << 22
"""A pilot has more than SAMPLE_ROWS rows where its histograms stay within this."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationImportance(Result):
    importances: np.ndarray
    """(F, R): the baseline score less the score after each shuffle."""
    baseline_score: float
    interval: np.ndarray
    """(F, 2): 95%, for the mean, over the sampling of rows and the shuffles together."""
    scoring: str
    groups: dict[Hashable, list[Hashable]]
    """The features of each group among `feature_names`."""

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
        from gpuxai.plots import axes, importance

        return axes.draw(importance.permutation_bars(self, max_features), ax)


class Scoring(Method):
    """What the sampled and the exact method share."""

    scorers: dict[str, Scorer]
    intervals: Intervals

    def __init__(self, study: Study, census: Census, scoring: Any, players: Players) -> None:
        if not study.layout.targets:
            raise InputError("Permutation importance needs the true outcomes. Give the Explainer y.")
        self._several = isinstance(scoring, list | tuple | set | dict) and len(scoring) > 0
        given = scoring.values() if isinstance(scoring, dict) else scoring if self._several else [scoring]
        names = [check_scorer(own, study.model.task) for own in given]
        self.asked = dict(zip(scoring if isinstance(scoring, dict) else names, given, strict=True))
        if len(self.asked) < len(set(given)):
            raise InputError("Two scorers have the same name. Give scoring as a dict from names to scorers.")
        self.unit, self.engine, self._players, self.weight = "", study.model.engine, players, census.weight

    @abstractmethod
    def outcome(self, name: str, state: dict[str, Any]) -> tuple[float, np.ndarray, dict[str, Any]]:
        """One scorer's baseline, its importances, and the state of its intervals."""

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Any:
        results = {}
        for name in self.scorers:
            baseline, importances, spread = self.outcome(name, state[name])
            change = "rise" if callable(self.asked[name]) else "drop"
            results[name] = PermutationImportance(
                importances=importances,
                baseline_score=baseline,
                interval=self.intervals.around(importances.mean(axis=1), spread),
                scoring=name,
                groups=dict(self._players.groups),
                **renamed(about, unit=f"{change} in {name}", feature_names=list(self._players.names)),
            )
        return results if self._several else next(iter(results.values()))


class Permutation(Scoring):
    def __init__(
        self, study: Study, census: Census, scoring: Any, repeats: int, players: Players | None = None
    ) -> None:
        players = players or players_alone(study)
        super().__init__(study, census, scoring, players)
        self._repeats, self._shuffled = repeats, Shuffled(study, census, players, repeats)
        self.intervals, self.row_bytes = Intervals(self._shuffled.counts, repeats), self._shuffled.row_bytes

        @cache
        def pilot(purpose: str, histograms: int) -> PilotRows:
            cells = histograms * (len(players.members) * repeats + 1)
            few = study.limited(max(PILOT_CELLS // cells, SAMPLE_ROWS))
            check_fits(
                200 * cells * few.table.rows, "This scorer's histograms", "Use fewer repeats, or another scorer."
            )
            state = few.run(Pilot(self._shuffled.within(few), purpose)).states[0]
            responses, target, weights = (joined(state[name]) for name in ("responses", "target", "weights"))
            return PilotRows(responses, target[0].astype(np.int32), ratio(weights[0], weights.sum()))

        self.scorers = {name: make_scorer(own, study.model, census, pilot) for name, own in self.asked.items()}
        self.attachments = self._shuffled.attachments
        self._shuffled.expect(scorer.purpose for scorer in self.scorers.values())
        self.asks, self.calls = list(self._shuffled.asks.values()), list(self._shuffled.calls.values())

    def step(self, batch: Batch) -> dict[str, Any]:
        shuffled = self._shuffled
        own, donors = (self.intervals.bands(batch, codes) for codes in (shuffled.own(batch), shuffled.donors(batch)))
        return {name: self._scored(batch, scorer, own, donors) for name, scorer in self.scorers.items()}

    def _scored(self, batch: Batch, scorer: Scorer, own_bands: Array, donor_bands: Array) -> Any:
        state, merits, mass = scorer.step(batch, self._shuffled.responses(batch, scorer.purpose))
        return {"scores": state, "spread": self.intervals.step(batch, own_bands, donor_bands, merits, mass)}

    def outcome(self, name: str, state: dict[str, Any]) -> tuple[float, np.ndarray, dict[str, Any]]:
        scores = self.scorers[name].scores(state["scores"], self.weight)
        return float(scores[-1]), (scores[-1] - scores[:-1]).reshape(-1, self._repeats), state["spread"]


class Pilot(Reduction):
    def __init__(self, shuffled: Shuffled, purpose: str) -> None:
        self.shuffled, self.purpose = shuffled, purpose
        shuffled.expect([purpose])
        self.row_bytes, self.attachments = shuffled.row_bytes, shuffled.attachments

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        arrays = {
            "responses": self.shuffled.responses(batch, self.purpose),
            "target": batch.target,
            "weights": batch.weights,
        }
        return {name: [batch.to_host(array)] for name, array in arrays.items()}
