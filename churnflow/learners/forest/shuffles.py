"""Vector operations on codes and row numbers, in portable LLVM. None of them checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from churnflow.learners.forest.lanes import (
    INDEX,
    INDICES,
    LANES,
    VECTOR,
    WIDTH,
    address,
    operation,
    repeated,
    row_address,
)

ROWS_AT_ONCE = 4
"""Rows of WIDTH bytes that fill a register."""

PIECE = 16
"""The bytes that one instruction can pick from."""


def _pick(builder: Any, items: Any, places: Any) -> Any:
    """`items[places]`. LLVM knows this pattern, and makes one instruction of it."""
    picked = items
    for lane in map(INDEX, range(items.type.count)):
        item = builder.extract_element(
            items, builder.zext(builder.extract_element(places, lane), INDEX)
        )
        picked = builder.insert_element(picked, item, lane)
    return picked


def _fill(builder: Any, word: Any, register: Any) -> Any:
    """Eight bytes of any type, ROWS_AT_ONCE times over."""
    words = repeated(builder, builder.bitcast(word, ir.IntType(64)), ROWS_AT_ONCE)
    return builder.bitcast(words, register)


def _stretch(builder: Any, items: Any, first: int, count: int) -> Any:
    """`items[first : first + count]`."""
    places = ir.VectorType(INDEX, count)(list(range(first, first + count)))
    return builder.shuffle_vector(items, items, places)


@operation
def bits_up_to(_: Any, codes: Any, first: Any, shift: Any, limit: Any) -> Any:
    """Bit i is set if `codes[first + i] - shift <= limit`, all as bytes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(address(context, builder, codes, *values[:2]), align=1)
        shifts, limits = (repeated(builder, value) for value in values[2:])
        passed = builder.icmp_unsigned("<=", builder.sub(loaded, shifts), limits)
        return builder.zext(builder.bitcast(passed, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(codes, types.intp, types.uint8, types.uint8), emit


@operation
def copy_in_order(
    _: Any, source: Any, first: Any, orders: Any, order: Any, target: Any, to: Any
) -> Any:
    """`target[to : to + WIDTH] = source[first + orders[order]]`, with `orders` of uint8."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        items = builder.load(address(context, builder, source, *values[:2]), align=1)
        picks = builder.load(row_address(context, builder, orders, *values[2:4]), align=1)
        ordered = _pick(builder, items, builder.zext(picks, INDICES))
        builder.store(ordered, address(context, builder, target, *values[4:]), align=1)

    return types.none(source, types.intp, orders, types.intp, target, types.intp), emit


@operation
def pick_bytes(_: Any, cells: Any, first: Any, places: Any, target: Any, to: Any) -> Any:
    """`target[to : to + PIECE] = cells[first + places]`, for uint8 places under two PIECEs."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = address(context, builder, cells, *values[:2], count=PIECE)
        picks = builder.load(
            address(context, builder, places, values[2], INDEX(0), count=PIECE), align=1
        )
        within = builder.and_(picks, picks.type(PIECE - 1))
        one, two = (
            _pick(builder, builder.load(builder.gep(start, [INDEX(piece)]), align=1), within)
            for piece in range(2)
        )
        picked = builder.select(builder.icmp_unsigned("==", picks, within), one, two)
        builder.store(picked, address(context, builder, target, *values[3:], count=PIECE), align=1)

    return types.none(cells, types.intp, places, target, types.intp), emit


@operation
def prefetch(_: Any, cells: Any, position: Any) -> Any:
    """Start loading `cells[position]` into the cache."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        cell = address(context, builder, cells, *values, count=1)
        signature = ir.FunctionType(ir.VoidType(), [cell.type, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = INDEX(0), INDEX(3), INDEX(1)
        builder.call(function, [cell, for_reading, keep_close, as_data])

    return types.none(cells, types.intp), emit


@operation
def sum_up_to(_: Any, codes: Any, first: Any, draws: Any, start: Any, stop: Any) -> Any:
    """For each of ROWS_AT_ONCE rows of `codes` from `first` on, lane by lane, the sum of the
    `draws` of those rows from `start` to `stop` whose code is no higher. Sums are bytes."""
    result = types.UniTuple(LANES, ROWS_AT_ONCE)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cuts = builder.load(
            row_address(context, builder, codes, *values[:2], rows=ROWS_AT_ONCE), align=1
        )
        sums = cgutils.alloca_once_value(builder, cuts.type(None))
        with cgutils.for_range_slice(builder, *values[3:], values[3].type(1)) as (position, _):
            row = builder.load(row_address(context, builder, codes, values[0], position), align=1)
            rows = _fill(builder, row, cuts.type)
            drawn = builder.load(address(context, builder, draws, values[2], position, count=1))
            added = _fill(builder, drawn, cuts.type)
            added = builder.select(builder.icmp_unsigned("<=", rows, cuts), added, cuts.type(None))
            builder.store(builder.add(builder.load(sums), added), sums)
        parts = [
            builder.uitofp(_stretch(builder, builder.load(sums), row * WIDTH, WIDTH), VECTOR)
            for row in range(ROWS_AT_ONCE)
        ]
        return context.make_tuple(builder, result, parts)

    return result(codes, types.intp, draws, types.intp, types.intp), emit
