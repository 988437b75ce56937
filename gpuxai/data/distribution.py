"""What is known of one column's values, refined until the quantiles that are needed are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

LARGEST = np.finfo(np.float64).max


class Need(NamedTuple):
    """Ranks of a feature's values, given how many there are, and all the values if fewer than `distinct`."""

    feature: int
    ranks: Callable[[int], np.ndarray]
    distinct: float = 0


@dataclass(frozen=True)
class Distribution:
    """Some distinct values, the *pivots*, with the rows at each and the rows in the gaps between them.

    The first and last pivots are the extreme floats, so infinities lie outside. Missing, infinite
    and special values are counted apart, and are not among the *ordinary* values that quantiles rank.
    """

    pivots: np.ndarray
    counts: np.ndarray
    """Rows at pivot 0, in the gap above it, at pivot 1, and so on."""
    missing: int
    special: dict[float, int]
    seen: int = 0
    """It has at least this many different ordinary values, whether they are pivots or not."""

    @staticmethod
    def first_pivots(sample: np.ndarray, special: np.ndarray) -> np.ndarray:
        return np.unique(np.concatenate([sample[np.isfinite(sample)], special, [-LARGEST, LARGEST]]))

    @classmethod
    def of(cls, pivots: np.ndarray, by_code: np.ndarray, special: np.ndarray, seen: int = 0) -> "Distribution":
        """From the counts of `Bins.isolating(pivots)`."""
        counts = by_code[2:-1].astype(np.int64)
        at = 2 * np.searchsorted(pivots, special)
        apart = dict(zip(special.tolist(), counts[at].tolist(), strict=True))
        counts[at] = 0
        return cls(pivots, counts, int(by_code[0]), apart, seen)

    @cached_property
    def _rows_so_far(self) -> np.ndarray:
        return self.counts.cumsum()

    @property
    def size(self) -> int:
        return int(self._rows_so_far[-1])

    @property
    def known_values(self) -> np.ndarray:
        return self.pivots[self.counts[::2] > 0]

    def _places(self, ranks: np.ndarray) -> np.ndarray:
        return self._rows_so_far.searchsorted(ranks, "right")

    def has_fewer(self, distinct: float) -> bool:
        """Of the values that are known so far."""
        return self.seen < distinct and len(self.known_values) < distinct

    def open_gaps(self, needs: Sequence[Need]) -> np.ndarray:
        """The gaps that hide what is needed."""
        if not needs or not self.size:
            return np.empty(0, np.int64)
        if any(self.has_fewer(need.distinct) for need in needs):
            return np.flatnonzero(self.counts[1::2])
        places = self._places(self._ranks(needs))
        return np.flatnonzero(np.bincount(places)[1::2])

    def _ranks(self, needs: Sequence[Need]) -> np.ndarray:
        return np.concatenate([need.ranks(self.size).ravel() for need in needs])

    def filled(self, places: np.ndarray, values: np.ndarray, needs: Sequence[Need]) -> "Distribution":
        """Given all the values at these places of `counts`, which it sorts. Those that are needed become pivots."""
        if not len(values):
            return self
        values.sort()
        others = self.counts.copy()
        others[places] = 0
        if any(self.has_fewer(need.distinct) for need in needs):
            found = values
        else:
            ranks = self._ranks(needs)
            found = values.take(ranks - np.cumsum(others)[self._places(ranks)], mode="clip")
        pivots = np.union1d(self.pivots, found)
        counts = np.diff(np.column_stack([values.searchsorted(pivots, side) for side in ("left", "right")]).ravel())
        old = 2 * np.searchsorted(pivots, self.pivots)
        counts[old] += others[::2]
        counts[old[:-1] + 1] += others[1::2]
        return replace(self, pivots=pivots, counts=counts)

    def ranked(self, ranks: np.ndarray) -> np.ndarray:
        """The ordinary values of these ranks, counted from 0."""
        places = self._places(ranks)
        assert not (places % 2).any(), "a rank was not asked for before it was read"
        return self.pivots[places // 2]
