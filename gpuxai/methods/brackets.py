"""Exact quantiles from one pass, where few are wanted.

A sample says between which two of its values a quantile lies, but for a chance of about 1 in 15,000. The pass counts
the rows around each such *bracket*, and collects those inside.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.distribution import LARGEST, Distribution, Need
from gpuxai.execution.reduction import Reduction
from gpuxai.kernels.bins import Bins, by_column
from gpuxai.kernels.sifting import Sieve

DEVIATIONS, SLACK = 4, 3
"""A bracket reaches this many standard deviations of a rank in the sample to each side, and this many rows more."""


class Brackets(NamedTuple):
    """Those of one column."""

    pivots: np.ndarray
    gaps: np.ndarray
    """Those to collect."""
    tied: np.ndarray
    """The pivots that must only be counted: those that the sample has more than once, and the special values."""
    sampled: int
    """About how many of the sample's rows those stand for."""
    distinct: int
    """The sample's different values."""

    @classmethod
    def of(cls, ordinary: np.ndarray, special: np.ndarray, needs: Sequence[Need]) -> "Brackets":
        """From a sample's sorted ordinary values."""
        size = len(ordinary)
        repeated = ordinary[1:][ordinary[1:] == ordinary[:-1]]
        distinct, tied = size - len(repeated), np.append(repeated, special)
        if not needs:
            return cls(Distribution.first_pivots(ordinary[:0], special), np.empty(0, int), tied, 0, distinct)
        if distinct < max(1, *(need.distinct for need in needs)):
            pivots, times = Distribution.first_pivots(ordinary, special), np.unique(ordinary, return_counts=True)[1]
            # Values that the sample lacks are about as common as those that it has once.
            return cls(pivots, np.arange(len(pivots) - 1), tied, int((times == 1).sum()) + 1, distinct)
        ranks = np.sort(np.concatenate([need.ranks(size).ravel() for need in needs])) + 1
        reach = (DEVIATIONS * np.sqrt(ranks * (1 - ranks / size))).astype(int) + SLACK
        low = np.minimum.accumulate(np.maximum(ranks - reach, 0)[::-1])[::-1]
        high = np.maximum.accumulate(np.minimum(ranks + reach, size + 1))
        apart = low[1:] > high[:-1]
        values = np.concatenate([[-LARGEST], ordinary, [LARGEST]])
        low, high = values[low[np.append(True, apart)]], values[high[np.append(apart, True)]]
        pivots = Distribution.first_pivots(np.append(low, high), special)
        gaps = np.flatnonzero(low.searchsorted(pivots, "right") > high.searchsorted(pivots, "right"))
        inside = values.searchsorted(high) - values.searchsorted(low, "right") + 1
        return cls(pivots, gaps, tied, int(inside.clip(0).sum()), distinct)

    def collected(self) -> np.ndarray:
        """For each code of `Bins.isolating`. A rare pivot is collected with a gap beside it, which saves a cut."""
        codes = np.zeros(2 * len(self.pivots) + 2, bool)
        codes[2 * self.gaps + 3] = True
        codes[2::2] = (codes[1:-1:2] | codes[3::2]) & ~np.isin(self.pivots, self.tied)
        return codes


class Sift(Reduction):
    light = True

    def __init__(self, columns: Sequence[Brackets]) -> None:
        self._columns, self._collected = columns, [own.collected() for own in columns]
        self._sieve = Sieve(Bins.isolating([own.pivots for own in columns]).cuts, self._collected)

    def step(self, batch: Batch) -> dict[str, np.ndarray | list[list[np.ndarray]]]:
        counts, values = self._sieve(batch.device, batch.values, batch.present, batch.rows)
        return {"counts": counts, "values": [values]}

    def distributions(
        self, state: dict[str, np.ndarray], special: Sequence[np.ndarray], needs: Sequence[Sequence[Need]]
    ) -> list[Distribution]:
        # The sieve counts neighbouring codes that it collects as one. `filled` shares their rows out again.
        counts = by_column(state["counts"], np.array([len(own) for own in self._collected]))
        columns = self._columns, self._collected, counts, zip(*state["values"], strict=True), special, needs
        return [
            Distribution.of(own.pivots, by_code, apart, own.distinct).filled(
                codes[2:-1], np.concatenate(values), wanted
            )
            for own, codes, by_code, values, apart, wanted in zip(*columns, strict=True)
        ]
