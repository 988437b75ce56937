"""A plot as plain data. Each plot is written once, as a Chart, which Matplotlib or the report's page then draws.

Widths and sizes are in points. Marks are drawn in order, the last on top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpuxai.plots.text import text_width

Span = tuple[float, float]
Marker = Literal["", "o", "s", "D", "^", "v", "<", ">"]


class Line(NamedTuple):
    """Broken where `y` is NaN. With no width, its markers stand alone."""

    x: np.ndarray
    y: np.ndarray
    color: Any
    width: float = 0
    marker: Marker = ""
    size: float = 0


class Strokes(NamedTuple):
    paths: np.ndarray
    """(strokes, points, 2)"""
    color: Any
    width: float
    alpha: float = 1
    on_floor: bool = False
    """Whether heights are shares of the axes, as a rug's are."""


class Band(NamedTuple):
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    color: Any
    alpha: float = 0.2


class Dots(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    colors: np.ndarray
    """(dots, 4)"""
    size: float
    marker: Marker = "o"


class Bars(NamedTuple):
    """Lying down, a bar for each row."""

    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    thickness: float
    color: Any


class Boxes(NamedTuple):
    corners: np.ndarray
    """(boxes, 4): left, bottom, right and top."""
    color: Any
    hatched: bool = False


class Cells(NamedTuple):
    """A map with its colour bar. `values` is (rows, columns), with NaN for a blank, between the edges `x` and `y`."""

    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    colormap: str
    span: Span
    label: str


class Rule(NamedTuple):
    """A grey line across the axes."""

    place: float
    upright: bool = False
    dotted: bool = False


class Label(NamedTuple):
    x: float
    y: float
    text: str
    color: Any
    align: Literal["left", "center", "right"] = "center"
    offset: tuple[float, float] = (0, 0)


Mark = Line | Strokes | Band | Dots | Bars | Boxes | Cells | Rule | Label


class Entry(NamedTuple):
    """Of a key. Without a marker it stands for a line."""

    label: object
    color: Any
    marker: Marker = "o"


@dataclass
class Axis:
    label: str = ""
    limits: Span | None = None
    """None fits the marks, with `margin` to spare."""
    margin: float = 0.06
    ticks: tuple[Sequence[float], Sequence[str]] | None = None
    """Places and labels. None gives round numbers, in at most `bins` steps."""
    bins: int = 6
    slant: int = 0
    """Of the ticks' labels, in degrees."""
    grid: bool = False
    bare: bool = False
    """Whether it has labels alone, with no line or tick marks."""

    @property
    def depth(self) -> float:
        """In letters, how far slanted labels reach below it."""
        return max(map(text_width, self.ticks[1] if self.ticks else []), default=0) * math.sin(math.radians(self.slant))


@dataclass
class Chart:
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    marks: list[Mark] = field(default_factory=list)
    title: str = ""
    key: list[Entry] = field(default_factory=list)
    key_title: object = ""
    notes: list[str] = field(default_factory=list)
    """What the plot samples, leaves out or clips."""
    size: tuple[float, float] = (6.0, 4.0)
    """In inches, of a figure that is made for it."""

    def note(self, *lines: str) -> None:
        self.notes += filter(None, lines)


def round_numbers(bins: int, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole)


def round_ticks(span: Span, bins: int, whole: bool = False) -> np.ndarray:
    """The round numbers within a span."""
    low, high = sorted(span)
    ticks, slack = np.asarray(round_numbers(bins, whole).tick_values(low, high)), 1e-9 * (high - low)
    return ticks[(ticks >= low - slack) & (ticks <= high + slack)]


def straight_paths(x: Any, y: Any, x_to: Any, y_to: Any) -> np.ndarray:
    """For Strokes, from ends that broadcast together."""
    return np.stack(np.broadcast_arrays(x, y, x_to, y_to), axis=-1).reshape(-1, 2, 2)
