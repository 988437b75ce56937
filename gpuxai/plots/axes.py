"""Draws charts on Matplotlib's axes. A user's text stays text: never mathematics, never TeX."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from gpuxai.errors import InputError
from gpuxai.plots.chart import (
    Axis,
    Band,
    Bars,
    Boxes,
    Cells,
    Chart,
    Dots,
    Label,
    Line,
    Mark,
    Rule,
    Strokes,
    round_numbers,
)
from gpuxai.plots.colors import FAINT, GREY, MUTED
from gpuxai.plots.text import shortened_apart, tick_label, wrapped

COLUMNS, KEY_INCHES = 3, 1.1
CJK_FONTS = (
    "Noto Sans CJK KR",
    "Noto Sans CJK JP",
    "Noto Sans KR",
    "Malgun Gothic",
    "Apple SD Gothic Neo",
    "AppleGothic",
    "NanumGothic",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)


def draw(chart: Chart, ax: Any) -> Axes:
    return draw_all([chart], ax)[0]


def draw_all(charts: Sequence[Chart], ax: Any, columns: int = COLUMNS) -> np.ndarray:
    """Returns a flat array of axes, one for each chart: the user's, or those of a new figure."""
    if not charts:
        return np.empty(0, object)
    axes = panel_axes(ax, len(charts), columns, tuple(np.max([chart.size for chart in charts], axis=0)))
    for chart, own in zip(charts, axes, strict=True):
        _draw_chart(own, chart)
    return axes


def panel_axes(ax: Any, count: int, columns: int = COLUMNS, size: Sequence[float] = (5.2, 3.5)) -> np.ndarray:
    if ax is None:
        from matplotlib import pyplot

        columns = max(min(count, columns), 1)
        rows = max(-(-count // columns), 1)
        figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        grid = figure.add_gridspec(rows, columns)
        ax = [figure.add_subplot(grid[at]) for at in range(count)]
    axes = np.array(ax, object).ravel()
    if len(axes) < count or not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"This plot needs {count} Matplotlib axes. Give that many as ax, or leave ax out.")
    return axes[:count]


def _draw_chart(ax: Axes, chart: Chart) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    for mark in chart.marks:
        _draw_mark(ax, mark)
    ax.margins(chart.x.margin, chart.y.margin)
    for own, axis, spine, limit in (
        (ax.xaxis, chart.x, "bottom", ax.set_xlim),
        (ax.yaxis, chart.y, "left", ax.set_ylim),
    ):
        _draw_axis(own, axis)
        ax.spines[spine].set_visible(not axis.bare)
        if axis.limits:
            limit(*axis.limits)
    if chart.title:
        ax.set_title(chart.title, fontsize="medium", **_literal(chart.title))
    if chart.key:
        _draw_key(ax, chart)
    if notes := "\n".join(chart.notes):
        place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate(notes, (0.5, 0), (0, -3), fontsize="small", color=MUTED, **place, **_literal(notes))


def _draw_mark(ax: Axes, mark: Mark) -> None:
    """All have one zorder, so that they lie in the chart's order."""
    match mark:
        case Line(x, y, color, width, marker, size):
            ax.plot(x, y, "-" if width else " ", color=color, linewidth=width, marker=marker, markersize=size, zorder=2)
        case Strokes(paths, color, width, alpha, on_floor):
            place = ax.get_xaxis_transform() if on_floor else ax.transData
            lines = LineCollection(list(paths), colors=color, linewidths=width, alpha=alpha, transform=place, zorder=2)
            ax.add_collection(lines, autolim=not on_floor)
        case Band(x, low, high, color, alpha):
            ax.fill_between(x, low, high, color=color, alpha=alpha, linewidth=0, zorder=2)
        case Dots(x, y, colors, size, marker):
            ax.scatter(x, y, size**2, colors, marker=marker, linewidths=0, zorder=2)
        case Bars(rows, starts, lengths, thickness, color):
            ax.barh(rows, lengths, thickness, starts, color=color, zorder=2)
        case Boxes(corners, color, hatched):
            outlines = list(corners[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
            style: dict[str, Any] = {"edgecolors": MUTED, "linewidths": 0, "hatch": "////" * hatched, "zorder": 2}
            ax.add_collection(PolyCollection(outlines, facecolors=color, **style))
        case Cells(x, y, values, colormap, (low, high), label):
            mesh = ax.pcolormesh(x, y, np.ma.masked_invalid(values), cmap=colormap, vmin=low, vmax=high, zorder=2)
            _make_room(ax)
            bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
            bar.ax.spines[:].set_visible(False)
            _draw_axis(bar.ax.yaxis, Axis(label))
        case Rule(at, upright, dotted):
            rule = ax.axvline if upright else ax.axhline
            rule(at, color=GREY, linewidth=0.8, linestyle=":" if dotted else "-", zorder=2)
        case Label(x, y, text, color, align, offset):
            aligned: dict[str, Any] = {"textcoords": "offset points", "ha": align, "va": "center"}
            ax.annotate(text, (x, y), offset, fontsize="small", color=color, **aligned, **_literal(text))


def _draw_axis(own: Any, axis: Axis) -> None:
    own.set_label_text(axis.label, **_literal(axis.label))
    if axis.ticks is None:
        own.set_major_locator(round_numbers(axis.bins))
        own.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
    else:
        places, labels = axis.ticks
        turned = {
            "rotation": axis.slant,
            "ha": "right",
            "va": "center_baseline" if axis.slant == 90 else "top",
            "rotation_mode": "anchor",
        }
        own.set_ticks(places, labels, **_literal(*labels), **(turned if axis.slant else {}))
    if axis.grid:
        own.grid(True, color=FAINT, linewidth=0.6)
    if axis.bare:
        own.set_tick_params(length=0)


def _draw_key(ax: Axes, chart: Chart) -> None:
    """Beside the axes, where it hides nothing."""
    _make_room(ax)
    spacing = {"handlelength": 1.1, "handletextpad": 0.4, "borderaxespad": 0.2, "labelspacing": 0.35}
    key = ax.legend(
        [Line2D([], [], color=color, marker=marker, linestyle="" if marker else "-") for _, color, marker in chart.key],
        [""] * len(chart.key),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        alignment="left",
        fontsize="small",
        title_fontsize="small",
        **spacing,
    )
    # Set afterwards, because Matplotlib may drop a label that begins with an underscore.
    for text, label in zip(key.get_texts(), shortened_apart([entry.label for entry in chart.key]), strict=True):
        text.set(text=wrapped(label, 16), **_literal(label))
    key.set_title(wrapped(chart.key_title, 14, 3))
    key.get_title().set(color=MUTED, **_literal(str(chart.key_title)))


def _make_room(ax: Axes) -> None:
    """Without a layout engine, a key beside the axes would fall off the figure or on a neighbour."""
    figure = ax.get_figure(root=True)
    if figure and figure.get_layout_engine() is None and ax.get_legend() is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom, max(width - KEY_INCHES / figure.get_figwidth(), 0.6 * width), height))
        ax.set_in_layout(True)


@cache
def _cjk_font() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in CJK_FONTS if name in installed][:1]


def _literal(*texts: str) -> dict[str, Any]:
    """The properties of a Text that shows these as they are spelled."""
    fallback = [] if all(map(str.isascii, texts)) else _cjk_font()
    return {"parse_math": False, "usetex": False, "fontfamily": [*matplotlib.rcParams["font.family"], *fallback]}
