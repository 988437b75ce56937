"""PDP, ICE and ALE: lines for one feature, and a map for two."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba

from gpuxai.errors import InputError
from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.curves import Curve
from gpuxai.methods.dependence import IndividualCurves, PartialDependence
from gpuxai.plots.chart import Band, Boxes, Cells, Chart, Dots, Line, Mark, Rule, Strokes, segments
from gpuxai.plots.colors import GREY, INK, MAIN, series_colors, strongest
from gpuxai.plots.frame import measure_axis, series_key
from gpuxai.plots.scales import MOST_LEVELS, Scale, bulk_of, clipped_note, effect_span, fences, span_of, widened, within
from gpuxai.plots.text import output_unit, share_shown

MOST_MARKED = 25
"""A grid with no more points than this shows them, since nothing is known between them."""
RUG_HEIGHT, COUNT_HEIGHT = 0.04, 0.07
"""Of the axes: a mark of the rug, and the bar under the level with the most rows."""

Effect = PartialDependence | LocalEffects


class Series(NamedTuple):
    curve: Effect
    output: int
    color: Any

    @property
    def heights(self) -> np.ndarray:
        return _measure(self.curve)[0][self.output]


def _measure(curve: Effect) -> tuple[np.ndarray, str]:
    """The effect, (K, g1, ...), and its name."""
    if isinstance(curve, LocalEffects):
        return curve.effect, "accumulated local effect" if len(curve.feature_names) == 1 else "second-order ALE"
    return curve.average, "partial dependence"


def individual_curves(result: IndividualCurves, output: Hashable | None, max_curves: int) -> Chart:
    """For two features, curves would be surfaces, so the map of their average stands for them."""
    if len(result.feature_names) > 1:
        return effect(result, output)
    at, held = result.output_index(output), len(result.rows)
    picked = np.linspace(0, held - 1, min(held, whole_number("max_curves", max_curves, 1))).round().astype(int)
    side = _side(result, result.average[[at]], 0)
    chart = _frame(side, f"{'centred ' * result.centered}ICE and PDP\n({output_unit(result, at)})")
    curves = result.individual[at, picked][:, side.kept]
    # Sorted, so that nothing matches a curve to its row's in another plot.
    curves = curves[np.lexsort(curves.T)] if curves.size else curves
    alpha = float(np.clip(2.4 / np.sqrt(len(picked)), 0.08, 0.7))
    if result.categorical[0] or len(side.kept) < 2:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, curves.shape) * result.categorical[0]
        colors = np.tile(to_rgba(MAIN, min(2 * alpha, 1)), (curves.size, 1))
        chart.marks.append(Dots((side.places + jitter).ravel(), np.sort(curves, axis=0).ravel(), colors, 2.8))
    else:
        chart.marks.append(Strokes(np.stack(np.broadcast_arrays(side.places, curves), axis=-1), MAIN, 0.6, alpha))
    chart.marks += [*_series_marks(Series(result, at, INK), side), *_rug(result.rug[0], side)]
    means = np.concatenate([result.average[at, side.kept], [own[at] for own in result.apart.values()]])
    ends = np.append(effect_span(curves), means[np.isfinite(means)])
    span = ends.min(), ends.max()
    if clipped := clipped_note(curves, span, "curves"):
        chart.y.limits = span[0] - 0.08 * np.ptp(span), span[1] + 0.04 * np.ptp(span)
    drawn = share_shown(len(picked), result.n_rows, "rows") or "every row"
    chart.note(f"blue: {drawn}; black: the mean of all", _interval_note(result), side.note, clipped)
    return chart


class _Side(NamedTuple):
    """One feature of a grid on its axis."""

    scale: Scale
    kept: np.ndarray
    """The grid's points that are drawn."""
    places: np.ndarray
    note: str


def _side(result: Curve, heights: np.ndarray, axis: int) -> _Side:
    name, grid, apart = result.feature_names[axis], result.grid_values[axis], list(result.apart)
    if result.categorical[axis]:
        kept = np.arange(len(grid))
        if len(grid) > MOST_LEVELS and heights.size:
            departures = np.abs(heights - heights.mean(axis=axis + 1, keepdims=True))
            kept = np.sort(strongest(departures.swapaxes(0, axis + 1).reshape(len(grid), -1).max(axis=1), MOST_LEVELS))
        scale = Scale(name, None, [*grid[kept].tolist(), *apart])
        note = share_shown(len(kept), len(grid), "categories, those that differ most")
        return _Side(scale, kept, scale.slots[: len(kept)], note)
    grid = grid.astype(float)
    kept = np.argsort(grid, kind="stable")
    steps, inside = np.diff(grid[kept]), within(grid[kept], bulk_of(grid, fences(result.rug[axis])))
    # Even steps were chosen to be seen. Only a grid that follows the data can follow it out to an outlier.
    if inside.sum() > 1 and not np.allclose(steps, steps[0], atol=0):
        kept = kept[inside]
    scale = Scale.of_numbers(name, grid[kept], apart)
    return _Side(scale, kept, grid[kept], clipped_note(grid, scale.span or (0, 0)))


def effect(result: Effect, output: Hashable | None) -> Chart:
    if (ways := len(result.feature_names)) > 2:
        raise InputError(f"A plot shows one feature or two, and this effect is of {ways}. Use to_frame().")
    at, heights = result.output_index(output), _measure(result)[0]
    if ways == 2:
        return _map(result, at)
    if output is not None or len(heights) == 1:
        return lines_chart([Series(result, at, MAIN)], output_unit(result, at))
    colors = series_colors(np.ptp(heights, axis=1) if heights.size else np.zeros(len(heights)))
    rest = [Series(result, own, GREY) for own in range(len(heights)) if own not in colors]
    chart = lines_chart([*rest, *(Series(result, own, color) for own, color in colors.items())], result.unit)
    chart.key = series_key(colors, result.output_names)
    return chart


def lines_chart(lines: Sequence[Series], unit: str) -> Chart:
    """Effects of one feature on one grid: those of several outputs, or of several segments."""
    first = lines[0].curve
    side, counted = _side(first, np.stack([line.heights for line in lines]), 0), ""
    chart = _frame(side, f"{_measure(first)[1]}\n({unit})")
    if isinstance(first, LocalEffects):
        chart.marks.append(Rule(0))
    for place, line in enumerate(lines):
        chart.marks += _series_marks(line, side, 0.5 * (place + 0.5) / len(lines) - 0.25)
    chart.marks += _rug(first.rug[0], side)
    counts = {id(curve): curve.counts for curve, _, _ in lines if isinstance(curve, LocalEffects)}
    if counts and first.categorical[0] and len(side.kept):
        rows = np.sum(list(counts.values()), axis=0)[side.kept]
        bars = segments(side.places, 0, side.places, COUNT_HEIGHT * rows / max(rows.max(), 1))
        chart.marks.append(Strokes(bars, GREY, 6, on_floor=True))
        chart.y.margin, counted = 0.14, "grey: rows at each level"
    chart.note(_interval_note(first), counted, side.note)
    return chart


def _frame(side: _Side, label: str) -> Chart:
    chart = side.scale.chart(measure_axis(label))
    chart.y.margin = 0.09
    return chart


def _interval_note(curve: Curve) -> str:
    return "" if curve.interval is None else f"{'whiskers' if curve.categorical[0] else 'band'}: 95% interval"


def _measured(curve: Effect) -> np.ndarray:
    """The grid's points that rows stand behind. Where it has none, as in part of a segment, ALE only runs on flat."""
    if not isinstance(curve, LocalEffects) or not curve.counts.size:
        return np.ones(len(curve.grid_values[0]), bool)
    filled = curve.counts > 0
    return filled if curve.categorical[0] else np.append(filled, False) | np.append(False, filled)


def _series_marks(series: Series, side: _Side, shift: float = 0) -> Iterator[Mark]:
    """`shift` moves points within their slots, so that those of several lines do not hide each other."""
    curve, output, color = series
    measured, scale, x = _measured(curve)[side.kept], side.scale, side.places + shift * curve.categorical[0]
    y = np.where(measured, series.heights[side.kept], np.nan)
    if curve.interval is not None and color != GREY and measured.any():
        low, high = np.where(measured, curve.interval[output, side.kept].T, np.nan)
        yield Strokes(segments(x, low, x, high), color, 1.2) if curve.categorical[0] else Band(x, low, high, color)
    if curve.categorical[0]:
        yield Line(x, y, color, marker="o", size=4.5)
    else:
        yield Line(x, y, color, 0.8 if color == GREY else 1.8, "o" if len(y) <= MOST_MARKED else "", 3)
        if side.note and (curve.grid_values[0] < x[0]).any():
            yield Line(x[:1], y[:1], color, marker="<", size=6)
        if side.note and (curve.grid_values[0] > x[-1]).any():
            yield Line(x[-1:], y[-1:], color, marker=">", size=6)
    if apart := [own[output] for own in curve.apart.values()]:
        yield Line(scale.slots[-len(apart) :] + shift * scale.step, np.array(apart), color, marker="D", size=5)


def _rug(values: np.ndarray, side: _Side) -> Iterator[Strokes]:
    if side.scale.span:
        rug = values[within(values, side.scale.span)]
        yield Strokes(segments(rug, 0, rug, RUG_HEIGHT), INK, 0.9, 0.35, on_floor=True)


def _map(result: Effect, output: int) -> Chart:
    """Beside numbers, categories go down the side, where their labels fit."""
    every, title = _measure(result)
    across, up = _side(result, every[[output]], 0), _side(result, every[[output]], 1)
    cells = every[output][np.ix_(across.kept, up.kept)].T
    empty = _empty_cells(result, across, up)
    if result.categorical[0] and not result.categorical[1]:
        across, up, cells, empty = up, across, cells.T, empty[:, [1, 0, 3, 2]]
    chart = Chart(across.scale.axis(), up.scale.axis(across=False))
    if cells.size:
        x, y, signed = _cell_edges(across), _cell_edges(up), isinstance(result, LocalEffects)
        reach, label = np.abs(np.nan_to_num(cells)).max() or 1, f"{title}\n({output_unit(result, output)})"
        colormap, span = ("RdBu_r", (-reach, reach)) if signed else ("viridis", widened(span_of(cells)))
        chart.marks.append(Cells(x, y, cells, colormap, span, label))
        chart.x.limits, chart.y.limits = (x[0], x[-1]), (y[0], y[-1])
        rug = _rug(result.rug[int(result.categorical[0])], across)
        chart.marks += [marks._replace(color=INK if signed else "white", alpha=0.6) for marks in rug]
    if len(empty):
        chart.marks.append(Boxes(empty, (1, 1, 1, 0.6), hatched=True))
    hatched = "hatched: no rows, so filled from the nearest cells" * bool(len(empty))
    chart.note(hatched, across.note, up.note, "" if cells.size else "no values to draw")
    return chart


def _empty_cells(result: Effect, first: _Side, second: _Side) -> np.ndarray:
    """As Boxes. A cell lies between neighbouring points of the grid, and is shown if both are."""
    if not isinstance(result, LocalEffects) or result.empty is None:
        return np.empty((0, 4))
    shown = np.outer(np.diff(first.kept) == 1, np.diff(second.kept) == 1)
    i, j = np.nonzero(shown & result.empty[np.ix_(first.kept[:-1], second.kept[:-1])])
    return np.column_stack([first.places[i], second.places[j], first.places[i + 1], second.places[j + 1]])


def _cell_edges(side: _Side) -> np.ndarray:
    """Halfway between the points. A map of numbers ends where its grid does."""
    places = side.places
    beyond = 0 if side.scale.span and len(places) > 1 else side.scale.width / 2
    return np.concatenate([places[:1] - beyond, (places[:-1] + places[1:]) / 2, places[-1:] + beyond])
