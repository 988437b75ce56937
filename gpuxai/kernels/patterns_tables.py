"""Turns a background's patterns into tables and lists, and launches the look-ups."""

import math
from functools import cache

import numpy as np

from gpuxai.kernels import patterns as kernels
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.butterflies import fill_tables
from gpuxai.kernels.device import Array, Device, Fixed, Scratch, Stages, Tables, fixed_if, stage_starts
from gpuxai.kernels.lanes import BIT_ROWS
from gpuxai.kernels.paths import Paths, largest_units
from gpuxai.kernels.pattern_counts import Found
from gpuxai.kernels.quadrature import quadrature
from gpuxai.kernels.totals import RECORD

TABLE_CELLS, MERGED_CELLS = 1 << 27, 1 << 25
"""Of all tables, and of those of merged units."""


class PatternTables:
    """Laid out as `SoftTree` is, for a background's patterns."""

    def __init__(self, paths: Paths, found: Found, wanted: np.ndarray | None) -> None:
        tour, forest = paths.tour, paths.tour.forest
        self._paths, self._found = paths, found
        self._leaves = tour.leaves(paths.steps) * forest.weight
        term_starts, term_places, term_cells, self.pairs = _terms(paths, wanted)
        self.cells, terms = tour.player_count + len(self.pairs), np.diff(term_starts)

        # A list beats a table when it is short.
        long = np.bincount(found.ends, minlength=len(terms)) * 32 > 2 << paths.above.clip(max=31)
        record = forest.width * (4 * RECORD if wanted is not None else RECORD)
        units = largest_units(paths, RECORD if long.sum() > len(long) / 2 else 0, record, MERGED_CELLS)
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
        if len(ends := np.flatnonzero(~listed_ends)):
            own, bounds = units.of_end[ends], np.searchsorted(found.ends, [ends, ends + 1])
            path = paths.steps[ends], units.roots[own], paths.place[ends], paths.above[ends]
            fill_tables(
                np.column_stack([*path, *bounds, table_starts[own], units.patterns[own], lengths[own]]),
                self._leaves[ends],
                np.column_stack([term_starts[ends], term_starts[ends + 1]]),
                np.column_stack([term_places, columns - unit_terms[units.of_end.repeat(terms)]]),
                found.patterns,
                found.weights,
                _rules(int(paths.lengths[ends].max())),
                *units.ancestry,
                tables,
            )
        list_starts, listed, amounts = self._lists(listed_ends)

        outputs = np.repeat(forest.tree_output, np.diff(tour.starts))
        look_ups = np.zeros((len(sizes), kernels.LOOK_UP), np.int32)
        places = np.where(tabled, table_starts[:-1], -1), outputs[units.roots], len(term_cells) + padded_terms[:-1]
        look_ups[:, : kernels.LEFT_LIST] = np.column_stack([*places, lengths])
        lists = np.column_stack([term_starts[:-1], terms, list_starts[:-1:2], list_starts[1::2], list_starts[2::2]])
        look_ups[units.of_end[listed_ends], kernels.FIRST_TERM :] = lists[listed_ends]
        term_bits = 1 << term_places
        term_bits[term_places[:, 0] == term_places[:, 1], 1] = 0
        stages = stage_starts(4 * sizes * tabled)
        self._tables = (
            Tables(tables=tables),
            units.tables,
            Tables(
                look_ups=look_ups,
                own_bits=(1 << tour.places[units.roots, 0].astype(np.int64)).astype(paths.dtype),
                term_bits=term_bits.astype(paths.dtype),
                term_cells=np.concatenate([term_cells, unit_cells]).astype(np.int32),
                listed=listed.astype(paths.dtype),
                amounts=amounts.astype(np.float32),
                factorials=_factorials(),
                pairs=self.pairs.astype(np.int32),
                stages=stages,
            ),
        )
        self.base_values = forest.intercept + self._mean(outputs[paths.steps])
        self._stage_tables = table_starts[stages]
        self._scratch = tour.slots, paths.dtype
        self._sizes = (
            len(sizes),
            Fixed(bool(listed_ends.any())),
            fixed_if(1, forest.width),
            forest.outputs,
            tour.player_count,
            self.cells,
        )
        del self._paths, self._found, self._leaves

    def __call__(self, device: Device, codes: Array) -> Array:
        cells = len(self.base_values) * self.cells
        result = device.empty((cells, codes.shape[1]), np.float32)
        scratch = (
            Scratch(2 * len(codes), np.int32),
            Scratch(*self._scratch),
            Scratch(kernels.ORDERS, np.float32),
            Scratch(cells, np.float32),
        )
        tables = [table for some in self._tables for table in some.on(device)]
        stages = Stages(len(self._stage_tables) - 1).scattering_over(tables[0], self._stage_tables)
        arguments = *tables, stages, *self._sizes, len(codes), codes, result, *scratch
        device.launch(kernels.look_up_patterns, *arguments, width=BIT_ROWS)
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


def _rules(longest: int) -> np.ndarray:
    """Shaped (points, 2, points): the quadrature for each count of points."""
    most = (longest + 1) // 2
    rules = [np.pad(quadrature(count), [(0, 0), (0, most - count)]) for count in range(1, most + 1)]
    return np.stack([rules[0], *rules])


@cache
def _factorials() -> np.ndarray:
    """For each order, a term's weight by the numbers of players that disagree in the background and in the row."""
    table = np.zeros((kernels.ORDERS, kernels.SPAN, kernels.SPAN), np.float32)
    for order, (theirs, own) in enumerate([(0, 1), (1, 0), (0, 2), (1, 1), (2, 0)]):
        for a, b in np.ndindex(kernels.SPAN - theirs, kernels.SPAN - own):
            table[order, a + theirs, b + own] = (-1) ** own / ((a + b + 1) * math.comb(a + b, a))
    return table
