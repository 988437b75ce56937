"""Monotonicity: which rows' own ICE curves go against a feature's direction, where, and by how much.

A PDP can rise everywhere while many of the curves that it averages fall. Here every row's curve is
looked at, at every step of a grid.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import total_weight
from gpuxai.methods.arguments import feature_sets, one_of
from gpuxai.methods.census import Census
from gpuxai.methods.grids import Axes, grid_plans
from gpuxai.methods.ratios import ratio
from gpuxai.methods.result import About, Effects, Result, index_of, renamed, tidy
from gpuxai.methods.study import Method, Study
from gpuxai.models.asks import Moves

if TYPE_CHECKING:
    import pandas as pd

DIRECTIONS = {"increasing": 1, "decreasing": -1, 1: 1, -1: -1}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Monotonicity(Result):
    """Of one feature. A *break* is a step of the grid at which a row's curve goes against the direction."""

    grid_values: list[np.ndarray]
    direction: np.ndarray
    """(K,): 1 for increasing or -1 for decreasing."""
    stated: np.ndarray
    """(K,): whether the direction was given. If not, it is the PDP's, from the first point to the last."""
    share: np.ndarray
    """(K,): of the rows, those with any break."""
    largest: np.ndarray
    """(K,): the largest break of any row."""
    step_share: np.ndarray
    """(K, g - 1): of the rows, those that break at each step."""
    step_size: np.ndarray
    """(K, g - 1): the mean size of their breaks there."""

    def to_frame(self) -> "pd.DataFrame":
        """A row for each output and step."""
        (grid,) = self.grid_values
        whole = {name: getattr(self, name)[:, None] for name in ("direction", "stated", "share", "largest")}
        steps = {"to": grid[1:], "step_share": self.step_share, "step_size": self.step_size}
        return tidy({"feature": self.feature_names, "output": self.output_names, "from": grid[:-1]}, **steps, **whole)

    def plot(self, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """The share of rows that break at each step, for every output or for `output`."""
        from gpuxai.plots import axes, monotonicity

        return axes.draw(monotonicity.breaks(self, output), ax)


class Monotone(Method):
    def __init__(self, study: Study, census: Census, features: Any, directions: Any, axes: Axes, response: str) -> None:
        model, known = study.model, study.layout.features
        kind = one_of("response", response, ["auto", "raw"])
        self.unit, self.engine = model.task.unit_of(kind), model.engine
        stated = _stated(study, directions)
        sets = feature_sets(features, study.feature_names)
        if features is None:
            sets = [
                (at,)
                for (at,) in sets
                if not known[at].categorical or at in study.ordered or at in stated or axes.is_custom(at)
            ]
        if not sets or any(len(members) > 1 for members in sets):
            raise InputError("Monotonicity takes single features whose values have an order.")
        if others := stated.keys() - {at for (at,) in sets}:
            raise InputError(f"directions names {known[others.pop()].name!r}, which is not among the features.")
        self._plans = grid_plans(study, census, sets, axes)
        self._stated = [stated.get(at, np.zeros(model.outputs, int)) for (at,) in sets]
        self._moves = Moves(model, [plan.grid for plan in self._plans], kind, [plan.cells for plan in self._plans])
        self.asks, self.calls = [self._moves], self._moves.responses.calls

    @property
    def row_bytes(self) -> int:  # type: ignore[override]
        return self._moves.row_bytes

    def step(self, batch: Batch) -> dict[str, Any]:
        return {"weight": float(batch.weights.sum()), **self._moves(batch)}

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return super().merge(first, second) | {"largest": np.maximum(first["largest"], second["largest"])}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Effects[Monotonicity]:
        weight, outputs, items = total_weight(state["weight"]), np.arange(study.model.outputs), {}
        for at, (plan, stated) in enumerate(zip(self._plans, self._stated, strict=True)):
            curves = at * len(outputs) + outputs
            points = self._moves.routes.starts[curves, None] + np.arange(1, plan.shape[0])
            falls, rises = state["sizes"][:, points].sum(axis=2)
            direction = np.where(stated != 0, stated, np.where(rises >= falls, 1, -1))
            way, feature = (direction < 0).astype(int), study.layout.features[plan.grid.features[0]]
            items[feature.name] = Monotonicity(
                grid_values=[feature.labels(plan.values[0]).copy()],
                direction=direction,
                stated=stated != 0,
                share=state["rows"][way, curves] / weight,
                largest=state["largest"][way, curves],
                step_share=state["shares"][way[:, None], points] / weight,
                step_size=ratio(state["sizes"], state["shares"])[way[:, None], points],
                **renamed(about, feature_names=[feature.name]),
            )
        return Effects(_items=items, **about)


def _stated(study: Study, directions: Any) -> dict[int, np.ndarray]:
    """For each feature that has one, its direction for each output, or 0."""
    if not isinstance(directions, Mapping | None):
        raise InputError('directions must be a dict from features to "increasing" or "decreasing".')
    names, stated = study.output_names, {}
    for feature, given in (directions or {}).items():
        if not isinstance(given, Mapping) and len(names) > 1:
            raise InputError(
                f"Say for which output the direction of {feature!r} holds, as in {{{names[-1]!r}: {given!r}}}."
            )
        own = stated[study.feature_index(feature)] = np.zeros(len(names), int)
        for output, direction in (given if isinstance(given, Mapping) else {names[0]: given}).items():
            if not isinstance(direction, Hashable) or direction not in DIRECTIONS:
                raise InputError(
                    f'The direction of {feature!r} must be "increasing" or "decreasing", not {direction!r}.'
                )
            own[index_of(str(output), names, "output")] = DIRECTIONS[direction]
    return stated
