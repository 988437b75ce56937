"""PDP, ICE and ALE: lines for one feature. An effect of two goes to `maps`."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba

from gpuxai.errors import InputError
from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.curves import Curve
from gpuxai.methods.dependence import IndividualCurves
from gpuxai.methods.picking import evenly_spaced
from gpuxai.plots.chart import Band, Chart, Dots, Line, Mark, Rule, Strokes, straight_paths
from gpuxai.plots.colors import GREY, INK, MAIN, series_colors
from gpuxai.plots.frame import measure_axis, series_key
from gpuxai.plots.maps import effect_map
from gpuxai.plots.scales import clipped_note, effect_span
from gpuxai.plots.sides import Effect, Side, named_heights, rug_marks, side_of
from gpuxai.plots.text import output_unit, share_shown

MOST_MARKED = 25
"""A grid with no more points than this shows them, since nothing is known between them."""
COUNT_HEIGHT = 0.07
"""Of the bar under the level with the most rows, as a share of the axes."""


class Series(NamedTuple):
    curve: Effect
    output: int
    color: Any

    @property
    def heights(self) -> np.ndarray:
        return named_heights(self.curve)[0][self.output]


def individual_curves(result: IndividualCurves, output: Hashable | None, max_curves: int) -> Chart:
    """For two features, curves would be surfaces, so the map of their average stands for them."""
    if len(result.feature_names) > 1:
        return effect(result, output)
    at = result.output_index(output)
    picked = evenly_spaced(len(result.rows), whole_number("max_curves", max_curves, 1))
    side = side_of(result, result.average[[at]], 0)
    chart = _blank_chart(side, f"{'centred ' * result.centered}ICE and PDP\n({output_unit(result, at)})")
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
    chart.marks += [*_series_marks(Series(result, at, INK), side), *rug_marks(result.rug[0], side)]
    means = np.concatenate([result.average[at, side.kept], [own[at] for own in result.apart.values()]])
    ends = np.append(effect_span(curves), means[np.isfinite(means)])
    span = ends.min(), ends.max()
    if clipped := clipped_note(curves, span, "curves"):
        chart.y.limits = span[0] - 0.08 * np.ptp(span), span[1] + 0.04 * np.ptp(span)
    drawn = share_shown(len(picked), result.n_rows, "rows") or "every row"
    chart.note(f"blue: {drawn}; black: the mean of all", _interval_note(result), side.note, clipped)
    return chart


def effect(result: Effect, output: Hashable | None) -> Chart:
    if (ways := len(result.feature_names)) > 2:
        raise InputError(f"A plot shows one feature or two, and this effect is of {ways}. Use to_frame().")
    at, heights = result.output_index(output), named_heights(result)[0]
    if ways == 2:
        return effect_map(result, at)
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
    side, counted = side_of(first, np.stack([line.heights for line in lines]), 0), ""
    chart = _blank_chart(side, f"{named_heights(first)[1]}\n({unit})")
    if isinstance(first, LocalEffects):
        chart.marks.append(Rule(0))
    for place, line in enumerate(lines):
        chart.marks += _series_marks(line, side, 0.5 * (place + 0.5) / len(lines) - 0.25)
    chart.marks += rug_marks(first.rug[0], side)
    counts = {id(curve): curve.counts for curve, _, _ in lines if isinstance(curve, LocalEffects)}
    if counts and first.categorical[0] and len(side.kept):
        rows = np.sum(list(counts.values()), axis=0)[side.kept]
        bars = straight_paths(side.places, 0, side.places, COUNT_HEIGHT * rows / max(rows.max(), 1))
        chart.marks.append(Strokes(bars, GREY, 6, on_floor=True))
        chart.y.margin, counted = 0.14, "grey: rows at each level"
    chart.note(_interval_note(first), counted, side.note)
    return chart


def _blank_chart(side: Side, label: str) -> Chart:
    chart = side.scale.chart(measure_axis(label))
    chart.y.margin = 0.09
    return chart


def _interval_note(curve: Curve) -> str:
    return "" if curve.interval is None else f"{'whiskers' if curve.categorical[0] else 'band'}: 95% interval"


def _has_rows(curve: Effect) -> np.ndarray:
    """The grid's points that rows stand behind. Where it has none, as in part of a segment, ALE only runs on flat."""
    if not isinstance(curve, LocalEffects) or not curve.counts.size:
        return np.ones(len(curve.grid_values[0]), bool)
    filled = curve.counts > 0
    return filled if curve.categorical[0] else np.append(filled, False) | np.append(False, filled)


def _series_marks(series: Series, side: Side, shift: float = 0) -> Iterator[Mark]:
    """`shift` moves points within their slots, so that those of several lines do not hide each other."""
    curve, output, color = series
    measured, scale, x = _has_rows(curve)[side.kept], side.scale, side.places + shift * curve.categorical[0]
    y = np.where(measured, series.heights[side.kept], np.nan)
    if curve.interval is not None and color != GREY and measured.any():
        low, high = np.where(measured, curve.interval[output, side.kept].T, np.nan)
        yield (
            Strokes(straight_paths(x, low, x, high), color, 1.2) if curve.categorical[0] else Band(x, low, high, color)
        )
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
