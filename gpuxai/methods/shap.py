"""SHAP values: each row's raw output, less the model's mean, shared out among the features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.bins import sum_magnitudes
from gpuxai.kernels.device import Array
from gpuxai.methods.arguments import one_of
from gpuxai.methods.points import WithRows, plotted_count, row_fields, stack_rows
from gpuxai.methods.result import About, drop_single_output, tidy
from gpuxai.methods.study import Method, Study, check_fits, total_weight
from gpuxai.methods.tails import Tails, merge_tails, tails_of
from gpuxai.models.model import Attribution

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_ROWS = 5000
PARTNER_ROWS = 500


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapRows(WithRows):
    values: np.ndarray
    """(m, F) or (m, F, K), float32."""
    base_values: np.ndarray
    """(m,) or (m, K). With a row's values, they add up to its raw output."""

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for shap's own plots."""
        return explanation(self, self.values, self.base_values)

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 15) -> Any:
        return self.plot_beeswarm(ax=ax, output=output, max_features=max_features)

    def plot_beeswarm(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 15) -> Any:
        """For one output, by default the last."""
        from gpuxai.plots.shap import beeswarm

        return beeswarm(self, ax, output, max_features)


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
    partners: np.ndarray
    """(F, K): the feature with which each interacts most on a seeded sample, or -1 for none."""
    tails: Tails

    def to_frame(self) -> "pd.DataFrame":
        mean_abs = self.mean_abs.reshape(len(self.feature_names), -1)
        return tidy({"feature": self.feature_names, "output": self.output_names}, mean_abs=mean_abs)

    def plot_importance(self, *, ax: Any = None, max_features: int = 20) -> Any:
        """Mean |SHAP|, stacked by output."""
        from gpuxai.plots.importance import shap_bars

        return shap_bars(self, ax, max_features)

    def plot_dependence(
        self, feature: Hashable, *, ax: Any = None, output: Hashable | None = None, color: Hashable | None = None
    ) -> Any:
        """A feature's SHAP values against its values, coloured by `color`, or else by its strongest partner."""
        from gpuxai.plots.shap import dependence

        return dependence(self, feature, ax, output, color)


class Attributing(Method):
    """What the SHAP methods share."""

    def __init__(self, study: Study, engine: str, wanted_pairs: np.ndarray | None = None) -> None:
        self.attribution = study.model.attribution(
            one_of("engine", engine, ["auto", "gpuxai", "xgboost"]), wanted_pairs
        )
        self.unit, self.engine = self.attribution.unit, self.attribution.engine
        self.features, self.outputs = len(study.layout.features), study.model.outputs
        self.cells = self.outputs * (self.features + len(self.attribution.pairs))
        self.row_bytes = max(12 * self.cells, self.attribution.row_bytes)

    def base_values(self, rows: int) -> np.ndarray:
        return drop_single_output(np.tile(self.attribution.base_values, (rows, 1)))


def by_row(batch: Batch, array: Array, picked: np.ndarray | None = None) -> np.ndarray:
    """A host copy with the axes reversed, so that the rows come first."""
    rows = array[..., : batch.rows] if picked is None else array[..., batch.device.adopt(picked)]
    return batch.device.to_host(batch.device.xp.ascontiguousarray(rows.T))


def magnitudes(batch: Batch, values: Array) -> np.ndarray:
    """The weighted sum of |value| over the rows, shaped (cells, outputs)."""
    return sum_magnitudes(batch.device, values.reshape(-1, values.shape[2]), batch.weights).reshape(values.shape[:2]).T


class Values(Attributing):
    def __init__(self, study: Study, engine: str) -> None:
        super().__init__(study, engine)
        size = study.table.rows * (4 * self.cells + 8 * (self.features + self.outputs + 1))
        check_fits(size, f"The SHAP values of {study.table.rows:,} rows", "Use shap_summary, or max_rows.")

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        return {"values": [by_row(batch, self.attribution(batch))], "data": [by_row(batch, batch.values)]}

    def finish(self, state: dict[str, list[np.ndarray]], about: About, study: Study) -> ShapValues:
        values, data = drop_single_output(stack_rows(state["values"])), stack_rows(state["data"])
        return ShapValues(
            values=values, base_values=self.base_values(len(data)), data=data, **row_fields(study), **about
        )


class Summary(Attributing):
    def __init__(self, study: Study, engine: str) -> None:
        super().__init__(study, engine)
        self._picked = study.sample(plotted_count(SUMMARY_ROWS, self.cells))
        self._pairs: Attribution = study.model.attribution("auto", np.ones((self.features,) * 2, bool))
        self._paired = study.sample(plotted_count(PARTNER_ROWS, self.cells + self.outputs * len(self._pairs.pairs)))

    def step(self, batch: Batch) -> dict[str, Any]:
        values, picked = self.attribution(batch), batch.among(self._picked)
        strengths: Any = 0.0
        if len(paired := batch.among(self._paired)):
            few = batch.take(paired)
            strengths = magnitudes(few, self._pairs(few))[self.features :]
        return {
            "sums": magnitudes(batch, values),
            "weight": float(batch.weights.sum()),
            "strengths": strengths,
            "values": [by_row(batch, values, picked)],
            "data": [by_row(batch, batch.values, picked)],
            "tails": [tails_of(batch, values)],
        }

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return super().merge(first, second) | {"tails": [merge_tails(*first["tails"], *second["tails"])]}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> ShapSummary:
        strengths = np.zeros((self.features, self.features, self.outputs))
        first, second = self._pairs.pairs.T
        strengths[first, second] = strengths[second, first] = state["strengths"]
        return ShapSummary(
            mean_abs=drop_single_output(state["sums"] / total_weight(state["weight"])),
            partners=np.where(strengths.any(axis=1), strengths.argmax(axis=1), -1),
            tails=state["tails"][0],
            values=drop_single_output(stack_rows(state["values"])),
            base_values=self.base_values(len(self._picked)),
            data=stack_rows(state["data"]),
            **row_fields(study, self._picked),
            **about,
        )
