"""Interactions: the matrix of SHAP's, its grid of beeswarms, one pair, and Friedman's H²."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gpuxai.methods.arguments import whole_number
from gpuxai.methods.friedman import HStatistic
from gpuxai.methods.interactions import InteractionRows
from gpuxai.plots.colors import FAINT, INK, MUTED
from gpuxai.plots.dots import rank_colors, rank_legend, sample_note, thinned
from gpuxai.plots.frame import axes_for, color_bar, name_rows, number_ticks, panel_axes, sequence_legend, top_features
from gpuxai.plots.importance import grouped_bars, grouped_size
from gpuxai.plots.scales import clipped_note
from gpuxai.plots.scatter import scatter
from gpuxai.plots.swarm import Swarm, draw_swarms, swarm_span
from gpuxai.plots.text import (
    decimals_for,
    footnote,
    label_axis,
    label_ticks,
    literal,
    output_unit,
    share_shown,
    shortened_apart,
    wrapped,
)

MOST_NUMBERED = 15


def matrix(result: InteractionRows, ax: Any, output: Hashable | None, max_features: int) -> Axes:
    """The main effects dwarf the interactions, so they are numbered but left off the colour scale."""
    outputs = len(result.output_names)
    at = None if output is None and outputs > 1 else result.output_index(output)
    strengths = result.strengths().sum(axis=2) if at is None else result.strengths()[..., at]
    top = _most_interacting(strengths, max_features)
    cells, count = strengths[np.ix_(top, top)], len(top)
    ax = axes_for(ax, (4 + 0.42 * count, 2.4 + 0.36 * count))
    pairs = np.ma.masked_array(cells, np.eye(count, dtype=bool) | np.isnan(cells))
    greatest = pairs.filled(0).max() or 1
    image = ax.imshow(pairs, cmap="Blues", vmin=0, vmax=greatest, aspect="auto", interpolation="nearest")
    for place in range(count):
        ax.add_patch(Rectangle((place - 0.5, place - 0.5), 1, 1, color=FAINT, linewidth=0))
    decimals = decimals_for(pairs.filled(0).max() or np.nanmax(cells), 2)
    for row, column in np.argwhere(~np.isnan(cells)) if count <= MOST_NUMBERED else []:
        value = cells[row, column]
        color = "white" if row != column and value > 0.6 * greatest else INK
        ax.text(column, row, f"{value:.{decimals}f}", ha="center", va="center", fontsize="x-small", color=color)
    names = [result.feature_names[feature] for feature in top]
    name_rows(ax, names)
    label_ticks(ax.xaxis, range(count), shortened_apart(names), slant=40 if count <= MOST_NUMBERED else 90)
    ax.spines["bottom"].set_visible(False)
    unit = f"{result.unit}, summed over {outputs} outputs" if at is None else output_unit(result, at)
    color_bar(ax, image, f"mean |interaction value|\n({unit})")
    footnote(ax, "grey: main effects", share_shown(count, len(strengths), "features"))
    return ax


def grid(result: InteractionRows, ax: Any, output: Hashable | None, max_features: int) -> np.ndarray:
    """Axes for each column, all on one scale. A dot's colour is the value of its row's feature."""
    at = result.output_index(output)
    strengths = result.strengths()[..., at]
    top = _most_interacting(strengths, max_features)
    names, count = [result.feature_names[feature] for feature in top], len(top)
    axes = panel_axes(ax, count, count, (1.9 + 3.4 / count, 1.8 + 0.55 * count))
    columns: list[list[Swarm]] = [[] for _ in top]
    rows = np.empty(0, int)
    for row, column in np.argwhere(~np.isnan(strengths[np.ix_(top, top)])).tolist():
        values = result.pair_values(names[row], names[column])[:, at]
        rows = thinned(values[:, None])
        columns[column].append(Swarm(row, values[rows], rank_colors(result, top[row], result.data[rows, top[row]])))
    swarms = [swarm for column in columns for swarm in column]
    span = swarm_span(swarms)
    for place, (own, name) in enumerate(zip(axes, names, strict=True)):
        own.axhspan(place - 0.5, place + 0.5, color=FAINT, linewidth=0, zorder=0)
        draw_swarms(own, columns[place], span)
        name_rows(own, names)
        if place:
            own.set_yticks([])
        number_ticks(own.xaxis, 3)
        own.set_title(wrapped(name, 14, 3), fontsize="medium", **literal(str(name)))
    rank_legend(axes[-1], result, top, rows)
    middle = axes[(count - 1) // 2]
    label_axis(middle.xaxis, f"SHAP interaction value ({output_unit(result, at)})")
    footnote(
        middle,
        "grey: main effects",
        "colour: the row's feature",
        sample_note(result, len(rows), len(result.rows) == result.n_rows),
        clipped_note(np.concatenate([swarm.values for swarm in swarms]), span),
    )
    return axes


def pair(result: InteractionRows, first: Hashable, second: Hashable, ax: Any, output: Hashable | None) -> Axes:
    own, other, at = result.feature_index(first), result.feature_index(second), result.output_index(output)
    values = result.pair_values(first, second)[:, at]
    ax, label = axes_for(ax), f"SHAP {'main effect' if own == other else 'interaction value'}"
    scatter(ax, result, own, values, None if own == other else other, f"{label}\n({output_unit(result, at)})")
    return ax


def h_bars(result: HStatistic, ax: Any, max_features: int) -> np.ndarray:
    """H² is a share, and does not add up over outputs, so their bars stand side by side."""
    names, outputs = result.feature_names, len(result.output_names)
    overall = result.overall.reshape(len(names), outputs)
    rows = min(max(len(names), len(result.pairs)), whole_number("max_features", max_features, 1))
    axes = panel_axes(ax, 2, 2, (6.5, grouped_size(rows, outputs)[1]))
    if result.pairs:
        pairwise = result.pairwise.reshape(len(result.pairs), outputs)
        grouped_bars(result.pairs, pairwise, None, axes[0], max_features, f"{result.unit},\nof each pair", "pairs")
    else:
        axes[0].set_axis_off()
        axes[0].text(0.5, 0.5, "no pairs to draw", ha="center", color=MUTED, transform=axes[0].transAxes)
    grouped_bars(names, overall, None, axes[1], max_features, f"{result.unit},\nof each feature with all others")
    if outputs > 1:
        sequence_legend(axes[1], result.output_names)
    return axes


def _most_interacting(strengths: np.ndarray, max_features: int) -> np.ndarray:
    """By each feature's strongest pair, so that both halves of the strongest pairs are shown."""
    known = np.nan_to_num(strengths)
    pairs = (known - np.diag(known.diagonal())).max(axis=1)
    asked = np.flatnonzero(~np.isnan(strengths).all(axis=1))
    by_main_effect = asked[np.argsort(-known.diagonal()[asked], kind="stable")]
    return by_main_effect[top_features(pairs[by_main_effect], max_features)]
