"""PDP, ICE and ALE: lines for one feature, and a map for two."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from gpuxai.errors import InputError
from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.curves import Curve
from gpuxai.methods.dependence import IndividualCurves, PartialDependence
from gpuxai.methods.result import Result
from gpuxai.plots.colors import GREY, INK, MAIN, MUTED, series_colors, strongest
from gpuxai.plots.frame import axes_for, color_bar, measure_axis, panel_axes, series_legend, zero_line
from gpuxai.plots.scales import MOST_LEVELS, Scale, bulk_of, clipped_note, effect_span, fences, within
from gpuxai.plots.text import footnote, output_unit, share_shown

COLUMNS = 3
MOST_MARKED = 25
"""A grid with no more points than this shows them, since nothing is known between them."""
COUNT_HEIGHT = 0.07
"""Of the axes: the bar under the level with the most rows."""

Effect = PartialDependence | LocalEffects


class Line(NamedTuple):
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


def curve_panels(ax: Any, count: int) -> np.ndarray:
    return panel_axes(ax, count, min(count, COLUMNS), (5.2, 3.5))


def panels(items: Sequence[Result], ax: Any, **options: Any) -> np.ndarray:
    axes = curve_panels(ax, len(items))
    for item, own in zip(items, axes, strict=True):
        item.plot(ax=own, **options)
    return axes


def dependence(result: PartialDependence, ax: Any, output: Hashable | None) -> Axes:
    return _effect(result, ax, output)


def local_effects(result: LocalEffects, ax: Any, output: Hashable | None) -> Axes:
    return _effect(result, ax, output)


def individual_curves(result: IndividualCurves, ax: Any, output: Hashable | None, max_curves: int) -> Axes:
    """For two features, curves would be surfaces, so the map of their average stands for them."""
    if len(result.feature_names) > 1:
        return dependence(result, ax, output)
    at, held = result.output_index(output), len(result.rows)
    picked = np.linspace(0, held - 1, min(held, whole_number("max_curves", max_curves, 1))).round().astype(int)
    ax, side = axes_for(ax), _side(result, result.average[[at]], 0)
    curves = result.individual[at, picked][:, side.kept]
    alpha = float(np.clip(2.4 / np.sqrt(len(picked)), 0.08, 0.7))
    if result.categorical[0] or len(side.kept) < 2:
        jitter = np.linspace(-0.25, 0.25, len(picked))[:, None] * result.categorical[0]
        ax.scatter((side.places + jitter).ravel(), curves.ravel(), 8, MAIN, alpha=min(2 * alpha, 1), linewidths=0)
    else:
        paths = np.stack(np.broadcast_arrays(side.places, curves), axis=-1)
        ax.add_collection(LineCollection(list(paths), colors=MAIN, alpha=alpha, linewidths=0.6))
    _draw_line(ax, Line(result, at, INK), side)
    means = np.concatenate([result.average[at, side.kept], [effect[at] for effect in result.apart.values()]])
    ends = np.append(effect_span(curves), means[np.isfinite(means)])
    span = ends.min(), ends.max()
    if clipped := clipped_note(curves, span, "curves"):
        ax.set_ylim(span[0] - 0.08 * np.ptp(span), span[1] + 0.04 * np.ptp(span))
    _finish_lines(ax, result, side, f"{'centred ' * result.centered}ICE and PDP\n({output_unit(result, at)})")
    drawn = share_shown(len(picked), result.n_rows, "rows") or "every row"
    footnote(ax, f"blue: {drawn}; black: the mean of all", _interval_note(result), side.note, clipped)
    return ax


class _Side(NamedTuple):
    """One feature of a grid on its axis."""

    scale: Scale
    kept: np.ndarray
    """The grid's points that are drawn."""
    places: np.ndarray
    note: str


def _side(result: Curve, effect: np.ndarray, axis: int) -> _Side:
    name, grid, apart = result.feature_names[axis], result.grid_values[axis], list(result.apart)
    if result.categorical[axis]:
        kept = np.arange(len(grid))
        if len(grid) > MOST_LEVELS and effect.size:
            departures = np.abs(effect - effect.mean(axis=axis + 1, keepdims=True))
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


def _effect(result: Effect, ax: Any, output: Hashable | None) -> Axes:
    if (ways := len(result.feature_names)) > 2:
        raise InputError(f"A plot shows one feature or two, and this effect is of {ways}. Use to_frame().")
    at, ax, effect = result.output_index(output), axes_for(ax), _measure(result)[0]
    if ways == 2:
        _draw_map(ax, result, at)
    elif output is None and len(effect) > 1:
        colors = series_colors(np.ptp(effect, axis=1) if effect.size else np.zeros(len(effect)))
        series_legend(ax, colors, result.output_names)
        draw_lines(ax, [Line(result, own, colors.get(own, GREY)) for own in range(len(effect))], result.unit)
    else:
        draw_lines(ax, [Line(result, at, MAIN)], output_unit(result, at))
    return ax


def draw_lines(ax: Axes, lines: Sequence[Line], unit: str, note: str = "") -> None:
    """Effects of one feature on one grid: those of several outputs, or of several segments."""
    first = lines[0].curve
    side, counted = _side(first, np.stack([line.heights for line in lines]), 0), ""
    if isinstance(first, LocalEffects):
        zero_line(ax)
    for place, line in enumerate(lines):
        _draw_line(ax, line, side, 0.5 * (place + 0.5) / len(lines) - 0.25)
    _finish_lines(ax, first, side, f"{_measure(first)[1]}\n({unit})")
    counts = {id(curve): curve.counts for curve, _, _ in lines if isinstance(curve, LocalEffects)}
    if counts and first.categorical[0] and len(side.kept):
        _draw_counts(ax, side.places, np.sum(list(counts.values()), axis=0)[side.kept])
        counted = "grey: rows at each level"
    footnote(ax, _interval_note(first), counted, side.note, note)


def _interval_note(curve: Curve) -> str:
    return "" if curve.interval is None else f"{'whiskers' if curve.categorical[0] else 'band'}: 95% interval"


def _measured(curve: Effect) -> np.ndarray:
    """The grid's points that rows stand behind. Where it has none, as in part of a segment, ALE only runs on flat."""
    if not isinstance(curve, LocalEffects) or not curve.counts.size:
        return np.ones(len(curve.grid_values[0]), bool)
    filled = curve.counts > 0
    return filled if curve.categorical[0] else np.append(filled, False) | np.append(False, filled)


def _draw_line(ax: Axes, line: Line, side: _Side, shift: float = 0) -> None:
    """`shift` moves points within their slots, so that those of several lines do not hide each other."""
    curve, output, color = line
    measured, scale = _measured(curve)[side.kept], side.scale
    y = np.where(measured, line.heights[side.kept], np.nan)
    style: dict[str, Any] = {"color": color, "zorder": 2 if color == GREY else 3}
    if curve.interval is not None and color != GREY and measured.any():
        low, high = np.where(measured, curve.interval[output, side.kept].T, np.nan)
        if curve.categorical[0]:
            ax.vlines(side.places + shift, low, high, linewidth=1.2, **style)
        else:
            ax.fill_between(side.places, low, high, color=color, alpha=0.2, linewidth=0, zorder=1.9)
    if curve.categorical[0]:
        ax.plot(side.places + shift, y, "o", markersize=4.5, **style)
    else:
        marker = "o" if len(y) <= MOST_MARKED else ""
        ax.plot(side.places, y, marker=marker, markersize=3, linewidth=0.8 if color == GREY else 1.8, **style)
        grid = curve.grid_values[0]
        for end, arrow, beyond in ((0, "<", np.less), (-1, ">", np.greater)) if side.note else ():
            if beyond(grid, side.places[end]).any():
                ax.plot(side.places[end], y[end], arrow, **style)
    if apart := [own[output] for own in curve.apart.values()]:
        ax.plot(scale.slots[-len(apart) :] + shift * scale.step, apart, "D", markersize=5, **style)


def _draw_counts(ax: Axes, places: np.ndarray, counts: np.ndarray) -> None:
    """A category's rug: a short bar for each level, as high as its rows."""
    heights = COUNT_HEIGHT * counts / max(counts.max(), 1)
    bars = [[(x, 0), (x, height)] for x, height in zip(places, heights, strict=True)]
    place = ax.get_xaxis_transform()
    ax.add_collection(LineCollection(bars, colors=GREY, linewidths=6, capstyle="butt", transform=place), autolim=False)
    ax.margins(y=0.14)


def _finish_lines(ax: Axes, result: Curve, side: _Side, label: str) -> None:
    ax.margins(y=0.09)
    if side.scale.span:
        rug = result.rug[0][within(result.rug[0], side.scale.span)]
        place = ax.get_xaxis_transform()
        ax.plot(rug, np.full(len(rug), 0.02), "|", color=INK, alpha=0.35, markersize=7, transform=place, label="_rug")
    side.scale.apply(ax.xaxis)
    measure_axis(ax.yaxis, label)


def _draw_map(ax: Axes, result: Effect, output: int) -> None:
    """Beside numbers, categories go down the side, where their labels fit."""
    every, title = _measure(result)
    effect, label = every[[output]], f"{title}\n({output_unit(result, output)})"
    signed = isinstance(result, LocalEffects)
    across, up = _side(result, effect, 0), _side(result, effect, 1)
    cells = effect[0][np.ix_(across.kept, up.kept)].T
    empty = _empty_cells(result, across, up)
    if result.categorical[0] and not result.categorical[1]:
        across, up, cells, empty = up, across, cells.T, empty[..., ::-1]
    across.scale.apply(ax.xaxis)
    up.scale.apply(ax.yaxis)
    if cells.size:
        reach = np.abs(np.nan_to_num(cells)).max() or 1
        shading: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {"cmap": "viridis"}
        x, y = _cell_edges(across), _cell_edges(up)
        color_bar(ax, ax.pcolormesh(x, y, cells, **shading), label)
        ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    if len(empty):
        ax.add_collection(
            PolyCollection(list(empty), facecolors=(1, 1, 1, 0.6), edgecolors=MUTED, linewidths=0, hatch="////")
        )
    hatched = "hatched: no rows, so filled from the nearest cells" * bool(len(empty))
    footnote(ax, hatched, across.note, up.note, "" if cells.size else "no values to draw")


def _empty_cells(result: Effect, first: _Side, second: _Side) -> np.ndarray:
    """(cells, 4, 2): their corners. A cell lies between neighbouring points of the grid, and is shown if both are."""
    if not isinstance(result, LocalEffects) or result.empty is None:
        return np.empty((0, 4, 2))
    shown = np.outer(np.diff(first.kept) == 1, np.diff(second.kept) == 1)
    i, j = np.nonzero(shown & result.empty[np.ix_(first.kept[:-1], second.kept[:-1])])
    return np.stack([first.places[i[:, None] + [0, 1, 1, 0]], second.places[j[:, None] + [0, 0, 1, 1]]], axis=-1)


def _cell_edges(side: _Side) -> np.ndarray:
    places = side.places
    halves = np.diff(places) / 2 if len(places) > 1 else np.array([side.scale.width / 2])
    return np.concatenate([places[:1] - halves[0], places[:-1] + halves[: len(places) - 1], places[-1:] + halves[-1]])
