"""The segments side by side, each in its colour, so that drift shows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuxai.errors import InputError
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.result import Effects
from gpuxai.methods.segments import Segments
from gpuxai.methods.shap import ShapSummary
from gpuxai.plots.colors import sequence_colors
from gpuxai.plots.effects import Line, curve_panels, draw_lines
from gpuxai.plots.frame import sequence_legend, top_features
from gpuxai.plots.importance import grouped_bars
from gpuxai.plots.text import level_label, output_unit, share_shown


def side_by_side(result: Segments[Any], ax: Any, output: Hashable | None, max_features: int) -> Any:
    first, at = next(iter(result.values())), result.output_index(output)
    if isinstance(first, Effects):
        return _curves(result, ax, at, max_features)
    if isinstance(first, PermutationImportance):
        means, intervals, label = _permutation(list(result.values()))
    else:
        means, intervals, label = _shap(
            list(result.values()), None if output is None and first.mean_abs.ndim > 1 else at
        )
    ax = grouped_bars(result.feature_names, means, intervals, ax, max_features, label)
    _name_segments(ax, result)
    return ax


Bars = tuple[np.ndarray, np.ndarray | None, str]
"""The means (F, S), their intervals (F, S, 2), and the axis's label."""


def _permutation(items: list[PermutationImportance]) -> Bars:
    means = np.stack([item.importances_mean for item in items], axis=1)
    return means, np.stack([item.interval for item in items], axis=1), f"{items[0].unit} when shuffled"


def _shap(items: list[ShapSummary], output: int | None) -> Bars:
    """Of one output, or summed over them all. The intervals of outputs do not add up, so the sum has none."""
    first = items[0]
    shape = len(first.feature_names), len(first.output_names)
    means = np.stack([item.mean_abs.reshape(shape) for item in items], axis=1)
    if output is None:
        return means.sum(axis=2), None, f"mean |SHAP| ({first.unit}, summed over {shape[1]} outputs)"
    intervals = np.stack([item.interval.reshape(*shape, 2)[:, output] for item in items], axis=1)
    return means[..., output], intervals, f"mean |SHAP| ({output_unit(first, output)})"


def _curves(result: Segments[Any], ax: Any, output: int, max_features: int) -> np.ndarray:
    """A panel for each feature. If they are too many, for those whose curves span most."""
    effects, colors = list(result.values()), sequence_colors(len(result))
    if any(len(curve.feature_names) > 1 for curve in effects[0].values()):
        raise InputError(
            "Maps of several features cannot be laid over each other. "
            f"Plot one segment at a time, as in result[{next(iter(result))!r}].plot()."
        )
    panels = [[Line(own[key], output, color) for own, color in zip(effects, colors, strict=True)] for key in effects[0]]
    spans = [np.ptp([line.heights for line in lines]) if lines[0].heights.size else 0 for lines in panels]
    shown = np.sort(top_features(np.array(spans), max_features))
    axes, note = curve_panels(ax, len(shown)), share_shown(len(shown), len(panels), "features")
    for own, at in zip(axes, shown, strict=True):
        draw_lines(own, panels[at], output_unit(result, output), note)
        _name_segments(own, result)
    return axes


def _name_segments(ax: Axes, result: Segments[Any]) -> None:
    sequence_legend(ax, [*map(level_label, result)], result.by)
