"""Lane code that runs a few rows at a time, so that its values stay in the CPU's registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_model

from gpuxai.kernels.lanes import AVX512, INT32, Column, ColumnType, Function, column_model, vectorized

REGISTER = 16 if AVX512 else 8
"""The 32-bit numbers in one."""


class _ByRegister(ColumnType):
    pass


register_model(_ByRegister)(column_model)


@intrinsic
def by_register(typing: Any, column: Column) -> Column:
    """The same column, which narrows the parts from four registers to one. Unrolled loops need that room."""
    return _ByRegister(column.dtype, column.width)(column), lambda context, builder, signature, values: values[0]


def _part_rows(arguments: Any) -> int:
    columns = [kind for kind in arguments if isinstance(kind, ColumnType)]
    return REGISTER if any(isinstance(kind, _ByRegister) for kind in columns) else min(4 * REGISTER, columns[0].width)


def vectorized_in_parts(function: Function) -> Function:
    """For a long stretch of arithmetic without branches. Lanes come in and go out through its Columns alone."""
    on_a_part = vectorized(function)

    def in_turn(*arguments: Any) -> None:
        for first in range(0, _rows(arguments), _stride(arguments)):
            on_a_part(*_part(arguments, first))

    in_turn.__qualname__ = f"{function.__name__}_in_parts"
    in_turn.whole = function  # type: ignore[attr-defined]
    return vectorized(in_turn)  # type: ignore[return-value]


@intrinsic
def _rows(typing: Any, arguments: Any) -> Any:
    """Passed through empty assembly, so that LLVM does not unroll the loop and mix the parts again."""
    rows = INT32(next(kind.width for kind in arguments if isinstance(kind, ColumnType)))
    hidden = ir.InlineAsm(ir.FunctionType(INT32, [INT32]), "", "=r,0")
    return types.int32(arguments), lambda _, builder, *__: builder.call(hidden, [rows], attrs=("readnone", "nounwind"))


@intrinsic
def _stride(typing: Any, arguments: Any) -> Any:
    return types.int32(arguments), lambda *_: INT32(_part_rows(arguments))


@intrinsic
def _part(typing: Any, arguments: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, values[0])
        for at, kind in enumerate(arguments):
            if isinstance(kind, ColumnType):
                column = cgutils.create_struct_proxy(kind)(context, builder, value=parts[at])
                column.first = builder.gep(column.first, [values[1]])
                parts[at] = column._getvalue()
        return context.make_tuple(builder, signature.return_type, parts)

    kinds = [
        ColumnType(kind.dtype, _part_rows(arguments)) if isinstance(kind, ColumnType) else kind for kind in arguments
    ]
    return types.Tuple(kinds)(arguments, first), emit
