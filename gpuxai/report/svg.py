"""A chart's marks as SVG that stretches to any width, while its lines, dots and letters keep their size.

Places are rounded to the screen's pixels, and dots are written in order of place, so the page holds what it shows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex, to_rgba

from gpuxai.plots.chart import Band, Bars, Boxes, Cells, Dots, Label, Line, Mark, Marker, Rule, Span, Strokes
from gpuxai.plots.colors import GREY
from gpuxai.report.markup import Html, joined, tag

UNITS, POINT = 2, 1.15
"""Of the drawing in a pixel, and pixels in a point."""
STROKE_LAYERS, DOT_LAYERS, SHADES = 12, 4, 64
"""A path has one colour, and does not darken where it crosses itself. So marks are dealt into a few paths."""
SHAPES = {"D": "M0-1 1 0 0 1-1 0", "^": "M0-1 1 1-1 1", "v": "M0 1 1-1-1-1", ">": "M1 0-1 1-1-1", "<": "M-1 0 1 1 1-1"}
ANCHORS = {"left": "start", "center": "middle", "right": "end"}


@dataclass(frozen=True)
class Frame:
    """Where a chart's numbers fall. `width` and `height` are in pixels, and the width only sets the resolution."""

    x: Span
    y: Span
    width: int
    height: int
    lying: bool = False
    """Whether x runs down the side, and y across."""

    def shares(self, x: Any, y: Any, on_floor: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Across from the left, and down from the top."""
        x, y = np.broadcast_arrays(_share(x, self.x), y if on_floor else _share(y, self.y))
        return (y, x) if self.lying else (x, 1 - y)

    def units(self, x: Any, y: Any, on_floor: bool = False) -> tuple[np.ndarray, np.ndarray]:
        across, down = self.shares(x, y, on_floor)
        return np.rint(across * self.width * UNITS), np.rint(down * self.height * UNITS)

    def place(self, x: float, y: float) -> dict[str, str]:
        """The attributes of something that keeps its shape."""
        across, down = self.shares(x, y)
        return {"x": f"{across:.1%}", "y": f"{down * self.height:.0f}"}


def _share(values: Any, span: Span) -> np.ndarray:
    """What lies far outside is brought nearer, to keep the numbers short."""
    return np.clip((np.asarray(values, float) - span[0]) / (span[1] - span[0]), -99, 99)


def drawn(marks: Sequence[Mark], frame: Frame) -> Html:
    box = f"0 0 {frame.width * UNITS} {frame.height * UNITS}"
    stretched = (element for mark in marks for element in _stretched(mark, frame))
    return joined(
        [
            tag("svg", *stretched, class_="marks", viewBox=box, preserveAspectRatio="none", height=frame.height),
            *(element for mark in marks for element in _rigid(mark, frame)),
        ]
    )


def paint(color: Any, alpha: float | None = None) -> str:
    rgba = to_rgba(color, alpha)
    return to_hex(rgba, keep_alpha=rgba[3] < 1)


def _stretched(mark: Mark, frame: Frame) -> Iterator[Html]:
    match mark:
        case Line(x, y, color, width, marker, size):
            if width:
                yield _pen(color, width, _path(*frame.units(x, y)))
            if marker == "o":
                yield from _dots(Dots(x, y, np.tile(to_rgba(color), (len(x), 1)), size), frame)
        case Strokes(paths, color, width, alpha, on_floor):
            x, y = frame.units(paths[..., 0], paths[..., 1], on_floor)
            layers = range(min(STROKE_LAYERS if alpha < 1 else 1, len(paths)))
            yield _pen(
                paint(color, alpha), width, *(_path(x[at :: len(layers)], y[at :: len(layers)]) for at in layers)
            )
        case Band(x, low, high, color, alpha):
            known = np.isfinite(low + high)
            for run in np.split(np.arange(len(x)), np.flatnonzero(np.diff(known)) + 1):
                outline = frame.units(np.append(x[run], x[run][::-1]), np.append(low[run], high[run][::-1]))
                yield tag("path", d=_path(*outline), fill=paint(color, alpha))
        case Dots(marker="o"):
            yield from _dots(mark, frame)
        case Bars(rows, starts, lengths, thickness, color):
            corners = np.column_stack([starts, rows - thickness / 2, starts + lengths, rows + thickness / 2])
            yield _boxes(corners, color, frame)
        case Boxes(corners, color):
            yield _boxes(corners, color, frame)
        case Cells(x, y, values, colormap, span):
            shades = np.rint(_share(values, span).clip(0, 1) * SHADES)
            for shade in np.unique(shades[~np.isnan(shades)]):
                row, column = np.nonzero(shades == shade)
                corners = np.column_stack([x[column], y[row], x[column + 1], y[row + 1]])
                yield _boxes(corners, matplotlib.colormaps[colormap](shade / SHADES), frame)
        case Rule(at, upright, dotted):
            ends = frame.units(at, frame.y) if upright else frame.units(frame.x, at)
            yield _pen(GREY, 0.8, _path(*ends), stroke_dasharray="1 2" if dotted else None)


def _rigid(mark: Mark, frame: Frame) -> Iterator[Html]:
    match mark:
        case Line(x, y, color, _, marker, size) if marker in SHAPES:
            yield from _shapes(x, y, [color] * len(x), marker, size, frame)
        case Dots(x, y, colors, size, marker) if marker in SHAPES:
            yield from _shapes(x, y, colors, marker, size, frame)
        case Label(x, y, text, color, align, (right, up)):
            moved = {"dx": f"{POINT * right:.0f}", "dy": f"{4 - POINT * up:.0f}"}
            yield tag("text", text, **frame.place(x, y), **moved, fill=paint(color), text_anchor=ANCHORS[align])


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """Lines along the last axis, broken at NaN. A point inside a level stretch adds nothing, and is left out."""
    x, y = np.atleast_2d(x, y)
    kept, starts = np.isfinite(x + y), np.ones(x.shape, bool)
    starts[:, 1:] = ~kept[:, :-1]
    kept[:, 1:-1] &= (y[:, 1:-1] != y[:, :-2]) | (y[:, 1:-1] != y[:, 2:])
    steps = (np.diff(own[kept].astype(int), prepend=0).tolist() for own in (x, y))
    return "".join(map("{}{} {}".format, np.where(starts[kept], "m", "l").tolist(), *steps))


def _pen(color: Any, width: float, *paths: str, **style: object) -> Html:
    lines = (tag("path", d=path) for path in paths)
    return tag("g", *lines, stroke=paint(color), stroke_width=f"{POINT * width:.2g}", **style)


def _boxes(corners: np.ndarray, color: Any, frame: Frame) -> Html:
    outlines = frame.units(corners[:, [0, 2, 2, 0]], corners[:, [1, 1, 3, 3]])
    return tag("path", d=_path(*outlines), fill=paint(color), class_="box")


def _dots(dots: Dots, frame: Frame) -> Iterator[Html]:
    """Each is a very short line with round ends. Of those on one pixel, the top one is kept."""
    x, y = frame.units(dots.x, dots.y)
    known = np.flatnonzero(np.isfinite(x + y))[::-1]
    x, y = (UNITS * np.rint(own[known] / UNITS).astype(int) for own in (x, y))
    kept = np.unique((x << 32) + y, return_index=True)[1]
    codes = np.rint(255 * dots.colors[known[kept]]).astype(np.int64) @ [1 << 24, 1 << 16, 1 << 8, 1]
    layers = known[kept] * DOT_LAYERS // max(len(dots.x), 1)
    # Colours come in the opposite order in every other layer, so that none always lies on top.
    paths = (layers << 34) + np.where(layers % 2, codes, -codes)
    order = np.argsort(paths, kind="stable")
    x, y, codes = x[kept][order], y[kept][order], codes[order]
    starts = np.unique(paths[order], return_index=True)[1]
    across, down = np.diff(x, prepend=0) - 1, np.diff(y, prepend=0)
    across[starts], down[starts] = x[starts], y[starts]
    moves = list(map("m{} {}h1".format, across.tolist(), down.tolist()))
    pieces = (
        tag("path", d="".join(moves[start:stop]), stroke=f"#{codes[start]:08x}")
        for start, stop in pairwise([*starts.tolist(), len(moves)])
    )
    yield tag("g", *pieces, stroke_width=f"{POINT * dots.size:.2g}", class_="dots")


def _shapes(x: np.ndarray, y: np.ndarray, colors: Any, marker: Marker, size: float, frame: Frame) -> Iterator[Html]:
    turned = "rotate(90)" if frame.lying else ""
    points = {
        tuple(frame.place(*point).values()): color
        for *point, color in zip(x, y, colors, strict=True)
        if np.isfinite(point).all()
    }
    for across, down in sorted(points):
        shape = tag(
            "path", d=SHAPES[marker], fill=paint(points[across, down]), transform=f"scale({0.7 * size:.2g}){turned}"
        )
        yield tag("svg", shape, x=across, y=down)
