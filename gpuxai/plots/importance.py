"""Importances as bars, the greatest on top."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuxai.methods.impurity import ImpurityImportance
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.result import Result
from gpuxai.methods.shap import ShapSummary
from gpuxai.plots.colors import GREY, INK, MAIN, MUTED, PALE, series_colors
from gpuxai.plots.frame import axes_for, legend, list_size, measure_axis, name_rows, swatch, top_features, zero_line
from gpuxai.plots.text import decimals_for, footnote, output_unit, share_shown

BAR = 0.7


def impurity_bars(result: ImpurityImportance, ax: Any, max_features: int) -> Axes:
    ax, top = _ranked(result, result.importances, ax, max_features, f"MDI ({result.unit})")
    ax.barh(range(len(top)), result.importances[top], BAR, color=MAIN)
    _write_values(ax, result.importances[top], result.importances[top])
    return ax


def permutation_bars(result: PermutationImportance, ax: Any, max_features: int) -> Axes:
    means = result.importances_mean
    label = f"{result.unit} when shuffled (from {result.baseline_score:.4g})"
    ax, top = _ranked(result, means, ax, max_features, label)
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
    ax, top = _ranked(result, means.sum(axis=1), ax, max_features, label)
    colors = series_colors(means.sum(axis=0))
    stack = [(means[top, at], color, result.output_names[at]) for at, color in colors.items()]
    if others := outputs - len(colors):
        stack.append((np.delete(means[top], list(colors), axis=1).sum(axis=1), GREY, f"{others} others"))
    ends, entries = np.zeros(len(top)), []
    for widths, color, name in stack:
        entries.append((ax.barh(range(len(top)), widths, BAR, ends, color=color), name))
        ends = ends + widths
    _write_values(ax, ends, ends)
    if outputs > 1:
        legend(ax, entries)
    return ax


def _ranked(result: Result, strengths: np.ndarray, ax: Any, most: int, label: str) -> tuple[Axes, np.ndarray]:
    top = top_features(strengths, most)
    ax = axes_for(ax, list_size(len(top)))
    name_rows(ax, [result.feature_names[at] for at in top])
    measure_axis(ax.xaxis, label)
    zero_line(ax, upright=True)
    footnote(ax, share_shown(len(top), len(strengths), "features"))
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
