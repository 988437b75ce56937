"""The sweep's walk: it finds each row's leaves, and lists the splits at which another value could change them.

Sets of rows are ints, with a bit for each row. Going down, a row is ON its own path, or NEAR it: off it by one
*player* at most. A player is a feature, a group, or the features of one n-way grid. A row *reaches* a split if it is
on its path there, or is near it and STRAYED by the split's player. It *moves* there if it may also take the other side.
A subtree that no row is near is skipped, and its value left unset: `where` keeps that from every row that counts.

Coming up, each subtree gets the value G that the row itself would find there. A split where rows move is listed,
with those rows and its *gap*, G(left) − G(right).
"""

from gpuxai.kernels.fetching import fetch
from gpuxai.kernels.lanes import Column, Lanes, Mask, Table, as_bits, as_mask, vectorized, where
from gpuxai.kernels.splits import goes_left_at, is_below_at
from gpuxai.kernels.steps import FORK, FORK_STEPS, HERE, LEFT, OP, PARTNER, RIGHT, STEP, TWIG, UP

AHEAD = 64
"""Steps are fetched this far ahead. The CPU does not foresee them, and a large model's are not in its cache."""

LISTED = 64
ENTRY = 2
LISTED_STEP, LISTED_ROWS = range(ENTRY)
"""The notes start with the list. After its last entry comes the step at which to go on."""

FIRST_MARK, MARKS = (LISTED + 1) * ENTRY, 4
ON, NEAR, STRAYED, MOVING = range(FIRST_MARK, FIRST_MARK + MARKS)
"""Next come each slot's sets of rows. Those that strayed did so by the parent's player."""
NO_ROWS, ALL_ROWS = STRAYED, MARKS + ON
"""Notes that never change: slot 0's STRAYED, and the root's ON."""

MOVERS, STRAYS, OWN_ROLES = range(3)
"""A step's *roles* are its ints for one choice of players. These two say which notes have the rows that may take its
other side, and those that strayed by its player. Those that follow are for whoever reads the list: they lie here so
that the walk has brought them into the cache.
"""


@vectorized
def enlist(step: int, rows: int, count: int, notes: Table) -> int:
    """The new count. An entry without rows is overwritten by the next, which saves a branch."""
    notes[count * ENTRY + LISTED_STEP] = step
    notes[count * ENTRY + LISTED_ROWS] = rows
    return count + 1 if rows != 0 else count


@vectorized
def reaching(roles: Table, role: int, on: int, near: int, notes: Table) -> int:
    return on | near & notes[roles[role + STRAYS]]


@vectorized
def enlist_twig(roles: Table, stride: int, step: int, on: int, near: int, count: int, notes: Table) -> int:
    role = step * stride
    return enlist(step, reaching(roles, role, on, near, notes) & notes[roles[role + MOVERS]], count, notes)


@vectorized
def part_ways(roles: Table, stride: int, step: int, slot: int, lefts: int, notes: Table) -> int:
    """Notes the rows that stray at a split, and gives those that move."""
    on = notes[slot * MARKS + ON]
    reached = reaching(roles, step * stride, on, notes[slot * MARKS + NEAR], notes)
    below = ((slot | 1) + 1) * MARKS
    notes[below + STRAYED] = reached & ~(on & lefts)
    notes[below + MARKS + STRAYED] = reached & ~(on & ~lefts)
    return reached & notes[roles[step * stride + MOVERS]]


@vectorized
def leaf_value(leaves: Table, at: int, left: Mask) -> Lanes:
    return where(left, leaves[2 * at], leaves[2 * at + 1])


@vectorized
def listed_gap(steps: Table, leaves: Table, width: int, k: int, entry: int, notes: Table, gaps: Column) -> Lanes:
    """That of the split's subtrees, which for a twig is the zero that comes first, plus that of its leaves."""
    step = notes[entry * ENTRY + LISTED_STEP]
    own = 2 * (step * width + k)
    gap = gaps[(0 if steps[step * STEP + OP] == TWIG else entry + 1) * width + k] + (leaves[own] - leaves[own + 1])
    return where(as_mask(notes[entry * ENTRY + LISTED_ROWS]), gap, 0)


@vectorized
def fetch_ahead(steps: Table, leaves: Table, roles: Table, stride: int, width: int, step: int) -> None:
    fetch(steps, (step + AHEAD) * STEP)
    fetch(roles, (step + AHEAD) * stride)
    fetch(leaves, 2 * (step + AHEAD) * width)


@vectorized
def start_walks(width: int, notes: Table, values: Column, gaps: Column) -> None:
    for k in range(width):
        values[k] = 0
        gaps[k] = 0
    notes[NO_ROWS] = 0
    notes[ALL_ROWS] = -1
    notes[MARKS + NEAR] = -1


@vectorized
def walk(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    roles: Table,
    stride: int,
    step: int,
    stop: int,
    width: int,
    codes: Column,
    notes: Table,
    values: Column,
    gaps: Column,
) -> int:
    """Goes on through a tree until it ends or the list is full, and gives the number of entries."""
    count = 0
    while step < stop and count <= LISTED - 3:
        at = step * STEP
        op = steps[at + OP]
        slot = steps[at + HERE]
        fetch_ahead(steps, leaves, roles, stride, width, step)
        if op == UP:
            left = goes_left_at(steps, at, bitsets, codes)
            for k in range(width):
                on_left = values[steps[at + LEFT] * width + k]
                on_right = values[steps[at + RIGHT] * width + k]
                own = 2 * (step * width + k)
                gaps[(count + 1) * width + k] = on_left - on_right
                values[slot * width + k] = where(left, on_left + leaves[own], on_right + leaves[own + 1])
            count = enlist(steps[at + PARTNER], notes[slot * MARKS + MOVING], count, notes)
            step += 1
            continue
        on = notes[slot * MARKS + ON]
        near = notes[slot * MARKS + NEAR]
        if op == TWIG:
            left = goes_left_at(steps, at, bitsets, codes)
            for k in range(width):
                values[slot * width + k] = leaf_value(leaves, step * width + k, left)
            count = enlist_twig(roles, stride, step, on, near, count, notes)
            step += 1
        elif near == 0:
            step = steps[at + PARTNER] + 1
        elif op == FORK:
            for split in range(step + 1, step + FORK_STEPS):
                fetch_ahead(steps, leaves, roles, stride, width, split)
            left = is_below_at(steps, at, codes)
            lefts = as_bits(left)
            for k in range(width):
                on_left = leaf_value(leaves, (step + 1) * width + k, is_below_at(steps, at + STEP, codes))
                on_right = leaf_value(leaves, (step + 2) * width + k, is_below_at(steps, at + 2 * STEP, codes))
                gaps[(count + 1) * width + k] = on_left - on_right
                values[slot * width + k] = where(left, on_left, on_right)
            moving = part_ways(roles, stride, step, slot, lefts, notes)
            count = enlist(step, moving, count, notes)
            count = enlist_twig(roles, stride, step + 1, on & lefts, near & lefts | moving, count, notes)
            count = enlist_twig(roles, stride, step + 2, on & ~lefts, near & ~lefts | moving, count, notes)
            step += FORK_STEPS
        else:
            lefts = as_bits(goes_left_at(steps, at, bitsets, codes))
            moving = part_ways(roles, stride, step, slot, lefts, notes)
            notes[slot * MARKS + MOVING] = moving
            below = ((slot | 1) + 1) * MARKS
            notes[below + ON] = on & lefts
            notes[below + NEAR] = near & lefts | moving
            notes[below + MARKS + ON] = on & ~lefts
            notes[below + MARKS + NEAR] = near & ~lefts | moving
            step += 1
    notes[count * ENTRY + LISTED_STEP] = step
    return count
