"""The grids of PDP, ICE and monotonicity."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuxai.data.distribution import Distribution, Need
from gpuxai.errors import InputError
from gpuxai.execution.memory import check_fits
from gpuxai.kernels.events import Grid
from gpuxai.methods.arguments import one_of, values_by_feature, whole_number
from gpuxai.methods.census import Census
from gpuxai.methods.curves import CurvePlan
from gpuxai.methods.study import Study

MOST_CELLS = 1 << 22
"""Of one grid, over all outputs, after merging the points that the model cannot tell apart."""


class Axes:
    """Each feature's grid, as in scikit-learn: its values if they are few, else points between two quantiles.

    Those are evenly spaced in value or, for a "quantile" grid, in rank.
    """

    def __init__(
        self, study: Study, resolution: int, percentiles: Sequence[float], custom: Any, spacing: str = "uniform"
    ) -> None:
        self._features = study.layout.features
        self._resolution = whole_number("grid_resolution", resolution, 2)
        self._custom = values_by_feature("custom_values", custom, self._features)
        shares = np.asarray(percentiles)
        if shares.shape != (2,) or shares.dtype.kind not in "iuf" or not 0 <= shares[0] < shares[1] <= 1:
            raise InputError(f"percentiles must be two ascending numbers from 0 to 1, not {percentiles!r}.")
        self._by_rank = one_of("grid", spacing, ["uniform", "quantile"]) == "quantile"
        self._shares = (
            np.linspace(shares[0], shares[1], self._resolution) if self._by_rank else np.array([*shares, 0, 1])
        )

    def is_custom(self, feature: int) -> bool:
        return feature in self._custom

    def _ranks(self, size: int) -> np.ndarray:
        places = (size - 1) * self._shares
        return np.array([np.floor(places), np.ceil(places)], np.int64)

    def _distinct(self, feature: int) -> float:
        return np.inf if self._features[feature].categorical else self._resolution

    def needs(self, features: set[int]) -> list[Need]:
        return [Need(at, self._ranks, self._distinct(at)) for at in sorted(features - set(self._custom))]

    def values(self, feature: int, column: Distribution) -> np.ndarray:
        if feature in self._custom:
            return self._custom[feature]
        if column.has_fewer(self._distinct(feature)):
            return column.known_values
        below, above = column.ranked(self._ranks(column.size))
        quantiles = below + (above - below) * ((column.size - 1) * self._shares % 1)
        if self._by_rank:
            return np.unique(quantiles)
        low, high, least, most = quantiles
        # Where one value holds both percentiles, the whole range is the only one there is.
        return np.linspace(*((low, high) if low < high else (least, most)), self._resolution)


class GridPlan:
    """One grid: the points that the model is asked about, and which of them each grid value is."""

    def __init__(
        self, study: Study, census: Census, members: tuple[int, ...], axes: Axes, columns: list[Distribution]
    ) -> None:
        values = self.values = [axes.values(at, columns[at]) for at in members]
        self.curve = CurvePlan(study, census, members, values, columns)
        self.shape = tuple(map(len, values))
        asked = [np.concatenate([axis, self.curve.apart]) for axis in values]
        # A column with no ordinary value has an empty grid, and the model still needs a point.
        points = [
            study.model.points(at, axis if len(axis) else np.zeros(1)) for at, axis in zip(members, asked, strict=True)
        ]
        distinct, places = zip(*(np.unique(axis, return_inverse=True) for axis in points), strict=True)
        self.grid = Grid(members, distinct)
        if (size := self.grid.cells * study.model.outputs) > MOST_CELLS:
            raise InputError(f"The grid has {size:,} cells, and the limit is {MOST_CELLS:,}. Lower grid_resolution.")
        if len(members) > 1:
            check_fits(8 * math.prod(self.shape), "The grid", "Lower grid_resolution.")
        offsets = [
            place[:size] * stride for place, size, stride in zip(places, self.shape, self.grid.strides, strict=True)
        ]
        self.cells = np.asarray(sum(np.ix_(*offsets)))
        self.cells_apart = places[0][self.shape[0] : len(asked[0])]


def grid_plans(study: Study, census: Census, sets: Sequence[tuple[int, ...]], axes: Axes) -> list[GridPlan]:
    columns = census.distributions(axes.needs({at for members in sets for at in members}))
    return [GridPlan(study, census, members, axes, columns) for members in sets]
