"""Where along a feature the rows' own curves go against its direction."""

from collections.abc import Hashable

import numpy as np

from gpuxai.methods.monotonicity import Monotonicity
from gpuxai.plots.chart import Band, Chart, Line
from gpuxai.plots.colors import GREY, MAIN, series_colors
from gpuxai.plots.frame import measure_axis, series_key
from gpuxai.plots.scales import Scale, bulk_of, clipped_note, fences, within
from gpuxai.plots.text import number, output_unit


def breaks(result: Monotonicity, output: Hashable | None) -> Chart:
    """A stair over each step of the grid, as high as the share of rows that break there."""
    every = output is None and len(result.output_names) > 1
    colors = series_colors(result.share) if every else {result.output_index(output): MAIN}
    chart = _stairs(result, 100 * result.step_share, colors, "rows whose curve goes\nagainst the direction (%)")
    chart.notes[:0] = [_verdict(result, at) for at in colors]
    chart.size = chart.size[0], chart.size[1] + 0.3 * len(colors)
    return chart


def sizes(result: Monotonicity, output: Hashable) -> Chart:
    at = result.output_index(output)
    return _stairs(result, result.step_size, {at: MAIN}, f"mean size of a break\n({output_unit(result, at)})")


def _stairs(result: Monotonicity, steps: np.ndarray, colors: dict[int, str], label: str) -> Chart:
    """One output's are filled. Several are outlines, over those of the outputs without a colour."""
    scale, places, clipped = _placed(result)
    chart = scale.chart(measure_axis(label))
    x, heights = places.repeat(2)[1:-1], steps.repeat(2, axis=1)
    if len(colors) > 1:
        chart.marks += [Line(x, own, GREY, 0.8) for at, own in enumerate(heights) if at not in colors]
        chart.marks += [Line(x, heights[at], color, 1.5) for at, color in colors.items()]
        chart.key = series_key(colors, result.output_names)
    else:
        chart.marks += [Band(x, np.zeros(len(x)), heights[at], color, 1) for at, color in colors.items()]
    chart.y.limits = 0, 1.08 * heights[list(colors)].max(initial=0) or 1
    chart.note(clipped)
    return chart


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


def direction_of(result: Monotonicity, output: int) -> str:
    direction = "increasing" if result.direction[output] > 0 else "decreasing"
    return f"{direction} {'as stated' if result.stated[output] else 'as its PDP'}"


def _verdict(result: Monotonicity, output: int) -> str:
    share = result.share[output]
    found = f"{number(100 * share, 3)}% of rows break it, by up to {number(result.largest[output], 2)}"
    return f"{output_unit(result, output)}, {direction_of(result, output)}:\n{found if share else 'no row breaks it'}"
