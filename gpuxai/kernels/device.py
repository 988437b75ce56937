"""What a kernel runs on. Everything above this layer sees only `Device`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpuxai.errors import InputError
from gpuxai.kernels.lanes import WIDTH

STAGE_BYTES = 16 << 10
MOST_ROWS_AT_ONCE = 4 * WIDTH
MOST_BITS_AT_ONCE = 32 * MOST_ROWS_AT_ONCE
"""The rows that a kernel takes at once if each is one bit of a lane."""

Array: TypeAlias = Any
"""A NumPy array on the CPU, a CuPy array on a GPU."""


@dataclass(frozen=True)
class Scratch:
    """A kernel's private column of cells. Its content is undefined when the kernel starts."""

    cells: int
    dtype: DTypeLike


@dataclass(frozen=True)
class Notes(Scratch):
    """Scratch for ints that are the same for all rows, with a bit for each of up to 64. It arrives as a Table."""

    dtype: DTypeLike = np.int32


class Passing(Scratch):
    """Scratch that is not kept from one stage to the next, so that it stays in the cache from one row to the next."""


class Fixed(int):
    """An int that is compiled into the kernel, so that its loops unroll. Each value costs a compilation."""


class Stages(int):
    """The kernel runs this many times for each row, with 0, 1, ... in this place, and keeps its scratch between.

    The CPU takes many rows through one stage before the next, so a stage's tables are fetched once for them all.
    """

    scattered: tuple[Array, np.ndarray] | None = None

    def scattering_over(self, table: Array, starts: np.ndarray) -> "Stages":
        """Says that each stage reads its own part of a table in no order, so the CPU must be told to fetch it ahead."""
        stages = Stages(self)
        stages.scattered = table, starts
        return stages


def stage_starts(sizes: np.ndarray) -> np.ndarray:
    """For things with tables of these bytes: the first of each stage, and last their count."""
    firsts = np.unique((np.cumsum(sizes) - sizes) // STAGE_BYTES, return_index=True)[1]
    return np.concatenate([[0], firsts[1:], [len(sizes)]]).astype(np.int32)


def fixed_if(usual: int, value: int) -> int:
    return Fixed(value) if value == usual else value


def padded(rows: int) -> int:
    """Room for the rows in the whole blocks that kernels take."""
    return max(-(-rows // MOST_ROWS_AT_ONCE), 1) * MOST_ROWS_AT_ONCE


class Device(ABC):
    name: str
    xp: Any
    batch_bytes: int
    """What the arrays of one batch may take."""
    least_batch_rows: int
    """Fewer rows than this are not worth splitting among threads."""
    threads: int
    """How many batches to work on at once."""

    @abstractmethod
    def launch(self, kernel: Callable[..., None], *arguments: Array | Scratch | int, width: int = WIDTH) -> None:
        """Run the kernel for every row.

        An array shaped (cells, padded rows) arrives as a Column, and so does a Scratch. A flat
        array arrives as a Table, and an int as an int32.
        Arrays must be C-contiguous. The CPU takes `width` rows at once.
        """

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array: ...

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray: ...

    def copy_to_host(self, arrays: Sequence[Array], places: Sequence[np.ndarray]) -> None:
        """Each place is a run of the last axis of a C-contiguous array, perhaps of another type."""
        for array, place in zip(arrays, places, strict=True):
            place[...] = array

    def adopt(self, array: Array) -> Array:
        """An array from either side, on this device."""
        return self.xp.asarray(array)

    def table(self, values: np.ndarray) -> Array:
        return self.xp.asarray(np.ascontiguousarray(values).ravel())

    def columns(self, values: Array) -> Array:
        """Values shaped (cells, rows) as a Column, padded with zeros."""
        cells, rows = values.shape
        columns = self.empty((cells, padded(rows)), values.dtype)
        columns[:, :rows] = self.xp.asarray(values)
        columns[:, rows:] = 0
        return columns


def check_index_range(size: int, name: str) -> None:
    if size >= 2**31:
        raise InputError(f"The model is too large for this method: its table of {name} would pass 2³¹ entries.")


class Tables:
    """Named host arrays, copied to each device when it first needs them."""

    def __init__(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            check_index_range(array.size, name)
        self._arrays = arrays
        self._copies: dict[Device, tuple[Array, ...]] = {}

    def on(self, device: Device) -> tuple[Array, ...]:
        if device not in self._copies:
            self._copies[device] = tuple(device.table(array) for array in self._arrays.values())
        return self._copies[device]

    def __getstate__(self) -> dict[str, Any]:
        return {"_arrays": self._arrays, "_copies": {}}


def rows_of(arguments: tuple[Any, ...]) -> int:
    """The padded rows of a launch. Kernels check no bounds, so a mismatch must stop here."""
    arrays = [argument for argument in arguments if hasattr(argument, "ndim") and argument.ndim]
    (rows,) = {array.shape[1] for array in arrays if array.ndim == 2}
    assert rows % MOST_ROWS_AT_ONCE == 0 and all(array.ndim <= 2 and array.flags.c_contiguous for array in arrays)
    return int(rows)
