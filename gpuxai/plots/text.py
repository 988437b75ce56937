"""Names and numbers as plots show them."""

import math
import os
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Sequence

from gpuxai.methods.result import Result


def text_width(text: str) -> int:
    """In places, of which an East Asian letter takes two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def _letters_in(text: str, width: int) -> int:
    """How many of its letters fit a width."""
    return width * len(text) // text_width(text) if text else width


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


def tick_label(value: float) -> str:
    """Rounding hides the float error of a tick that is meant to be 0."""
    return number(round(value, 15))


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


def counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"


def share_shown(shown: int, total: int, what: str) -> str:
    return f"{shown:,} of {total:,} {what}" if shown < total else ""
