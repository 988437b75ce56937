"""Importances as bars, the greatest on top."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba_array

from gpuxai.methods.impurity import ImpurityImportance
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.picking import top_features
from gpuxai.methods.shap import ShapSummary
from gpuxai.plots.chart import Bars, Chart, Dots, Entry, Label, Mark, Rule, Span, Strokes, straight_paths
from gpuxai.plots.colors import GREY, INK, MAIN, MUTED, PALE, sequence_colors, series_colors
from gpuxai.plots.frame import list_size, measure_axis, rows_axis
from gpuxai.plots.scales import span_of
from gpuxai.plots.text import decimals_for, output_unit, share_shown

BAR = 0.7
INTERVALS = "black: 95% intervals"


def impurity_bars(result: ImpurityImportance, max_features: int) -> Chart:
    chart, top = _ranked(result.feature_names, result.importances, max_features, f"MDI ({result.unit})")
    chart.marks.append(Bars(np.arange(len(top)), np.zeros(len(top)), result.importances[top], BAR, MAIN))
    _write_values(chart, result.importances[top], result.importances[top, None])
    return chart


def permutation_bars(result: PermutationImportance, max_features: int) -> Chart:
    means = result.importances_mean
    label = f"{result.unit} when shuffled (from {result.baseline_score:.4g})"
    chart, top = _ranked(result.feature_names, means, max_features, label)
    chart.marks += permutation_marks(result, top)
    _write_values(chart, means[top], np.hstack([result.importances[top], result.interval[top]]))
    chart.key = [Entry("mean", PALE, "s"), Entry("95% interval", INK, ""), Entry("each repeat", MAIN)]
    return chart


def permutation_marks(result: PermutationImportance, features: np.ndarray) -> list[Mark]:
    rows, repeats = np.arange(len(features)), result.importances[features]
    return [
        Bars(rows, np.zeros(len(rows)), repeats.mean(axis=1), BAR, PALE),
        _intervals(rows - 0.14, result.interval[features]),
        Dots(repeats.ravel(), np.repeat(rows + 0.18, repeats.shape[1]), to_rgba_array([MAIN] * repeats.size), 3),
    ]


def shap_bars(result: ShapSummary, max_features: int) -> Chart:
    means = result.mean_abs.reshape(len(result.feature_names), -1)
    outputs = means.shape[1]
    label = f"mean |SHAP| ({output_unit(result, 0 if outputs == 1 else None)})"
    chart, top = _ranked(result.feature_names, means.sum(axis=1), max_features, label, INTERVALS)
    colors = series_colors(means.sum(axis=0))
    stack = [(means[top, at], color, result.output_names[at]) for at, color in colors.items()]
    if others := outputs - len(colors):
        stack.append((np.delete(means[top], list(colors), axis=1).sum(axis=1), GREY, f"{others} others"))
    rows, ends = np.arange(len(top)), np.zeros(len(top))
    for lengths, color, _ in stack:
        chart.marks.append(Bars(rows, ends, lengths, BAR, color))
        ends = ends + lengths
    # Each output's interval stands at the end of its own piece of the bar.
    own = np.ix_(top, list(colors))
    bounds = result.interval.reshape(*means.shape, 2)[own] + (means[own].cumsum(axis=1) - means[own])[..., None]
    chart.marks.append(_intervals(rows[:, None] + 0.6 * _lanes(len(colors)), bounds))
    _write_values(chart, ends, np.column_stack([ends, bounds[:, -1]]))
    if outputs > 1:
        chart.key = [Entry(name, color, "s") for _, color, name in stack]
    return chart


def grouped_bars(
    names: Sequence[object],
    values: np.ndarray,
    intervals: np.ndarray | None,
    most: int,
    label: str,
    what: str = "features",
) -> Chart:
    """For each name, a bar for each series, in `sequence_colors`. `values` is (N, S), and `intervals` (N, S, 2).

    The names are ranked by their greatest bar, so that one which matters to a single series is shown.
    """
    series = values.shape[1]
    chart, top = _ranked(names, np.fmax.reduce(values, axis=1), most, label, INTERVALS * (intervals is not None), what)
    places = np.arange(len(top))[:, None] + _lanes(series)
    for at, color in enumerate(sequence_colors(series)):
        chart.marks.append(Bars(places[:, at], np.zeros(len(top)), values[top, at], BAR / series, color))
    if intervals is not None:
        chart.marks.append(_intervals(places, intervals[top]))
    chart.x.limits = bar_limits(np.append(values[top], [] if intervals is None else intervals[top]), 0.05)
    chart.size = list_size(len(top), float(np.clip(0.12 * series, 0.28, 0.9)))
    return chart


def _lanes(count: int) -> np.ndarray:
    """The middles of equal parts of a bar's width."""
    return BAR * ((np.arange(count) + 0.5) / count - 0.5)


def _intervals(places: np.ndarray, bounds: np.ndarray) -> Strokes:
    return Strokes(straight_paths(bounds[..., 0], places, bounds[..., 1], places), INK, 1.2)


def _ranked(
    names: Sequence[object], strengths: np.ndarray, most: int, label: str, note: str = "", what: str = "features"
) -> tuple[Chart, np.ndarray]:
    top = top_features(strengths, most)
    chart = Chart(measure_axis(label), rows_axis([names[at] for at in top]), [Rule(0, upright=True)])
    chart.size = list_size(len(top))
    chart.note(note, share_shown(len(top), len(strengths), what))
    return chart, top


def _write_values(chart: Chart, values: np.ndarray, drawn: np.ndarray) -> None:
    """Each bar's number, so that those dwarfed by the first can still be read. It follows all that its row has."""
    decimals = decimals_for(np.abs(values).max(), 3)
    for row, (value, end) in enumerate(zip(values, np.fmax.reduce(drawn, axis=1, initial=0), strict=True)):
        chart.marks.append(Label(end, row, f"{value:z,.{decimals}f}", MUTED, "left", (4, 0)))
    chart.x.limits = bar_limits(drawn, 0.18)


def bar_limits(drawn: np.ndarray, room: float) -> Span:
    least, most = span_of(np.append(drawn, 0))
    reach = most - least or 1
    return least - 0.02 * reach * (least < 0), most + room * reach
