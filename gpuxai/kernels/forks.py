"""A fork of the soft tree, done in one go so that little passes through memory.

Where its three splits are plain, r is ρ + t·u throughout. Then its mean is a quadratic in t, and of its reach C only
the moments ∫ C dt and ∫ C·t dt matter, however many points there are.
"""

from gpuxai.kernels.factors import (
    FACTORS,
    GAP,
    LEFT_SHARE,
    NOTHING,
    POINT,
    POINTS_AT,
    SLOPE,
    S,
    plain_pull,
)
from gpuxai.kernels.lanes import Column, Lanes, Table, vectorized
from gpuxai.kernels.parts import vectorized_in_parts
from gpuxai.kernels.steps import FORK, HERE, LEFT, PLAYER, RIGHT, STEP

PLAIN_FORK, SPUR = FORK + 1, FORK + 2
"""The soft tree's own kinds of step. A SPUR stands for a DOWN, its one twig and its UP."""


@vectorized_in_parts
def through_fork(
    steps: Table,
    factors: Table,
    at_points: Table,
    step: int,
    points: int,
    output: int,
    stack: Column,
    pulls: Column,
    sums: Column,
) -> None:
    """Any fork, once its three pulls are set."""
    at = step * STEP
    own = step * FACTORS
    slot = steps[at + HERE]
    pull = pulls[slot]
    left = pulls[steps[at + LEFT]] * factors[own + FACTORS + GAP]
    right = pulls[steps[at + RIGHT]] * factors[own + 2 * FACTORS + GAP]
    to_left = NOTHING
    to_right = NOTHING
    total = NOTHING
    for q in range(points):
        here = steps[at + POINTS_AT] + q * POINT
        on_left = steps[at + STEP + POINTS_AT] + q * POINT
        on_right = steps[at + 2 * STEP + POINTS_AT] + q * POINT
        whole = stack[slot * points + q]
        chance = factors[own + LEFT_SHARE] + at_points[here + S] * pull
        part = whole * chance
        to_left += part * at_points[on_left + SLOPE]
        to_right += (whole - part) * at_points[on_right + SLOPE]
        base = right * at_points[on_right + S]
        gaps = left * at_points[on_left + S] + factors[own + GAP] - base
        stack[slot * points + q] = base + chance * gaps
        total += whole * gaps * at_points[here + SLOPE]
    sums[output + steps[at + STEP + PLAYER]] += to_left * left
    sums[output + steps[at + 2 * STEP + PLAYER]] += to_right * right
    sums[output + steps[at + PLAYER]] += total * pull


@vectorized
def credit_fork(
    share: float,
    gap: float,
    pull: Lanes,
    left: Lanes,
    right: Lanes,
    whole: Lanes,
    first: Lanes,
    own_cell: int,
    left_cell: int,
    right_cell: int,
    sums: Column,
) -> None:
    """A plain fork's three terms, from its twigs' pulled gaps and the two moments of its reach."""
    tilt = pull * first
    to_left = share * whole + tilt
    sums[left_cell] += to_left * left
    sums[right_cell] += (whole - to_left) * right
    sums[own_cell] = sums[own_cell] + (pull * gap) * whole + (left - right) * tilt


@vectorized_in_parts
def through_plain_fork(
    steps: Table,
    factors: Table,
    at_points: Table,
    link_starts: Table,
    links: Table,
    step: int,
    shared: int,
    points: int,
    output: int,
    interacting: int,
    codes: Column,
    stack: Column,
    slopes: Column,
    sums: Column,
) -> None:
    at = step * STEP
    slot = steps[at + HERE]
    share = factors[step * FACTORS + LEFT_SHARE]
    gap = factors[step * FACTORS + GAP]
    whole = NOTHING
    first = NOTHING
    for q in range(points):
        whole += stack[slot * points + q]
        first += stack[slot * points + q] * at_points[shared + q * POINT + S]
    pull = plain_pull(steps, factors, step, codes)
    left = plain_pull(steps, factors, step + 1, codes)
    right = plain_pull(steps, factors, step + 2, codes)
    credit_fork(
        share, gap, pull, left, right, whole, first,
        output + steps[at + PLAYER], output + steps[at + STEP + PLAYER], output + steps[at + 2 * STEP + PLAYER], sums,
    )  # fmt: skip
    if interacting:
        # The twigs' links are to this split, and then to the same ancestors as its own.
        of_left = 2 * link_starts[step + 1]
        of_right = 2 * link_starts[step + 2]
        own = 2 * link_starts[step + 3]
        sums[output + links[of_left + 1]] += pull * whole * left
        sums[output + links[of_right + 1]] -= pull * whole * right
        for link in range(0, 2 * link_starts[step + 4] - own, 2):
            whole = NOTHING
            first = NOTHING
            for q in range(points):
                sloped = stack[slot * points + q] * slopes[links[own + link] * points + q]
                whole += sloped
                first += sloped * at_points[shared + q * POINT + S]
            credit_fork(
                share, gap, pull, left, right, whole, first, output + links[own + link + 1],
                output + links[of_left + link + 3], output + links[of_right + link + 3], sums,
            )  # fmt: skip
    linear = pull * gap + (right + share * (left - right))
    square = pull * (left - right)
    for q in range(points):
        t = at_points[shared + q * POINT + S]
        stack[slot * points + q] = (square * t + linear) * t + share * gap
