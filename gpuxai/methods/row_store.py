"""Collects the values of every row, from batches that finish in any order."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

Waiting = list[tuple[int, dict[str, np.ndarray]]]
"""Batches that a worker has left for the client to store, each with its first row."""


class RowStore:
    """Arrays with an entry for each row. They are in Fortran order, as batches are, since a transpose would cost more
    than some models' values do. A step in this process writes to them at once, so the rows are never held twice.
    """

    def __init__(self, rows: int, **dtypes: DTypeLike) -> None:
        """An array that is not named keeps the type that it comes in."""
        self._rows, self._dtypes, self._lock = rows, dtypes, threading.Lock()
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
                    dtype = self._dtypes.get(name, array.dtype)
                    self._arrays[name] = np.empty((self._rows, *array.shape[1:]), dtype, "F")
            self._arrays[name][start : start + len(array)] = array
        return []

    def finish(self, waiting: Waiting) -> dict[str, np.ndarray]:
        while waiting:
            self.put(*waiting.pop())
        assert self._arrays
        return self._arrays
