"""The CPU shell: compiles a kernel with Numba and loops it over vectors of rows.

A launch is serial and releases the GIL. Threads come from the executor.
"""

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import MOST_ROWS_AT_ONCE, Array, Device, Fixed, Notes, Passing, Scratch, Stages, rows_of
from gpuxai.kernels.fetching import CACHE_LINE, fetch_line
from gpuxai.kernels.lanes import WIDTH, ColumnType, TableType

STAGED_BYTES, LEAST_STAGED = 384 << 10, 8
"""The vectors that go through a stage together have this much scratch, but are at least this many."""
MOST_LINES_AHEAD = 2048
"""The rows would read too few of a larger table's."""
STAGE, NOTES = 0.5, ()
"""Among a shell's constants, which are ints, these mark the argument that is the stage, and those that are Notes."""


class Cpu(Device):
    name = "cpu"
    xp = np
    batch_bytes = 24 << 20
    least_batch_rows = MOST_ROWS_AT_ONCE
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

    def launch(self, kernel: Callable[..., None], *arguments: Array | Scratch | int, width: int = WIDTH) -> None:
        stages = next((own for own in arguments if isinstance(own, Stages)), Stages(1))
        cells = sum(own.cells for own in arguments if type(own) is Scratch)
        vectors = max(STAGED_BYTES // (4 * width * (cells or 1)), LEAST_STAGED) if stages > 1 else 1
        values = tuple(self._value(argument, vectors, width) for argument in arguments)
        layout = tuple((value.dtype, value.ndim) for value in values)
        fixed = tuple(map(_constant, arguments))
        with _compiling:
            shell = _shell(kernel, layout, fixed, width)
        shell(rows_of(arguments), _lines_ahead(stages), vectors, values)

    def _value(self, argument: Any, vectors: int, width: int) -> Any:
        if isinstance(argument, Notes):
            return np.empty(argument.cells, f"int{min(width, 64)}")
        if isinstance(argument, Scratch):
            return self.empty((1 if isinstance(argument, Passing) else vectors, argument.cells, width), argument.dtype)
        return argument if isinstance(argument, np.ndarray) else np.int32(argument)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.empty(size + CACHE_LINE, np.uint8)
        skip = -memory.ctypes.data % CACHE_LINE
        return memory[skip : skip + size].view(dtype).reshape(shape)

    def adopt(self, array: Array) -> Array:
        return array if isinstance(array, np.ndarray) else array.get()

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)


CPU = Cpu()
_compiling = threading.Lock()


def _constant(argument: Any) -> Any:
    """What is compiled in of an argument."""
    if isinstance(argument, Notes):
        return NOTES
    return int(argument) if isinstance(argument, Fixed) else STAGE if isinstance(argument, Stages) else None


def _lines_ahead(stages: Stages) -> np.ndarray:
    """For each stage, the address and the count of the cache lines to fetch for the next."""
    if not stages.scattered:
        return np.zeros((stages, 2), np.intp)
    table, starts = stages.scattered
    addresses = table.ctypes.data + table.itemsize * starts.astype(np.intp)
    lines = np.diff(addresses) // CACHE_LINE
    return np.roll(np.column_stack([addresses[:-1], lines * (lines <= MOST_LINES_AHEAD)]), -1, axis=0)


@cache
def _shell(kernel: Callable[..., None], layout: tuple[tuple[Any, int], ...], fixed: tuple[Any, ...], width: int) -> Any:
    def shell(rows: int, ahead: np.ndarray, vectors: int, arguments: Any) -> None:
        for first in range(0, rows, vectors * width):
            present = min(vectors, (rows - first) // width)
            for stage in range(len(ahead)):
                share = -(-ahead[stage, 1] // present)
                for vector in range(present):
                    for line in range(vector * share, vector * share + share):
                        fetch_line(ahead[stage, 0] + line * CACHE_LINE)
                    kernel(*_views(arguments, fixed, width, first + vector * width, vector, stage))

    kinds = [
        types.Array(numba.from_dtype(dtype), ndim, "C", readonly=True) if ndim else numba.from_dtype(dtype)
        for dtype, ndim in layout
    ]
    signature = types.void(types.intp, types.intp[:, ::1], types.intp, types.Tuple(kinds))
    return compiled(shell, signature, variant=repr((kernel.__name__, layout, fixed, width)), _nrt=False)


@intrinsic(prefer_literal=True)
def _views(typing: Any, arguments: Any, fixed: Any, width: Any, row: Any, vector: Any, stage: Any) -> Any:
    """The arguments as a kernel sees them from one vector of rows. Scratch is the three-dimensional arrays."""

    def view_type(kind: Any, constant: Any = None) -> Any:
        if not isinstance(kind, types.Array):
            return types.intp
        if kind.ndim > 1:
            return ColumnType(kind.dtype, width.literal_value)
        return types.CPointer(kind.dtype) if isinstance(constant, types.BaseTuple) else TableType(kind.dtype)

    def view(context: Any, builder: Any, place: Any, kind: Any, value: Any, constant: Any) -> Any:
        row, vector, stage = place
        if not isinstance(kind, types.Array):
            constant = stage if isinstance(constant.type, ir.DoubleType) else constant
            return constant if isinstance(constant.type, ir.IntType) else builder.sext(value, row.type)
        array = context.make_array(kind)(context, builder, value)
        if kind.ndim == 1:
            return array.data
        column = cgutils.create_struct_proxy(view_type(kind))(context, builder)
        if kind.ndim == 2:
            column.first, column.pitch = builder.gep(array.data, [row]), builder.extract_value(array.shape, 1)
        else:
            pitch = column.pitch = context.get_constant(types.intp, width.literal_value)
            vectors, cells, _ = cgutils.unpack_tuple(builder, array.shape)
            own = builder.select(builder.icmp_signed("<", vector, vectors), vector, vector.type(0))
            column.first = builder.gep(array.data, [builder.mul(builder.mul(own, pitch), cells)])
        return column._getvalue()

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(arguments, *(cgutils.unpack_tuple(builder, value) for value in values[:2]), strict=True)
        return context.make_tuple(
            builder, signature.return_type, [view(context, builder, values[3:], *p) for p in pairs]
        )

    return types.Tuple(list(map(view_type, arguments, fixed)))(arguments, fixed, width, row, vector, stage), emit
