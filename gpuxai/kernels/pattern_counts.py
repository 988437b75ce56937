"""Counts the patterns of a background."""

from typing import NamedTuple

import numpy as np

from gpuxai.errors import InputError
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Scratch, Stages, Tables, stage_starts
from gpuxai.kernels.lanes import BIT_ROWS
from gpuxai.kernels.paths import Paths, largest_units
from gpuxai.kernels.patterns import count_patterns

COUNTED_BITS = 9
COUNT_CELLS = 1 << 23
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


class PatternCounter:
    """Counts are kept for every pattern of the short paths, and for the patterns that occur on the others."""

    def __init__(self, paths: Paths, rows: int) -> None:
        units = self._units = largest_units(paths, min(COUNTED_BITS, rows.bit_length() - 4), 1, COUNT_CELLS // 4)
        counted = units.within(units.patterns <= max(rows, 64), units.patterns, COUNT_CELLS)
        self._paths, self._starts = paths, starts_of(units.patterns * counted)
        self._counted, self._kept = np.flatnonzero(counted[units.of_end]), np.flatnonzero(~counted[units.of_end])
        places = np.where(counted, self._starts[:-1], -1).astype(np.int32)
        places[units.of_end[self._kept]] = -2 - np.arange(len(self._kept))
        self._stages = stage_starts(units.patterns * counted * 8)
        self._tables = Tables(places=places, stages=self._stages)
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
            Scratch(2 * len(codes), np.int32),
            Scratch(paths.tour.slots, paths.dtype),
        )
        stages = Stages(len(self._stages) - 1).scattering_over(counts, self._starts[self._stages])
        device.launch(
            count_patterns, *units.tables.on(device), *self._tables.on(device), stages, *arrays, width=BIT_ROWS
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
        joined = Found(ends[places], cells - own_starts[places], totals[cells])
        joined = Found.merged(joined, found) if len(found.ends) else joined
        return joined._replace(weights=joined.weights / weight)
