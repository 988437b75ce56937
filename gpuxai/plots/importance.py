"""Importances as bars, the greatest on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuxai.methods.impurity import ImpurityImportance
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.shap import ShapSummary
from gpuxai.plots.colors import GREY, INK, MAIN, MUTED, PALE, sequence_colors, series_colors
from gpuxai.plots.frame import axes_for, legend, list_size, measure_axis, name_rows, swatch, top_features, zero_line
from gpuxai.plots.text import decimals_for, footnote, output_unit, share_shown

BAR = 0.7
INTERVALS = "black: 95% intervals"


def impurity_bars(result: ImpurityImportance, ax: Any, max_features: int) -> Axes:
    ax, top = _ranked(result.feature_names, result.importances, ax, max_features, f"MDI ({result.unit})")
    ax.barh(range(len(top)), result.importances[top], BAR, color=MAIN)
    _write_values(ax, result.importances[top], result.importances[top])
    return ax


def permutation_bars(result: PermutationImportance, ax: Any, max_features: int) -> Axes:
    means = result.importances_mean
    label = f"{result.unit} when shuffled (from {result.baseline_score:.4g})"
    ax, top = _ranked(result.feature_names, means, ax, max_features, label)
    rows, repeats = np.arange(len(top)), result.importances[top]
    bars = ax.barh(rows, means[top], BAR, color=PALE)
    ax.hlines(rows - 0.12, *result.interval[top].T, color=INK, linewidth=1.4)
    dots = ax.scatter(repeats.ravel(), np.repeat(rows + 0.16, repeats.shape[1]), 9, MAIN, linewidths=0, zorder=3)
    _write_values(ax, means[top], np.fmax(repeats.max(axis=1), result.interval[top, 1]))
    legend(ax, [(bars, "mean"), (swatch(INK, "", linestyle="-"), "95% interval"), (dots, "each repeat")])
    return ax


def shap_bars(result: ShapSummary, ax: Any, max_features: int) -> Axes:
    means = result.mean_abs.reshape(len(result.feature_names), -1)
    outputs = means.shape[1]
    label = f"mean |SHAP| ({output_unit(result, 0 if outputs == 1 else None)})"
    ax, top = _ranked(result.feature_names, means.sum(axis=1), ax, max_features, label, INTERVALS)
    colors = series_colors(means.sum(axis=0))
    stack = [(means[top, at], color, result.output_names[at]) for at, color in colors.items()]
    if others := outputs - len(colors):
        stack.append((np.delete(means[top], list(colors), axis=1).sum(axis=1), GREY, f"{others} others"))
    ends, entries = np.zeros(len(top)), []
    for widths, color, name in stack:
        entries.append((ax.barh(range(len(top)), widths, BAR, ends, color=color), name))
        ends = ends + widths
    # Each output's interval stands at the end of its own piece of the bar.
    own = np.ix_(top, list(colors))
    bounds = result.interval.reshape(*means.shape, 2)[own] + (means[own].cumsum(axis=1) - means[own])[..., None]
    _draw_intervals(ax, np.arange(len(top))[:, None] + 0.6 * _lanes(len(colors)), bounds)
    _write_values(ax, ends, np.fmax(ends, bounds[:, -1, 1]))
    if outputs > 1:
        legend(ax, entries)
    return ax


def grouped_bars(
    names: Sequence[object],
    values: np.ndarray,
    intervals: np.ndarray | None,
    ax: Any,
    most: int,
    label: str,
    what: str = "features",
) -> Axes:
    """For each name, a bar for each series, in `sequence_colors`. `values` is (N, S), and `intervals` (N, S, 2).

    The names are ranked by their greatest bar, so that one which matters to a single series is shown.
    """
    series = values.shape[1]
    ax = axes_for(ax, grouped_size(len(top_features(values[:, 0], most)), series))
    ax, top = _ranked(names, np.fmax.reduce(values, axis=1), ax, most, label, INTERVALS * (intervals is not None), what)
    places = np.arange(len(top))[:, None] + _lanes(series)
    for at, color in enumerate(sequence_colors(series)):
        ax.barh(places[:, at], values[top, at], BAR / series, color=color)
    if intervals is not None:
        _draw_intervals(ax, places, intervals[top])
    return ax


def grouped_size(rows: int, series: int) -> tuple[float, float]:
    return list_size(rows, float(np.clip(0.12 * series, 0.28, 0.9)))


def _lanes(count: int) -> np.ndarray:
    """The middles of equal parts of a bar's width."""
    return BAR * ((np.arange(count) + 0.5) / count - 0.5)


def _draw_intervals(ax: Axes, places: np.ndarray, bounds: np.ndarray) -> None:
    ax.hlines(places.ravel(), *bounds.reshape(-1, 2).T, color=INK, linewidth=1.1)


def _ranked(
    names: Sequence[object],
    strengths: np.ndarray,
    ax: Any,
    most: int,
    label: str,
    note: str = "",
    what: str = "features",
) -> tuple[Axes, np.ndarray]:
    top = top_features(strengths, most)
    ax = axes_for(ax, list_size(len(top)))
    name_rows(ax, [names[at] for at in top])
    measure_axis(ax.xaxis, label)
    zero_line(ax, upright=True)
    footnote(ax, note, share_shown(len(top), len(strengths), what))
    return ax, top


def _write_values(ax: Axes, values: np.ndarray, ends: np.ndarray) -> None:
    """Each bar's number, so that those dwarfed by the first can still be read."""
    decimals = decimals_for(np.abs(values).max(), 3)
    for row, (value, end) in enumerate(zip(values, np.fmax(ends, 0), strict=True)):
        text = f"{value:z,.{decimals}f}"
        ax.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center", fontsize="small", color=MUTED)
    least, most = ax.dataLim.intervalx
    reach = most - least or 1
    ax.set_xlim(least - 0.02 * reach * (least < 0), most + 0.18 * reach)
