"""Folds a Pipeline's column-wise transforms into its trees, so that they split the input columns.

A split on a transformed category becomes a set of the input's levels. A split on a rising
function of a number becomes a threshold on the number, found to the last bit by bisection.
"""

import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpuxai.data.decode import BadValue, decode
from gpuxai.data.features import Feature
from gpuxai.data.pieces import Columns, names_of
from gpuxai.errors import InputError
from gpuxai.kernels.forest import LEAF, Forest, SetSplits
from gpuxai.models.bisection import least_reaching
from gpuxai.models.columnwise import LARGEST, Columnwise
from gpuxai.models.trees import Reading

TRIAL_CELLS, MOST_CELLS = 1 << 18, 1 << 21
"""Of one call of the transforms: as many as cost about what the call itself does, and the most."""
FEW_FEATURES = 8
"""If some of this many refuse a missing value, each is tried alone. More are halved."""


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
            if not self._inner.sparse_takes_missing:
                features = [replace(feature, takes_missing=False) for feature in features]
            if exact and self._inner.absent_is_missing:
                rows = np.full(rows.shape, np.nan)
                rows[stored.row, stored.col] = stored.data
        columns = Columns.of(rows, names_of(rows))
        pairs = zip(next(columns.read(columns.names())), features, strict=True)
        try:
            return np.column_stack([decode(column, replace(f, largest=np.inf), columns.dialect) for column, f in pairs])
        except BadValue as bad:
            raise InputError(f"The Pipeline's transforms give its model {bad.shown}, but {bad.problem}.") from None

    def _varied(self, by_feature: dict[int, np.ndarray]) -> np.ndarray:
        """The trees' values as each feature runs through values of its own, all at once: no column reads two."""
        values = np.tile(self._example, (max(map(len, by_feature.values()), default=1), 1))
        for feature, own in by_feature.items():
            values[: len(own), feature] = own
        return self.inner_values(values)

    def _tried(self, features: np.ndarray, columns: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """What each trial value of a feature gives in a column of the trees' values. The features ascend."""
        places, found = np.arange(len(features)) - features.searchsorted(features), np.empty(len(trials))
        calls, rows = np.divmod(places, max(MOST_CELLS // len(self._inner.features), 1))
        for own in np.split(calls.argsort(kind="stable"), np.bincount(calls).cumsum()[:-1]):
            values = np.tile(self._example, (rows[own].max() + 1, 1))
            values[rows[own], features[own]] = trials[own]
            found[own] = self.inner_values(values, exact=False)[rows[own], columns[own]]
        return found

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

        found: dict[int, np.ndarray] = {}
        # Encoders are the likeliest to refuse, so the categories are tried apart from the numbers.
        is_number = np.array([feature.levels is None for feature in self._transforms.features])
        pending = [np.flatnonzero(kind).tolist() for kind in (is_number, ~is_number) if kind.any()]
        while pending:
            features = pending.pop()
            try:
                row = self._varied({at: np.full(1, np.nan) for at in features})[0]
            except InputError:
                parts = 2 if len(features) > FEW_FEATURES else len(features)
                pending += [features[part::parts] for part in range(parts) if parts > 1]
            else:
                found |= dict.fromkeys(features, row)
        return [found.get(at) for at in range(len(is_number))]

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

        if not goals:
            return {}
        sizes = [len(own) for own in goals.values()]
        features, (columns, edges) = np.repeat(list(goals), sizes), np.concatenate(list(goals.values())).T

        def transformed(which: np.ndarray, trials: np.ndarray) -> np.ndarray:
            own = np.broadcast_arrays(features[which], columns[which].astype(int), trials)
            return self._tried(*(array.T.ravel() for array in own)).reshape(-1, len(trials)).T

        least = least_reaching(transformed, edges, features, TRIAL_CELLS // len(inner.features))
        found = dict(zip(goals, np.split(least, np.cumsum(sizes)[:-1]), strict=True))
        for at, own in nodes.items():
            forest.threshold[own] = found[at][places[at].ravel()[: len(own)]]
        return {at: np.unique(found[at][np.isfinite(found[at])]) for at in banded}
