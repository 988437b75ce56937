"""Where values go on an axis, so that outliers and sentinels do not squeeze the rest into a corner."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.plots.chart import Axis, Chart, Rule, Span, round_ticks
from gpuxai.plots.text import level_label, number, shortened_apart, text_width, tick_label, wrapped

MOST_LEVELS = 20
LEAST_ROOM, LETTER_INCHES = 0.35, 0.08


def span_of(values: np.ndarray) -> Span:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def widened(span: Span, margin: float = 0) -> Span:
    """With a share of its width to spare at each end. A span of one number gets a width."""
    low, high = span
    room = margin * (high - low) if high - low > 1e-12 * abs(high) else abs(high) / 20 or 0.05
    return low - room, high + room


def fences(values: np.ndarray, tail: float = 0.05, reach: float = 1.5) -> Span:
    """An outlier lies beyond these: `reach` times as far from the values between the tails as those are wide."""
    finite = values[np.isfinite(values)].astype(float)
    low, high = np.quantile(finite, [tail, 1 - tail]) if finite.size else (0, 0)
    return (low - reach * (high - low), high + reach * (high - low)) if low < high else (-np.inf, np.inf)


def within(values: np.ndarray, span: Span) -> np.ndarray:
    return (values >= span[0]) & (values <= span[1])


def bulk_of(values: np.ndarray, bounds: Span) -> Span:
    """The span of the values within the bounds, or of them all if the outliers would still leave the rest room."""
    inside, whole = span_of(values[within(values, bounds)]), span_of(values)
    return inside if inside[1] - inside[0] < LEAST_ROOM * (whole[1] - whole[0]) else whole


def effect_span(values: np.ndarray) -> Span:
    """The tails of effects are of interest, so only those far out are left off."""
    return bulk_of(values, fences(values, 0.005, 2))


def clipped_note(values: np.ndarray, span: Span, what: str = "values") -> str:
    known = values[~np.isnan(values)]
    ends = [known.min()] * bool((known < span[0]).any()) if known.size else []
    ends += [known.max()] if (known > span[1]).any() else []
    return f"clipped: {what} reach {' and '.join(number(end, 4) for end in ends)}" if ends else ""


@dataclass(frozen=True)
class Scale:
    """A feature's axis: its numbers over a span, if it has any, and then a slot for each label.

    The labels are its categories, or the special and missing values that stand beside its numbers.
    """

    name: Hashable
    span: Span | None
    labels: Sequence[Any]
    whole: bool = False
    """Whether its numbers are all whole, as its ticks then are."""

    @classmethod
    def of_numbers(cls, name: Hashable, values: np.ndarray, labels: Sequence[Any]) -> "Scale":
        return cls(name, span_of(values) if len(values) else None, labels, bool((values % 1 == 0).all()))

    @property
    def width(self) -> float:
        low, high = self.span or (0, 0)
        return high - low or max(1, abs(high) / 10)

    @property
    def step(self) -> float:
        """Between slots."""
        return 0.2 * self.width if self.span else 1

    @property
    def slots(self) -> np.ndarray:
        return (self.span[1] + 1.1 * self.step if self.span else 0) + self.step * np.arange(len(self.labels))

    def axis(self, across: bool = True) -> Axis:
        labels, slots = shortened_apart([*map(level_label, self.labels)]), self.slots.tolist()
        crowded = len(labels) * max(map(text_width, labels), default=0) > (8 if self.span else 36)
        slant = (90 if len(labels) > 16 else 40) if across and crowded else 0
        name = wrapped(self.name, 40 if across else 28)
        if self.span is None:
            return Axis(name, (-0.5, max(len(labels), 1) - 0.5), ticks=(slots, labels), slant=slant)
        low, high = self.span
        limits = low - 0.06 * self.width, high + 0.06 * self.width
        if not (labels or self.whole or low == high):
            return Axis(name, limits)
        ticks = round_ticks(limits, max(7 - len(labels), 3), self.whole).tolist() if low < high else [low]
        limits = limits[0], slots[-1] + 0.6 * self.step if labels else limits[1]
        return Axis(name, limits, ticks=([*ticks, *slots], [*map(tick_label, ticks), *labels]), slant=slant)

    def chart(self, measure: Axis) -> Chart:
        """With this scale across, and a dotted line between its numbers and its labels."""
        chart = Chart(self.axis(), measure)
        chart.size = chart.size[0], chart.size[1] + LETTER_INCHES * chart.x.depth
        if self.span and self.labels:
            chart.marks.append(Rule(self.span[1] + 0.5 * self.step, upright=True, dotted=True))
        return chart
