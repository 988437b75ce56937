"""PDPs without intervals, where a model can find them from counts of rows.

The counts do not depend on the grids, so they are taken in the pass that finds the grids' quantiles.
"""

from typing import Any

from gpuxai.kernels.bins import starts_of
from gpuxai.methods.arguments import feature_sets, one_of
from gpuxai.methods.census import Census
from gpuxai.methods.dependence import PartialDependence
from gpuxai.methods.grids import Axes, grid_plans
from gpuxai.methods.result import Effects
from gpuxai.methods.study import Study


def counted_dependence(
    study: Study, census: Census, features: Any, axes: Axes, response: str
) -> Effects[PartialDependence] | None:
    """None where the rows have weights, or the model no such counts."""
    model, kind = study.model, one_of("response", response, ["auto", "raw"])
    sets = feature_sets(features, study.feature_names)
    if study.layout.weights or not (counts := model.leaf_counts(sets, kind)):
        return None
    (state,), devices = census.begin(axes.needs({at for members in sets for at in members}), counts)
    plans = grid_plans(study, census, sets, axes)
    means = counts.sums(state, [plan.grid for plan in plans]) / study.table.rows
    about = study.about(model.task.unit_of(kind), model.engine, devices)
    items = [
        PartialDependence(
            average=means[:, start + plan.cells],
            interval=None,
            **plan.curve.fields(about, means[:, start + plan.cells_apart]),
        )
        for plan, start in zip(plans, starts_of([plan.grid.cells for plan in plans]), strict=False)
    ]
    return Effects(_items={item.key: item for item in items}, **about)
