"""Folds a Pipeline's column-wise transforms into its trees, so that they split the input columns.

A split on a transformed category becomes a set of the input's levels. A split on a rising
function of a number becomes a threshold on the number, found to the last bit by bisection.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpuxai.data.decode import BadValue, decode
from gpuxai.data.features import Feature
from gpuxai.data.pieces import Columns, names_of
from gpuxai.errors import InputError
from gpuxai.kernels.forest import LEAF, Forest, SetSplits
from gpuxai.models.columnwise import LARGEST, Columnwise
from gpuxai.models.trees import Reading

TRIAL_CELLS = 1 << 18
"""Of one call of the transforms, where the thresholds are few enough."""


class Folding:
    def __init__(self, transforms: Columnwise, inner: Reading, example: np.ndarray) -> None:
        """`inner` is of the trees alone, and `example` is one row of input values that the transforms take."""
        self._transforms, self._inner, self._example = transforms, inner, example

    def inner_values(self, values: np.ndarray, exact: bool = True) -> np.ndarray:
        """What the trees are given for input values, both shaped (rows, columns).

        Unless `exact`, values that the trees read as missing are left as they are, so that they rise with the input.
        """
        rows = self._transforms.transform(values)
        features = self._inner.features if exact else [replace(f, sentinel=None) for f in self._inner.features]
        if sparse.issparse(rows):
            stored, rows = rows.tocoo(), rows.toarray()
            if exact and self._inner.absent_is_missing:
                rows = np.full(rows.shape, np.nan)
                rows[stored.row, stored.col] = stored.data
        columns = Columns.of(rows, names_of(rows))
        pairs = zip(next(columns.read(columns.names())), features, strict=True)
        try:
            return np.column_stack([decode(column, replace(f, largest=np.inf), columns.dialect) for column, f in pairs])
        except BadValue as bad:
            raise InputError(f"The Pipeline's transforms give its model {bad.shown}, but {bad.problem}.") from None

    def _varied(self, by_feature: dict[int, np.ndarray], exact: bool = True) -> np.ndarray:
        """The trees' values as each feature runs through values of its own, all at once: no column reads two."""
        values = np.tile(self._example, (max(map(len, by_feature.values()), default=1), 1))
        for feature, own in by_feature.items():
            values[: len(own), feature] = own
        return self.inner_values(values, exact)

    def fold(self) -> tuple[Forest, list[Feature]]:
        inner, sources, features = self._inner.forest, self._transforms.sources, list(self._transforms.features)
        splits = np.flatnonzero(inner.left != LEAF)
        forest = copy.copy(inner)
        forest.features, forest.set_splits = len(features), []
        forest.feature, forest.threshold, forest.missing_left = (
            array.copy() for array in (inner.feature, inner.threshold, inner.missing_left)
        )
        forest.feature[splits] = sources[inner.feature[splits]]
        order = splits[np.argsort(forest.feature[splits], kind="stable")]
        nodes = np.split(order, np.searchsorted(forest.feature[order], range(1, len(features))))

        for at, missing in enumerate(self._missing_rows()):
            features[at] = replace(features[at], takes_missing=missing is not None)
            if missing is not None:
                forest.missing_left[nodes[at]] = inner.goes_left(nodes[at], missing[None])[:, 0]

        numeric = {at: nodes[at] for at, feature in enumerate(features) if feature.levels is None and len(nodes[at])}
        cuts = {at: np.arange(1.0, len(f.levels)) for at, f in enumerate(features) if f.levels and len(nodes[at])}
        cuts |= self._fold_numbers(forest, numeric)
        least = {at: np.append(0 if features[at].levels else -LARGEST, own) for at, own in cuts.items()}
        values = self._varied(least)
        for at, own in cuts.items():
            forest.set_splits.append(SetSplits(nodes[at], own, inner.goes_left(nodes[at], values[: len(own) + 1])))
        return forest, features

    def _missing_rows(self) -> list[np.ndarray | None]:
        """For each feature, the trees' values when it is missing, or None if the Pipeline refuses that."""

        def attempt(features: range) -> list[np.ndarray | None]:
            try:
                return [self._varied({at: np.full(1, np.nan) for at in features})[0]] * len(features)
            except InputError:
                half = len(features) // 2
                return attempt(features[:half]) + attempt(features[half:]) if half else [None]

        return attempt(range(len(self._example)))

    def _fold_numbers(self, forest: Forest, nodes: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Sets the thresholds. Gives the cuts of the features whose splits must be sets instead.

        Those have a range of values that the trees read as missing, such as zero in a sparse matrix.
        """
        inner = self._inner
        zero_is_absent = inner.absent_is_missing and sparse.issparse(self._transforms.transform(self._example[None]))
        goals, places, banded = {}, {}, set()
        for at, own in nodes.items():
            pairs = [np.column_stack([inner.forest.feature[own], inner.forest.threshold[own]])]
            for column in np.unique(inner.forest.feature[own]):
                edges = [*(inner.features[column].sentinel or ()), *((0, 5e-324) if zero_is_absent else ())]
                pairs += [np.array([[column, edge]]) for edge in edges]
                banded.update([at] * len(edges))
            goals[at], places[at] = np.unique(np.concatenate(pairs), axis=0, return_inverse=True)

        def reached(trials: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
            values = self._varied({at: own.ravel() for at, own in trials.items()}, exact=False)
            rows = {at: np.arange(own.size).reshape(own.shape) for at, own in trials.items()}
            return {at: values[rows[at], own[:, 0].astype(int)] >= own[:, 1] for at, own in goals.items()}

        trial_rows = TRIAL_CELLS // len(inner.features)
        found = _least_reaching(reached, {at: len(own) for at, own in goals.items()}, trial_rows)
        for at, own in nodes.items():
            forest.threshold[own] = found[at][places[at].ravel()[: len(own)]]
        return {at: np.unique(found[at][np.isfinite(found[at])]) for at in banded}


Arrays = dict[int, np.ndarray]


def _middle(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (low >> 1) + (high >> 1) + (low & high & 1)  # their sum can overflow


def _halved(low: np.ndarray, high: np.ndarray, times: int) -> np.ndarray:
    """The ends of the parts, shaped (2 ** times + 1, ranges)."""
    ends = np.stack([low, high])
    for _ in range(times):
        ends = np.insert(ends, np.arange(1, len(ends)), _middle(ends[:-1], ends[1:]), axis=0)
    return ends


def _least_reaching(reached: Callable[[Arrays], Arrays], sizes: dict[int, int], trial_rows: int) -> Arrays:
    """For each rising test, the least float that passes it: -inf if all within LARGEST do, and inf if none."""

    def as_float(rank: Any) -> Any:
        return np.copysign(np.abs(rank).view(np.float64), rank)

    if not sizes:
        return {}
    top = np.float64(LARGEST).view(np.int64)
    failing = {at: np.full(size, -top - 1) for at, size in sizes.items()}
    passing = {at: np.full(size, top + 1) for at, size in sizes.items()}
    # A call of the Pipeline costs more than a few rows do, so each round halves the ranges several times.
    halvings = max((trial_rows // max(sizes.values())).bit_length() - 1, 1)
    for _ in range(0, 64, halvings):
        ends = {at: _halved(failing[at], passing[at], halvings) for at in sizes}
        for at, passed in reached({at: as_float(own[1:-1].clip(-top, top)) for at, own in ends.items()}).items():
            last, own = (~passed).sum(axis=0), np.arange(sizes[at])
            failing[at], passing[at] = ends[at][last, own], ends[at][last + 1, own]
    return {at: np.select([own <= -top, own > top], [-np.inf, np.inf], as_float(own)) for at, own in passing.items()}
