"""An effect against a feature's values, a dot for each row, coloured by another feature."""

import numpy as np
from matplotlib.colors import to_rgba

from gpuxai.methods.picking import strongest
from gpuxai.methods.points import WithRows
from gpuxai.plots.chart import Chart, Entry, Rule, Span
from gpuxai.plots.colors import INK, MAIN
from gpuxai.plots.dots import band_colors, clipped_dots, is_ordinary, sample_note, thinned, unlinked
from gpuxai.plots.frame import measure_axis
from gpuxai.plots.scales import MOST_LEVELS, Scale, bulk_of, clipped_note, effect_span, fences, within
from gpuxai.plots.text import counted

MOST_SPREAD = 12
"""Whole numbers over no more than this are jittered as categories are, or their dots would hide each other."""
Extremes = tuple[np.ndarray, np.ndarray]
"""The feature's values and the effects, of rows that the result's sample may not hold."""


def scatter(
    result: WithRows,
    feature: int,
    effects: np.ndarray,
    partner: int | None,
    label: str,
    extremes: Extremes | None = None,
) -> Chart:
    rows = thinned(effects[:, None])
    data, y = result.feature_values(rows, feature), effects[rows]
    colors = np.tile(to_rgba(MAIN), (len(rows), 1))
    entries: list[Entry] = []
    if partner is not None:
        colors, entries = band_colors(result, partner, result.feature_values(rows, partner))
    colors[:, 3] = 0.75
    order = unlinked(colors, y, data)
    data, y, colors = data[order], y[order], colors[order]
    if extremes is not None:
        data, y = np.append(data, extremes[0]), np.append(y, extremes[1])
        colors = np.vstack([colors, [to_rgba(INK)] * len(extremes[0])])
        entries.append(Entry("extremes", INK))
    scale, x, beyond = _placed(result, feature, data)
    span = effect_span(y)
    chart = scale.chart(measure_axis(label))
    chart.marks.append(Rule(0))
    across: Span = (-np.inf, np.inf)
    chart.marks += clipped_dots(x[~beyond], y[~beyond], colors[~beyond], (across, span))
    if scale.span and beyond.any():
        # A little outside the span, so that the triangles stand clear of the dots.
        edges = scale.span[0] - 0.035 * scale.width, scale.span[1] + 0.035 * scale.width
        outside = np.where(x[beyond] > scale.span[1], np.inf, -np.inf)
        chart.marks += clipped_dots(outside, y[beyond], colors[beyond], (edges, span))
    if partner is not None:
        chart.key, chart.key_title = entries, result.feature_names[partner]
    chart.note(
        sample_note(result, len(rows), extremes is not None or len(effects) == result.n_rows),
        clipped_note(x[beyond], scale.span or across),
        clipped_note(y, span, "effects"),
    )
    return chart


def _placed(result: WithRows, feature: int, data: np.ndarray) -> tuple[Scale, np.ndarray, np.ndarray]:
    """The feature's scale, each value's place on it, and whether that is beyond the scale's numbers."""
    name, levels = result.feature_names[feature], result.levels[feature]
    numeric = is_ordinary(result, feature, data) & (not levels)
    distinct, slots, counts = np.unique(data[~numeric], return_inverse=True, return_counts=True)
    kept = np.sort(strongest(counts, MOST_LEVELS))
    labels = [None if np.isnan(value) else levels[int(value)] if levels else value for value in distinct[kept].tolist()]
    slot_of = np.full(len(distinct), len(kept))
    slot_of[kept] = np.arange(len(kept))
    labels += [counted(len(distinct) - len(kept), "other")] * (len(kept) < len(distinct))

    inside = numeric & within(data, bulk_of(data[numeric], fences(data[numeric])))
    scale = Scale.of_numbers(name, data[inside] if inside.any() else np.zeros(int(numeric.any())), labels)
    x, jitter = data.copy(), np.random.default_rng(0).uniform(-0.3, 0.3, len(data))
    x[~numeric] = scale.slots[slot_of[slots]] + scale.step * jitter[~numeric]
    if scale.whole and scale.width <= MOST_SPREAD:
        x[inside] += min(1, scale.width / 7) * jitter[inside]
    return scale, x, numeric & ~inside
