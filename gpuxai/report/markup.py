"""HTML in which a plain string is always text."""

import html
from collections.abc import Iterable
from typing import Any

import pandas as pd

from gpuxai.plots.text import decimals_for

VOID = {"img", "input", "meta", "link"}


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


def table(frame: pd.DataFrame, caption: object) -> Html:
    """In a box that scrolls on a narrow screen, by keyboard too."""
    kinds = ["number" if pd.api.types.is_numeric_dtype(dtype) else None for dtype in frame.dtypes]
    names = zip(frame.columns, kinds, strict=True)
    head = tag("tr", *(tag("th", name.replace("_", " "), scope="col", class_=kind) for name, kind in names))
    rows = [
        tag("tr", *(tag("td", cell, class_=kind) for cell, kind in zip(row, kinds, strict=True)))
        for row in zip(*(_cells(frame[name]) for name in frame), strict=True)
    ]
    content = tag("table", tag("caption", caption), tag("thead", head), tag("tbody", *rows))
    return tag("div", content, class_="table", tabindex=0)


def _cells(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        decimals = decimals_for(column.abs().max(), 4)
        return [f"{value:z,.{decimals}f}" for value in column]
    return [_cell(value) for value in column.tolist()]


def _cell(value: Any) -> str:
    return f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else str(value)
