"""Rank values among sorted cuts, and total amounts by rank."""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.device import Array, Device, Tables
from gpuxai.kernels.lanes import Column, Lanes, Table, add_each, as_int32, vectorized, where

MISSING = 0


@vectorized
def count_reached(cuts: Table, start: int, stop: int, value: Lanes) -> Lanes:
    """How many of the sorted cuts[start:stop] are at most the value."""
    at = as_int32(start - 1)
    candidates = stop - start + 1
    while candidates > 1:
        half = candidates >> 1
        at = where(cuts[at + half] <= value, at + half, at)
        candidates -= half
    return at - (start - 1)


@vectorized
def rank_values(cuts: Table, starts: Table, columns: int, values: Column, codes: Column) -> None:
    for column in range(columns):
        value = values[column]
        codes[column] = where(
            value == value, count_reached(cuts, starts[column], starts[column + 1], value) + 1, MISSING
        )


@vectorized
def total_by_code(
    starts: Table, columns: int, codes: Column, amounts: Column, weights: Column, width: int, totals: Table
) -> None:
    """Each column has `width` amounts a row. With none, the weights themselves are totalled."""
    weight = weights[0]
    for column in range(columns):
        at = codes[column] + starts[column]
        if width == 0:
            add_each(totals, at, weight)
        for k in range(width):
            add_each(totals, at * width + k, weight * amounts[k * columns + column])


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each part starts when the parts are laid end to end, and last their total size."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def just_above(values: np.ndarray) -> np.ndarray:
    """The cuts that put each value in the bin below."""
    with np.errstate(over="ignore"):
        return np.nextafter(values, np.inf)


class Bins:
    """Sorted cuts for each column. A value's code is 1 + the number of cuts at or below it, and NaN's is 0."""

    def __init__(self, cuts: Sequence[np.ndarray]) -> None:
        self.cuts = list(cuts)
        self.sizes = np.array([len(column) + 2 for column in cuts], np.int64)
        starts = starts_of(self.sizes - 2).astype(np.int32)
        self._tables = Tables(cuts=np.concatenate([*cuts, np.empty(0)]), starts=starts)

    @classmethod
    def isolating(cls, values: Sequence[np.ndarray]) -> "Bins":
        """Each sorted, distinct value i gets code 2i + 2 to itself, and the gaps around them the odd codes."""
        return cls([np.column_stack([column, just_above(column)]).ravel() for column in values])

    def encode(self, device: Device, values: Array) -> Array:
        codes = device.empty(values.shape, np.int32)
        device.launch(rank_values, *self._tables.on(device), len(self.cuts), values, codes)
        return codes

    def encode_column(self, column: int, values: np.ndarray) -> np.ndarray:
        """The codes of a few host values, such as a grid."""
        ranks = np.searchsorted(self.cuts[column], values, side="right") + 1
        return np.where(np.isnan(values), MISSING, ranks).astype(np.int32)


def tally(device: Device, sizes: np.ndarray, codes: Array, weights: Array, amounts: Array = None) -> np.ndarray:
    """Total the weights by each column's code, or the weighted amounts, shaped (width × columns, rows).

    Column c has codes below `sizes[c]`. The columns' totals lie end to end: (all codes,) or (all codes, width).
    """
    starts = starts_of(sizes)
    width = 0 if amounts is None else len(amounts) // len(sizes)
    totals = device.xp.zeros(int(starts[-1]) * max(width, 1))
    table = device.table(starts.astype(np.int32))
    device.launch(total_by_code, table, len(sizes), codes, amounts if width else weights, weights, width, totals)
    return device.to_host(totals).reshape((-1, width) if width else -1)


def by_column(totals: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    return np.split(totals, np.cumsum(sizes)[:-1])
