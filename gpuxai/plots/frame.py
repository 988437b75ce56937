"""The axes that a plot draws on, and the keys beside them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gpuxai.errors import InputError
from gpuxai.methods.arguments import whole_number
from gpuxai.plots.colors import FAINT, GREY, MUTED, sequence_colors, strongest
from gpuxai.plots.text import label_axis, label_ticks, literal, number, shortened_apart, wrapped

PANEL = (6.0, 4.0)
KEY_INCHES = 1.1
MOST_ENTRIES = 12


def axes_for(ax: Any, size: tuple[float, float] = PANEL) -> Axes:
    return panel_axes(ax, 1, 1, size)[0]


def panel_axes(ax: Any, count: int, columns: int, size: tuple[float, float]) -> np.ndarray:
    """A flat array of `count` axes: the user's, or those of a new figure with panels of this size."""
    if ax is None:
        from matplotlib import pyplot

        rows = -(-count // columns)
        figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        grid = figure.add_gridspec(rows, columns)
        ax = [figure.add_subplot(grid[at]) for at in range(count)]
    axes = np.array(ax, object).ravel()
    if len(axes) < count or not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"This plot needs {count} Matplotlib axes. Give that many as ax, or leave ax out.")
    for one in axes[:count]:
        one.spines[["top", "right"]].set_visible(False)
        one.set_axisbelow(True)
    return axes[:count]


def top_features(strengths: np.ndarray, max_features: int) -> np.ndarray:
    return strongest(strengths, whole_number("max_features", max_features, 1))


def list_size(rows: int, row_inches: float = 0.28) -> tuple[float, float]:
    """Of a figure with a row for each feature."""
    return 8.0, 1.3 + row_inches * rows


def name_rows(ax: Axes, names: Sequence[Any]) -> None:
    """A row for each name, the first on top. A pair of names is a tuple."""
    if all(isinstance(name, tuple) and len(name) == 2 for name in names):
        members = list(dict.fromkeys(member for name in names for member in name))
        short = dict(zip(members, shortened_apart(members, 22), strict=True))
        labels = [f"{short[first]} × {short[second]}" for first, second in names]
    else:
        labels = shortened_apart(names)
    label_ticks(ax.yaxis, range(len(names)), labels)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def number_ticks(axis: Any, bins: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
    # Rounding hides the float error of a tick that is meant to be 0.
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(round(value, 15))))


def measure_axis(axis: Any, label: str) -> None:
    """The axis of what is measured: an importance, an effect or a SHAP value."""
    label_axis(axis, label)
    number_ticks(axis, 7)
    axis.grid(True, color=FAINT, linewidth=0.6)


def zero_line(ax: Axes, upright: bool = False) -> None:
    (ax.axvline if upright else ax.axhline)(0, color=GREY, linewidth=0.8, zorder=0.9)


def swatch(color: Any, marker: str = "o", **style: Any) -> Line2D:
    return Line2D([], [], color=color, marker=marker, **{"linestyle": "", **style})


def legend(ax: Axes, entries: Sequence[tuple[Any, object]], title: object = "") -> None:
    """Beside the axes, where it hides nothing. Each entry is a handle and its label."""
    _make_room(ax)
    spacing = {"handlelength": 1.1, "handletextpad": 0.4, "borderaxespad": 0.2, "labelspacing": 0.35}
    key = ax.legend(
        [handle for handle, _ in entries],
        [""] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        alignment="left",
        fontsize="small",
        title_fontsize="small",
        **spacing,
    )
    # Set afterwards, because Matplotlib may drop a label that begins with an underscore.
    labels = [wrapped(label, 16) for _, label in entries]
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set(text=label, **literal(label))
    key.set_title(wrapped(title, 14, 3))
    key.get_title().set(color=MUTED, **literal(str(title)))


def series_legend(ax: Axes, colors: dict[int, str], names: Sequence[object]) -> None:
    """For lines coloured by `series_colors`."""
    entries = [(swatch(color, linestyle="-"), names[at]) for at, color in colors.items()]
    others = len(names) - len(colors)
    legend(ax, entries + [(swatch(GREY, linestyle="-"), f"{others} others")] * (others > 0))


def sequence_legend(ax: Axes, names: Sequence[object], title: object = "") -> None:
    """For `sequence_colors`. Of a long sequence it names some, evenly spaced, and the ramp places the rest."""
    named = np.linspace(0, len(names) - 1, min(len(names), MOST_ENTRIES)).round().astype(int)
    colors = sequence_colors(len(names))
    legend(ax, [(swatch(colors[at], "s"), names[at]) for at in named], title)


def color_bar(ax: Axes, colored: ScalarMappable, label: str) -> None:
    _make_room(ax)
    bar = ax.figure.colorbar(colored, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.spines[:].set_visible(False)
    number_ticks(bar.ax.yaxis)
    label_axis(bar.ax.yaxis, label)


def _make_room(ax: Axes) -> None:
    """Without a layout engine, a key beside the axes would fall off the figure or on a neighbour."""
    figure = ax.get_figure(root=True)
    if figure and figure.get_layout_engine() is None and ax.get_legend() is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom, max(width - KEY_INCHES / figure.get_figwidth(), 0.6 * width), height))
        ax.set_in_layout(True)
