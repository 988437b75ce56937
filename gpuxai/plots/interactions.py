"""Interactions: the matrix of SHAP's, its grid of beeswarms, one pair, and Friedman's H²."""

from collections.abc import Hashable

import numpy as np

from gpuxai.methods.friedman import HStatistic
from gpuxai.methods.interactions import InteractionRows
from gpuxai.methods.picking import strongest, top_features
from gpuxai.plots.chart import Axis, Boxes, Cells, Chart, Entry, Label
from gpuxai.plots.colors import FAINT, INK, UNORDERED
from gpuxai.plots.dots import rank_colors, rank_key, sample_note, thinned
from gpuxai.plots.frame import rows_axis, sequence_key
from gpuxai.plots.importance import grouped_bars
from gpuxai.plots.scales import clipped_note
from gpuxai.plots.scatter import scatter
from gpuxai.plots.swarm import Swarm, swarm_chart, swarm_span
from gpuxai.plots.text import decimals_for, output_unit, share_shown, shortened_apart, wrapped

MOST_NUMBERED = 15


def matrix(result: InteractionRows, output: Hashable | None, max_features: int) -> Chart:
    """The main effects dwarf the interactions, so they are numbered but left off the colour scale."""
    outputs = len(result.output_names)
    at = None if output is None and outputs > 1 else result.output_index(output)
    strengths = result.strengths().sum(axis=2) if at is None else result.strengths()[..., at]
    top = _most_interacting(strengths, max_features)
    cells, count = strengths[np.ix_(top, top)], len(top)
    pairs = np.where(np.eye(count, dtype=bool), np.nan, cells)
    greatest, edges = np.nan_to_num(pairs).max(), np.arange(count + 1) - 0.5
    names = [result.feature_names[feature] for feature in top]
    across = Axis(limits=(-0.5, count - 0.5), ticks=(range(count), shortened_apart(names)), bare=True)
    across.slant = 40 if count <= MOST_NUMBERED else 90
    chart = Chart(across, rows_axis(names), size=(4 + 0.46 * count, 2.4 + 0.36 * count))
    unit = f"{result.unit}, summed over {outputs} outputs" if at is None else output_unit(result, at)
    chart.marks += [
        Cells(edges, edges, pairs, "Blues", (0, greatest or 1), f"mean |interaction value|\n({unit})"),
        Boxes(np.column_stack([edges[:-1], edges[:-1], edges[1:], edges[1:]]), FAINT),
    ]
    decimals = decimals_for(greatest or np.nanmax(cells), 2)
    for row, column in np.argwhere(~np.isnan(cells)) if count <= MOST_NUMBERED else []:
        color = "white" if pairs[row, column] > 0.6 * (greatest or 1) else INK
        chart.marks.append(Label(column, row, f"{cells[row, column]:.{decimals}f}", color))
    chart.note("grey: main effects", share_shown(count, len(strengths), "features"))
    return chart


def grid(result: InteractionRows, output: Hashable | None, max_features: int) -> list[Chart]:
    """A chart for each column, all on one scale. A dot's colour is the value of its row's feature."""
    at = result.output_index(output)
    strengths = result.strengths()[..., at]
    top = _most_interacting(strengths, max_features)
    names, count = [result.feature_names[feature] for feature in top], len(top)
    asked = np.argwhere(~np.isnan(strengths[np.ix_(top, top)])).tolist()
    values, cells = result.cells()[..., at], [result.cell_of(names[row], names[column]) for row, column in asked]
    # The matrix is symmetric, so half of it has all the extremes.
    rows = thinned(values, [cell for cell, (row, column) in zip(cells, asked, strict=True) if row <= column])
    colors = [rank_colors(result, feature, result.feature_values(rows, feature)) for feature in top]
    columns: list[list[Swarm]] = [[] for _ in top]
    for cell, (row, column) in zip(cells, asked, strict=True):
        columns[column].append(Swarm(row, values[rows, cell], colors[row]))
    swarms = [swarm for column in columns for swarm in column]
    span = swarm_span(swarms)
    charts = [swarm_chart(names, column, span, "") for column in columns]
    for place, (chart, name) in enumerate(zip(charts, names, strict=True)):
        left, right = chart.x.limits or span
        chart.marks.insert(0, Boxes(np.array([[left, place - 0.5, right, place + 0.5]]), FAINT))
        chart.title, chart.size = wrapped(name, 14, 3), (1.9 + 3.4 / count, 1.8 + 0.55 * count)
        chart.x.bins, chart.x.grid = 3, False
        if place:
            chart.y.ticks = [], []
    charts[-1].key = rank_key(result, top, rows, [Entry("category", UNORDERED)])
    charts[-1].key_title = "feature's value"
    middle = charts[(count - 1) // 2]
    middle.x.label = f"SHAP interaction value ({output_unit(result, at)})"
    middle.note(
        "grey: main effects",
        "colour: the row's feature",
        sample_note(result, len(rows), len(result.rows) == result.n_rows),
        clipped_note(np.concatenate([swarm.values for swarm in swarms]), span),
    )
    return charts


def pair(result: InteractionRows, first: Hashable, second: Hashable, output: Hashable | None) -> Chart:
    own, other, at = result.feature_index(first), result.feature_index(second), result.output_index(output)
    label = f"SHAP {'main effect' if own == other else 'interaction value'}\n({output_unit(result, at)})"
    return scatter(result, own, result.pair_values(first, second)[:, at], None if own == other else other, label)


def h_bars(result: HStatistic, max_features: int) -> list[Chart]:
    """H² is a share, and does not add up over outputs, so their bars stand side by side."""
    names, outputs = result.feature_names, len(result.output_names)
    pairwise, overall = result.pairwise.reshape(-1, outputs), result.overall.reshape(-1, outputs)
    pairs = grouped_bars(result.pairs, pairwise, None, max_features, f"{result.unit},\nof each pair", "pairs")
    pairs.note("" if result.pairs else "no pairs to draw")
    each = grouped_bars(names, overall, None, max_features, f"{result.unit},\nof each feature with all others")
    if outputs > 1:
        each.key = sequence_key(result.output_names)
    for chart in (pairs, each):
        chart.size = 6.5, chart.size[1]
    return [pairs, each]


def _most_interacting(strengths: np.ndarray, max_features: int) -> np.ndarray:
    """By each feature's strongest pair, so that both halves of the strongest pairs are shown."""
    known = np.nan_to_num(strengths)
    pairs = (known - np.diag(known.diagonal())).max(axis=1)
    asked = np.flatnonzero(~np.isnan(strengths).all(axis=1))
    by_main_effect = asked[strongest(known.diagonal()[asked])]
    return by_main_effect[top_features(pairs[by_main_effect], max_features)]
