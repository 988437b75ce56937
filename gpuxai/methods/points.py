"""The rows that SHAP plots draw: their feature values, and which rows a summary keeps."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.methods.groups import Players
from gpuxai.methods.result import Result
from gpuxai.methods.study import Study

PLOT_CELLS = 1 << 23
Waiting = list[tuple[int, dict[str, np.ndarray]]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WithRows(Result):
    rows: np.ndarray
    """(m,): the numbers of the rows that the result holds, ascending."""
    data: np.ndarray
    """(m, F): their feature values. A category is its place in `levels`, and a group or a missing value is NaN."""
    levels: list[tuple[Any, ...] | None]
    """For each feature, its categories' labels if it has any."""
    special_values: list[np.ndarray]
    """For each feature, the values of `data` that are sentinels."""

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


class RowStore:
    """Arrays with an entry for each row. They are in Fortran order, as batches are, since a transpose would cost more
    than some models' values do. A step in this process writes to them at once, so the rows are never held twice.
    """

    def __init__(self, rows: int) -> None:
        self._rows, self._lock = rows, threading.Lock()
        self._arrays: dict[str, np.ndarray] | None = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_arrays": None}

    def put(self, start: int, arrays: dict[str, np.ndarray]) -> Waiting:
        """The state: nothing, or on a worker what the client is to put."""
        if self._arrays is None:
            return [(start, arrays)]
        for name, array in arrays.items():
            with self._lock:
                if name not in self._arrays:
                    self._arrays[name] = np.empty((self._rows, *array.shape[1:]), array.dtype, "F")
            self._arrays[name][start : start + len(array)] = array
        return []

    def finish(self, waiting: Waiting) -> dict[str, np.ndarray]:
        while waiting:
            self.put(*waiting.pop())
        assert self._arrays
        return self._arrays
