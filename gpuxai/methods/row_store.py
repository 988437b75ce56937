"""Collects the values of every row, from batches that finish in any order."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuxai.data.batch import Batch
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Array, Device

Waiting = list[tuple[int, dict[str, np.ndarray]]]
"""Batches that a worker has left for the client to store, each with its first row."""


class RowStore:
    """Arrays with an entry for each row. In memory the rows are last, as in batches, since a transpose would cost more
    than some models' values do. A step in this process writes to them at once, so the rows are never held twice.
    """

    def __init__(self, rows: int, **dtypes: DTypeLike) -> None:
        """An array that is not named keeps the type that it comes in."""
        self._rows, self._dtypes, self._lock = rows, dtypes, threading.Lock()
        self._arrays: dict[str, np.ndarray] | None = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_arrays": None}

    def put(self, batch: Batch, arrays: dict[str, Array]) -> Waiting:
        """The state: nothing, or on a worker what the client is to put."""
        if self._arrays is None:
            return [(batch.start, {name: batch.to_host(array) for name, array in arrays.items()})]
        self._write(batch.device, batch.start, {name: array[..., : batch.rows] for name, array in arrays.items()})
        return []

    def _write(self, device: Device, start: int, arrays: dict[str, Array]) -> None:
        assert self._arrays is not None
        with self._lock:
            for name, array in arrays.items():
                if name not in self._arrays:
                    self._arrays[name] = np.empty((*array.shape[:-1], self._rows), self._dtypes.get(name, array.dtype))
        places = [self._arrays[name][..., start : start + array.shape[-1]] for name, array in arrays.items()]
        device.copy_to_host(list(arrays.values()), places)

    def finish(self, waiting: Waiting) -> dict[str, np.ndarray]:
        """With the axes reversed, so that the rows come first."""
        while waiting:
            self._write(CPU, *waiting.pop())
        assert self._arrays
        return {name: array.T for name, array in self._arrays.items()}
