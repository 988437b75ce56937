"""Adds a listed split's changes at *points*: codes that differ from row to row, a few for each feature."""

from gpuxai.kernels.bins import MISSING
from gpuxai.kernels.lanes import Column, Lanes, Mask, Table, as_bits, larger, smaller, vectorized, where, wrapped_sum
from gpuxai.kernels.splits import goes_left, goes_left_at, is_below_at
from gpuxai.kernels.steps import FEATURE, OPERAND, RULE, STEP
from gpuxai.kernels.walk import ENTRY, LISTED_STEP, OWN_ROLES, listed_gap

MEMBER = 4
MEMBER_FEATURE, FIRST_BUCKET, BUCKETS, BUCKET_BITS = range(MEMBER)
"""The ints of a feature that has points. Its thresholds fall in buckets, by their bits above the lowest few."""

POINT_ROLES = OWN_ROLES + 8
FIRST_POINT, FIRST_CHANGE, PLAYERS_ECHO, IN_RUNS, LEFT_SHIFT, LEFT_BOUND, RIGHT_SHIFT, RIGHT_BOUND = range(
    OWN_ROLES, POINT_ROLES
)
"""A step's roles. If IN_RUNS, a code gets to a side when its sum with that side's shift is below the bound."""


@vectorized
def set_points(
    members: Table, count: int, repeats: int, codes: Column, given: Column, points: Column, notes: Table
) -> None:
    """Also notes each bucket's movers: the rows whose own code and points may lie on both sides of its thresholds."""
    for member in range(count):
        at = member * MEMBER
        low = codes[members[at + MEMBER_FEATURE]]
        high = low
        for cell in range(member * repeats, (member + 1) * repeats):
            point = given[cell]
            points[cell] = point
            low = smaller(low, point)
            high = larger(high, point)
        buckets = members[at + BUCKETS]
        first = where(low < high, (low + 1) >> members[at + BUCKET_BITS], buckets)
        last = where(low == MISSING, buckets, high >> members[at + BUCKET_BITS])
        for bucket in range(buckets):
            notes[members[at + FIRST_BUCKET] + bucket] = ~as_bits((first > bucket) | (last < bucket))


@vectorized
def point_goes_left(steps: Table, step: int, bitsets: Table, point: Lanes) -> Mask:
    rule = steps[step * STEP + RULE]
    return goes_left(wrapped_sum(point, max(rule, 0)), rule, steps[step * STEP + OPERAND], bitsets)


@vectorized
def arriving_points(
    steps: Table, step: int, bitsets: Table, roles: Table, repeats: int, spare: int, codes: Column, points: Column
) -> int:
    """Where the points that reach this split start. One that an ancestor turns away becomes the row's own code."""
    first = roles[step * POINT_ROLES + FIRST_POINT]
    echo = roles[step * POINT_ROLES + PLAYERS_ECHO]
    while echo >= 0:
        above = echo >> 1
        for r in range(repeats):
            left = point_goes_left(steps, above, bitsets, points[roles[above * POINT_ROLES + FIRST_POINT] + r])
            own = codes[steps[step * STEP + FEATURE]]
            point = points[first + r]
            points[spare + r] = where(left, own, point) if echo & 1 else where(left, point, own)
        first = spare
        echo = roles[above * POINT_ROLES + PLAYERS_ECHO]
    return first


@vectorized
def add_at_points(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    roles: Table,
    entry: int,
    width: int,
    first_cell: int,
    cells: int,
    repeats: int,
    spare: int,
    codes: Column,
    points: Column,
    notes: Table,
    gaps: Column,
    changes: Column,
) -> None:
    step = notes[entry * ENTRY + LISTED_STEP]
    at = step * POINT_ROLES
    if roles[at + IN_RUNS]:
        for k in range(width):
            gap = listed_gap(steps, leaves, width, k, entry, notes, gaps)
            left = is_below_at(steps, step * STEP, codes)
            change = where(left, 0 - gap, gap)
            shift = where(left, roles[at + RIGHT_SHIFT], roles[at + LEFT_SHIFT])
            bound = where(left, roles[at + RIGHT_BOUND], roles[at + LEFT_BOUND])
            for r in range(repeats):
                crosses = wrapped_sum(points[roles[at + FIRST_POINT] + r], shift) < bound
                changes[first_cell + k * cells + roles[at + FIRST_CHANGE] + r] += where(crosses, change, 0)
    else:
        first = arriving_points(steps, step, bitsets, roles, repeats, spare, codes, points)
        for k in range(width):
            gap = listed_gap(steps, leaves, width, k, entry, notes, gaps)
            own = where(goes_left_at(steps, step * STEP, bitsets, codes), gap, 0)
            for r in range(repeats):
                change = where(point_goes_left(steps, step, bitsets, points[first + r]), gap, 0) - own
                changes[first_cell + k * cells + roles[at + FIRST_CHANGE] + r] += change
