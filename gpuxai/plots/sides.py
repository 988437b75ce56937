"""What the lines and the maps of effects share: a feature's grid on an axis, and its rug."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.curves import Curve
from gpuxai.methods.dependence import PartialDependence
from gpuxai.methods.picking import strongest
from gpuxai.plots.chart import Strokes, straight_paths
from gpuxai.plots.colors import INK
from gpuxai.plots.scales import MOST_LEVELS, Scale, bulk_of, clipped_note, fences, within
from gpuxai.plots.text import share_shown

RUG_HEIGHT = 0.04
"""As a share of the axes."""

Effect = PartialDependence | LocalEffects


def named_heights(curve: Effect) -> tuple[np.ndarray, str]:
    """The effect, (K, g1, ...), and its name."""
    if isinstance(curve, LocalEffects):
        return curve.effect, "accumulated local effect" if len(curve.feature_names) == 1 else "second-order ALE"
    return curve.average, "partial dependence"


class Side(NamedTuple):
    """One feature of a grid on its axis."""

    scale: Scale
    kept: np.ndarray
    """The grid's points that are drawn."""
    places: np.ndarray
    note: str


def side_of(result: Curve, heights: np.ndarray, axis: int) -> Side:
    name, grid, apart = result.feature_names[axis], result.grid_values[axis], list(result.apart)
    if result.categorical[axis]:
        kept = np.arange(len(grid))
        if len(grid) > MOST_LEVELS and heights.size:
            departures = np.abs(heights - heights.mean(axis=axis + 1, keepdims=True))
            kept = np.sort(strongest(departures.swapaxes(0, axis + 1).reshape(len(grid), -1).max(axis=1), MOST_LEVELS))
        scale = Scale(name, None, [*grid[kept].tolist(), *apart])
        note = share_shown(len(kept), len(grid), "categories, those that differ most")
        return Side(scale, kept, scale.slots[: len(kept)], note)
    grid = grid.astype(float)
    kept = np.argsort(grid, kind="stable")
    steps, inside = np.diff(grid[kept]), within(grid[kept], bulk_of(grid, fences(result.rug[axis])))
    # Even steps were chosen to be seen. Only a grid that follows the data can follow it out to an outlier.
    if inside.sum() > 1 and not np.allclose(steps, steps[0], atol=0):
        kept = kept[inside]
    scale = Scale.of_numbers(name, grid[kept], apart)
    return Side(scale, kept, grid[kept], clipped_note(grid, scale.span or (0, 0)))


def rug_marks(values: np.ndarray, side: Side) -> Iterator[Strokes]:
    if side.scale.span:
        rug = values[within(values, side.scale.span)]
        yield Strokes(straight_paths(rug, 0, rug, RUG_HEIGHT), INK, 0.9, 0.35, on_floor=True)
