"""Counts values among a few cuts, and picks out those in some of the ranges between them.

It compares every value with every cut. For few cuts that is far quicker than a search.
"""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import by_column, starts_of
from gpuxai.kernels.device import MOST_ROWS_AT_ONCE, Array, Device, Stages, Tables
from gpuxai.kernels.lanes import Column, Table, add_total, vectorized, where


@vectorized
def sift(
    cuts: Table,
    picks: Table,
    starts: Table,
    column: int,
    values: Column,
    present: Column,
    picked: Column,
    totals: Table,
) -> None:
    """Totals the rows at or above each cut. Those whose last such cut has a pick of 1 are picked."""
    value = values[column]
    counts = present[0] > 0
    pick = where(counts, 0, 0)
    for cut in range(starts[column], starts[column + 1]):
        reached = counts & (value >= cuts[cut])
        add_total(totals, cut, where(reached, 1, 0))
        pick = where(reached, picks[cut], pick)
    picked[column] = pick


class Sieve:
    def __init__(self, cuts: Sequence[np.ndarray], codes: Sequence[np.ndarray]) -> None:
        """For each column, the cuts as `Bins` takes them, and the codes of the values to pick."""
        self.sizes = np.array([len(own) + 2 for own in cuts])
        self._starts = starts_of(self.sizes)
        picks = np.zeros(self._starts[-1], np.int32)
        picks[np.concatenate([own + start for own, start in zip(codes, self._starts, strict=False)])] = 1
        self._picks = picks
        # A cut for each code: the least value that has it.
        least = np.concatenate([part for own in cuts for part in ([np.nan, -np.inf], own)])
        self._tables = Tables(cuts=least, picks=picks, starts=self._starts.astype(np.int32))

    def __call__(self, device: Device, values: Array, present: Array, rows: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The rows with each code, laid out as `tally` has them, and each column's picked values."""
        picked, totals = device.empty(values.shape, np.int8), device.xp.zeros(len(self._picks))
        arguments = Stages(len(values)), values, present, picked, totals
        device.launch(sift, *self._tables.on(device), *arguments, width=MOST_ROWS_AT_ONCE)
        counts, missing = -np.diff(device.to_host(totals), append=0), self._starts[:-1]
        counts[missing] += rows
        sizes = np.add.reduceat(counts * self._picks, missing).astype(int)
        return counts, by_column(device.to_host(values.take(device.xp.flatnonzero(picked.view(bool)))), sizes)
