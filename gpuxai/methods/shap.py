"""SHAP values: each row's raw output, less the model's mean, shared out among the features."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import total_weight
from gpuxai.kernels.moments import interval, squared_deviations
from gpuxai.methods.attributing import Attributing, magnitudes
from gpuxai.methods.groups import Players
from gpuxai.methods.picking import strongest
from gpuxai.methods.points import WithRows, plotted_count, row_fields
from gpuxai.methods.question import Question
from gpuxai.methods.result import About, drop_single_output, renamed, tidy
from gpuxai.methods.row_store import RowStore, Waiting
from gpuxai.methods.study import Study
from gpuxai.methods.tails import Tails, merge_tails, tails_of

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_ROWS = 5000
PARTNER_ROWS = 500
PARTNER_CELLS = 1 << 18


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapRows(WithRows):
    values: np.ndarray
    """(m, F) or (m, F, K), float32."""
    base_values: np.ndarray
    """(m,) or (m, K). With a row's values, they add up to its raw output."""
    standard_errors: np.ndarray | None
    """Shaped as `values`, if they are estimates. None if they are exact."""
    background_rows: int | None
    """How many rows the values compare with. None for path-dependent values, which use the trees' covers."""
    groups: dict[Hashable, list[Hashable]]
    """The features of each group among `feature_names`."""

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for shap's own plots."""
        return explanation(self, self.values, self.base_values)

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 15) -> Any:
        return self.plot_beeswarm(ax=ax, output=output, max_features=max_features)

    def plot_beeswarm(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 15) -> Any:
        """For one output, by default the last."""
        from gpuxai.plots import axes, shap

        return axes.draw(shap.beeswarm(self, output, max_features), ax)

    def plot_dependence(
        self, feature: Hashable, *, ax: Any = None, output: Hashable | None = None, color: Hashable | None = None
    ) -> Any:
        """A feature's SHAP values against its values, coloured by `color`, or else by its strongest partner."""
        from gpuxai.plots import axes, shap

        return axes.draw(shap.dependence(self, feature, output, color), ax)


def explanation(result: WithRows, values: np.ndarray, base_values: np.ndarray) -> Any:
    import shap

    return shap.Explanation(
        values.copy(),
        base_values.copy(),
        data=result.data.copy(),
        display_data=result.labelled_data() if any(result.levels) else None,
        feature_names=[str(name) for name in result.feature_names],
        output_names=list(result.output_names) if base_values.ndim > 1 and values.ndim == 3 else None,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapValues(ShapRows):
    def _beginning(self, count: int) -> Self:
        return replace(self, rows=self.rows[:count], values=self.values[:count])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each row and output, and a column for each feature."""
        import pandas as pd

        values = np.atleast_3d(self.values).swapaxes(1, 2).reshape(-1, len(self.feature_names))
        several = len(self.output_names) > 1
        index = pd.MultiIndex.from_product([self.rows, self.output_names]) if several else pd.Index(self.rows)
        return pd.DataFrame(values, index.set_names(["row", "output"][: 1 + several]), self.feature_names, copy=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapSummary(ShapRows):
    """`mean_abs` and `tails` are of every row. `rows`, `data` and `values` are a seeded sample, for plots."""

    mean_abs: np.ndarray
    """(F,) or (F, K)."""
    interval: np.ndarray
    """(F, 2) or (F, K, 2): 95%, for the sampling of rows."""
    partners: np.ndarray
    """(F, K): the feature with which each interacts most on a seeded sample, or -1 for none."""
    tails: Tails
    path: Path | None = None
    """The Parquet folder with every row's values, if one was asked for."""

    def to_frame(self) -> "pd.DataFrame":
        mean_abs = self.mean_abs.reshape(len(self.feature_names), -1)
        bounds = self.interval.reshape(*mean_abs.shape, 2)
        return tidy(
            {"feature": self.feature_names, "output": self.output_names},
            mean_abs=mean_abs,
            low=bounds[..., 0],
            high=bounds[..., 1],
        )

    def plot_importance(self, *, ax: Any = None, max_features: int = 20) -> Any:
        """Mean |SHAP|, stacked by output."""
        from gpuxai.plots import axes, importance

        return axes.draw(importance.shap_bars(self, max_features), ax)


class Values(Attributing):
    def __init__(self, study: Study, question: Question) -> None:
        super().__init__(study, question)
        columns = study.layout.names[: len(study.layout.features)]
        data = np.dtype(np.float32 if study.table.is_float32(columns) else np.float64)
        size = study.table.rows * (
            4 * self.cells * (1 + self.attribution.estimated) + data.itemsize * self.features + 8 * (self.outputs + 1)
        )
        way_out = "Stream them to a Parquet folder with out=, or use shap_summary."
        check_fits(size, f"The SHAP values of {study.table.rows:,} rows", way_out)
        self._store = RowStore(study.table.rows, data=data)

    def step(self, batch: Batch) -> Waiting:
        return self._store.put(batch, self.rows(batch))

    def finish(self, state: Waiting, about: About, study: Study) -> ShapValues:
        return ShapValues(
            **self.row_results(self._store.finish(state)),
            **row_fields(study, self.players),
            **renamed(about, feature_names=list(self.players.names)),
        )


class NoSummary(Attributing):
    """For values that are only written."""

    def step(self, batch: Batch) -> int:
        return 0

    def finish(self, state: int, about: About, study: Study) -> None:
        return None


class Summary(Attributing):
    def __init__(self, study: Study, question: Question) -> None:
        super().__init__(study, question)
        self._picked = study.sample(plotted_count(SUMMARY_ROWS, self.cells))
        self._partners = Partners(study, self.players) if study.model.bins else None

    def step(self, batch: Batch) -> dict[str, Any]:
        return {
            "moments": magnitudes(batch, self.values(batch)),
            "weights": batch.weight_sums(),
            "strengths": self._partners.step(batch) if self._partners else 0.0,
            "rows": self.sampled(batch, self._picked),
            "tails": [tails_of(batch, self.values(batch), self.data(batch))],
        }

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return super().merge(first, second) | {"tails": [merge_tails(*first["tails"], *second["tails"])]}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> ShapSummary:
        none = np.full((self.features, self.outputs), -1)
        weight, squared_weights = state["weights"]
        means = state["moments"][0] / total_weight(weight)
        variances = squared_deviations(state["moments"], means, squared_weights) / weight**2
        return ShapSummary(
            mean_abs=drop_single_output(means),
            interval=interval(drop_single_output(means), drop_single_output(variances)),
            partners=self._partners.finish(state["strengths"], about, study) if self._partners else none,
            tails=state["tails"][0],
            **self.row_results({name: np.concatenate(pieces) for name, pieces in state["rows"].items()}),
            **row_fields(study, self.players, self._picked),
            **renamed(about, feature_names=list(self.players.names)),
        )


class Partners(Attributing):
    """With which feature each interacts most, on a seeded sample. In a very wide model, among those that gain most."""

    def __init__(self, study: Study, players: Players) -> None:
        count, gains = len(players.names), np.bincount(players.of_feature, study.model.impurity())
        leading = strongest(gains, max(PARTNER_CELLS // (count * study.model.outputs), 4))
        wanted = np.isin(np.arange(count), leading)
        super().__init__(study, Question.of(study, players, wanted_pairs=wanted | wanted[:, None]))
        self._picked = study.sample(plotted_count(PARTNER_ROWS, self.cells))

    def step(self, batch: Batch) -> Any:
        if not len(picked := batch.among(self._picked)):
            return 0.0
        few = batch.take(picked)
        return magnitudes(few, self.values(few))[0, self.features :]

    def finish(self, state: np.ndarray, about: About, study: Study) -> np.ndarray:
        """Shaped (F, K), with -1 for a feature that interacts with none."""
        partners, (first, second) = np.full((self.features, self.outputs), -1), self.attribution.pairs.T
        own, other = np.concatenate([first, second]), np.concatenate([second, first])
        for output, strengths in enumerate(np.concatenate([state, state]).T):
            order = np.lexsort((other, -strengths))[: np.count_nonzero(strengths)]
            features, best = np.unique(own[order], return_index=True)
            partners[features, output] = other[order][best]
        return partners
