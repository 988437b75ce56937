"""Rank values among sorted cuts, and total amounts by rank."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpuxai.kernels.device import Array, Device, Stages, Tables
from gpuxai.kernels.fetching import fetch_later_rows
from gpuxai.kernels.lanes import Column, Lanes, Table, as_int32, larger, smaller, vectorized, where
from gpuxai.kernels.totals import add_each

MISSING = 0


GUIDE = 4
FIRST_BUCKET, LAST_BUCKET, CANDIDATES, BEFORE = range(GUIDE)
"""A column's ints: its buckets, the most cuts in one plus 1, and the place before its first cut."""
BUCKETS_PER_CUT = 4


@vectorized
def last_reached(cuts: Table, before: Lanes, candidates: int, value: Lanes) -> Lanes:
    """The last of the `candidates` places from `before` on whose cut is at most the value. `before` itself passes."""
    at = before
    while candidates > 1:
        half = candidates >> 1
        at = where(cuts[at + half] <= value, at + half, at)
        candidates -= half
    return at


@vectorized
def rank_values(
    cuts: Table, buckets: Table, guides: Table, scales: Table, column: int, values: Column, codes: Column
) -> None:
    """Evenly spaced buckets narrow each search to a few cuts."""
    fetch_later_rows(values, column)
    value = values[column]
    at = column * GUIDE
    place = (value - scales[2 * column]) * scales[2 * column + 1]
    last = guides[at + LAST_BUCKET] - guides[at + FIRST_BUCKET]
    bucket = as_int32(smaller(larger(0, place), last))
    reached = last_reached(cuts, buckets[bucket + guides[at + FIRST_BUCKET]], guides[at + CANDIDATES], value)
    codes[column] = where(value == value, reached + (1 - guides[at + BEFORE]), MISSING)


@vectorized
def total_by_code(
    starts: Table, column: int, columns: int, codes: Column, amounts: Column, weights: Column, width: int, totals: Table
) -> None:
    """Each column has `width` amounts a row. With none, the weights themselves are totalled."""
    weight = weights[0]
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

    @cached_property
    def _tables(self) -> Tables:
        """NaN follows each column's cuts, as far as a search can look."""
        cuts, buckets, guides, scales, before, first = [np.empty(0)], [np.empty(0)], [], [], -1, 0
        for own in self.cuts:
            count, ordinary = BUCKETS_PER_CUT * len(own) + 1, own[np.abs(own) < 1e30]
            low, high = (ordinary[0], ordinary[-1]) if len(ordinary) else (0.0, 0.0)
            scale = count / max(high - low, 1e-200)
            with np.errstate(over="ignore"):
                sizes = np.bincount(((own - low) * scale).clip(0, count - 1).astype(np.int64), minlength=count)
            cuts += [own, np.full(sizes.max(), np.nan)]
            buckets.append(before + starts_of(sizes)[:-1])
            guides.append([first, first + count - 1, sizes.max() + 1, before])
            scales.append([low, scale])
            before, first = before + len(own) + int(sizes.max()), first + count
        return Tables(
            cuts=np.concatenate(cuts),
            buckets=np.concatenate(buckets).astype(np.int32),
            guides=np.array(guides, np.int32),
            scales=np.array(scales, np.float64),
        )

    def __getstate__(self) -> dict[str, object]:
        return {"cuts": self.cuts, "sizes": self.sizes}

    @classmethod
    def isolating(cls, values: Sequence[np.ndarray]) -> "Bins":
        """Each sorted, distinct value i gets code 2i + 2 to itself, and the gaps around them the odd codes."""
        return cls([np.column_stack([column, just_above(column)]).ravel() for column in values])

    def encode(self, device: Device, values: Array) -> Array:
        codes = device.empty(values.shape, np.int32)
        device.launch(rank_values, *self._tables.on(device), Stages(len(self.cuts)), values, codes)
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
    device.launch(
        total_by_code,
        table,
        Stages(len(sizes)),
        len(sizes),
        codes,
        amounts if width else weights,
        weights,
        width,
        totals,
    )
    return device.to_host(totals).reshape((-1, width) if width else -1)


def by_column(totals: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    return np.split(totals, np.cumsum(sizes)[:-1])
