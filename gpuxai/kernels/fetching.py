"""Hints that start to bring memory into the CPU's caches. Any address is safe, and a GPU ignores them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuxai.kernels.lanes import INT32, Column, Table, cell_address

CACHE_LINE, BYTES_AHEAD = 64, 2048
FIRST_CACHE, SECOND_CACHE = 3, 2


@intrinsic
def fetch(typing: Any, table: Table, index: int) -> Any:
    """For an entry that is needed in a moment."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _prefetch(builder, builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t), FIRST_CACHE)

    return types.void(table, types.intp), emit


@intrinsic
def fetch_later_rows(typing: Any, column: Column, cell: int) -> Any:
    """For a kernel that takes one cell of all the rows in turn."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.bitcast(cell_address(context, builder, signature, values), cgutils.voidptr_t)
        for skip in range(0, column.width * column.dtype.bitwidth // 8, CACHE_LINE):
            _prefetch(builder, builder.gep(first, [INT32(BYTES_AHEAD + skip)]), FIRST_CACHE)

    return types.void(column, cell), emit


@intrinsic
def fetch_line(typing: Any, address: int) -> Any:
    """For one of many lines that are needed later."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _prefetch(builder, builder.inttoptr(values[0], cgutils.voidptr_t), SECOND_CACHE)

    return types.void(types.intp), emit


def _prefetch(builder: Any, address: Any, cache: int) -> None:
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    for_reading, of_data = INT32(0), INT32(1)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, for_reading, INT32(cache), of_data])
