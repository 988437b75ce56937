"""Numbers and names as the findings' sentences give them."""

from collections.abc import Hashable, Sequence

import numpy as np

from gpuxai.report.evidence import Evidence

MOST_NAMED = 8


class Unchecked(Exception):
    """A rule lacks the evidence that it needs. The message is the reason."""


def name(feature: Hashable) -> str:
    """An array's features have only their positions."""
    return feature if isinstance(feature, str) else f"feature {feature}"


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


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def response(evidence: Evidence, output: int) -> str:
    """What the curves show, as in "the probability of Good"."""
    label, task = evidence.study.output_names[output], evidence.study.model.task
    if task.classes:
        return f"the {task.unit} of {'class ' * (not label[:1].isalpha())}{label}"
    return "the prediction" if evidence.study.model.outputs == 1 else f"the prediction of {label}"
