"""A tour as the pattern kernels take it: its ends with their paths, and its splits in units."""

from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

from gpuxai.errors import InputError
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import Tables
from gpuxai.kernels.steps import CODE, DOWN, HERE, LEFT, OP, OPERAND, PARTNER, PLAYER, RIGHT, RULE, UP
from gpuxai.kernels.tour import Tour

MOST_PATH_PLAYERS = 61

Ints = TypeVar("Ints", int, np.ndarray)


@register_jitable
def at_child(pattern: Ints, place: Ints, above: Ints, side: int) -> Ints:
    """An end's pattern as that of one of its children. Arrays must be int64."""
    return pattern & ~(1 << above) | (pattern >> above & 1 ^ side) << place


class Paths:
    """The ends of a tour, with the players on each one's path in the order of their bits."""

    def __init__(self, tour: Tour) -> None:
        if (longest := int(tour.path_players.max())) > MOST_PATH_PLAYERS:
            raise InputError(
                f"A path of this model has {longest} features, and with a background the limit is {MOST_PATH_PLAYERS}."
            )
        self.tour, steps = tour, tour.steps
        self.dtype = np.int32 if longest < 30 else np.int64
        self.steps = np.flatnonzero((steps[:, OP] != UP) & ((steps[:, LEFT] == 0) | (steps[:, RIGHT] == 0)))
        self.place, self.above = tour.places[self.steps].T.astype(np.int64)
        self.lengths = np.maximum(self.above, self.place + 1)
        self.players = np.zeros((len(self.steps), max(longest, 1)), np.int32)
        own, at = np.arange(len(self.steps)), self.steps
        while len(own):
            self.players[own, tour.places[at, 0]] = steps[at, PLAYER]
            own, at = own[tour.parent[at] >= 0], tour.parent[at][tour.parent[at] >= 0] >> 1

    def at_leaf(self, ends: np.ndarray, patterns: np.ndarray, side: int) -> np.ndarray:
        return at_child(patterns, self.place[ends], self.above[ends], side)


class Units:
    """Each whole subtree whose pattern fits in `most_bits` is one unit, and every other split is a unit by itself."""

    def __init__(self, paths: Paths, most_bits: int) -> None:
        self._paths, tour, steps = paths, paths.tour, paths.tour.steps
        splits = np.flatnonzero(steps[:, OP] != UP)
        self._number = starts_of(steps[:, OP] != UP)
        sizes = np.where(steps[:, OP] == DOWN, self._number[steps[:, PARTNER] + 1] - self._number[:-1], 1)
        whole = tour.places[:, 1] + sizes <= most_bits
        self.roots = splits[(tour.parent[splits] < 0) | ~whole[tour.parent[splits] >> 1]]
        first_splits = np.append(self._number[self.roots], len(splits))
        place, above = tour.places[self.roots].T.astype(np.int64)
        self.bits, self.merged = above + np.diff(first_splits), np.diff(first_splits) > 1
        self.of_end = np.searchsorted(self.roots, paths.steps, side="right") - 1
        self.patterns = np.where(np.isin(np.arange(len(above)), self.of_end), 1 << self.bits.clip(max=31), 0)
        """How many each unit can show, or 0 if it has no leaf."""
        has_units_below = (steps[self.roots, OP] == DOWN) & ~self.merged
        self.tables = Tables(
            splits=steps[splits][:, [CODE, RULE, OPERAND]],
            bitsets=tour.bitsets,
            first_splits=first_splits.astype(np.int32),
            slots=steps[self.roots, HERE],
            bits=((1 << place) * has_units_below).astype(paths.dtype),
            ways=(1 << np.arange(len(splits)) + (above - first_splits[:-1]).repeat(np.diff(first_splits))).astype(
                paths.dtype
            ),
        )

    def within(self, wanted: np.ndarray, cells: np.ndarray, budget: int) -> np.ndarray:
        """Of the wanted units, those that fit in a budget: the merged ones first, and then the smallest."""
        order = np.lexsort((cells, ~self.merged))
        fits = np.empty(len(order), bool)
        fits[order] = np.cumsum((cells * wanted)[order]) <= budget
        return (wanted & fits & (cells > 0)) | self.merged

    @property
    def ancestry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `end_patterns` takes it."""
        return self._paths.tour.parent, self._paths.tour.places, self._number

    def end_patterns(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each end in turn, its own pattern for each pattern of its unit. First, where each end's start."""
        paths, units = self._paths, self.of_end[ends]
        starts = starts_of(self.patterns[units])
        return starts, _each_ends_patterns(paths.steps[ends], self.roots[units], starts, *self.ancestry)


def largest_units(paths: Paths, most_bits: int, cells_per_pattern: int, budget: int) -> Units:
    """The largest whose cells, all together, are within a budget."""
    for bits in range(most_bits, 0, -1):
        units = Units(paths, bits)
        if units.patterns[units.merged].sum() * cells_per_pattern <= budget:
            return units
    return Units(paths, 0)


@compiled
def end_patterns(
    step: int, root: int, parent: np.ndarray, places: np.ndarray, number: np.ndarray, own: np.ndarray
) -> None:
    """Fills `own` with an end's pattern for each pattern of its unit."""
    above = places[root, 1]
    first = above - number[root]
    way, place = first + number[step], places[step, 1]
    for pattern in range(len(own)):
        own[pattern] = pattern & ((1 << above) - 1) | (pattern >> way & 1) << place
    while step != root:
        step, side = parent[step] >> 1, parent[step] & 1
        way, place = first + number[step], places[step, 0]
        for pattern in range(len(own)):
            own[pattern] |= (pattern >> way & 1 ^ side) << place


@compiled
def _each_ends_patterns(
    ends: np.ndarray, roots: np.ndarray, starts: np.ndarray, parent: np.ndarray, places: np.ndarray, number: np.ndarray
) -> np.ndarray:
    found = np.empty(starts[-1], np.int32)
    for at in range(len(ends)):
        end_patterns(ends[at], roots[at], parent, places, number, found[starts[at] : starts[at + 1]])
    return found
