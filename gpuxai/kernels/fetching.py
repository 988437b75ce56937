"""Hints that start to bring memory into the CPU's caches. Any address is safe, and a GPU ignores them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuxai.kernels.lanes import INT32, Table

FIRST_CACHE, SECOND_CACHE = 3, 2


@intrinsic
def fetch(typing: Any, table: Table, index: int) -> Any:
    """For an entry that is needed in a moment."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _prefetch(builder, builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t), FIRST_CACHE)

    return types.void(table, types.intp), emit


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
