"""Links: from a model's raw outputs to what it predicts."""

from typing import NamedTuple

from gpuxai.kernels.exponential import exp
from gpuxai.kernels.lanes import Column, Lanes, larger, magnitude, smaller, vectorized, where

IDENTITY, SIGMOID, SOFTMAX, EXP, POSITIVE, SOFTPLUS, SIGNED_SQUARE, SORTED, RISING = range(9)
"""SORTED and RISING keep several quantiles, and several expectiles, in order."""


class Link(NamedTuple):
    kind: int
    slope: float = 1.0
    """Multiplies the raw output first."""


@vectorized
def softplus(x: Lanes) -> Lanes:
    """log(1 + e^x), with log(1 + y) as the series of 2 atanh(y / (2 + y))."""
    small = exp(0 - magnitude(x))
    s = small / (2.0 + small)
    q = s * s
    series = 1.0 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q * (1 / 13))))))
    return larger(x, 0) + 2.0 * s * series


@vectorized
def apply_link(link: int, first: int, stop: int, margins: Column) -> None:
    """Replace the margins from `first` to `stop`, one for each output, by their responses."""
    if link == SOFTMAX:
        largest = margins[first]
        for k in range(first + 1, stop):
            largest = larger(largest, margins[k])
        total = 0.0
        for k in range(first, stop):
            power = exp(margins[k] - largest)
            margins[k] = power
            total += power
        total = 1.0 / total
        for k in range(first, stop):
            margins[k] *= total
    elif link != IDENTITY:
        for k in range(first, stop):
            margin = margins[k]
            if link == SIGMOID:
                margins[k] = 1.0 / (1.0 + exp(0 - margin))
            elif link == EXP:
                margins[k] = exp(margin)
            elif link == POSITIVE:
                margins[k] = where(margin > 0, 1, 0)
            elif link == SIGNED_SQUARE:
                margins[k] = margin * magnitude(margin)
            elif link == SOFTPLUS:
                margins[k] = softplus(margin)
            elif link == SORTED:
                for earlier in range(first, k):
                    other = margins[earlier]
                    margins[earlier] = smaller(margin, other)
                    margin = larger(margin, other)
                margins[k] = margin
            elif k > first:
                margins[k] = margins[k - 1] + 1e-6 + softplus(margin)
