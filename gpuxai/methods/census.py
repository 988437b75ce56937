"""The passes that come before the methods: a sample, counts, and exact quantiles.

Quantiles need no sort of the data. A sample gives pivots, one pass counts the rows between them,
and another collects the few values in the gaps that matter. A gap that is still too full is
thinned, and its values become further pivots. Where few quantiles are wanted, `brackets.py` does it in one pass.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.distribution import Distribution, Need
from gpuxai.execution.reduction import Reduced, Reduction, joined, total_weight
from gpuxai.kernels.bins import Bins, by_column, just_above, tally
from gpuxai.methods.brackets import Brackets, Sift
from gpuxai.methods.study import Study

SAMPLE_ROWS = 4096
MOST_COLLECTED, THINNING = 1 << 17, 8
"""Values of one column, in one pass. Where they are only to be pivots, which take more room, that many times fewer."""
MOST_SIFTED, MOST_MEAN_PIVOTS = 1 << 23, 64
"""Of brackets: the values in those of all columns, and the ends of one column's on average."""
MOST_DISTINCT = 1 << 16


class Codebook(NamedTuple):
    """The values that a shuffle moves, as codes."""

    bins: Bins
    counts: list[np.ndarray | None]
    """For each feature, the rows with each code. None if it has too many values to give each a code."""
    values: list[np.ndarray] | None
    """Each code's value, where the model takes values and not codes."""


class Census:
    """Each fact is found when it is first asked for, and kept."""

    def __init__(self, study: Study, totals: dict[str, Any] | None = None) -> None:
        """`totals` are those of `totaller`, if they are known."""
        self._study, self._totals = study, totals
        self._distributions: list[Distribution] = []
        """With the whole sample as pivots, so that further passes can refine them for any need."""
        self._bracketed: list[Distribution] = []
        """Until there are those: coarse ones, which meet only the needs that they were found for."""

    @cached_property
    def _sampled(self) -> dict[str, np.ndarray]:
        (state,), _ = self._study.limited(SAMPLE_ROWS).run(Gather())
        return {name: joined(arrays) for name, arrays in state.items()}

    @property
    def sample(self) -> np.ndarray:
        """The values of a seeded sample, shaped (features, rows)."""
        return self._sampled["values"]

    @cached_property
    def ordinary(self) -> list[np.ndarray]:
        """Each feature's ordinary values in the sample, sorted."""
        columns = [own[np.isfinite(own)] for own in np.sort(self.sample)]
        for at, special in self._study.special_values.items():
            columns[at] = columns[at][~np.isin(columns[at], special)]
        return columns

    def totaller(self) -> Reduction:
        return Totals(self._study.model.bins, self._sampled["target"].mean(axis=1, keepdims=True))

    @property
    def _counted(self) -> dict[str, Any]:
        self._totals = self._totals or self._study.run(self.totaller()).states[0]
        return self._totals

    def count_all(self) -> None:
        """One read for what shuffles need and for what grids need, where both will be asked for."""
        (self._totals,) = self._count(self._first_pivots(), self.totaller()).states

    def _first_pivots(self) -> list[np.ndarray]:
        return [Distribution.first_pivots(values, self._study.special(at)) for at, values in enumerate(self.sample)]

    def _count(self, pivots: list[np.ndarray], *others: Reduction) -> Reduced:
        bins = Bins.isolating(pivots)
        (counts, *states), devices = self._study.run(Count(bins), *others)
        columns = enumerate(zip(pivots, by_column(counts, bins.sizes), strict=True))
        self._distributions = [Distribution.of(*column, self._study.special(at)) for at, column in columns]
        return Reduced(states, devices)

    @cached_property
    def codebook(self) -> Codebook:
        study = self._study
        if bins := study.model.bins:
            return Codebook(bins, [*by_column(self._counted["codes"].astype(np.int64), bins.sizes)], None)
        # Any two values may differ to such a model, so each needs a code.
        values: list[np.ndarray] = []
        counts: list[np.ndarray | None] = []
        for found in study.run(Distinct()).states[0]:
            column, times = found or (np.empty(0), np.empty(0, np.int64))
            missing = np.isnan(column)
            values.append(np.concatenate([[np.nan, np.nan], column[~missing]]))
            counts.append(found and np.concatenate([[times[missing].sum(), 0], times[~missing]]))
        return Codebook(Bins([column[2:] for column in values]), counts, values)

    @property
    def weight(self) -> float:
        return total_weight(float(self._counted["weight"]))

    @property
    def target_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target's weighted mean and variance, shaped (targets, 1)."""
        shift, squares = (self._counted[name][:, None] / self.weight for name in ("sums", "squares"))
        return self._counted["origin"][0] + shift, squares - shift**2

    def _by_feature(self, needs: Sequence[Need]) -> list[list[Need]]:
        wanted: list[list[Need]] = [[] for _ in self._study.layout.features]
        for need in needs:
            wanted[need.feature].append(need)
        return wanted

    def _is_begun(self, wanted: list[list[Need]]) -> bool:
        """Whether the distributions can be refined for these needs, or the coarse ones meet them."""
        open_gaps = map(Distribution.open_gaps, self._bracketed, wanted)
        return bool(self._distributions or (self._bracketed and not any(map(len, open_gaps))))

    def begin(self, needs: Sequence[Need], *others: Reduction) -> Reduced:
        """Runs other reductions, in the first pass that these needs take."""
        wanted, special = self._by_feature(needs), list(map(self._study.special, range(len(self.sample))))
        if self._is_begun(wanted):
            return self._study.run(*others)
        columns = list(map(Brackets.of, self.ordinary, special, wanted))
        rows = np.array([own.sampled for own in columns]) * self._study.table.rows / self.sample.shape[1]
        pivots = np.mean([len(own.pivots) for own in columns])
        if rows.max() > MOST_COLLECTED or rows.sum() > MOST_SIFTED or pivots > MOST_MEAN_PIVOTS:
            return self._count(self._first_pivots(), *others)
        (state, *states), devices = self._study.run(sift := Sift(columns), *others)
        self._bracketed = sift.distributions(state, special, wanted)
        if not self._is_begun(wanted):
            self._count(self._first_pivots())
        return Reduced(states, devices)

    def distributions(self, needs: Sequence[Need]) -> list[Distribution]:
        """Every feature's distribution, known well enough for these needs."""
        wanted = self._by_feature(needs)
        if not self._is_begun(wanted):
            self.begin(needs)
        if not self._distributions:
            return self._bracketed
        for turn in itertools.count():
            known = self._distributions
            gaps = list(map(Distribution.open_gaps, known, wanted))
            fullest = max(int(column.counts[2 * own + 1].sum()) for column, own in zip(known, gaps, strict=True))
            if not fullest:
                break
            windows = [
                np.column_stack([just_above(column.pivots[own]), column.pivots[own + 1]]).ravel()
                for column, own in zip(known, gaps, strict=True)
            ]
            stride = 1 if fullest <= MOST_COLLECTED else -(-fullest * THINNING // MOST_COLLECTED)
            (collected,), _ = self._study.run(Collect(Bins(windows), stride, turn))
            found = [np.concatenate(column) for column in zip(*collected, strict=True)]
            if stride == 1:
                self._distributions = list(
                    map(Distribution.filled, known, [2 * own + 1 for own in gaps], found, wanted)
                )
            else:
                self._count([np.union1d(column.pivots, values) for column, values in zip(known, found, strict=True)])
        return self._distributions


class Gather(Reduction):
    light = True

    def step(self, batch: Batch) -> dict[str, list[np.ndarray]]:
        return {
            "values": [batch.to_host(batch.values)],
            "target": [batch.to_host(batch.target)],
            "weights": [batch.to_host(batch.weights)],
        }


class Distinct(Reduction):
    """Each feature's values with their counts, or None once they are too many."""

    light = True

    def step(self, batch: Batch) -> list[Any]:
        return [_if_few(*np.unique(column, return_counts=True)) for column in batch.to_host(batch.values)]

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        def both(one: Any, other: Any) -> Any:
            values, places = np.unique(np.concatenate([one[0], other[0]]), return_inverse=True)
            return _if_few(values, np.bincount(places, np.concatenate([one[1], other[1]])).astype(np.int64))

        return [one and other and both(one, other) for one, other in zip(first, second, strict=True)]


def _if_few(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    return (values, counts) if len(values) <= MOST_DISTINCT else None


@dataclass(frozen=True)
class Count(Reduction):
    bins: Bins
    light = True

    def step(self, batch: Batch) -> np.ndarray:
        return tally(batch.device, self.bins.sizes, self.bins.encode(batch.device, batch.values), batch.present)


@dataclass(frozen=True)
class Totals(Reduction):
    bins: Bins | None
    origin: np.ndarray
    """Near the targets' means, so that their variances keep their precision."""
    light = True

    def step(self, batch: Batch) -> dict[str, Any]:
        device = batch.device
        shifted = batch.target - device.adopt(self.origin)
        return {
            "codes": tally(device, self.bins.sizes, batch.codes(self.bins), batch.present) if self.bins else 0,
            "origin": [] if batch.start else [self.origin],
            "weight": float(batch.weights.sum()),
            "sums": device.to_host((shifted * batch.weights).sum(axis=1)),
            "squares": device.to_host((shifted**2 * batch.weights).sum(axis=1)),
        }


@dataclass(frozen=True)
class Collect(Reduction):
    """The values inside some windows, from about one row in `stride`."""

    windows: Bins
    stride: int
    turn: int
    """Each turn takes other rows, since those of the last are known already."""
    light = True

    def step(self, batch: Batch) -> list[list[np.ndarray]]:
        device = batch.device
        codes = self.windows.encode(device, batch.values)[:, : batch.rows]
        inside = (codes > 0) & (codes & 1 == 0)
        if self.stride > 1:
            # A hash, because data with a period could hide from every stride-th row.
            numbers = np.arange(batch.start, batch.start + batch.rows, dtype=np.uint64) + np.uint64(self.turn << 32)
            inside &= device.adopt(
                (numbers * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(self.stride) == 0
            )
        values = device.to_host(batch.values[:, : batch.rows][inside])
        return [by_column(values, device.to_host(inside.sum(axis=1)))]
