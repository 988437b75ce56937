"""Where values go on an axis, so that outliers and sentinels do not squeeze the rest into a corner."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpuxai.plots.colors import GREY
from gpuxai.plots.frame import number_ticks
from gpuxai.plots.text import label_axis, label_ticks, level_label, number, shortened_apart, wrapped

MOST_LEVELS = 20
LEAST_ROOM = 0.35
Span = tuple[float, float]


def span_of(values: np.ndarray) -> Span:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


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

    def apply(self, axis: Any) -> None:
        across = axis.axis_name == "x"
        label_axis(axis, wrapped(self.name, 40 if across else 28))
        labels, slots = shortened_apart([*map(level_label, self.labels)]), self.slots
        crowded = len(labels) * max(map(len, labels), default=0) > (8 if self.span else 36)
        slant = (90 if len(labels) > 12 else 40) if across and crowded else 0
        limits = [-0.5, max(len(labels), 1) - 0.5]
        if self.span is None:
            label_ticks(axis, slots, labels, slant)
        else:
            low, high = self.span
            limits = [low - 0.06 * self.width, high + 0.06 * self.width]
            if labels or self.whole or low == high:
                locator = MaxNLocator(max(5 - len(labels), 2), steps=[1, 2, 5, 10], integer=self.whole)
                ticks = np.asarray(locator.tick_values(low, high) if low < high else [low])
                ticks = ticks[within(ticks, (limits[0], limits[1]))]
                label_ticks(axis, [*ticks, *slots], [*map(number, ticks), *labels], slant)
            else:
                number_ticks(axis)
            if labels:
                axis.axes.axvline(high + 0.5 * self.step, color=GREY, linewidth=0.8, linestyle=":")
                limits[1] = slots[-1] + 0.6 * self.step
        (axis.axes.set_xlim if across else axis.axes.set_ylim)(*limits)
