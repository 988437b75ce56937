"""HTML in which a plain string is always text."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuxai.plots.scales import span_of
from gpuxai.plots.text import decimals_for

VOID = {"input", "meta", "link", "wbr"}
LONG_TABLE = 40
Columns = dict[Any, Sequence[object]]
"""A table's cells, by their heading."""


class Html(str):
    """Markup that is already safe. Anything else is escaped on its way into a tag."""


def joined(children: Iterable[object]) -> Html:
    return Html("".join(child if isinstance(child, Html) else html.escape(str(child)) for child in children))


def tag(element: str, /, *children: object, **attributes: object) -> Html:
    """`class_` gives `class`, and `data_output` gives `data-output`. An attribute that is None is left out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Html(f"<{element}{written}>" + ("" if element in VOID else f"{joined(children)}</{element}>"))


def breakable(name: object) -> Html:
    """A name that a narrow column breaks after an underscore, and not in the middle of a word."""
    return name if isinstance(name, Html) else Html(joined([name]).replace("_", "_<wbr>"))


def notice(*text: object, **attributes: object) -> Html:
    return tag("p", *text, **{"class_": "notice", **attributes})


def row(*blocks: object, kind: str = "") -> Html:
    """Side by side where there is room."""
    return tag("div", *blocks, class_=f"row {kind}".strip())


class Number(NamedTuple):
    """A table's cell that is aligned and sorted as a number."""

    value: float
    content: object


def numbers(values: Any, digits: int = 3) -> list[Number]:
    """A column, whose decimals show this many digits of the greatest."""
    values = np.asarray(values, float)
    decimals = decimals_for(span_of(np.abs(values))[1], digits)
    return _formatted(values, f"z,.{decimals}f")


def counts(values: Any) -> list[Number]:
    return _formatted(values, ",.0f")


def percents(values: Any) -> list[Number]:
    """A share too small to show is not shown as none."""
    return [own._replace(content="<0.1%") if 0 < own.value < 0.0005 else own for own in _formatted(values, ".1%")]


def _formatted(values: Any, form: str) -> list[Number]:
    return [
        Number(value, "–" if math.isnan(value) else format(value, form).replace("-", "−"))
        for value in map(float, values)
    ]


def table(
    columns: Columns,
    caption: object,
    anchors: Sequence[str] | None = None,
    sortable: bool = False,
    **attributes: object,
) -> Html:
    """The first column names the rows. It is in a box that scrolls, by keyboard too, where the screen is too small."""
    kinds = ["number" if any(isinstance(cell, Number) for cell in own) else None for own in columns.values()]
    head = tag("tr", *(tag("th", name, scope="col", class_=kind) for name, kind in zip(columns, kinds, strict=True)))
    rows = [
        tag(
            "tr",
            tag("th", breakable(name), scope="row"),
            *(_cell(cell, sortable) for cell in cells),
            id=anchors and anchors[at],
        )
        for at, (name, *cells) in enumerate(zip(*columns.values(), strict=True))
    ]
    content = tag("table", tag("thead", head), tag("tbody", *rows), class_="sortable" if sortable else None)
    box = tag("div", content, class_="scroll long" if len(rows) > LONG_TABLE else "scroll", tabindex=0)
    return tag("figure", tag("figcaption", caption), box, class_="table", **attributes)


def _cell(cell: object, sortable: bool) -> Html:
    if isinstance(cell, Number):
        return tag("td", cell.content, class_="number", data_value=f"{cell.value:.6g}" if sortable else None)
    return tag("td", cell)
