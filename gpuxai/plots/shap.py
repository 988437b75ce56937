"""SHAP values row by row: the beeswarm and the dependence plot."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba

from gpuxai.errors import InputError
from gpuxai.methods.picking import top_features
from gpuxai.methods.shap import ShapRows, ShapSummary
from gpuxai.plots.chart import Chart, Entry, Label, Span
from gpuxai.plots.colors import INK, RARE, UNORDERED
from gpuxai.plots.dots import is_group, is_ordinary, rank_colors, rank_key, sample_note, thinned
from gpuxai.plots.frame import list_size
from gpuxai.plots.scales import clipped_note, span_of
from gpuxai.plots.scatter import Extremes, scatter
from gpuxai.plots.swarm import Swarm, swarm_chart, swarm_span
from gpuxai.plots.text import level_label, output_unit, share_shown, shortened, text_width

RANKING_ROWS = 200_000
LETTER_SHARE = 0.022
"""About how much of a beeswarm's width a letter takes."""


def beeswarm(result: ShapRows, output: Hashable | None, max_features: int) -> Chart:
    at = result.output_index(output)
    values = np.atleast_3d(result.values)[..., at]
    top = top_features(_strengths(result, values, at), max_features)
    rows = thinned(values, top)
    swarms: list[Swarm] = []
    labels: list[Label] = []
    for row, feature in enumerate(top):
        data, own = result.feature_values(rows, feature), values[rows, feature]
        if extremes := _extremes(result, feature, at):
            data, own = np.append(data, extremes[0]), np.append(own, extremes[1])
        swarms.append(Swarm(row, own, rank_colors(result, feature, data)))
        if levels := result.levels[feature]:
            labels += _name_levels(swarms[-1], levels, data, is_ordinary(result, feature, data))
    span = swarm_span(swarms)
    names = [result.feature_names[feature] for feature in top]
    chart = swarm_chart(names, swarms, span, f"SHAP value ({output_unit(result, at)})")
    chart.marks += [label._replace(x=float(np.clip(label.x, *span))) for label in labels]
    chart.x.limits = _with_room(chart.x.limits or span, span, labels)
    unnamed = any((swarm.colors == to_rgba(RARE)).all(axis=1).any() for swarm in swarms)
    key = rank_key(result, top, rows, [Entry("other category", RARE)] * unnamed)
    chart.key, chart.key_title, chart.size = key, "feature's value", list_size(len(top), 0.36)
    chart.note(
        share_shown(len(top), values.shape[1], "features"),
        sample_note(result, len(rows), with_extremes=True),
        clipped_note(np.concatenate([swarm.values for swarm in swarms]), span),
    )
    return chart


def dependence(result: ShapRows, feature: Hashable, output: Hashable | None, color: Hashable | None) -> Chart:
    own, at = result.feature_index(feature), result.output_index(output)
    partner = None if color is None else result.feature_index(color)
    for asked in (own, partner):
        if asked is not None and is_group(result, asked):
            name = result.feature_names[asked]
            raise InputError(f"{name!r} is a group, which has no one value to place or colour by. Use plot_beeswarm.")
    if color is None and isinstance(result, ShapSummary):
        found = int(result.partners[own, at])
        partner = None if found < 0 or is_group(result, found) else found
    label = f"SHAP value\n({output_unit(result, at)})"
    return scatter(result, own, np.atleast_3d(result.values)[:, own, at], partner, label, _extremes(result, own, at))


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


def _name_levels(swarm: Swarm, levels: tuple[Any, ...], data: np.ndarray, known: np.ndarray) -> Iterator[Label]:
    """Colour cannot order categories, so those that push furthest each way are named, and share their name's colour."""
    codes, places, counts = np.unique(data[known].astype(int), return_inverse=True, return_counts=True)
    means = np.bincount(places, swarm.values[known]) / counts
    swarm.colors[known] = to_rgba(RARE)
    if len(codes) < 2 or not np.ptp(means):
        return
    for level, side, color in ((means.argmin(), -1, INK), (means.argmax(), 1, UNORDERED)):
        swarm.colors[data == codes[level]] = to_rgba(color)
        text, end = shortened(level_label(levels[codes[level]]), 16), side * (side * swarm.values).max()
        yield Label(end, swarm.row, text, color, "left" if side > 0 else "right", (5 * side, 0))


def _with_room(limits: Span, span: Span, labels: list[Label]) -> Span:
    """Limits that leave room for the names beside the swarms."""
    letter = LETTER_SHARE * (span[1] - span[0])
    ends = [np.clip(own.x, *span) + np.sign(own.offset[0]) * letter * (text_width(own.text) + 2) for own in labels]
    return span_of(np.array([*limits, *ends]))
