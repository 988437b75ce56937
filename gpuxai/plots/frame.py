"""The axes and keys that several plots share."""

from collections.abc import Sequence
from typing import Any

from gpuxai.methods.picking import evenly_spaced
from gpuxai.plots.chart import Axis, Entry
from gpuxai.plots.colors import GREY, sequence_colors
from gpuxai.plots.text import shortened_apart

MOST_ENTRIES = 12


def list_size(rows: int, row_inches: float = 0.28) -> tuple[float, float]:
    """Of a figure with a row for each feature."""
    return 8.0, 1.3 + row_inches * rows


def rows_axis(names: Sequence[Any]) -> Axis:
    """A row for each name, the first on top. A pair of names is a tuple."""
    if all(isinstance(name, tuple) and len(name) == 2 for name in names):
        members = list(dict.fromkeys(member for name in names for member in name))
        short = dict(zip(members, shortened_apart(members, 22), strict=True))
        labels = [f"{short[first]} × {short[second]}" for first, second in names]
    else:
        labels = shortened_apart(names)
    return Axis(limits=(len(names) - 0.4, -0.6), ticks=(range(len(names)), labels), bare=True)


def measure_axis(label: str) -> Axis:
    """The axis of what is measured: an importance, an effect or a SHAP value."""
    return Axis(label, bins=7, grid=True)


def series_key(colors: dict[int, str], names: Sequence[object]) -> list[Entry]:
    """For lines coloured by `series_colors`."""
    others = len(names) - len(colors)
    rest = [Entry(f"{others} others", GREY)] * (others > 0)
    return [Entry(names[at], color) for at, color in colors.items()] + rest


def sequence_key(names: Sequence[object]) -> list[Entry]:
    """For `sequence_colors`. Of a long sequence it names some, evenly spaced, and the ramp places the rest."""
    colors = sequence_colors(len(names))
    return [Entry(names[at], colors[at], "s") for at in evenly_spaced(len(names), MOST_ENTRIES)]
