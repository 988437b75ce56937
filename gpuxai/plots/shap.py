"""SHAP values row by row: the beeswarm and the dependence plot."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuxai.errors import InputError
from gpuxai.methods.shap import ShapRows, ShapSummary
from gpuxai.plots.colors import INK
from gpuxai.plots.dots import is_group, rank_colors, rank_legend, sample_note, thinned
from gpuxai.plots.frame import axes_for, list_size, measure_axis, name_rows, top_features
from gpuxai.plots.scales import Span, clipped_note
from gpuxai.plots.scatter import Extremes, scatter
from gpuxai.plots.swarm import Swarm, draw_swarms, swarm_span
from gpuxai.plots.text import footnote, level_label, literal, output_unit, share_shown, shortened

RANKING_ROWS = 200_000


def beeswarm(result: ShapRows, ax: Any, output: Hashable | None, max_features: int) -> Axes:
    at = result.output_index(output)
    values = np.atleast_3d(result.values)[..., at]
    top = top_features(_strengths(result, values, at), max_features)
    ax, rows = axes_for(ax, list_size(len(top), 0.36)), thinned(values, top)
    swarms = []
    for row, feature in enumerate(top):
        data, own = result.data[rows, feature], values[rows, feature]
        if extremes := _extremes(result, feature, at):
            data, own = np.append(data, extremes[0]), np.append(own, extremes[1])
        swarms.append(Swarm(row, own, rank_colors(result, feature, data)))
    span = swarm_span(swarms)
    draw_swarms(ax, swarms, span)
    for row, feature in enumerate(top):
        if levels := result.levels[feature]:
            _name_levels(ax, row, levels, result.data[rows, feature], values[rows, feature], span)
    name_rows(ax, [result.feature_names[feature] for feature in top])
    measure_axis(ax.xaxis, f"SHAP value ({output_unit(result, at)})")
    rank_legend(ax, result, top, rows)
    footnote(
        ax,
        share_shown(len(top), values.shape[1], "features"),
        sample_note(result, len(rows), with_extremes=True),
        clipped_note(np.concatenate([swarm.values for swarm in swarms]), span),
    )
    return ax


def dependence(result: ShapRows, feature: Hashable, ax: Any, output: Hashable | None, color: Hashable | None) -> Axes:
    own, at = result.feature_index(feature), result.output_index(output)
    partner = None if color is None else result.feature_index(color)
    for asked in (own, partner):
        if asked is not None and is_group(result, asked):
            name = result.feature_names[asked]
            raise InputError(f"{name!r} is a group, which has no one value to place or colour by. Use plot_beeswarm.")
    if color is None and isinstance(result, ShapSummary):
        strongest = int(result.partners[own, at])
        partner = None if strongest < 0 or is_group(result, strongest) else strongest
    ax, label = axes_for(ax), f"SHAP value\n({output_unit(result, at)})"
    scatter(ax, result, own, np.atleast_3d(result.values)[:, own, at], partner, label, _extremes(result, own, at))
    return ax


def _strengths(result: ShapRows, values: np.ndarray, output: int) -> np.ndarray:
    if isinstance(result, ShapSummary):
        return result.mean_abs.reshape(values.shape[1], -1)[:, output]
    if len(values) > RANKING_ROWS:
        values = values[np.sort(np.random.default_rng(0).integers(len(values), size=RANKING_ROWS))]
    return np.abs(values).mean(axis=0, dtype=np.float64)


def _extremes(result: ShapRows, feature: int, output: int) -> Extremes | None:
    """Those of all rows, where the result holds only a sample."""
    if isinstance(result, ShapSummary) and len(result.rows) < result.n_rows:
        return result.tails.data[:, feature, output], result.tails.values[:, feature, output]
    return None


def _name_levels(ax: Axes, row: int, levels: tuple[Any, ...], data: np.ndarray, values: np.ndarray, span: Span) -> None:
    """Colour cannot order categories, so those that push furthest each way are named beside the swarm."""
    known = ~np.isnan(data)
    codes, places, counts = np.unique(data[known].astype(int), return_inverse=True, return_counts=True)
    means = np.bincount(places, values[known]) / counts
    if len(codes) < 2 or not np.ptp(means):
        return
    ends = (means.argmin(), values.min(), -1), (means.argmax(), values.max(), 1)
    for level, end, side in ends:
        text = shortened(level_label(levels[codes[level]]), 14)
        # Near the edge there is no room beside the swarm, so the name goes on it.
        outward = side if abs(span[side > 0] - end) > 0.018 * len(text) * (span[1] - span[0]) else -side
        ax.annotate(
            text,
            (float(np.clip(end, *span)), row),
            (4 * outward, 0 if outward == side else 7),
            textcoords="offset points",
            ha="left" if outward > 0 else "right",
            va="center",
            fontsize="x-small",
            color=INK,
            **literal(text),
        )
