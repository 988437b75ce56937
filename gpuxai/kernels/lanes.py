"""The language of kernels, and its meaning on the CPU.

A kernel is a plain function for one *lane*. Here a lane is a SIMD vector of WIDTH rows, which LLVM
lowers to whatever the processor has. In `cuda.py` it is one thread of a warp. Lanes and Masks have the
width of the Columns that they come from, which a launch or `parts.py` can set otherwise.

    Lanes    a number per row: arithmetic, bit operators and comparisons, with lanes or scalars
    Mask     a truth value per row: `&`, `|` and `where`; `as_bits` packs it into one int
    Column   lanes in memory: `column[i]` reads or writes cell i of every row, and `column[lanes]` reads its own
    Table    numbers shared by all rows: `table[i]` is a scalar and `table[lanes]` a gather
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from gpuxai.kernels.compiling import InlinedCompiler

WIDTH = 32
AVX512 = "+avx512bw" in (config.CPU_FEATURES or get_host_cpu_features())
BIT_ROWS = 64 if AVX512 else 32
"""The width for kernels that keep sets of rows in ints. More rows would not stay in the registers."""

Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Column: TypeAlias = Any
Table: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

INT32 = ir.IntType(32)


def vectorized(function: Function) -> Function:
    """Mark a function as lane code: a kernel, or a part of one."""
    function.is_lane_code = True  # type: ignore[attr-defined]
    options = {"forceinline": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return register_jitable(pipeline_class=InlinedCompiler, **options)(function)


class LanesType(types.Type):
    def __init__(self, dtype: types.Number, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")

    def unify(self, context: Any, other: Any) -> Any:
        """So a sum of lanes may start as a scalar."""
        return self if isinstance(other, types.Number) else None


class MaskType(types.Type):
    """A bit for each lane where the processor has registers for that, and elsewhere 32 ones or zeros."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Mask({width})")


class ColumnType(types.Type):
    def __init__(self, dtype: types.Number, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{type(self).__name__}({dtype}, {width})")


class TableType(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Table({dtype})")


@register_model(LanesType)
def _lanes_model(manager: Any, kind: LanesType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width))


@register_model(MaskType)
def _mask_model(manager: Any, kind: MaskType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1 if AVX512 else 32), kind.width))


@register_model(ColumnType)
def column_model(manager: Any, kind: ColumnType) -> Any:
    return models.StructModel(manager, kind, [("first", types.CPointer(kind.dtype)), ("pitch", types.intp)])


@register_model(TableType)
def _table_model(manager: Any, kind: TableType) -> Any:
    return models.PrimitiveModel(manager, kind, manager.lookup(kind.dtype).get_value_type().as_pointer())


def int_vector(width: int) -> Any:
    return ir.VectorType(INT32, width)


def as_lanes(context: Any, builder: Any, value: Any, kind: Any, target: LanesType) -> Any:
    """Spread a scalar over the lanes, or convert lanes to another number type."""
    vector = context.get_value_type(target)
    if not isinstance(kind, LanesType):
        scalar = context.cast(builder, value, kind, target.dtype)
        first = builder.insert_element(ir.Constant(vector, ir.Undefined), scalar, INT32(0))
        return builder.shuffle_vector(first, first, ir.Constant(int_vector(target.width), None))
    if value.type == vector:
        return value
    if isinstance(kind.dtype, types.Integer) and isinstance(target.dtype, types.Integer):
        return (builder.sext if target.dtype == types.int64 else builder.trunc)(value, vector)
    if isinstance(kind.dtype, types.Integer):
        return (builder.sitofp if kind.dtype.signed else builder.uitofp)(value, vector)
    if isinstance(target.dtype, types.Integer):
        return builder.fptosi(value, vector)
    return (builder.fpext if target.dtype == types.float64 else builder.fptrunc)(value, vector)


lower_cast(types.Number, LanesType)(
    lambda context, builder, kind, target, value: as_lanes(context, builder, value, kind, target)
)


def _width(*kinds: Any) -> int:
    return max((kind.width for kind in kinds if isinstance(kind, LanesType | MaskType)), default=WIDTH)


def _common(*kinds: Any) -> LanesType:
    """Scalars take the lanes' type, and mixed lanes the wider of theirs, as in C. Scalar ints alone give int32."""
    order = [types.int32, types.uint32, types.int64, types.float32, types.float64]
    dtypes = [kind.dtype for kind in kinds if isinstance(kind, LanesType)] or [k for k in kinds if k in order[-2:]]
    return LanesType(max(dtypes or [types.int32], key=order.index), _width(*kinds))


def _define(operators: list[Any], emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, LanesType) or isinstance(b, LanesType):
            return MaskType(_width(a, b)) if compares else _common(a, b)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        a, b = (as_lanes(context, builder, *operand, kind) for operand in zip(values, signature.args, strict=True))
        return emit(builder, kind.dtype, a, b)

    for op in operators:
        type_callable(op)(lambda context: typer)
        for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(op, *operands)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, "f" + name)(a, b, flags=("contract",))
        return getattr(builder, name)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
        return _mask_of(builder, compare(symbol, a, b))

    return emit


def _mask_of(builder: Any, truths: Any) -> Any:
    """A wide mask is hidden from LLVM, which would narrow it to one bit a lane and repack it at every branch."""
    if AVX512:
        return truths
    ints, floats = int_vector(truths.type.count), ir.VectorType(ir.FloatType(), truths.type.count)
    wide = builder.bitcast(builder.sext(truths, ints), floats)
    return builder.bitcast(_call(builder, f"llvm.arithmetic.fence.v{floats.count}f32", wide), ints)


def _call(builder: Any, name: str, vector: Any) -> Any:
    """One of LLVM's functions that keep their argument's type."""
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector.type, [vector.type]), name)
    return builder.call(function, [vector])


def truths_of(builder: Any, mask: Any) -> Any:
    """Undoes `_mask_of`."""
    return builder.icmp_signed("<", mask, mask.type(None))


def _define_operators() -> None:
    for name in ("add", "sub", "mul"):
        _define([getattr(operator, name), getattr(operator, "i" + name)], _arithmetic(name))
    for name, instruction in (("truediv", "div"), ("floordiv", "udiv"), ("xor", "xor"), ("lshift", "shl")):
        _define([getattr(operator, name)], _arithmetic(instruction))
    for name in ("and_", "or_"):
        _define([getattr(operator, name)], _arithmetic(name))
    _define([operator.rshift], lambda builder, dtype, a, b: (builder.ashr if dtype.signed else builder.lshr)(a, b))
    for name, symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
        _define([getattr(operator, name)], _comparison(symbol), compares=True)
    for op in (operator.and_, operator.or_):
        type_callable(op)(lambda context: lambda a, b: a if isinstance(a, MaskType) and a == b else None)
        lower_builtin(op, MaskType, MaskType)(
            lambda context, builder, signature, masks, op=op: getattr(builder, op.__name__)(*masks)
        )


_define_operators()


def _scalar(dtype: types.Number) -> types.Number:
    """Ints are as wide as their sums, or Numba would compile a function for each mix of widths."""
    return types.intp if dtype == types.int32 else dtype


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def typer(memory: Any, index: Any) -> Any:
        if isinstance(memory, TableType):
            return LanesType(memory.dtype, index.width) if isinstance(index, LanesType) else _scalar(memory.dtype)
        return LanesType(memory.dtype, memory.width) if isinstance(memory, ColumnType) else None

    return typer


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    return lambda column, index, value: types.none if isinstance(column, ColumnType) else None


def cell_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # An empty "convergent" call stops LLVM from unrolling loops of unknown length. Ours are short, and already wide.
    nothing = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "llvm.sideeffect")
    builder.call(nothing, [], attrs=("convergent",))
    kind = signature.args[0]
    column = cgutils.create_struct_proxy(kind)(context, builder, value=values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    address = builder.gep(column.first, [builder.mul(index, column.pitch)])
    return builder.bitcast(address, context.get_value_type(LanesType(kind.dtype, kind.width)).as_pointer())


@lower_builtin(operator.getitem, ColumnType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(cell_address(context, builder, signature, values), align=4)


@lower_builtin(operator.setitem, ColumnType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = signature.args[0]
    lanes = as_lanes(context, builder, values[2], signature.args[2], LanesType(column.dtype, column.width))
    builder.store(lanes, cell_address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


def each_lane(builder: Any, lanes: Any) -> Callable[[Any], Any]:
    """Reads them through memory, which is faster than out of registers. The empty assembly keeps LLVM to that."""
    memory = builder.bitcast(cgutils.alloca_once_value(builder, lanes), lanes.type.element.as_pointer())
    builder.asm(ir.FunctionType(ir.VoidType(), [memory.type]), "", "r,~{memory}", [memory], side_effect=True)
    return lambda lane: builder.load(builder.gep(memory, [INT32(lane) if isinstance(lane, int) else lane]))


def _gathered(builder: Any, table: Any, indices: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(table.type.pointee, indices.type.count), ir.Undefined)
    for lane, index in enumerate(map(each_lane(builder, indices), range(indices.type.count))):
        lanes = builder.insert_element(lanes, builder.load(builder.gep(table, [index])), INT32(lane))
    return lanes


@lower_builtin(operator.getitem, TableType, types.Integer)
def _look_up(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = builder.load(builder.gep(values[0], [values[1]]))
    number.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it can leave a loop
    return context.cast(builder, number, signature.args[0].dtype, signature.return_type)


@lower_builtin(operator.getitem, TableType, LanesType)
def _gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _gathered(builder, *values)


@lower_builtin(operator.getitem, ColumnType, LanesType)
def _read_own(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=values[0])
    pitch = as_lanes(context, builder, column.pitch, types.intp, signature.args[1])
    places = builder.add(builder.mul(values[1], pitch), pitch.type(list(map(INT32, range(pitch.type.count)))))
    return _gathered(builder, column.first, places)


@intrinsic(prefer_literal=True)
def where(typing: Any, mask: Mask, a: Lanes, b: Lanes) -> Lanes:
    """`a` in the rows of the mask, and `b` in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        first, second = (as_lanes(context, builder, values[i], signature.args[i], kind) for i in (1, 2))
        bits = ir.VectorType(ir.IntType(kind.dtype.bitwidth), kind.width)
        ones = values[0] if AVX512 or bits == values[0].type else builder.sext(values[0], bits)
        if AVX512 or 0 not in (getattr(a, "literal_value", None), getattr(b, "literal_value", None)):
            return builder.select(truths_of(builder, ones), first, second)
        halves = (
            builder.and_(ones, builder.bitcast(first, bits)),
            builder.and_(builder.not_(ones), builder.bitcast(second, bits)),
        )
        return builder.bitcast(builder.or_(*halves), first.type)

    return _common(mask, a, b)(mask, a, b), emit


def _extreme(symbol: str) -> Any:
    def extreme(typing: Any, a: Lanes, b: Lanes) -> Lanes:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = signature.return_type
            pair = [as_lanes(context, builder, *operand, kind) for operand in zip(values, (a, b), strict=True)]
            compare = builder.fcmp_ordered if isinstance(kind.dtype, types.Float) else builder.icmp_signed
            return builder.select(compare(symbol, pair[1], pair[0]), pair[1], pair[0])

        return _common(a, b)(a, b), emit

    return intrinsic(extreme)


larger, smaller = _extreme(">"), _extreme("<")
"""Of two numbers. If either is NaN, the first."""


@intrinsic
def as_bits(typing: Any, mask: Mask) -> Any:
    """An int with a bit for each row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(truths_of(builder, values[0]), ir.IntType(mask.width))

    return types.Integer.from_bitwidth(mask.width)(mask), emit


@intrinsic
def as_mask(typing: Any, bits: Any) -> Mask:
    """Undoes `as_bits`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _mask_of(builder, builder.bitcast(values[0], ir.VectorType(ir.IntType(1), bits.bitwidth)))

    return MaskType(bits.bitwidth)(bits), emit


@intrinsic
def has_bit(typing: Any, word: Lanes, position: Lanes) -> Mask:
    """Whether bit `position`, from 0 to 31, is set in the word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        top = ir.Constant(values[1].type, 31)
        bits = as_lanes(context, builder, values[0], word, position)
        return _mask_of(builder, truths_of(builder, builder.shl(bits, builder.sub(top, values[1]))))

    return MaskType(position.width)(word, position), emit


@intrinsic
def count_bits(typing: Any, words: Lanes) -> Lanes:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.ctpop.v{words.width}i32", values[0])

    return words(words), emit


def _conversion(dtype: types.Number) -> Any:
    def convert(typing: Any, value: Lanes) -> Lanes:
        kind = LanesType(dtype, _width(value))
        return kind(value), lambda context, builder, _, values: as_lanes(context, builder, values[0], value, kind)

    return intrinsic(convert)


as_int32, as_uint32, as_float32, as_float64 = map(
    _conversion, (types.int32, types.uint32, types.float32, types.float64)
)


@vectorized
def magnitude(x: Lanes) -> Lanes:
    return larger(x, 0 - x)


@vectorized
def wrapped_sum(a: Lanes, b: Lanes) -> Lanes:
    """Of int32s. Here every sum wraps around, but C leaves that undefined."""
    return a + b
