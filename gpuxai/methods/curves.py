"""What PDP, ICE and ALE have in common: a grid, a rug, and the points that lie off the grid."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.distribution import Distribution
from gpuxai.methods.census import Census
from gpuxai.methods.picking import evenly_spaced
from gpuxai.methods.result import About, Result, tidy
from gpuxai.methods.study import Study

if TYPE_CHECKING:
    import pandas as pd

RUG_MARKS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(Result):
    """The effect of one feature, or the joint effect of several. `feature_names` are those features."""

    interval: np.ndarray | None
    """(K, g1, ..., 2): 95% at each point, for the sampling of rows. None if declined, and for centred ICE
    and for ALE of a pair.
    """
    grid_values: list[np.ndarray]
    """For each feature, its grid: numbers, or a category's labels."""
    categorical: list[bool]
    rug: list[np.ndarray]
    """For each numeric feature, evenly spaced quantiles of a seeded sample."""
    missing: np.ndarray | None
    """(K,): the effect of a missing value, if this is one feature and its column has any."""
    special: dict[Any, np.ndarray]
    """The same for each of the feature's special values."""

    @property
    def key(self) -> Hashable:
        return self.feature_names[0] if len(self.feature_names) == 1 else tuple(self.feature_names)

    @property
    def apart(self) -> dict[Any, np.ndarray]:
        """The effects off the grid: of the special values, and of a missing one under None."""
        return self.special | ({} if self.missing is None else {None: self.missing})

    def _grid_axes(self) -> dict[str, np.ndarray]:
        return {f"value{_suffix(axis)}": values for axis, values in enumerate(self.grid_values)}

    def _named(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        for axis, name in reversed(list(enumerate(self.feature_names))):
            frame.insert(0, f"feature{_suffix(axis)}", [name] * len(frame))
        return frame

    def _frame(self, name: str, effect: np.ndarray, **columns: Any) -> "pd.DataFrame":
        """The grid's rows and then those apart. `point` says which is which."""
        import pandas as pd

        if self.interval is not None:
            columns = {"low": self.interval[..., 0], "high": self.interval[..., 1], **columns}
        frames = [tidy({"output": self.output_names, **self._grid_axes()}, **{name: effect}, **columns, point="grid")]
        for value, apart in self.apart.items():
            axes = {"output": self.output_names, "value": [np.nan if value is None else value]}
            frames.append(tidy(axes, **{name: apart[:, None]}, point="missing" if value is None else "special"))
        return self._named(pd.concat(frames, ignore_index=True))


def _suffix(axis: int) -> str:
    return f"_{axis + 1}" if axis else ""


class CurvePlan:
    """The fields of a Curve that are known before the pass."""

    def __init__(
        self,
        study: Study,
        census: Census,
        members: tuple[int, ...],
        grids: list[np.ndarray],
        columns: list[Distribution],
    ) -> None:
        self._features = [study.layout.features[at] for at in members]
        self._grids = grids
        self._rugs = [census.ordinary[at][evenly_spaced(len(census.ordinary[at]), RUG_MARKS)] for at in members]
        alone = len(members) == 1
        self._special = study.special(members[0]) if alone else np.empty(0)
        self.apart = np.append(self._special, [np.nan] * (alone and columns[members[0]].missing > 0))
        """The special values, and then NaN if the column has missing values."""

    def fields(self, about: About, effects_apart: np.ndarray) -> dict[str, Any]:
        """`effects_apart` is shaped (K, values apart)."""
        features = self._features
        return {
            **about,
            "feature_names": [feature.name for feature in features],
            "grid_values": [feature.labels(grid).copy() for feature, grid in zip(features, self._grids, strict=True)],
            "categorical": [feature.categorical for feature in features],
            "rug": [rug[:0] if feature.categorical else rug for feature, rug in zip(features, self._rugs, strict=True)],
            "missing": effects_apart[:, -1] if len(self.apart) > len(self._special) else None,
            "special": dict(zip(features[0].labels(self._special).tolist(), effects_apart.T, strict=False)),
        }
