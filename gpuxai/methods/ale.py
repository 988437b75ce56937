"""Accumulated local effects (ALE), after Apley and Zhu (2020).

A step of the grid is a bin (a, b], with the first one closed, or two neighbouring levels. Its local
effect is the weighted mean, over its own rows, of the response at b less that at a. The effects
are accumulated, and centred so that their mean over the rows is 0. A row in a bin counts there as
the mean of the bin's edges.

Missing and special values stay off the grid. The effect of one is the effect at the grid's middle
point, plus the mean change, over the rows that hold the value, from that point to the value.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins, by_column, starts_of, tally
from gpuxai.kernels.device import Array, Tables
from gpuxai.kernels.moments import interval, squared_deviations
from gpuxai.methods.ale_axes import Axis, Edges
from gpuxai.methods.ale_pairs import PairEffects
from gpuxai.methods.arguments import feature_sets, one_of
from gpuxai.methods.census import Census
from gpuxai.methods.curves import Curve, CurvePlan
from gpuxai.methods.ratios import ratio
from gpuxai.methods.result import About, Effects
from gpuxai.methods.study import Method, Study
from gpuxai.models.asks import AtPoints
from gpuxai.models.model import Model, Response

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalEffects(Curve):
    effect: np.ndarray
    """(K, g1) or (K, g1, g2), at the edges or levels. For a pair, the second-order effect alone."""
    counts: np.ndarray
    """The rows in each bin, or at each level. For a pair, (g1 - 1, g2 - 1): those that measure each cell."""
    empty: np.ndarray | None = None
    """For a pair, the cells without rows, which take the second difference of the nearest that have some."""

    def to_frame(self) -> "pd.DataFrame":
        """`count` is the rows at each level, or in the bin or cell that ends at each point."""
        padding = [(points - cells, 0) for points, cells in zip(self.effect.shape[1:], self.counts.shape, strict=True)]
        return self._frame("effect", self.effect, count=np.pad(self.counts, padding))

    def plot(self, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """One feature: a line for every output, or for `output`, over a rug. Two: a map of `output`."""
        from gpuxai.plots import axes, effects

        return axes.draw(effects.effect(self, output), ax)


class Ale(Method):
    def __init__(self, study: Study, census: Census, features: Any, edges: Edges, response: str) -> None:
        model, known = study.model, study.layout.features
        kind = one_of("response", response, ["auto", "raw"])
        self.unit, self.engine = model.task.unit_of(kind), model.engine
        self._sets = feature_sets(features, study.feature_names)
        if any(len(members) > 2 for members in self._sets):
            raise InputError("ALE takes one feature or a pair. Use partial_dependence for three or more.")
        used = {at for members in self._sets for at in members}
        columns = census.distributions(edges.needs(used))
        grids = {at: edges.values(at, columns[at], census) for at in used}
        self._curves = {own: CurvePlan(study, census, own, [grids[at] for at in own], columns) for own in self._sets}

        def axes(members: tuple[int, ...]) -> list[Axis]:
            return [
                Axis(grids[at], known[at].categorical, study.special(at), self._curves[members].apart) for at in members
            ]

        self._parts: list[Any] = [PairEffects(model, kind, own, axes(own)) for own in self._sets if len(own) == 2]
        for categorical in (False, True):
            if alike := [own for own in self._sets if len(own) == 1 and known[own[0]].categorical == categorical]:
                self._parts.append(MainEffects(model, kind, alike, [axes(own)[0] for own in alike]))
        self.asks = [part.ask for part in self._parts if isinstance(part, MainEffects)]
        self.row_bytes = len(used) * (48 + 48 * model.outputs)

    def step(self, batch: Batch) -> dict[int, Any]:
        return {at: part.step(batch) for at, part in enumerate(self._parts)}

    def finish(self, state: dict[int, Any], about: About, study: Study) -> Effects[LocalEffects]:
        found = {members: own for at, part in enumerate(self._parts) for members, own in part.finish(state[at]).items()}
        items = [
            LocalEffects(**self._curves[own].fields(about, found[own].pop("apart")), **found[own]) for own in self._sets
        ]
        return Effects(_items={item.key: item for item in items}, **about)


class MainEffects:
    """Of features whose axes have the same number of sides."""

    def __init__(self, model: Model, response: Response, sets: Sequence[tuple[int, ...]], axes: list[Axis]) -> None:
        self._sets, self._axes = sets, axes
        self._bins, self._sides = Bins([axis.cuts for axis in axes]), len(axes[0].slots)
        ends = [model.points(at, axis.ends.swapaxes(0, 1).ravel()) for (at,), axis in zip(sets, axes, strict=True)]
        self._tables = Tables(ends=np.concatenate(ends), starts=starts_of(self._bins.sizes)[:-1])
        self.ask = AtPoints(model, response, sets, 2 * self._sides, self._points)

    def _codes(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: self._bins.encode(batch.device, batch.values[np.ravel(self._sets)]))

    def _points(self, batch: Batch) -> Array:
        """Both ends of each step that a row measures."""
        (ends, starts), codes, count = self._tables.on(batch.device), self._codes(batch), 2 * self._sides
        points = ends.reshape(-1, count).take(codes + starts[:, None], axis=0)
        return batch.device.xp.ascontiguousarray(points.swapaxes(1, 2)).reshape(-1, codes.shape[1])

    def step(self, batch: Batch) -> dict[str, np.ndarray]:
        device, xp, sizes, codes = batch.device, batch.device.xp, self._bins.sizes, self._codes(batch)
        responses = self.ask(batch)
        changes = (responses[:, 1:-1:2] - responses[:, 0:-1:2]).reshape(-1, len(codes), self._sides, codes.shape[1])
        changes = xp.ascontiguousarray(changes.transpose(2, 0, 1, 3), dtype=np.float64)

        def total(weights: Any, amounts: Any) -> np.ndarray:
            return tally(device, sizes, codes, weights, amounts.reshape(-1, codes.shape[1]))

        squared = batch.weights**2
        state = {"sums": total(batch.weights, changes), "squares": total(squared, changes * changes)}
        state["weights"] = tally(device, sizes, codes, batch.weights)
        state["leverage"] = total(squared, changes) if batch.weighted else state["sums"]
        for name, weights in (("squared_weights", squared), ("counts", batch.present)):
            state[name] = tally(device, sizes, codes, weights) if batch.weighted else state["weights"]
        state["products"] = total(squared, changes[0] * changes[1]) if self._sides == 2 else 0 * state["sums"]
        return state

    def finish(self, state: dict[str, np.ndarray]) -> dict[tuple[int, ...], dict[str, Any]]:
        split = {name: by_column(totals, self._bins.sizes) for name, totals in state.items()}
        totals = [{name: own[at] for name, own in split.items()} for at in range(len(self._axes))]
        return dict(zip(self._sets, map(_accumulate, self._axes, totals), strict=True))


def _accumulate(axis: Axis, totals: dict[str, np.ndarray]) -> dict[str, Any]:
    """`totals` are by code. The interval takes the grid as given."""
    sides, steps, codes = len(axis.slots), axis.steps, axis.slots.shape[1]
    moments = np.stack(
        [totals[name].reshape(codes, sides, -1).swapaxes(0, 1) for name in ("sums", "squares", "leverage")]
    )
    weights, squared = totals["weights"], totals["squared_weights"][:, None]
    masses = axis.by_slot(np.tile(weights, (sides, 1)))[:, None]
    local = ratio(axis.by_slot(moments[0]), masses)

    def accumulated(by_step: np.ndarray) -> np.ndarray:
        return np.pad(by_step[:steps].cumsum(axis=0), [(1, 0), (0, 0)])

    # A code's rows stand at the mean of two points of the grid: their bin's edges, or their level twice.
    on_grid = (axis.slots < steps).any(axis=0)
    upper = np.where(axis.slots[0] < steps, axis.slots[0] + 1, 0)
    points = np.stack([upper - (sides == 1) * on_grid, upper])
    shares = ratio(weights * on_grid, (weights * on_grid).sum())
    above = 1 - np.bincount(points.ravel(), np.tile(shares / 2, 2), steps + 1).cumsum()[:steps, None]
    effect = accumulated(local) - (above * local[:steps]).sum(axis=0)

    # Point j's effect has (1 if s < j, else 0) - above[s] of each step s.
    means = np.pad(local, [(0, 1), (0, 0)])[axis.slots]
    spread = ratio(axis.by_slot(squared_deviations(moments, means, squared)), masses**2)[:steps]
    variance = (above**2 * spread).sum(axis=0) + accumulated((1 - 2 * above) * spread)
    # Rows also move the centre, and that goes together with how they move their steps.
    pull = ratio(-effect[points].mean(axis=0) * on_grid[:, None], (weights * on_grid).sum())
    crossed = 2 * ratio(axis.by_slot(pull * (moments[2] - means * squared)), masses)[:steps]
    variance += (squared * pull**2).sum(axis=0) + accumulated(crossed) - (above * crossed).sum(axis=0)
    if sides == 2 and steps > 1:
        # An inner level's rows measure the steps on both of its sides.
        inner = axis.level_codes[1:-1]
        (low, high), leverage = means[:, inner], moments[2][:, inner]
        together = totals["products"][inner] - low * leverage[1] - high * leverage[0] + low * high * squared[inner]
        shared = 2 * ratio(together, masses[: steps - 1] * masses[1:steps])
        gains = np.pad(-above[1:] * shared, [(0, 1), (0, 0)]) + np.pad((1 - above[:-1]) * shared, [(1, 0), (0, 0)])
        variance += (above[:-1] * above[1:] * shared).sum(axis=0) + accumulated(gains)

    counts = (
        axis.by_slot(np.tile(totals["counts"], (sides, 1)))[:steps]
        if sides == 1
        else totals["counts"][axis.level_codes]
    )
    apart = np.where(masses[steps:] > 0, effect[axis.middle] + local[steps:], np.nan)
    effect, variance = effect[: axis.points].T, variance[: axis.points].T
    return {
        "effect": effect,
        "interval": interval(effect, variance),
        "counts": counts.astype(np.int64),
        "apart": apart.T,
    }
