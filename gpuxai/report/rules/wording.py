"""Numbers and names as the findings' sentences give them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gpuxai.plots.text import level_label
from gpuxai.report.evidence import Evidence

MOST_NAMED = 8


def name(feature: Hashable) -> str:
    """An array's features have only their positions."""
    return feature if isinstance(feature, str) else f"Feature {feature}"


def series(words: Sequence[str]) -> str:
    if len(words) > MOST_NAMED:
        words = [*words[: MOST_NAMED - 1], f"{len(words) - MOST_NAMED + 1:,} others"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def names(features: Sequence[Hashable]) -> str:
    return series([name(feature) for feature in features])


def number(value: float, digits: int = 2) -> str:
    """To these significant digits, but whole numbers in full, and with no exponent unless it is extreme."""
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def ends(*values: Any, categorical: bool = False) -> list[str]:
    """Numbers with the digits that tell them apart. A category is never rounded, even if it is a number."""
    if categorical or not all(isinstance(value, int | float | np.number) for value in values):
        return [level_label(value) for value in values]
    gap, largest = float(np.ptp(values)), float(np.abs(values).max())
    digits = 2 + max(math.floor(math.log10(largest)) - math.floor(math.log10(gap)), 0) if gap else 3
    return [number(value, digits) for value in values]


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    if 0 < share < 0.001 or 0.999 < share < 1 - 1e-9:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share <= 0.999 else f"{share:.0%}"


def subject(evidence: Evidence, output: int) -> str:
    label = evidence.study.output_names[output]
    return f"class {label}" if evidence.study.class_names and not label[:1].isalpha() else label


def response(evidence: Evidence, output: int) -> str:
    """What the curves show, as in "the probability of Good"."""
    model = evidence.study.model
    if model.task.classes:
        return f"the {model.task.unit} of {subject(evidence, output)}"
    return "the prediction" if model.outputs == 1 else f"the prediction of {subject(evidence, output)}"
