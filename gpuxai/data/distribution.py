"""What is known of one column's values, refined until the quantiles that are needed are exact."""

from dataclasses import dataclass

import numpy as np

LARGEST = np.finfo(np.float64).max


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

    @staticmethod
    def first_pivots(sample: np.ndarray, special: np.ndarray) -> np.ndarray:
        return np.unique(np.concatenate([sample[np.isfinite(sample)], special, [-LARGEST, LARGEST]]))

    @classmethod
    def of(cls, pivots: np.ndarray, by_code: np.ndarray, special: np.ndarray) -> "Distribution":
        """From the counts of `Bins.isolating(pivots)`."""
        counts = by_code[2:-1].astype(np.int64)
        at = 2 * np.searchsorted(pivots, special)
        apart = dict(zip(special.tolist(), counts[at].tolist(), strict=True))
        counts[at] = 0
        return cls(pivots, counts, int(by_code[0]), apart)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def known_values(self) -> np.ndarray:
        return self.pivots[self.counts[::2] > 0]

    def _places(self, ranks: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.cumsum(self.counts), ranks, side="right")

    def open_gaps(self, ranks: np.ndarray, distinct: float) -> np.ndarray:
        """The gaps that hide a value of these ranks, or whether there are fewer than `distinct` values."""
        if len(self.known_values) < distinct:
            return np.flatnonzero(self.counts[1::2])
        places = np.unique(self._places(ranks))
        return places[places % 2 == 1] // 2

    def filled(self, gaps: np.ndarray, values: np.ndarray) -> "Distribution":
        """With all the values in these gaps known."""
        found, times = np.unique(values, return_counts=True)
        pivots = np.union1d(self.pivots, found)
        counts = np.zeros(2 * len(pivots) - 1, np.int64)
        old = 2 * np.searchsorted(pivots, self.pivots)
        counts[old], counts[old[:-1] + 1] = self.counts[::2], self.counts[1::2]
        counts[old[gaps] + 1] = 0
        counts[2 * np.searchsorted(pivots, found)] = times
        return Distribution(pivots, counts, self.missing, self.special)

    def ranked(self, ranks: np.ndarray) -> np.ndarray:
        """The ordinary values of these ranks, counted from 0."""
        places = self._places(ranks)
        assert not (places % 2).any(), "a rank was not asked for before it was read"
        return self.pivots[places // 2]
