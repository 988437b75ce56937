"""The segments side by side, each in its colour, so that drift shows."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gpuxai.errors import InputError
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.picking import top_features
from gpuxai.methods.segments import Segments
from gpuxai.methods.shap import ShapSummary
from gpuxai.plots.chart import Chart
from gpuxai.plots.colors import sequence_colors
from gpuxai.plots.effects import Series, lines_chart
from gpuxai.plots.frame import sequence_key
from gpuxai.plots.importance import grouped_bars
from gpuxai.plots.text import level_label, output_unit, share_shown

Importances = tuple[np.ndarray, np.ndarray | None, str]
"""The means (F, S), their intervals (F, S, 2), and the axis's label."""


def importances(result: Segments[Any], output: Hashable | None, max_features: int) -> Chart:
    items, at = list(result.values()), result.output_index(output)
    if isinstance(items[0], PermutationImportance):
        means, intervals, label = _permutation(items)
    else:
        means, intervals, label = _shap(items, None if output is None and items[0].mean_abs.ndim > 1 else at)
    return _keyed(grouped_bars(result.feature_names, means, intervals, max_features, label), result)


def _permutation(items: list[PermutationImportance]) -> Importances:
    means = np.stack([item.importances_mean for item in items], axis=1)
    return means, np.stack([item.interval for item in items], axis=1), f"{items[0].unit} when shuffled"


def _shap(items: list[ShapSummary], output: int | None) -> Importances:
    """Of one output, or summed over them all. The intervals of outputs do not add up, so the sum has none."""
    first = items[0]
    shape = len(first.feature_names), len(first.output_names)
    means = np.stack([item.mean_abs.reshape(shape) for item in items], axis=1)
    if output is None:
        return means.sum(axis=2), None, f"mean |SHAP| ({first.unit}, summed over {shape[1]} outputs)"
    intervals = np.stack([item.interval.reshape(*shape, 2)[:, output] for item in items], axis=1)
    return means[..., output], intervals, f"mean |SHAP| ({output_unit(first, output)})"


def curves(result: Segments[Any], output: Hashable | None, max_features: int) -> list[Chart]:
    """A panel for each feature. If they are too many, for those whose curves span most."""
    first = next(iter(result.values()))
    if any(len(curve.feature_names) > 1 for curve in first.values()):
        raise InputError(
            "Maps of several features cannot be laid over each other. "
            f"Plot one segment at a time, as in result[{next(iter(result))!r}].plot()."
        )
    keys = list(first)
    heights = (np.array([series.heights for series in _series(result, key, output)]) for key in keys)
    spans = [np.ptp(own) if own.size else 0 for own in heights]
    charts = [curve(result, keys[at], output) for at in np.sort(top_features(np.array(spans), max_features))]
    for chart in charts:
        chart.note(share_shown(len(charts), len(keys), "features"))
    return charts


def curve(result: Segments[Any], feature: Hashable, output: Hashable | None) -> Chart:
    unit = output_unit(result, result.output_index(output))
    return _keyed(lines_chart(_series(result, feature, output), unit), result)


def _series(result: Segments[Any], feature: Hashable, output: Hashable | None) -> list[Series]:
    at, colors = result.output_index(output), sequence_colors(len(result))
    return [Series(own[feature], at, color) for own, color in zip(result.values(), colors, strict=True)]


def _keyed(chart: Chart, result: Segments[Any]) -> Chart:
    chart.key, chart.key_title = sequence_key([*map(level_label, result)]), result.by
    return chart
