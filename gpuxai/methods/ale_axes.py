"""One feature's part in ALE: its grid, and for each row the steps of the grid that it measures.

A number measures the bin that holds it. A category measures the steps on both sides of its level.
"""

from typing import Any

import numpy as np

from gpuxai.data.distribution import Distribution, Need
from gpuxai.errors import InputError
from gpuxai.kernels.bins import just_above
from gpuxai.methods.arguments import values_by_feature, whole_number
from gpuxai.methods.census import Census
from gpuxai.methods.study import Study

MOST_LEVELS = 1000
QUANTILES = np.arange(1, 50) / 50


class Edges:
    """Type-1 quantiles without duplicates, or a category's levels in order of similarity."""

    def __init__(self, study: Study, bins: int, custom: Any) -> None:
        self._features, self._ordered = study.layout.features, study.ordered
        self._bins = whole_number("bins", bins, 1)
        self._custom = values_by_feature("edges", custom, self._features)
        for at, edges in self._custom.items():
            feature = self._features[at]
            if len(edges) < 2 or (np.diff(np.sort(edges) if feature.categorical else edges) <= 0).any():
                kind = "different levels" if feature.categorical else "ascending numbers"
                raise InputError(f"edges for {feature.name!r} must be two or more {kind}.")

    def _ranks(self, size: int) -> np.ndarray:
        bins = min(self._bins, size)
        return (-(-np.arange(bins + 1) * size // bins) - 1).clip(0)

    def needs(self, features: set[int]) -> list[Need]:
        wanted = sorted(features - set(self._custom))
        return [Need(at, self._ranks, np.inf if self._features[at].categorical else 0) for at in wanted]

    def values(self, feature: int, column: Distribution, census: Census) -> np.ndarray:
        if feature in self._custom:
            return self._custom[feature]
        if not self._features[feature].categorical:
            return np.unique(column.ranked(self._ranks(column.size))) if column.size else np.empty(0)
        levels = column.known_values
        if feature in self._ordered or not 2 < len(levels) <= MOST_LEVELS:
            return levels
        return levels[similarity_order(census.sample, [own.categorical for own in self._features], feature, levels)]


def similarity_order(values: np.ndarray, categorical: list[bool], feature: int, levels: np.ndarray) -> np.ndarray:
    """Levels along the first axis of a classical scaling of their distances. Those that the sample lacks come last.

    A distance is the sum, over the other features, of the Kolmogorov-Smirnov distance for numbers and of the total
    variation distance for categories.
    """
    from scipy.spatial.distance import pdist, squareform

    seen = np.isin(levels, values[feature])
    count, rows = int(seen.sum()), np.isin(values[feature], levels)
    level = np.searchsorted(levels[seen], values[feature, rows])

    def shares(codes: np.ndarray, size: int) -> np.ndarray:
        totals = np.bincount(level * size + codes[rows], minlength=count * size).reshape(count, size)
        return totals / totals.sum(axis=1, keepdims=True)

    distances = np.zeros(count * (count - 1) // 2)
    for at, column in enumerate(np.nan_to_num(values, nan=-np.inf)):
        if at != feature and categorical[at]:
            labels, codes = np.unique(column, return_inverse=True)
            distances += pdist(shares(codes, len(labels)), "cityblock") / 2
        elif at != feature:
            codes = np.searchsorted(np.quantile(column, QUANTILES, method="lower"), column)
            distances += pdist(shares(codes, len(QUANTILES) + 1).cumsum(axis=1), "chebyshev")
    if not (distances > 1e-12).any():
        return np.arange(len(levels))
    centering = np.eye(count) - 1 / count
    positions = np.linalg.eigh(-centering @ squareform(distances) ** 2 @ centering)[1][:, -1].round(9)
    order = np.argsort(positions * (1 if positions[0] <= positions[-1] else -1), kind="stable")
    return np.concatenate([np.flatnonzero(seen)[order], np.flatnonzero(~seen)])


class Axis:
    """`cuts` give each row a code. For each side and code, `slots` has the step that the row measures, and `ends`
    that step's two values. After the steps come the slots of the values apart, and last that of all other rows.
    """

    def __init__(self, grid: np.ndarray, categorical: bool, special: np.ndarray, apart: np.ndarray) -> None:
        self.points = len(grid)
        self.steps, self.middle = max(len(grid) - 1, 0), len(grid) // 2
        self.unused = self.steps + len(apart)
        starts = grid if categorical else grid[:1]
        self.cuts = np.unique(np.concatenate([starts, just_above(grid), special, just_above(special)]))
        least = np.concatenate([[np.nan, -np.inf], self.cuts])
        if categorical:
            place = np.full(len(least), -9)
            self.level_codes = 2 + np.searchsorted(self.cuts, grid)
            place[self.level_codes] = np.arange(len(grid))
            steps = np.stack([place - 1, place])
        else:
            inside = (least >= grid.min(initial=np.inf)) & (least <= grid.max(initial=-np.inf))
            steps = np.where(inside, (np.searchsorted(grid, least) - 1).clip(0), -1)[None]
        self.slots = np.where((steps >= 0) & (steps < self.steps), steps, self.unused)
        self.slots[:, np.isin(least, special)] = self.unused
        for slot, value in enumerate(apart, self.steps):
            self.slots[0, np.isnan(least) if np.isnan(value) else least == value] = slot
        middle = np.full(len(apart), grid[self.middle]) if len(grid) else apart
        spare = [*grid, *apart, 0][0]  # any value that the model takes
        self.ends = np.column_stack([[*grid[:-1], *middle, spare], [*grid[1:], *apart, spare]])[self.slots]
        self.centers = np.arange(self.steps) + 0.5 if categorical else (grid[1:] + grid[:-1]) / 2
        self.span = self.steps if categorical else np.ptp(grid) if len(grid) else 0

    def by_slot(self, totals: np.ndarray) -> np.ndarray:
        """From totals shaped (sides, codes, ...) to (slots, ...), without the unused slot."""
        result = np.zeros((self.unused + 1, *totals.shape[2:]))
        np.add.at(result, self.slots, totals)
        return result[:-1]
