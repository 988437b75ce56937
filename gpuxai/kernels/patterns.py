"""Background (interventional) SHAP, from patterns of disagreement with each path.

With a background row b, a player's factor on a leaf's path is t·[the row agrees] + (1 − t)·[b agrees].
So a leaf's SHAP values depend only on two *patterns*, the row's and b's, each with a bit for every
player on the path that it disagrees with. One pass counts the background's patterns, and a second
looks each row's pattern up: the cost is rows plus background rows (Nadel and Wettenstein, 2026).

A split with a leaf below it is an *end*. Its pattern has one more bit, for the way that the row
goes there, so that one look-up serves both children. An end whose table would be too large keeps a
list of the background's patterns. If A players disagree in b alone and B in the row alone, and
none in both, a term for one or two of those players is ± a!·b!/(a + b + 1)!, where a and b are A
and B less the term's own players.
"""

from gpuxai.kernels.lanes import (
    RECORD,
    Column,
    Lanes,
    Table,
    add_each,
    any_lane,
    as_int32,
    read_records,
    vectorized,
    where,
)
from gpuxai.kernels.softtree import separate_main_effects
from gpuxai.kernels.splits import goes_left
from gpuxai.kernels.tour import FEATURE, HERE, OP, OPERAND, RULE, STEP, TWIG, UP

BITS = 2
OWN_BIT, WAY_BIT = range(BITS)
"""For each step: its player's bit, and the bit above all of its ancestors' players."""

END = 6
TABLE, FIRST_TERM, TERMS, LEFT_LIST, RIGHT_LIST, LIST_STOP = range(END)
"""For each step: where its table starts, or -1, its terms, and its leaves' lists. Those are empty for most."""

ORDERS = 5
"""The weights that a term can need: of one player, who is b's or the row's, and of two."""

SPAN = 64
"""The side of the table of weights."""


@vectorized
def pattern_at(steps: Table, step: int, bitsets: Table, bits: Table, codes: Column, patterns: Column) -> Lanes:
    """The row's pattern at a split, with the way that it goes. Also sets its children's patterns."""
    at = step * STEP
    slot = steps[at + HERE]
    pattern = patterns[slot]
    left = goes_left(codes[steps[at + FEATURE]], steps[at + RULE], steps[at + OPERAND], bitsets)
    if steps[at + OP] != TWIG:
        strayed = pattern | bits[step * BITS + OWN_BIT]
        patterns[(slot | 1) + 1] = where(left, pattern, strayed)
        patterns[(slot | 1) + 2] = where(left, strayed, pattern)
    return where(left, pattern, pattern | bits[step * BITS + WAY_BIT])


@vectorized
def count_patterns(
    steps: Table,
    bitsets: Table,
    bits: Table,
    places: Table,
    step_count: int,
    codes: Column,
    weights: Column,
    counts: Table,
    kept: Column,
    patterns: Column,
) -> None:
    """A step's place is where its counts start, or -2 - its cell among the patterns that are kept, or -1."""
    patterns[1] = 0
    weight = weights[0]
    for step in range(step_count):
        if steps[step * STEP + OP] != UP:
            pattern = pattern_at(steps, step, bitsets, bits, codes, patterns)
            if places[step] >= 0:
                add_each(counts, as_int32(pattern) + places[step], weight)
            elif places[step] < -1:
                kept[-2 - places[step]] = pattern


@vectorized
def add_listed(
    term_bits: Table,
    term_cells: Table,
    first_term: int,
    terms: int,
    listed: Table,
    amounts: Table,
    entry: int,
    factorials: Table,
    width: int,
    cells: int,
    output: int,
    pattern: Lanes,
    record: Column,
    sums: Column,
) -> None:
    """The terms of one leaf, for one pattern of the background: its bits, and then how many they are."""
    theirs = listed[2 * entry]
    fits = (pattern & theirs) == 0
    if not any_lane(fits):
        return
    own = as_int32(0)
    rest = pattern
    while any_lane(fits & (rest != 0)):
        own += as_int32(where(fits & (rest != 0), 1, 0))
        rest = rest & (rest - 1)
    for order in range(ORDERS):
        record[order] = factorials[own + (order * SPAN + as_int32(listed[2 * entry + 1])) * SPAN]
    for term in range(first_term, first_term + terms):
        first = term_bits[2 * term]
        second = term_bits[2 * term + 1]
        order = (1 if first & theirs else 0) + (0 if second == 0 else 3 if second & theirs else 2)
        needed = (first | second) & ~theirs
        share = where(fits & ((pattern & needed) == needed), record[order], 0)
        for k in range(width):
            sums[(output + k) * cells + term_cells[term]] += share * amounts[entry * width + k]


@vectorized
def look_up_patterns(
    steps: Table,
    bitsets: Table,
    bits: Table,
    ends: Table,
    step_outputs: Table,
    tables: Table,
    term_bits: Table,
    term_cells: Table,
    listed: Table,
    amounts: Table,
    factorials: Table,
    pairs: Table,
    step_count: int,
    width: int,
    outputs: int,
    players: int,
    cells: int,
    codes: Column,
    result: Column,
    patterns: Column,
    record: Column,
    sums: Column,
) -> None:
    """The result is laid out as the soft tree's. A table has each pattern's and output's terms in whole records."""
    for cell in range(outputs * cells):
        sums[cell] = 0
    patterns[1] = 0
    for step in range(step_count):
        if steps[step * STEP + OP] == UP:
            continue
        pattern = pattern_at(steps, step, bitsets, bits, codes, patterns)
        end = step * END
        first_term = ends[end + FIRST_TERM]
        terms = ends[end + TERMS]
        if ends[end + TABLE] >= 0:
            length = (terms + RECORD - 1) & -RECORD
            for k in range(width):
                row = (as_int32(pattern) * width + k) * length + ends[end + TABLE]
                output = (step_outputs[step] + k) * cells
                for first in range(0, terms, RECORD):
                    read_records(tables, row + first, record)
                    for term in range(RECORD if terms - first > RECORD else terms - first):
                        sums[output + term_cells[first_term + first + term]] += record[term]
        elif terms > 0:
            way = bits[step * BITS + WAY_BIT]
            went_left = (pattern & way) == 0
            agreed = pattern & ~way
            strayed = agreed | bits[step * BITS + OWN_BIT]
            for side in range(2):
                at_leaf = where(went_left, strayed, agreed) if side else where(went_left, agreed, strayed)
                for entry in range(ends[end + LEFT_LIST + side], ends[end + RIGHT_LIST + side]):
                    add_listed(
                        term_bits, term_cells, first_term, terms, listed, amounts, entry, factorials,
                        width, cells, step_outputs[step], at_leaf, record, sums,
                    )  # fmt: skip
    separate_main_effects(pairs, outputs, players, cells, sums, result)
