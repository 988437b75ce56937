"""The rows that SHAP plots draw: their feature values, and which rows a summary keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.methods.groups import Players
from gpuxai.methods.result import Result
from gpuxai.methods.study import Study

PLOT_CELLS = 1 << 23


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WithRows(Result):
    rows: np.ndarray
    """(m,): the numbers of the rows that the result holds, ascending."""
    data: np.ndarray
    """(m, F): their feature values. A category is its place in `levels`, and a group or a missing value is NaN.

    They are float64, but float32 for the SHAP values of a float32 table in memory.
    """
    levels: list[tuple[Any, ...] | None]
    """For each feature, its categories' labels if it has any."""
    special_values: list[np.ndarray]
    """For each feature, the values of `data` that are sentinels."""

    def feature_values(self, rows: Any, feature: int) -> np.ndarray:
        """As float64."""
        return self.data[rows, feature].astype(np.float64, copy=False)

    def labelled_data(self) -> np.ndarray:
        """`data` with categories by label."""
        if not any(self.levels):
            return self.data.copy()
        labelled = self.data.astype(object)
        for at, levels in enumerate(self.levels):
            if levels:
                labelled[:, at] = np.array([*levels, np.nan], object)[
                    np.nan_to_num(self.data[:, at], nan=-1).astype(int)
                ]
        return labelled


def row_fields(study: Study, players: Players, positions: np.ndarray | None = None) -> dict[str, Any]:
    """The fields of WithRows, but for `data`: for the rows at these positions, or for all."""
    alone = [members[0] if len(members) == 1 else None for members in players.members]
    return {
        "rows": study.row_numbers(positions),
        "levels": [None if at is None else study.layout.features[at].levels for at in alone],
        "special_values": [np.empty(0) if at is None else study.special(at).copy() for at in alone],
    }


def plotted_count(most: int, cells_per_row: int) -> int:
    """As many rows as a plot can use, and fewer for a very wide model."""
    return min(most, max(PLOT_CELLS // cells_per_row, 64))
