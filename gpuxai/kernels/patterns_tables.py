"""Counts a background's patterns, turns them into tables, and launches the look-ups."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuxai.errors import InputError
from gpuxai.kernels import patterns as kernels
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Scratch, Tables, fixed_if
from gpuxai.kernels.lanes import RECORD
from gpuxai.kernels.paths import Paths, Units
from gpuxai.kernels.softtree_tables import quadrature

COUNTED_BITS = 10
COUNT_CELLS, TABLE_CELLS, WORKING_CELLS = 1 << 23, 1 << 27, 1 << 18
MOST_LISTED = 1 << 26


class Found(NamedTuple):
    """Patterns that occur, sorted by end and then by pattern, with their total weights."""

    ends: np.ndarray
    patterns: np.ndarray
    weights: np.ndarray

    @staticmethod
    def merged(*parts: "Found") -> "Found":
        ends, patterns, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((patterns, ends))
        ends, patterns = ends[order], patterns[order]
        first = np.flatnonzero(np.diff(ends, prepend=-1) | np.diff(patterns, prepend=-1))
        if len(first) > MOST_LISTED:
            raise InputError(
                f"The background shows over {MOST_LISTED:,} patterns on this model's long paths. Use a smaller one."
            )
        return Found(ends[first], patterns[first], np.add.reduceat(weights[order], first))


def _units(paths: Paths, most_bits: int, cells_per_pattern: int, budget: int) -> Units:
    """The largest units whose cells, all together, are within a budget."""
    for bits in range(most_bits, 0, -1):
        units = Units(paths, bits)
        if units.patterns[units.merged].sum() * cells_per_pattern <= budget:
            return units
    return Units(paths, 0)


class PatternCounter:
    """Counts are kept for every pattern of the short paths, and for the patterns that occur on the others."""

    def __init__(self, paths: Paths, rows: int) -> None:
        units = self._units = _units(paths, min(COUNTED_BITS, rows.bit_length() - 4), 1, COUNT_CELLS // 4)
        counted = units.within(units.patterns <= max(rows, 64), units.patterns, COUNT_CELLS)
        self._paths, self._starts = paths, starts_of(units.patterns * counted)
        self._counted, self._kept = np.flatnonzero(counted[units.of_end]), np.flatnonzero(~counted[units.of_end])
        places = np.where(counted, self._starts[:-1], -1).astype(np.int32)
        places[units.of_end[self._kept]] = -2 - np.arange(len(self._kept))
        self._tables = Tables(places=places)
        self.row_bytes = 16 * len(self._kept)

    def __call__(self, device: Device, codes: Array, weights: Array, rows: int) -> tuple[np.ndarray, Found]:
        paths, units = self._paths, self._units
        counts, kept = device.xp.zeros(self._starts[-1]), device.empty((len(self._kept), codes.shape[1]), paths.dtype)
        arrays = (
            len(codes),
            codes,
            weights,
            counts,
            kept,
            Scratch(len(codes), np.int32),
            Scratch(paths.tour.slots, paths.dtype),
        )
        device.launch(
            kernels.count_patterns, *units.tables.on(device), *self._tables.on(device), len(units.roots), *arrays
        )
        kept, weights = device.to_host(kept)[:, :rows], device.to_host(weights)[0, :rows]
        order = kept.argsort(axis=1)
        kept = np.take_along_axis(kept, order, axis=1).astype(np.int64)
        first = np.flatnonzero(np.diff(kept, axis=1, prepend=-1))
        found = Found(self._kept[first // rows], kept.ravel()[first], np.add.reduceat(weights[order].ravel(), first))
        return device.to_host(counts), found

    def shares(self, counts: np.ndarray, found: Found, weight: float) -> Found:
        """Each end's patterns, with their shares of the background."""
        ends, (starts, patterns) = self._counted, self._units.end_patterns(self._counted)
        own_starts, sizes = starts_of(2 << self._paths.above[ends]), np.diff(starts)
        sources = np.arange(starts[-1]) + np.repeat(self._starts[self._units.of_end[ends]] - starts[:-1], sizes)
        totals = np.bincount(patterns + np.repeat(own_starts[:-1], sizes), counts[sources])
        cells = np.flatnonzero(totals)
        places = np.searchsorted(own_starts, cells, side="right") - 1
        joined = Found.merged(Found(ends[places], cells - own_starts[places], totals[cells]), found)
        return joined._replace(weights=joined.weights / weight)


class PatternTables:
    """Laid out as `SoftTree` is, for a background's patterns."""

    def __init__(self, paths: Paths, found: Found, wanted: np.ndarray | None) -> None:
        tour, forest = paths.tour, paths.tour.forest
        self._paths, self._found, self._interacting = paths, found, wanted is not None
        children = np.stack([forest.left, forest.right], axis=1)[tour.node[paths.steps]]
        self._leaves = forest.value[children] * forest.weight
        term_starts, term_places, term_cells, self.pairs = _terms(paths, wanted)
        self.cells, terms = tour.player_count + len(self.pairs), np.diff(term_starts)

        # A list beats a table when it is short.
        long = np.bincount(found.ends, minlength=len(terms)) * 32 > 2 << paths.above.clip(max=31)
        record = forest.width * (RECORD**2 if self._interacting else RECORD)
        units = _units(paths, RECORD if long.sum() > len(long) / 2 else 0, record, TABLE_CELLS // 16)
        keys, columns = np.unique(units.of_end.repeat(terms) * self.cells + term_cells, return_inverse=True)
        unit_terms = np.searchsorted(keys, np.arange(len(units.roots) + 1) * self.cells)
        lengths = -(-np.diff(unit_terms) // RECORD) * RECORD
        padded_terms, key_units = starts_of(lengths), keys // self.cells
        unit_cells = np.zeros(padded_terms[-1], np.int64)  # the padding adds 0 to the first cell
        unit_cells[np.arange(len(keys)) + (padded_terms - unit_terms)[key_units]] = keys % self.cells
        sizes = units.patterns * forest.width * lengths
        tabled = units.within(np.isin(np.arange(len(sizes)), units.of_end[long]), sizes, TABLE_CELLS)
        table_starts, listed_ends = starts_of(sizes * tabled), ~tabled[units.of_end]
        tables = np.zeros(table_starts[-1], np.float32)
        for ends, entries in self._entries(np.flatnonzero(~listed_ends)):
            starts, patterns = units.end_patterns(ends)
            for at, (end, unit) in enumerate(zip(ends, units.of_end[ends], strict=True)):
                own = slice(term_starts[end], term_starts[end + 1])
                table = tables[table_starts[unit] : table_starts[unit + 1]].reshape(-1, forest.width, lengths[unit])
                amounts = entries[at, *term_places[own].T].take(patterns[starts[at] : starts[at + 1]], axis=1)
                table.T[columns[own] - unit_terms[unit]] += amounts.swapaxes(1, 2)
        list_starts, listed, amounts = self._lists(listed_ends)

        outputs = np.repeat(forest.tree_output, np.diff(tour.starts))
        look_ups = np.zeros((len(sizes), kernels.LOOK_UP), np.int32)
        places = np.where(tabled, table_starts[:-1], -1), outputs[units.roots], len(term_cells) + padded_terms[:-1]
        look_ups[:, : kernels.LEFT_LIST] = np.column_stack([*places, lengths])
        lists = np.column_stack([term_starts[:-1], terms, list_starts[:-1:2], list_starts[1::2], list_starts[2::2]])
        look_ups[units.of_end[listed_ends], kernels.FIRST_TERM :] = lists[listed_ends]
        term_bits = 1 << term_places
        term_bits[term_places[:, 0] == term_places[:, 1], 1] = 0
        self._tables = (
            units.tables,
            Tables(
                look_ups=look_ups,
                own_bits=(1 << tour.places[units.roots, 0].astype(np.int64)).astype(paths.dtype),
                tables=tables,
                term_bits=term_bits.astype(paths.dtype),
                term_cells=np.concatenate([term_cells, unit_cells]).astype(np.int32),
                listed=listed.astype(paths.dtype),
                amounts=amounts.astype(np.float32),
                factorials=_factorials(),
                pairs=self.pairs.astype(np.int32),
            ),
        )
        self.base_values = forest.intercept + self._mean(outputs[paths.steps])
        self._scratch = tour.slots, paths.dtype
        self._sizes = len(sizes), fixed_if(1, forest.width), forest.outputs, tour.player_count, self.cells
        del self._paths, self._found, self._leaves

    def __call__(self, device: Device, codes: Array) -> Array:
        cells = len(self.base_values) * self.cells
        result = device.empty((cells, codes.shape[1]), np.float32)
        scratch = (
            Scratch(len(codes), np.int32),
            Scratch(*self._scratch),
            Scratch(kernels.ORDERS, np.float32),
            Scratch(cells, np.float32),
        )
        tables = [table for some in self._tables for table in some.on(device)]
        device.launch(kernels.look_up_patterns, *tables, *self._sizes, len(codes), codes, result, *scratch)
        return result

    def _mean(self, outputs: np.ndarray) -> np.ndarray:
        """Of the trees, over the background. A row that agrees with every player reaches the leaf."""
        paths, (ends, patterns, shares), tour = self._paths, self._found, self._paths.tour
        stumps = tour.tree_means * (np.diff(tour.starts) == 0)[:, None]
        mean = tour.forest.weight * tour.by_output(stumps)
        for side in range(2):
            reach = np.bincount(ends, shares * (paths.at_leaf(ends, patterns, side) == 0), len(outputs))
            np.add.at(mean, outputs[:, None] + np.arange(tour.forest.width), reach[:, None] * self._leaves[:, side])
        return mean

    def _lists(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each side of each end, the background's patterns at that leaf, with their shares of its value."""
        ends, patterns, shares = (array[chosen[self._found.ends]] for array in self._found)
        sides = []
        for side in range(2):
            own = self._leaves[:, side].any(axis=1)[ends]
            sides.append(Found(2 * ends[own] + side, self._paths.at_leaf(ends[own], patterns[own], side), shares[own]))
        leaves, patterns, shares = Found.merged(*sides)
        amounts = shares[:, None] * self._leaves.reshape(-1, self._leaves.shape[2])[leaves]
        starts = np.searchsorted(leaves, np.arange(2 * len(chosen) + 1))
        return starts, np.column_stack([patterns, np.bitwise_count(patterns)]), amounts

    def _entries(self, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some ends, with each one's terms: (first place, second place, the end's pattern, output)."""
        paths, found, interacting = self._paths, self._found, self._interacting
        bounds = np.searchsorted(found.ends, np.arange(len(paths.steps) + 1))
        shapes = paths.above[chosen] * kernels.SPAN + paths.lengths[chosen]
        for shape in np.unique(shapes):
            (above, length), alike = divmod(int(shape), kernels.SPAN), chosen[shapes == shape]
            size = (2 << above) * length * (length if interacting else 1)
            for ends in np.array_split(alike, min(len(alike), -(-len(alike) * size // WORKING_CELLS))):
                own = np.concatenate([np.arange(bounds[end], bounds[end + 1]) for end in ends])
                among, every = np.searchsorted(ends, found.ends[own]), np.arange(2 << above)
                entries = np.zeros(1)
                for side in range(2):
                    cells = paths.at_leaf(found.ends[own], found.patterns[own], side) * len(ends) + among
                    counts = np.bincount(cells, found.weights[own], len(ends) << length).reshape(-1, len(ends))
                    at_leaf = paths.at_leaf(ends[:, None], every, side)
                    terms = _leaf_terms(counts, length, interacting)[:, :, at_leaf, np.arange(len(ends))[:, None]]
                    entries = entries + terms[..., None] * self._leaves[ends, side][:, None]
                yield (
                    ends,
                    np.broadcast_to(np.moveaxis(entries, 2, 0), (len(ends), length, length, *np.shape(entries)[3:])),
                )


def _leaf_terms(counts: np.ndarray, length: int, interacting: bool) -> np.ndarray:
    """From the background's shares (patterns, leaves), a row's terms: (places, places or 1, patterns, leaves).

    A butterfly pass for each player gives the leaf's reach at t. That is linear in each player's own t, so the
    derivative by one is found from the two patterns that differ in its bit.
    """

    def halves(array: np.ndarray, place: int) -> np.ndarray:
        return array.reshape(-1, 2, counts.shape[1] << place).swapaxes(0, 1)

    def derivative(array: np.ndarray, place: int, t: float) -> np.ndarray:
        result, (agreeing, disagreeing) = np.empty_like(array), halves(array, place)
        others = disagreeing / (1 - t)
        halves(result, place)[0], halves(result, place)[1] = (agreeing - others) / t, -others
        return result

    terms = np.zeros((length, length if interacting else 1, *counts.shape))
    for t, weight in zip(*quadrature(-(-length // 2)), strict=True):
        reach = counts * weight
        for place in range(length):
            agreeing, disagreeing = halves(reach, place)
            agreeing[...], disagreeing[...] = agreeing + t * disagreeing, (1 - t) * agreeing
        for first in range(length):
            slope = derivative(reach, first, t)
            terms[first, first if interacting else 0] += slope
            for second in range(first + 1, length if interacting else 0):
                terms[first, second] += derivative(slope, second, t)
    return terms


def _terms(paths: Paths, wanted: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each end's first term; each term's two places on the path, the same for one player; its cell; and the pairs."""
    players, longest = paths.tour.player_count, paths.players.shape[1]
    first, second = np.triu_indices(longest) if wanted is not None else np.diag_indices(longest)
    present = second < paths.lengths[:, None]
    if wanted is not None:
        present &= (first == second) | wanted[paths.players[:, first], paths.players[:, second]]
    ends, terms = np.nonzero(present)
    places = np.column_stack([first[terms], second[terms]])
    low, high = np.sort(paths.players[ends[:, None], places], axis=1).T.astype(np.int64)
    pairs, cells = np.unique((low * players + high)[low != high], return_inverse=True)
    low[low != high] = players + cells
    return starts_of(present.sum(axis=1)), places, low.astype(np.int32), np.column_stack(divmod(pairs, players))


@cache
def _factorials() -> np.ndarray:
    """For each order, a term's weight by the numbers of players that disagree in the background and in the row."""
    table = np.zeros((kernels.ORDERS, kernels.SPAN, kernels.SPAN), np.float32)
    for order, (theirs, own) in enumerate([(0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]):
        for a, b in np.ndindex(kernels.SPAN - theirs, kernels.SPAN - own):
            table[order, a + theirs, b + own] = (-1) ** own / ((a + b + 1) * math.comb(a + b, a))
    return table
