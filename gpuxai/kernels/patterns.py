"""Background (interventional) SHAP, from patterns of disagreement with each path.

With a background row b, a player's factor on a leaf's path is t·[the row agrees] + (1 − t)·[b agrees].
So a leaf's SHAP values depend only on two *patterns*, the row's and b's, each with a bit for every
player on the path that it disagrees with. One pass counts the background's patterns, and a second
looks each row's pattern up: the cost is rows plus background rows (Nadel and Wettenstein, 2026).

A split with a leaf below it is an *end*. The kernels go by *units*: a small subtree, or one split.
A unit's pattern has one more bit for each of its splits, for the way that the row goes there, so
that one count or look-up serves all of its leaves. An end whose table would be too large keeps a
list of the background's patterns. If A players disagree in b alone and B in the row alone, and
none in both, a term for one or two of those players is ± a!·b!/(a + b + 1)!, where a and b are A
and B less the term's own players.
"""

from gpuxai.kernels.lanes import Column, Lanes, Table, as_bits, as_int32, vectorized, where
from gpuxai.kernels.softtree import separate_main_effects
from gpuxai.kernels.splits import copy_codes, goes_left
from gpuxai.kernels.totals import RECORD, add_each, add_records

LOOK_UP = 7
TABLE, OUTPUT, FIRST_TERM, TERMS, LEFT_LIST, RIGHT_LIST, LIST_STOP = range(LOOK_UP)
"""For each unit: where its table starts, or -1, its first output, its terms, and its leaves' lists."""

ORDERS = 5
"""The weights that a term can need: of one player, who is b's or the row's, and of two."""

SPAN = 64
"""The side of the table of weights."""


@vectorized
def start_patterns(features: int, given: Column, codes: Column, patterns: Column) -> None:
    copy_codes(features, given, codes)
    patterns[1] = 0


@vectorized
def pattern_at(
    splits: Table,
    bitsets: Table,
    first_splits: Table,
    slots: Table,
    bits: Table,
    ways: Table,
    unit: int,
    codes: Column,
    patterns: Column,
) -> Lanes:
    """The row's pattern in a unit. Also sets the patterns of the units below it.

    `ways` has each split's bit for going right, and `bits` each unit's player's, if it has units below it.
    """
    slot = slots[unit]
    pattern = patterns[slot]
    split = first_splits[unit]
    while True:
        at = 3 * split
        left = goes_left(codes[splits[at]], splits[at + 1], splits[at + 2], bitsets)
        pattern = where(left, pattern, pattern | ways[split])
        split += 1
        if split == first_splits[unit + 1]:
            break
    own = bits[unit]
    if own != 0:
        above = patterns[slot]
        patterns[(slot | 1) + 1] = where(left, above, above | own)
        patterns[(slot | 1) + 2] = where(left, above | own, above)
    return pattern


@vectorized
def count_patterns(
    splits: Table,
    bitsets: Table,
    first_splits: Table,
    slots: Table,
    bits: Table,
    ways: Table,
    places: Table,
    stages: Table,
    stage: int,
    features: int,
    given: Column,
    weights: Column,
    counts: Table,
    kept: Column,
    codes: Column,
    patterns: Column,
) -> None:
    """A unit's place is where its counts start, or -2 - its cell among the patterns that are kept, or -1."""
    if stage == 0:
        start_patterns(features, given, codes, patterns)
    for unit in range(stages[stage], stages[stage + 1]):
        pattern = pattern_at(splits, bitsets, first_splits, slots, bits, ways, unit, codes, patterns)
        if places[unit] >= 0:
            add_each(counts, as_int32(pattern) + places[unit], weights[0])
        elif places[unit] < -1:
            kept[-2 - places[unit]] = pattern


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
    weights: Column,
    sums: Column,
) -> None:
    """The terms of one leaf, for one pattern of the background: its bits, and then how many they are."""
    theirs = listed[2 * entry]
    fits = (pattern & theirs) == 0
    if as_bits(fits) == 0:
        return
    own = 0
    rest = pattern
    while as_bits(fits & (rest != 0)) != 0:
        own += as_int32(where(fits & (rest != 0), 1, 0))
        rest = rest & (rest - 1)
    for order in range(ORDERS):
        weights[order] = factorials[own + (order * SPAN + listed[2 * entry + 1]) * SPAN]
    for term in range(first_term, first_term + terms):
        first = term_bits[2 * term]
        second = term_bits[2 * term + 1]
        order = (1 if first & theirs else 0) + (0 if second == 0 else 3 if second & theirs else 2)
        needed = (first | second) & ~theirs
        share = where(fits & ((pattern & needed) == needed), weights[order], 0)
        for k in range(width):
            sums[(output + k) * cells + term_cells[term]] += share * amounts[entry * width + k]


@vectorized
def look_up_patterns(
    tables: Table,
    splits: Table,
    bitsets: Table,
    first_splits: Table,
    slots: Table,
    bits: Table,
    ways: Table,
    look_ups: Table,
    own_bits: Table,
    term_bits: Table,
    term_cells: Table,
    listed: Table,
    amounts: Table,
    factorials: Table,
    pairs: Table,
    stages: Table,
    stage: int,
    units: int,
    listing: int,
    width: int,
    outputs: int,
    players: int,
    cells: int,
    features: int,
    given: Column,
    result: Column,
    codes: Column,
    patterns: Column,
    weights: Column,
    sums: Column,
) -> None:
    """The result is laid out as the soft tree's. A table has each pattern's and output's terms in whole records."""
    if stage == 0:
        start_patterns(features, given, codes, patterns)
        for cell in range(outputs * cells):
            sums[cell] = 0
    for unit in range(stages[stage], stages[stage + 1]):
        pattern = pattern_at(splits, bitsets, first_splits, slots, bits, ways, unit, codes, patterns)
        at = unit * LOOK_UP
        terms = look_ups[at + TERMS]
        if terms == 0:
            continue
        first_term = look_ups[at + FIRST_TERM]
        if not listing or look_ups[at + TABLE] >= 0:
            for k in range(width):
                row = (as_int32(pattern) * width + k) * terms + look_ups[at + TABLE]
                output = (look_ups[at + OUTPUT] + k) * cells
                first = 0
                while first < terms:
                    add_records(tables, row + first, term_cells, first_term + first, sums, output)
                    first += RECORD
        else:
            way = ways[first_splits[unit]]
            went_left = (pattern & way) == 0
            agreed = pattern & ~way
            strayed = agreed | own_bits[unit]
            for side in range(2):
                at_leaf = where(went_left, strayed, agreed) if side else where(went_left, agreed, strayed)
                for entry in range(look_ups[at + LEFT_LIST + side], look_ups[at + RIGHT_LIST + side]):
                    add_listed(
                        term_bits, term_cells, first_term, terms, listed, amounts, entry, factorials,
                        width, cells, look_ups[at + OUTPUT], at_leaf, weights, sums,
                    )  # fmt: skip
    if stages[stage + 1] == units:
        separate_main_effects(pairs, outputs, players, cells, sums, result)
