"""Sums of the raw output over the rows, on grids, from counts alone.

With a player set to some point, a leaf gets the rows that follow its path but perhaps for that player, if the point
follows it too. So each leaf counts those rows, for each player on its path. A lane is a word here, with a bit for each
of 32 rows, so that a set of rows is narrowed by one `and`.

A slot has a set for each player above it, in their order on the path, and last the set of the rows ON that path.
A leaf's value times a set's size goes to a side of the player's last split or, for the rows ON it, to its own split.
"""

from gpuxai.kernels.lanes import Column, Lanes, Table, count_bits, vectorized, where
from gpuxai.kernels.splits import goes_left
from gpuxai.kernels.steps import FEATURE, HERE, LEFT, OP, OPERAND, RULE, STEP, UP
from gpuxai.kernels.totals import add_count

BYTE, WORD = 8, 32
TOTALS = 3
ON = 2
"""A step has this many totals: for its left side, its right side, and the rows ON a path to one of its leaves."""
PLACES = 3
PLACE, ABOVE, THRESHOLD = range(PLACES)
"""A step's further ints: its player's place on the path, the players above it, and the least code that goes right."""


@vectorized
def pack_bytes(first: int, shift: int, codes: Column, packed: Column) -> None:
    """A byte of each of a word's codes, four to a cell, so that one `and` picks a bit from four rows."""
    for row in range(BYTE):
        four = 0 * codes[0]
        for place in range(0, WORD, BYTE):
            four = four | (codes[first + place + row] >> shift & 255) << place
        packed[row] = four


@vectorized
def set_planes(features: int, bits: int, codes: Column, packed: Column, planes: Column) -> None:
    """For each feature, the rows that lack each bit of the code, and then those with a value."""
    for feature in range(features):
        filled = 0 * codes[0]
        for bit in range(bits):
            in_byte = bit & BYTE - 1
            if in_byte == 0:
                pack_bytes(feature * WORD, bit, codes, packed)
            plane = 0 * filled
            for row in range(BYTE):
                plane = plane | (packed[row] >> in_byte & 0x01010101) << row
            planes[feature * (bits + 1) + bit] = plane ^ -1
            filled = filled | plane
        planes[feature * (bits + 1) + bits] = filled


@vectorized
def rows_going_left(
    steps: Table, bitsets: Table, places: Table, step: int, bits: int, codes: Column, planes: Column
) -> Lanes:
    feature = steps[step * STEP + FEATURE]
    rule = steps[step * STEP + RULE]
    lefts = 0 * planes[0]
    if rule < 0:
        for row in range(WORD):
            left = goes_left(codes[feature * WORD + row], rule, steps[step * STEP + OPERAND], bitsets)
            lefts = lefts | where(left, 1 << row, 0)
        return lefts
    for bit in range(bits):
        lacking = planes[feature * (bits + 1) + bit]
        own = 0 - (places[step * PLACES + THRESHOLD] >> bit & 1)
        lefts = lacking & (lefts | own) | lefts & own
    return lefts & planes[feature * (bits + 1) + bits] if rule > 0 else lefts


@vectorized
def count_leaves(
    steps: Table,
    bitsets: Table,
    places: Table,
    leaves: Table,
    step_count: int,
    features: int,
    bits: int,
    width: int,
    most_sets: int,
    codes: Column,
    present: Column,
    totals: Table,
    packed: Column,
    planes: Column,
    sets: Column,
    notes: Table,
) -> None:
    """`codes` has WORD cells for each feature. The notes say to which total each set's rows go."""
    set_planes(features, bits, codes, packed, planes)
    sets[most_sets] = present[0]
    for step in range(step_count):
        if steps[step * STEP + OP] == UP:
            continue
        lefts = rows_going_left(steps, bitsets, places, step, bits, codes, planes)
        here = steps[step * STEP + HERE] * most_sets
        place = places[step * PLACES + PLACE]
        above = places[step * PLACES + ABOVE]
        last = max(above, place + 1)
        for side in range(2):
            child = steps[step * STEP + LEFT + side] * most_sets
            taken = lefts ^ (0 - side)
            for own in range(last + 1):
                rows = sets[here + min(own, above)] & (taken | (-1 if own == place else 0))
                total = step * TOTALS + side if own == place else notes[here + own]
                total = step * TOTALS + ON if own == last else total
                if child:
                    sets[child + own] = rows
                    notes[child + own] = total
                else:
                    for k in range(width):
                        add_count(totals, total * width + k, count_bits(rows), leaves[(2 * step + side) * width + k])
