"""Partial dependence (PDP) and individual conditional expectation (ICE).

A row's ICE curve is its response with a feature set to each value of a grid. The PDP is the
weighted mean of every row's curve.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.distribution import Distribution
from gpuxai.errors import InputError
from gpuxai.execution.reduction import joined
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.events import Grid
from gpuxai.methods.arguments import feature_sets, one_of, values_by_feature, whole_number
from gpuxai.methods.census import Census, Need
from gpuxai.methods.curves import Curve, CurvePlan
from gpuxai.methods.result import About, Effects, tidy
from gpuxai.methods.study import Method, Study, check_fits, total_weight

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 1 << 22
"""Of one grid, over all outputs, after merging the points that the model cannot tell apart."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartialDependence(Curve):
    average: np.ndarray
    """(K, g1, ...)"""

    def to_frame(self) -> "pd.DataFrame":
        return self._frame("average", self.average)

    def plot(self, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """One feature: a line for every output, or for `output`. Two: a map of `output`, by default the last."""
        from gpuxai.plots.effects import dependence

        return dependence(self, ax, output)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndividualCurves(PartialDependence):
    individual: np.ndarray
    """(K, curves, g1, ...)"""
    rows: np.ndarray
    """The curves' row numbers, ascending."""
    centered: bool
    """Whether every curve, and the average, is given less its value at the grid's first point."""

    def to_frame(self) -> "pd.DataFrame":
        axes = {"output": self.output_names, "row": self.rows, **self._grid_axes()}
        return self._named(tidy(axes, individual=self.individual, average=self.average[:, None]))

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_curves: int = 200) -> Any:
        """The curves of one output, by default the last, under their average."""
        from gpuxai.plots.effects import individual_curves

        return individual_curves(self, ax, output, max_curves)


class Axes:
    """Each feature's grid, as in scikit-learn: its values if they are few, else even steps between two quantiles."""

    def __init__(self, study: Study, resolution: int, percentiles: Sequence[float], custom: Any) -> None:
        self._features = study.layout.features
        self._resolution = whole_number("grid_resolution", resolution, 2)
        self._custom = values_by_feature("custom_values", custom, self._features)
        shares = np.asarray(percentiles)
        if shares.shape != (2,) or shares.dtype.kind not in "iuf" or not 0 <= shares[0] < shares[1] <= 1:
            raise InputError(f"percentiles must be two ascending numbers from 0 to 1, not {percentiles!r}.")
        self._shares = np.array([*shares, 0, 1])

    def _ranks(self, size: int) -> np.ndarray:
        return np.array([rounded((size - 1) * self._shares) for rounded in (np.floor, np.ceil)], np.int64)

    def _distinct(self, feature: int) -> float:
        return np.inf if self._features[feature].categorical else self._resolution

    def needs(self, features: set[int]) -> list[Need]:
        return [Need(at, self._ranks, self._distinct(at)) for at in sorted(features - set(self._custom))]

    def values(self, feature: int, column: Distribution) -> np.ndarray:
        if feature in self._custom:
            return self._custom[feature]
        if len(column.known_values) < self._distinct(feature):
            return column.known_values
        below, above = column.ranked(self._ranks(column.size))
        low, high, least, most = below + (above - below) * ((column.size - 1) * self._shares % 1)
        # Where one value holds both percentiles, the whole range is the only one there is.
        return np.linspace(*((low, high) if low < high else (least, most)), self._resolution)


class Dependence(Method):
    def __init__(
        self,
        study: Study,
        census: Census,
        features: Any,
        axes: Axes,
        response: str,
        curves: int | None = None,
        centered: bool = False,
    ) -> None:
        model = study.model
        self.unit, self.engine = model.task.unit_of(one_of("response", response, ["auto", "raw"])), model.engine
        sets = feature_sets(features, study.feature_names)
        columns = census.distributions(axes.needs({at for members in sets for at in members}))
        self._plans = [_Plan(study, census, members, axes, columns) for members in sets]
        self._centered = centered
        self._picked = np.empty(0, int) if curves is None else study.sample(curves)
        points = sum(math.prod(plan.shape) for plan in self._plans)
        check_fits(
            24 * model.outputs * points * (1 + len(self._picked)), "The curves", "Ask for fewer curves or points."
        )
        self.row_bytes = 8 * model.outputs * points * len(self._picked) // study.table.rows
        self._responses = model.on_grids([plan.grid for plan in self._plans], response)  # type: ignore[arg-type]

    def step(self, batch: Batch) -> dict[str, Any]:
        picked = batch.among(self._picked)
        return {
            "totals": self._responses.totals(batch),
            "weight": float(batch.weights.sum()),
            "curves": [self._responses.each_row(batch.take(picked))] if len(picked) else [],
        }

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Effects[Any]:
        means = state["totals"] / total_weight(state["weight"])
        curves = joined(state["curves"]).swapaxes(1, 2) if state["curves"] else None
        starts, items = starts_of([plan.grid.cells for plan in self._plans]), {}
        for plan, start in zip(self._plans, starts, strict=False):
            average, apart = means[:, start + plan.cells], means[:, start + plan.cells_apart]
            kind: Any = PartialDependence
            if curves is not None:
                individual = curves[..., start + plan.cells].astype(np.float64)
                if self._centered and plan.cells.size:
                    first = start + plan.cells.flat[0]
                    individual -= curves[..., first].reshape(*curves.shape[:2], *[1] * len(plan.shape))
                    average, apart = (
                        average - means[:, first].reshape(-1, *[1] * len(plan.shape)),
                        apart - means[:, [first]],
                    )
                rows = study.table.row_numbers(self._picked)
                kind = partial(IndividualCurves, individual=individual, rows=rows, centered=self._centered)
            item = kind(average=average, **plan.curve.fields(about, apart))
            items[item.key] = item
        return Effects(_items=items, **about)


class _Plan:
    """One grid: the points that the model is asked about, and which of them each grid value is."""

    def __init__(
        self, study: Study, census: Census, members: tuple[int, ...], axes: Axes, columns: list[Distribution]
    ) -> None:
        values = [axes.values(at, columns[at]) for at in members]
        self.curve = CurvePlan(study, census, members, values, columns)
        self.shape = tuple(map(len, values))
        asked = [np.concatenate([axis, self.curve.apart]) for axis in values]
        # A column with no ordinary value has an empty grid, and the model still needs a point.
        points = [
            study.model.points(at, axis if len(axis) else np.zeros(1)) for at, axis in zip(members, asked, strict=True)
        ]
        distinct, places = zip(*(np.unique(axis, return_inverse=True) for axis in points), strict=True)
        self.grid = Grid(members, distinct)
        if (size := self.grid.cells * study.model.outputs) > MOST_CELLS:
            raise InputError(f"The grid has {size:,} cells, and the limit is {MOST_CELLS:,}. Lower grid_resolution.")
        check_fits(8 * math.prod(self.shape), "The grid", "Lower grid_resolution.")
        offsets = [
            place[:size] * stride for place, size, stride in zip(places, self.shape, self.grid.strides, strict=True)
        ]
        self.cells = np.asarray(sum(np.ix_(*offsets)))
        self.cells_apart = places[0][self.shape[0] : len(asked[0])]
