"""PDP, ICE and ALE: lines for one feature, and a map for two."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpuxai.errors import InputError
from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.curves import Curve
from gpuxai.methods.dependence import IndividualCurves, PartialDependence
from gpuxai.methods.result import Result
from gpuxai.plots.colors import GREY, INK, MAIN, series_colors, strongest
from gpuxai.plots.frame import axes_for, color_bar, legend, measure_axis, panel_axes, swatch, zero_line
from gpuxai.plots.scales import MOST_LEVELS, Scale, bulk_of, clipped_note, effect_span, fences, within
from gpuxai.plots.text import footnote, output_unit, share_shown

COLUMNS = 3
MOST_MARKED = 25
"""A grid with no more points than this shows them, since nothing is known between them."""


def panels(items: Sequence[Result], ax: Any, **options: Any) -> np.ndarray:
    axes = panel_axes(ax, len(items), min(len(items), COLUMNS), (5.2, 3.5))
    for item, own in zip(items, axes, strict=True):
        item.plot(ax=own, **options)
    return axes


def dependence(result: PartialDependence, ax: Any, output: Hashable | None) -> Axes:
    return _effect(result, result.average, ax, output, "partial dependence", signed=False)


def local_effects(result: LocalEffects, ax: Any, output: Hashable | None) -> Axes:
    return _effect(result, result.effect, ax, output, "accumulated local effect", signed=True)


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
    _draw_line(ax, result, side, result.average, at, INK)
    means = np.concatenate([result.average[at, side.kept], [effect[at] for effect in result.apart.values()]])
    ends = np.append(effect_span(curves), means[np.isfinite(means)])
    span = ends.min(), ends.max()
    if clipped := clipped_note(curves, span, "curves"):
        ax.set_ylim(span[0] - 0.08 * np.ptp(span), span[1] + 0.04 * np.ptp(span))
    _finish_lines(ax, result, side, f"{'centred ' * result.centered}ICE and PDP\n({output_unit(result, at)})")
    drawn = share_shown(len(picked), result.n_rows, "rows") or "every row"
    footnote(ax, f"blue: {drawn}; black: the mean of all", side.note, clipped)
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


def _effect(result: Curve, effect: np.ndarray, ax: Any, output: Hashable | None, title: str, signed: bool) -> Axes:
    if (ways := len(result.feature_names)) > 2:
        raise InputError(f"A plot shows one feature or two, and this effect is of {ways}. Use to_frame().")
    every = ways == 1 and output is None and len(effect) > 1
    at = result.output_index(output)
    ax, label = axes_for(ax), f"{title}\n({output_unit(result, None if every else at)})"
    if ways == 2:
        _draw_map(ax, result, effect[[at]], label, signed)
        return ax
    outputs = list(range(len(effect))) if every else [at]
    side = _side(result, effect[outputs], 0)
    colors = series_colors(np.ptp(effect, axis=1) if effect.size else np.zeros(len(effect))) if every else {at: MAIN}
    if signed:
        zero_line(ax)
    for place, own in enumerate(outputs):
        shift = 0.5 * (place + 0.5) / len(outputs) - 0.25
        _draw_line(ax, result, side, effect, own, colors.get(own, GREY), shift)
    if every:
        entries = [(swatch(color, linestyle="-"), result.output_names[own]) for own, color in colors.items()]
        others = len(outputs) - len(colors)
        legend(ax, entries + [(swatch(GREY, linestyle="-"), f"{others} others")] * (others > 0))
    _finish_lines(ax, result, side, label)
    footnote(ax, side.note)
    return ax


def _draw_line(
    ax: Axes, result: Curve, side: _Side, effect: np.ndarray, output: int, color: str, shift: float = 0
) -> None:
    """`shift` moves points within their slots, so that those of several outputs do not hide each other."""
    y, scale = effect[output, side.kept], side.scale
    style: dict[str, Any] = {"color": color, "zorder": 2 if color == GREY else 3}
    if result.categorical[0]:
        ax.plot(side.places + shift, y, "o", **style)
    else:
        marker = "o" if len(y) <= MOST_MARKED else ""
        ax.plot(side.places, y, marker=marker, markersize=3, linewidth=0.8 if color == GREY else 1.8, **style)
        grid = result.grid_values[0]
        for end, arrow, beyond in ((0, "<", np.less), (-1, ">", np.greater)) if side.note else ():
            if beyond(grid, side.places[end]).any():
                ax.plot(side.places[end], y[end], arrow, **style)
    if apart := [own[output] for own in result.apart.values()]:
        ax.plot(scale.slots[-len(apart) :] + shift * scale.step, apart, "D", markersize=5, **style)


def _finish_lines(ax: Axes, result: Curve, side: _Side, label: str) -> None:
    ax.margins(y=0.09)
    if side.scale.span:
        rug = result.rug[0][within(result.rug[0], side.scale.span)]
        place = ax.get_xaxis_transform()
        ax.plot(rug, np.full(len(rug), 0.02), "|", color=INK, alpha=0.35, markersize=7, transform=place, label="_rug")
    side.scale.apply(ax.xaxis)
    measure_axis(ax.yaxis, label)


def _draw_map(ax: Axes, result: Curve, effect: np.ndarray, label: str, signed: bool) -> None:
    """`effect` is shaped (1, g1, g2). Beside numbers, categories go down the side, where their labels fit."""
    across, up = _side(result, effect, 0), _side(result, effect, 1)
    cells = effect[0][np.ix_(across.kept, up.kept)].T
    if result.categorical[0] and not result.categorical[1]:
        across, up, cells = up, across, cells.T
    across.scale.apply(ax.xaxis)
    up.scale.apply(ax.yaxis)
    if cells.size:
        reach = np.abs(np.nan_to_num(cells)).max() or 1
        shading: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {"cmap": "viridis"}
        x, y = _cell_edges(across), _cell_edges(up)
        color_bar(ax, ax.pcolormesh(x, y, cells, **shading), label)
        ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    footnote(ax, across.note, up.note, "" if cells.size else "no values to draw")


def _cell_edges(side: _Side) -> np.ndarray:
    places = side.places
    halves = np.diff(places) / 2 if len(places) > 1 else np.array([side.scale.width / 2])
    return np.concatenate([places[:1] - halves[0], places[:-1] + halves[: len(places) - 1], places[-1:] + halves[-1]])
