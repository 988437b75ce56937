"""Names and numbers as plots show them. A user's text stays text: never mathematics, never TeX."""

import math
import os
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from gpuxai.methods.result import Result
from gpuxai.plots.colors import MUTED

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


@cache
def _cjk_font() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in CJK_FONTS if name in installed][:1]


def literal(*texts: str) -> dict[str, Any]:
    """The properties of a Text that shows these as they are spelled."""
    fallback = [] if all(map(str.isascii, texts)) else _cjk_font()
    return {"parse_math": False, "usetex": False, "fontfamily": [*matplotlib.rcParams["font.family"], *fallback]}


def _letters_in(text: str, width: int) -> int:
    """How many of its letters fit a width, where an East Asian one takes two places."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return width * len(text) // (len(text) + wide) if text else width


def shortened(name: object, width: int = 32) -> str:
    """On one line, and cut in the middle, because long names tend to differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    most = _letters_in(text, width)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def shortened_apart(names: Sequence[object], width: int = 32) -> list[str]:
    """Names that would be cut to the same label are shown from just before the place where they differ."""
    labels = [shortened(name, width) for name in names]
    for label, count in Counter(labels).items():
        alike = {at: str(names[at]) for at, own in enumerate(labels) if own == label} if count > 1 else {}
        if start := max(len(os.path.commonprefix(list(alike.values()))) - width // 4, 0):
            for at, name in alike.items():
                labels[at] = shortened(f"…{name[start:]}", width)
    return labels


def wrapped(name: object, width: int, lines: int = 2) -> str:
    """On a few lines, broken after an underscore if there is no space."""
    text = shortened(name, width * lines)
    # textwrap breaks at tabs, and the shortened text has none of its own.
    broken = textwrap.wrap(
        text.replace("_", "_\t"), _letters_in(text, width) + 1, replace_whitespace=False, expand_tabs=False
    )
    return "\n".join(broken).replace("\t", "")


def number(value: float, digits: int = 9) -> str:
    """Short enough for a tick: 0.25, 2020, 15k, 1.2M."""
    size, suffix = (1e6, "M") if 1e6 <= abs(value) < 1e12 else (1e3, "k") if 1e4 <= abs(value) < 1e6 else (1, "")
    return f"{float(f'{value / size:.{digits}g}') + 0:.12g}{suffix}".replace("-", "−")


def decimals_for(greatest: float, digits: int) -> int:
    """The decimal places that show this many digits of the greatest of some numbers, for all of them to share."""
    return min(max(digits - 1 - math.floor(math.log10(greatest)), 0), 12) if 0 < greatest < math.inf else 0


def level_label(level: object) -> str:
    """A category or a special value. None is a missing value."""
    if level is None:
        return "missing"
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def output_unit(result: Result, output: int | None) -> str:
    """The unit, with the class or target that it is of: "probability of Good"."""
    name = result.unit if output is None else result.output_names[output]
    if name in (result.unit, "prediction"):
        return result.unit
    # "probability of 1" would read as a number.
    return f"{result.unit} of {'class ' * name.isdigit()}{shortened(name, 22)}"


def label_axis(axis: Axis, text: str) -> None:
    axis.set_label_text(text, **literal(text))


def label_ticks(axis: Axis, places: Any, labels: Sequence[str], slant: int = 0) -> None:
    """`slant` is in degrees."""
    turned: dict[str, Any] = {
        "rotation": slant,
        "ha": "right",
        "va": "center_baseline" if slant == 90 else "top",
        "rotation_mode": "anchor",
    }
    axis.set_ticks(places, labels, **literal(*labels), **(turned if slant else {}))


def footnote(ax: Axes, *lines: str) -> None:
    """Says, under the axis's label, what the plot samples, leaves out or clips."""
    if text := "\n".join(filter(None, lines)):
        place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate(text, (0.5, 0), (0, -3), fontsize="small", color=MUTED, **place, **literal(text))


def share_shown(shown: int, total: int, what: str) -> str:
    return f"{shown:,} of {total:,} {what}" if shown < total else ""
