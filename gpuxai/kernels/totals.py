"""The lane code's ways to add to tables that all rows share, and to add up from them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuxai.kernels.lanes import (
    INT32,
    Column,
    Lanes,
    LanesType,
    Mask,
    MaskType,
    Table,
    as_lanes,
    cell_address,
    each_lane,
    truths_of,
)

RECORD = 8


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any], size: int) -> Any:
    """Combine a vector's halves until `size` lanes are left."""
    while (half := lanes.type.count // 2) >= size:
        picks = (ir.Constant(ir.VectorType(INT32, half), list(range(at, at + half))) for at in (0, half))
        lanes = combine(*(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
    return lanes


@intrinsic
def add_total(typing: Any, totals: Table, index: int, amounts: Lanes) -> Any:
    """Add all rows' amounts to one float64 total."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = as_lanes(context, builder, values[2], amounts, LanesType(types.float64, amounts.width))
        total = _fold(builder, lanes, builder.fadd, 1)
        _add_at(builder, values[0], values[1], builder.extract_element(total, INT32(0)))

    return types.void(totals, index, amounts), emit


@intrinsic
def add_count(typing: Any, totals: Table, index: int, counts: Lanes | Mask, each: float) -> Any:
    """The same for amounts that are some count of `each`, which is quicker. A row of a mask counts 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(counts, MaskType):
            count = builder.ctpop(builder.bitcast(truths_of(builder, values[2]), ir.IntType(counts.width)))
        else:
            count = builder.extract_element(_fold(builder, values[2], builder.add, 1), INT32(0))
        _add_at(builder, values[0], values[1], builder.fmul(builder.sitofp(count, ir.DoubleType()), values[3]))

    return types.void(totals, index, counts, types.float64), emit


@intrinsic
def append_each(typing: Any, items: Table, lists: int, sizes: Table, index: int, rows: int, numbers: Lanes) -> Any:
    """Add the numbers of some rows, given as bits, to one of several lists whose items are interleaved."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, size = builder.gep(values[0], [values[3]]), builder.gep(values[2], [values[3]])
        word, before = ir.IntType(numbers.width), builder.load(size)
        rest = cgutils.alloca_once_value(builder, builder.trunc(values[4], word))
        number, count = each_lane(builder, values[5]), builder.trunc(builder.ctpop(builder.load(rest)), INT32)
        with cgutils.for_range(builder, count) as loop:
            bits = builder.load(rest)
            lane = builder.cttz(bits, cgutils.true_bit)
            place = builder.mul(builder.sext(builder.add(before, loop.index), values[1].type), values[1])
            builder.store(number(lane), builder.gep(first, [place]))
            builder.store(builder.and_(bits, builder.sub(bits, word(1))), rest)
        builder.store(builder.add(before, count), size)

    return types.void(items, lists, sizes, index, types.int64, numbers), emit


@intrinsic
def add_each(typing: Any, totals: Table, indices: Lanes, amounts: Lanes) -> Any:
    """Add each row's amount to the float64 total that the row names."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = as_lanes(context, builder, values[2], amounts, LanesType(types.float64, amounts.width))
        index, amount = each_lane(builder, values[1]), each_lane(builder, lanes)
        for lane in range(indices.width):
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
            return builder.bitcast(
                cell_address(context, builder, types.void(sums, types.int64), [values[4], cell]), pointer
            )

        pointer = ir.VectorType(values[0].type.pointee, RECORD).as_pointer()
        place, targets = each_lane(builder, values[1]), [target(i) for i in range(RECORD)]
        for part in range(starts.width // RECORD):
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
