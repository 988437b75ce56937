"""Partial dependence (PDP) and individual conditional expectation (ICE).

A row's ICE curve is its response with a feature set to each value of a grid. The PDP is the
weighted mean of every row's curve.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import joined, total_weight
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.moments import interval, squared_deviations
from gpuxai.methods.arguments import feature_sets, one_of
from gpuxai.methods.census import Census
from gpuxai.methods.curves import Curve
from gpuxai.methods.grids import Axes, grid_plans
from gpuxai.methods.result import About, Effects, tidy
from gpuxai.methods.study import Method, Study
from gpuxai.models.asks import Means

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartialDependence(Curve):
    average: np.ndarray
    """(K, g1, ...)"""

    def to_frame(self) -> "pd.DataFrame":
        return self._frame("average", self.average)

    def plot(self, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """One feature: a line for every output, or for `output`. Two: a map of `output`, by default the last."""
        from gpuxai.plots import axes, effects

        return axes.draw(effects.effect(self, output), ax)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndividualCurves(PartialDependence):
    individual: np.ndarray
    """(K, curves, g1, ...)"""
    rows: np.ndarray
    """The curves' row numbers, ascending."""
    centered: bool
    """Whether every curve, and the average, is given less its value at the grid's first point."""

    def _beginning(self, count: int) -> Self:
        return replace(self, rows=self.rows[:count], individual=self.individual[:, :count])

    def to_frame(self) -> "pd.DataFrame":
        axes = {"output": self.output_names, "row": self.rows, **self._grid_axes()}
        return self._named(tidy(axes, individual=self.individual, average=self.average[:, None]))

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_curves: int = 200) -> Any:
        """The curves of one output, by default the last, under their average."""
        from gpuxai.plots import axes, effects

        return axes.draw(effects.individual_curves(self, output, max_curves), ax)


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
        intervals: bool = True,
    ) -> None:
        model, kind = study.model, one_of("response", response, ["auto", "raw"])
        self.unit, self.engine = model.task.unit_of(kind), model.engine
        sets = feature_sets(features, study.feature_names)
        self._plans = grid_plans(study, census, sets, axes)
        self._centered, self._intervals = centered, intervals and not centered
        self._picked = np.empty(0, int) if curves is None else study.sample(curves)
        points = sum(math.prod(plan.shape) for plan in self._plans)
        check_fits(
            24 * model.outputs * points * (1 + len(self._picked)), "The curves", "Ask for fewer curves or points."
        )
        self.row_bytes = 8 * model.outputs * points * len(self._picked) // study.table.rows
        self._means = Means(model, [plan.grid for plan in self._plans], kind)
        self.asks, self.calls = [self._means], self._means.responses.calls

    def step(self, batch: Batch) -> dict[str, Any]:
        picked = batch.among(self._picked)
        few = batch if len(picked) == batch.rows else batch.take(picked) if len(picked) else None
        return {
            "moments": self._means(batch),
            "weights": batch.weight_sums(),
            "curves": [few.to_host(self._means.responses.each_row(few))] if few else [],
        }

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Effects[Any]:
        weight, squared_weights = state["weights"]
        means = state["moments"][0] / total_weight(weight)
        bounds = None
        if self._intervals:
            bounds = interval(means, squared_deviations(state["moments"], means, squared_weights) / weight**2)
        curves = joined(state["curves"]).swapaxes(1, 2) if state["curves"] else None
        starts, items = starts_of([plan.grid.cells for plan in self._plans]), {}
        rows = self._picked if curves is None else study.row_numbers(self._picked)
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
                kind = partial(IndividualCurves, individual=individual, rows=rows, centered=self._centered)
            item = kind(
                average=average,
                interval=None if bounds is None else bounds[:, start + plan.cells],
                **plan.curve.fields(about, apart),
            )
            items[item.key] = item
        return Effects(_items=items, **about)
