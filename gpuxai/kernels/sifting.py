"""Counts values among a few cuts, and collects those in some of the ranges between them.

It compares every value with every cut. For few cuts that is far quicker than a search.
"""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Stages, Tables
from gpuxai.kernels.fetching import fetch_later_rows
from gpuxai.kernels.lanes import BIT_ROWS, Column, Table, as_bits, vectorized, where
from gpuxai.kernels.totals import add_count, append_each


@vectorized
def sift(
    cuts: Table,
    flips: Table,
    starts: Table,
    column: int,
    columns: int,
    values: Column,
    present: Column,
    totals: Table,
    collected: Table,
    sizes: Table,
) -> None:
    """Totals the rows at or above each cut. A flip of -1 starts or ends a range to collect. The first cut is NaN."""
    fetch_later_rows(values, column)
    value = values[column] * where(present[0] > 0, 1.0, cuts[0])  # a load under a mask would not be fetched ahead
    inside = 0
    for cut in range(starts[column] + 1, starts[column + 1]):
        reached = value >= cuts[cut]
        add_count(totals, cut, reached, 1.0)
        inside = inside ^ (as_bits(reached) & flips[cut])
    append_each(collected, columns, sizes, column, inside, value)


class Sieve:
    def __init__(self, cuts: Sequence[np.ndarray], wanted: Sequence[np.ndarray]) -> None:
        """For each column, its cuts as `Bins` takes them, and for each code whether to collect its values."""
        least = np.concatenate([part for own in cuts for part in ([np.nan, -np.inf], own)])
        collected, starts = np.concatenate(wanted), starts_of([len(own) for own in wanted])
        self._kept, flips = ~(collected & np.roll(collected, 1)), collected != np.roll(collected, 1)
        self._starts = starts_of(self._kept)[starts].astype(np.int32)
        self._tables = Tables(cuts=least[self._kept], flips=-flips[self._kept].astype(np.int32), starts=self._starts)

    def __call__(self, device: Device, values: Array, present: Array, rows: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The rows with each code, as `tally` lays them out, and each column's collected values.

        Where codes that are collected follow each other, the first has all their rows.
        """
        xp, collected = device.xp, device.empty(values.shape[::-1], np.float64)
        totals, sizes = xp.zeros(int(self._starts[-1])), xp.zeros(len(values), np.int32)
        arguments = Stages(len(values)), len(values), values, present, totals, collected.reshape(-1), sizes
        device.launch(sift, *self._tables.on(device), *arguments, width=BIT_ROWS)
        reaching, counts = device.to_host(totals), np.zeros(len(self._kept))
        counts[self._kept] = reaching - np.append(reaching[1:], 0)
        counts[np.flatnonzero(self._kept)[self._starts[:-1]]] += rows
        sizes = device.to_host(sizes).tolist()
        found = device.to_host(collected[: max(sizes)]).T
        return counts, [own[:size].copy() for own, size in zip(found, sizes, strict=True)]
