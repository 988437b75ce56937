"""What the soft tree's steps read: their factors, and each row's pull at a split."""

from gpuxai.kernels.lanes import Column, Lanes, Mask, Table, vectorized, where
from gpuxai.kernels.splits import goes_left_at, is_below_at
from gpuxai.kernels.steps import ECHO, HERE, PARTNER, STEP

FACTORS = 4
LEFT_SHARE, PULL_LEFT, PULL_RIGHT, GAP = range(FACTORS)
"""A step's factors. The gap is between its children's anchors. A plain fork's twigs have it in their pulls already."""

POINT = 4
S, SLOPE, IF_AGREEING = range(3)
"""A step's factors at a point: s, s′, and the derivative of log C for a row that agrees, on the left and the right."""
WEIGHT, IF_DISAGREEING = 2, 3
"""The steps that are no echo share one set, with s = t. It has the weight and −1 / (1 − t) in those last two places."""

POINTS_AT, ECHO_SLOT = PARTNER, ECHO
"""Two of a step's ints have other uses here: where its factors at points start, and 2 × the echo's slot + its side."""

NOTHING = -0.0
"""Where sums start. Unlike 0.0 it changes no number, so the compiler drops it."""


@vectorized
def followed(pulls: Column, slot: int, side: int) -> Mask:
    """Whether a row agrees with the path, on an ancestor's feature, as far as that side of the ancestor."""
    return pulls[slot] * (1 - 2 * side) > 0


@vectorized
def set_pull(steps: Table, bitsets: Table, factors: Table, step: int, codes: Column, pulls: Column) -> None:
    at = step * STEP
    own = step * FACTORS
    pull = where(goes_left_at(steps, at, bitsets, codes), factors[own + PULL_LEFT], factors[own + PULL_RIGHT])
    if steps[at + ECHO_SLOT] >= 0:
        pull = where(followed(pulls, steps[at + ECHO_SLOT] >> 1, steps[at + ECHO_SLOT] & 1), pull, 0)
    pulls[steps[at + HERE]] = pull


@vectorized
def plain_pull(steps: Table, factors: Table, step: int, codes: Column) -> Lanes:
    """At a *plain* split: one that has a threshold, and is no echo."""
    own = step * FACTORS
    return where(is_below_at(steps, step * STEP, codes), factors[own + PULL_LEFT], factors[own + PULL_RIGHT])
