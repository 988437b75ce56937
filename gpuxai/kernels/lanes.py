"""The language of kernels, and its meaning on the CPU.

A kernel is a plain function for one *lane*. Here a lane is a SIMD vector of WIDTH rows, which LLVM
lowers to whatever the processor has. In `cuda.py` it is one thread of a warp.

    Lanes    a number per row: arithmetic, bit operators and comparisons, with lanes or scalars
    Mask     a truth value per row: `&`, `|`, `where` and `any_lane`
    Column   lanes in memory: `column[i]` reads or writes cell i of every row, and `column[lanes]` reads its own
    Table    numbers shared by all rows: `table[i]` is a scalar and `table[lanes]` a gather
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

WIDTH = 32
RECORD = 8

Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Column: TypeAlias = Any
Table: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

INT32 = ir.IntType(32)
MASK_BITS = ir.VectorType(INT32, WIDTH)


def vectorized(function: Function) -> Function:
    """Mark a function as lane code: a kernel, or a part of one."""
    function.is_lane_code = True  # type: ignore[attr-defined]
    return register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function)


class LanesType(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class ColumnType(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Column({dtype})")


class MaskType(types.Type):
    """All ones or all zeros, in 32 bits a lane."""


MASK = MaskType("Mask")


@register_model(LanesType)
def _lanes_model(manager: Any, kind: LanesType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


@register_model(MaskType)
def _mask_model(manager: Any, kind: MaskType) -> Any:
    return models.PrimitiveModel(manager, kind, MASK_BITS)


@register_model(ColumnType)
def _column_model(manager: Any, kind: ColumnType) -> Any:
    return models.StructModel(manager, kind, [("first", types.CPointer(kind.dtype)), ("pitch", types.intp)])


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, target: LanesType) -> Any:
    """Spread a scalar over the lanes, or convert lanes to another number type."""
    vector = context.get_value_type(target)
    if not isinstance(kind, LanesType):
        scalar = context.cast(builder, value, kind, target.dtype)
        first = builder.insert_element(ir.Constant(vector, ir.Undefined), scalar, INT32(0))
        return builder.shuffle_vector(first, first, ir.Constant(MASK_BITS, None))
    if value.type == vector:
        return value
    if isinstance(kind.dtype, types.Integer) and isinstance(target.dtype, types.Integer):
        return (builder.sext if target.dtype == types.int64 else builder.trunc)(value, vector)
    if isinstance(kind.dtype, types.Integer):
        return (builder.sitofp if kind.dtype.signed else builder.uitofp)(value, vector)
    if isinstance(target.dtype, types.Integer):
        return builder.fptosi(value, vector)
    return (builder.fpext if target.dtype == types.float64 else builder.fptrunc)(value, vector)


def _common(*kinds: Any) -> LanesType:
    """Scalars take the lanes' type, and mixed lanes the wider of theirs, as in C."""
    order = [types.int32, types.uint32, types.int64, types.float32, types.float64]
    dtypes = [kind.dtype for kind in kinds if isinstance(kind, LanesType)] or [k for k in kinds if k in order]
    return LanesType(max(dtypes or [types.int32], key=order.index))


def _define(operators: list[Any], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(a: Any, b: Any) -> Any:
        return (result or _common(a, b)) if isinstance(a, LanesType) or isinstance(b, LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        a, b = (_as_lanes(context, builder, *operand, kind) for operand in zip(values, signature.args, strict=True))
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
        return _opaque(builder, builder.sext(compare(symbol, a, b), MASK_BITS))

    return emit


def _opaque(builder: Any, mask: Any) -> Any:
    """The same mask, hidden from LLVM, which would narrow it to one bit a lane and repack it at every branch."""
    floats = ir.VectorType(ir.FloatType(), WIDTH)
    name = f"llvm.arithmetic.fence.v{WIDTH}f32"
    fence = cgutils.get_or_insert_function(builder.module, ir.FunctionType(floats, [floats]), name)
    return builder.bitcast(builder.call(fence, [builder.bitcast(mask, floats)]), MASK_BITS)


def _define_operators() -> None:
    for name in ("add", "sub", "mul"):
        _define([getattr(operator, name), getattr(operator, "i" + name)], _arithmetic(name))
    for name, instruction in (("truediv", "div"), ("floordiv", "udiv"), ("xor", "xor"), ("lshift", "shl")):
        _define([getattr(operator, name)], _arithmetic(instruction))
    for name in ("and_", "or_"):
        _define([getattr(operator, name)], _arithmetic(name))
    _define([operator.rshift], lambda builder, dtype, a, b: (builder.ashr if dtype.signed else builder.lshr)(a, b))
    for name, symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
        _define([getattr(operator, name)], _comparison(symbol), MASK)
    for op in (operator.and_, operator.or_):
        type_callable(op)(lambda context: lambda a, b: MASK if a == b == MASK else None)
        lower_builtin(op, MaskType, MaskType)(
            lambda context, builder, signature, masks, op=op: getattr(builder, op.__name__)(*masks)
        )


_define_operators()


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def typer(memory: Any, index: Any) -> Any:
        gather = isinstance(memory, types.CPointer) and isinstance(index, LanesType)
        return LanesType(memory.dtype) if gather or isinstance(memory, ColumnType) else None

    return typer


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    return lambda column, index, value: types.none if isinstance(column, ColumnType) else None


def _cell(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    column = cgutils.create_struct_proxy(kind)(context, builder, value=values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    address = builder.gep(column.first, [builder.mul(index, column.pitch)])
    return builder.bitcast(address, context.get_value_type(LanesType(kind.dtype)).as_pointer())


@lower_builtin(operator.getitem, ColumnType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_cell(context, builder, signature, values), align=4)


@lower_builtin(operator.setitem, ColumnType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = _as_lanes(context, builder, values[2], signature.args[2], LanesType(signature.args[0].dtype))
    builder.store(lanes, _cell(context, builder, signature, values), align=4)
    # An empty "convergent" call stops LLVM from unrolling loops of unknown length. Ours are short, and already wide.
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "")
    builder.call(nothing, [], attrs=("convergent", "readnone", "nounwind"))
    return context.get_dummy_value()


def _each_lane(builder: Any, lanes: Any) -> Callable[[int], Any]:
    """Reads them through memory, which is faster than out of registers. The empty assembly keeps LLVM to that."""
    memory = builder.bitcast(cgutils.alloca_once_value(builder, lanes), lanes.type.element.as_pointer())
    builder.asm(ir.FunctionType(ir.VoidType(), [memory.type]), "", "r,~{memory}", [memory], side_effect=True)
    return lambda lane: builder.load(builder.gep(memory, [INT32(lane)]))


def _gathered(builder: Any, table: Any, indices: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(table.type.pointee, WIDTH), ir.Undefined)
    for lane, index in enumerate(map(_each_lane(builder, indices), range(WIDTH))):
        lanes = builder.insert_element(lanes, builder.load(builder.gep(table, [index])), INT32(lane))
    return lanes


@lower_builtin(operator.getitem, types.CPointer, LanesType)
def _gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _gathered(builder, *values)


@lower_builtin(operator.getitem, ColumnType, LanesType)
def _read_own(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=values[0])
    pitch = _as_lanes(context, builder, column.pitch, types.intp, LanesType(types.int32))
    places = builder.add(builder.mul(values[1], pitch), ir.Constant(MASK_BITS, list(map(INT32, range(WIDTH)))))
    return _gathered(builder, column.first, places)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any], size: int) -> Any:
    """Combine a vector's halves until `size` lanes are left."""
    while (half := lanes.type.count // 2) >= size:
        picks = (ir.Constant(ir.VectorType(INT32, half), list(range(at, at + half))) for at in (0, half))
        lanes = combine(*(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
    return lanes


@intrinsic(prefer_literal=True)
def where(typing: Any, mask: Mask, a: Lanes, b: Lanes) -> Lanes:
    """`a` in the rows of the mask, and `b` in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        first, second = (_as_lanes(context, builder, values[i], signature.args[i], kind) for i in (1, 2))
        bits = ir.VectorType(ir.IntType(kind.dtype.bitwidth), WIDTH)
        ones = values[0] if bits == MASK_BITS else builder.sext(values[0], bits)
        if 0 not in (getattr(a, "literal_value", None), getattr(b, "literal_value", None)):
            return builder.select(builder.icmp_signed("<", ones, ir.Constant(bits, None)), first, second)
        halves = (
            builder.and_(ones, builder.bitcast(first, bits)),
            builder.and_(builder.not_(ones), builder.bitcast(second, bits)),
        )
        return builder.bitcast(builder.or_(*halves), first.type)

    return _common(a, b)(mask, a, b), emit


@intrinsic
def any_lane(typing: Any, mask: Mask) -> Any:
    """Whether the mask holds any row. All rows then take the same branch."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        either = _fold(builder, values[0], builder.or_, 8)
        return builder.icmp_unsigned(
            "!=",
            builder.bitcast(builder.icmp_signed("<", either, ir.Constant(either.type, None)), ir.IntType(8)),
            ir.IntType(8)(0),
        )

    return types.boolean(mask), emit


@intrinsic
def has_bit(typing: Any, word: Lanes, position: Lanes) -> Mask:
    """Whether bit `position`, from 0 to 31, is set in the word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        top = ir.Constant(MASK_BITS, 31)
        bits = _as_lanes(context, builder, values[0], word, position)
        return builder.ashr(builder.shl(bits, builder.sub(top, values[1])), top)

    return MASK(word, position), emit


def _conversion(dtype: types.Number) -> Any:
    def convert(typing: Any, value: Lanes) -> Lanes:
        kind = LanesType(dtype)
        return kind(value), lambda context, builder, _, values: _as_lanes(context, builder, values[0], value, kind)

    return intrinsic(convert)


as_int32, as_uint32, as_float32, as_float64 = map(
    _conversion, (types.int32, types.uint32, types.float32, types.float64)
)


@intrinsic
def add_total(typing: Any, totals: Table, index: int, amounts: Lanes) -> Any:
    """Add all rows' amounts to one float64 total."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _as_lanes(context, builder, values[2], amounts, LanesType(types.float64))
        _add_at(
            builder, values[0], values[1], builder.extract_element(_fold(builder, lanes, builder.fadd, 1), INT32(0))
        )

    return types.void(totals, index, amounts), emit


@intrinsic
def add_each(typing: Any, totals: Table, indices: Lanes, amounts: Lanes) -> Any:
    """Add each row's amount to the float64 total that the row names."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _as_lanes(context, builder, values[2], amounts, LanesType(types.float64))
        index, amount = _each_lane(builder, values[1]), _each_lane(builder, lanes)
        for lane in range(WIDTH):
            _add_at(builder, values[0], index(lane), amount(lane))

    return types.void(totals, indices, amounts), emit


@intrinsic
def add_records(typing: Any, table: Table, starts: Lanes, cells: Table, first: int, sums: Column, offset: int) -> Any:
    """For i below RECORD, sums[offset + cells[first + i]] += table[starts + i]. Far faster than as many gathers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def shuffle(pair: Any, picks: list[int]) -> Any:
            return builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(INT32, RECORD), picks))

        def quarter(address: Any, first: int) -> Any:
            four = ir.VectorType(values[0].type.pointee, 4).as_pointer()
            return builder.load(builder.bitcast(builder.gep(address, [INT32(first)]), four), align=4)

        def transposed(rows: list[Any]) -> list[Any]:
            """Within each half, four by four."""
            woven = [
                [shuffle(pair, [at + skip for at in (0, 8, 1, 9, 4, 12, 5, 13)]) for pair in (rows[:2], rows[2:])]
                for skip in (0, 2)
            ]
            return [
                shuffle(pair, [at + skip for at in (0, 1, 8, 9, 4, 5, 12, 13)]) for pair in woven for skip in (0, 2)
            ]

        def target(i: int) -> Any:
            cell = builder.load(builder.gep(builder.gep(values[2], [values[3]]), [INT32(i)]))
            cell = builder.add(
                builder.sext(cell, ir.IntType(64)), context.cast(builder, values[5], offset, types.int64)
            )
            return builder.bitcast(_cell(context, builder, types.void(sums, types.int64), [values[4], cell]), pointer)

        pointer = ir.VectorType(values[0].type.pointee, RECORD).as_pointer()
        place, targets = _each_lane(builder, values[1]), [target(i) for i in range(RECORD)]
        for part in range(WIDTH // RECORD):
            # Loads put rows i and i + 4 in a vector's halves, so that no shuffle has to cross between those.
            joined = []
            for lane in range(part * RECORD, part * RECORD + 4):
                pair = [builder.gep(values[0], [place(lane + skip)]) for skip in (0, 4)]
                joined.append([shuffle([quarter(own, at) for own in pair], list(range(RECORD))) for at in (0, 4)])
            terms = [term for rows in zip(*joined, strict=True) for term in transposed(list(rows))]
            for whole, amounts in zip(targets, terms, strict=True):
                address = builder.gep(whole, [INT32(part)])
                builder.store(builder.fadd(builder.load(address, align=4), amounts), address, align=4)

    return types.void(table, starts, cells, first, sums, offset), emit


def _add_at(builder: Any, totals: Any, index: Any, amount: Any) -> None:
    address = builder.gep(totals, [index])
    builder.store(builder.fadd(builder.load(address), amount), address)


@intrinsic
def _bits_as_float(typing: Any, bits: Lanes) -> Lanes:
    kind = LanesType(types.float32)
    return kind(bits), lambda context, builder, _, values: builder.bitcast(values[0], context.get_value_type(kind))


_LN2_HIGH = 355 / 512  # few enough bits that its multiples are exact
_LN2_LOW = float(np.log(2)) - _LN2_HIGH


@vectorized
def exp(x: Lanes) -> Lanes:
    """e to the x in float32, to about one unit in the last place, for x from -87 to 88; clamped beyond."""
    y = as_float32(x)
    y = where(y < -87.0, -87.0, where(y > 88.0, 88.0, y))
    biased = as_int32(y * 1.4426950408889634 + 127.5)
    twos = as_float32(biased - 127)
    r = y - twos * _LN2_HIGH - twos * _LN2_LOW
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040))))
    return (1.0 + r * (1.0 + r * (0.5 + r * series))) * _bits_as_float(biased << 23)
