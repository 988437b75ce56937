"""Charts as figures of the page. The browser lays out their text, in its own fonts, to fit a phone or paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpuxai.plots.chart import (
    Axis,
    Band,
    Cells,
    Chart,
    Dots,
    Entry,
    Line,
    Mark,
    Rule,
    Span,
    Strokes,
    round_ticks,
    straight_paths,
)
from gpuxai.plots.colors import FAINT, MUTED
from gpuxai.plots.scales import span_of, widened
from gpuxai.plots.text import shortened, shortened_apart, text_width, tick_label, wrapped
from gpuxai.report.markup import Html, joined, tag
from gpuxai.report.svg import SHADES, Frame, drawn, paint

PANEL, WIDE = (320, 200), 720
LETTER, LINE, SIDE_LETTERS = 6.2, 12, 20
"""A tick label's letter and line, in pixels, and the letters on a line of a category's label at the side."""


def figure(chart: Chart, title: str, row_height: int | None = None, kind: str = "") -> Html:
    """With `row_height`, in pixels, the chart is a list of names, and wide. `kind` is a class for the style sheet."""
    frame = Frame(_limits(chart, 0), _limits(chart, 1), *PANEL)
    across, side = chart.x, chart.y
    if row_height:
        frame = replace(frame, width=WIDE, height=round(row_height * abs(frame.y[1] - frame.y[0])))
    elif across.slant and across.ticks and not side.ticks and across.depth > 6:
        # Long labels read better down the side than on a slant.
        places, labels = across.ticks
        labels = [wrapped(label, SIDE_LETTERS) for label in labels]
        across, side = replace(side, bins=3), replace(across, ticks=(places, labels))
        row = LINE * (1 + max(label.count("\n") for label in labels)) + 4
        frame = replace(frame, height=max(frame.height, row * len(labels)), lying=True)
    elif side.ticks:
        frame = replace(frame, height=max(frame.height, (LINE + 2) * len(side.ticks[1])))
    return tag(
        "figure",
        tag("figcaption", title),
        tag("p", side.label, class_="measure") if side.label else "",
        _plot(chart.marks, frame, across, side, f"{title}: {side.label or 'features'} against {across.label}"),
        *(_color_bar(mark) for mark in chart.marks if isinstance(mark, Cells)),
        _key(chart.key, chart.key_title),
        tag("p", " · ".join(chart.notes), class_="notes") if chart.notes else "",
        class_=kind or None,
    )


def bar(marks: Sequence[Mark], limits: Span) -> Html:
    """One row of a chart, at height 0, for a table's cell."""
    frame = Frame(limits, (0.5, -0.5), 160, 16)
    return tag("svg", drawn(marks, frame), height=frame.height, class_="bar", aria_hidden="true")


def _limits(chart: Chart, axis: int) -> Span:
    own = (chart.x, chart.y)[axis]
    return own.limits or widened(span_of(np.concatenate([[], *_places(chart.marks, axis)])), own.margin)


def _places(marks: Sequence[Mark], axis: int) -> Iterator[np.ndarray]:
    for mark in marks:
        match mark:
            case Line(x, y) | Dots(x, y):
                yield (x, y)[axis]
            case Band(x, low, high):
                yield (x, np.append(low, high))[axis]
            case Strokes(paths, on_floor=False):
                yield paths[..., axis].ravel()
            case Rule(at, upright) if upright != bool(axis):
                yield np.array([at])


def _ticks(axis: Axis, limits: Span) -> tuple[np.ndarray, Sequence[str]]:
    if axis.ticks:
        return np.array(axis.ticks[0], float), axis.ticks[1]
    places = round_ticks(limits, axis.bins)
    return places, [*map(tick_label, places)]


def _plot(marks: Sequence[Mark], frame: Frame, across: Axis, side: Axis, description: str) -> Html:
    # The axes are the same whichever way the marks lie.
    paper = Frame(frame.y, frame.x[::-1], frame.width, frame.height) if frame.lying else frame
    (columns, below), (rows, beside) = _ticks(across, paper.x), _ticks(side, paper.y)
    (left, right), (bottom, top) = paper.x, paper.y
    lines = [
        Strokes(straight_paths(columns, bottom, columns, top), FAINT, 0.7 * across.grid),
        Strokes(straight_paths(left, rows, right, rows), FAINT, 0.7 * side.grid),
    ]
    edge = [Strokes(straight_paths(left, bottom, right, bottom), MUTED, 1.6)] * (not across.bare)
    longest, widest = (max(map(text_width, "\n".join(own).split("\n"))) for own in (below, beside))
    # Slanted labels reach to the left, where only the labels at the side leave room for them.
    across = replace(across, slant=90) if across.slant and longest > widest + 8 else across
    drawing = tag(
        "svg",
        drawn([own for own in lines if own.width] + edge, paper) if across.grid or side.grid or edge else "",
        drawn(marks, frame),
        tag(
            "g",
            *(_side_label(paper.place(left, at), label) for at, label in zip(rows, beside, strict=True)),
            class_="side",
        ),
        _bottom_labels(paper, across, columns, below),
        height=round(frame.height + 1.6 * LINE + LETTER * across.depth),
        role="img",
        aria_label=" ".join(description.split()),
    )
    # The style sheet sets this text unseen beside the drawing, which leaves exactly the room that it needs.
    room = "\n".join(sorted("\n".join(beside).split("\n"), key=text_width)[-4:])
    return tag("div", drawing, tag("p", _one_line(across.label)) if across.label else "", class_="plot", data_room=room)


def _one_line(label: str) -> str:
    return label.replace("_\n", "_").replace("\n", " ")


def _side_label(place: dict[str, str], label: str) -> Html:
    lines = label.split("\n")
    first = int(place["y"]) + 4 - LINE * (len(lines) - 1) // 2
    return joined(tag("text", line, x=-5, y=first + LINE * at) for at, line in enumerate(lines))


def _bottom_labels(paper: Frame, axis: Axis, places: np.ndarray, labels: Sequence[str]) -> Html:
    texts = []
    for at, label in zip(places, labels, strict=True):
        x = paper.place(at, paper.y[0])["x"]
        if not axis.bare:
            texts.append(tag("line", x1=x, x2=x, y1=paper.height, y2=paper.height + 3))
        if axis.slant:
            turned = tag("text", label, transform=f"rotate({-axis.slant})", dy=4, text_anchor="end")
            texts.append(tag("svg", turned, x=x, y=paper.height + 8))
        else:
            texts.append(tag("text", label, x=x, y=paper.height + LINE + 3))
    return tag("g", *texts, class_="below" if axis.ticks else "below numbers")


def _color_bar(cells: Cells) -> Html:
    edges = np.linspace(*cells.span, SHADES + 1)
    strip = cells._replace(x=edges, y=np.array([0, 1]), values=((edges[:-1] + edges[1:]) / 2)[None])
    axes = Axis(cells.label, bins=4), Axis(ticks=([], []))
    return tag("div", _plot([strip], Frame(cells.span, (0, 1), 256, 9), *axes, "Colour scale"), class_="colors")


def _key(entries: Sequence[Entry], title: object) -> Html:
    items = []
    for label, (_, color, marker) in zip(shortened_apart([own.label for own in entries], 40), entries, strict=True):
        height = 9 if marker else 2
        swatch = tag("rect", width=9, height=height, y=(9 - height) / 2, rx=5 * (marker == "o"), fill=paint(color))
        items.append(tag("span", tag("svg", swatch, width=9, height=9, aria_hidden="true"), label))
    return tag("p", tag("b", shortened(title, 48)) if title != "" else "", *items, class_="key") if items else Html()
