"""Where along a feature the rows' own curves go against its direction."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuxai.methods.monotonicity import Monotonicity
from gpuxai.plots.colors import GREY, MAIN, series_colors
from gpuxai.plots.frame import axes_for, measure_axis, series_legend
from gpuxai.plots.scales import Scale, bulk_of, clipped_note, fences, within
from gpuxai.plots.text import footnote, number, output_unit


def breaks(result: Monotonicity, ax: Any, output: Hashable | None) -> Axes:
    """A stair over each step of the grid, as high as the share of rows that break there."""
    every = output is None and len(result.output_names) > 1
    colors = series_colors(result.share) if every else {result.output_index(output): MAIN}
    ax, (scale, places, clipped) = axes_for(ax), _placed(result)
    if len(places) > 1:
        for at in range(len(result.output_names)) if every else colors:
            style: dict[str, Any] = {"linewidth": 1.5, "zorder": 3} if at in colors else {"linewidth": 0.8, "zorder": 2}
            ax.stairs(100 * result.step_share[at], places, color=colors.get(at, GREY), fill=not every, **style)
    if every:
        series_legend(ax, colors, result.output_names)
    scale.apply(ax.xaxis)
    measure_axis(ax.yaxis, "rows whose curve goes\nagainst the direction (%)")
    ax.set_ylim(0, 108 * result.step_share[list(colors)].max(initial=0) or 1)
    footnote(ax, *(_verdict(result, at) for at in colors), clipped)
    return ax


def _placed(result: Monotonicity) -> tuple[Scale, np.ndarray, str]:
    """The grid's scale, its points' places, and a note. It spans the feature's whole range, outliers included."""
    (name,), (grid,) = result.feature_names, result.grid_values
    if grid.dtype.kind not in "iuf" or (np.diff(grid) <= 0).any():
        scale = Scale(name, None, grid.tolist())
        return scale, scale.slots, ""
    grid = grid.astype(float)
    span = bulk_of(grid, fences(grid))
    scale = Scale.of_numbers(name, grid[within(grid, span)], [])
    # The steps out to an outlier run off the axis, so that a break there is still seen.
    return scale, grid.clip(span[0] - scale.width, span[1] + scale.width), clipped_note(grid, span)


def _verdict(result: Monotonicity, output: int) -> str:
    direction = "increasing" if result.direction[output] > 0 else "decreasing"
    source, share = "as stated" if result.stated[output] else "as its PDP", result.share[output]
    found = f"{number(100 * share, 3)}% of rows break it, by up to {number(result.largest[output], 2)}"
    return f"{output_unit(result, output)}, {direction} {source}:\n{found if share else 'no row breaks it'}"
