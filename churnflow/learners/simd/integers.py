"""Vector operations on the forest's one-byte codes and its row numbers.

A row of WIDTH codes is held as one int64 word.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from churnflow.learners.simd.vectors import (
    INDEX,
    LANES,
    WIDTH,
    address,
    extract,
    operation,
    repeated,
)

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)

ROWS_AT_ONCE = 4
"""Rows of WIDTH bytes that fill a register."""

PIECE = 16
"""The bytes that one instruction can pick from."""


def _word_address(context: Any, builder: Any, kind: Any, words: Any, first: Any, count: int) -> Any:
    """A pointer to the bytes of `count` words."""
    pointer = address(context, builder, kind, words, first, count=count)
    return builder.bitcast(pointer, ir.VectorType(ir.IntType(8), count * WIDTH).as_pointer())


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


def _rows(builder: Any, register: Any) -> list[Any]:
    """The ROWS_AT_ONCE rows of WIDTH bytes."""
    return [extract(builder, register, row * WIDTH, WIDTH) for row in range(ROWS_AT_ONCE)]


def _extreme(builder: Any, comparison: str, one: Any, two: Any) -> Any:
    return builder.select(builder.icmp_unsigned(comparison, one, two), one, two)


@operation
def bits_up_to(_: Any, codes: Any, first: Any, shift: Any, limit: Any) -> Any:
    """Bit i is set if `codes[first + i] - shift <= limit`, all as bytes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(address(context, builder, codes, *values[:2]), align=1)
        shifts, limits = (repeated(builder, value, WIDTH) for value in values[2:])
        passed = builder.icmp_unsigned("<=", builder.sub(loaded, shifts), limits)
        return builder.zext(builder.bitcast(passed, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(codes, types.intp, types.uint8, types.uint8), generate


@operation
def copy_in_order(
    _: Any, source: Any, first: Any, orders: Any, order: Any, target: Any, to: Any
) -> Any:
    """`target[to : to + WIDTH] = source[first + orders[order]]`, with `orders` of uint8."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        items = builder.load(address(context, builder, source, *values[:2]), align=1)
        row = builder.mul(values[3], values[3].type(WIDTH))
        picks = builder.load(address(context, builder, orders, values[2], row), align=1)
        ordered = _pick(builder, items, builder.zext(picks, ir.VectorType(INDEX, WIDTH)))
        builder.store(ordered, address(context, builder, target, *values[4:]), align=1)

    return types.none(source, types.intp, orders, types.intp, target, types.intp), generate


@operation
def pick_bytes(_: Any, cells: Any, firsts: Any, places: Any, target: Any, to: Any) -> Any:
    """Rows `to`, `to + 1` ... of `target` become `cells[first + places]` for each of `firsts`.

    The places are uint8, and under two PIECEs. The row after the last is overwritten too.
    """

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        picks = builder.load(
            address(context, builder, places, values[2], INDEX(0), count=PIECE), align=1
        )
        within = builder.and_(picks, picks.type(PIECE - 1))
        in_first_piece = builder.icmp_unsigned("==", picks, within)
        for offset, first in enumerate(cgutils.unpack_tuple(builder, values[1])):
            start = address(context, builder, cells, values[0], first, count=PIECE)
            one, two = (
                _pick(builder, builder.load(builder.gep(start, [INDEX(piece)]), align=1), within)
                for piece in range(2)
            )
            row = builder.add(values[4], values[4].type(offset))
            end = _word_address(context, builder, target, values[3], row, PIECE // WIDTH)
            builder.store(builder.select(in_first_piece, one, two), end, align=1)

    return types.none(cells, firsts, places, target, types.intp), generate


@operation
def code_range(_: Any, codes: Any, blocks: Any) -> Any:
    """Each lane's lowest and highest code, in `blocks` times ROWS_AT_ONCE rows."""
    result = types.UniTuple(LANES, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = _word_address(context, builder, codes, values[0], INDEX(0), ROWS_AT_ONCE)
        ends = {
            sign: cgutils.alloca_once_value(builder, builder.load(start, align=1)) for sign in "<>"
        }
        with cgutils.for_range(builder, values[1]) as loop:
            block = builder.load(builder.gep(start, [loop.index]), align=1)
            for sign, end in ends.items():
                builder.store(_extreme(builder, sign, builder.load(end), block), end)
        folded = [
            reduce(partial(_extreme, builder, sign), _rows(builder, builder.load(end)))
            for sign, end in ends.items()
        ]
        return context.make_tuple(builder, result, [builder.uitofp(row, FLOATS) for row in folded])

    return result(codes, types.intp), generate


@operation
def sum_up_to(_: Any, cuts: Any, first: Any, codes: Any, draws: Any, start: Any, stop: Any) -> Any:
    """For each of ROWS_AT_ONCE rows of `cuts` from `first` on, lane by lane, the sum of the
    `draws` of those rows from `start` to `stop` whose code is no higher. Sums are bytes."""
    result = types.UniTuple(LANES, ROWS_AT_ONCE)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        limits = builder.load(
            _word_address(context, builder, cuts, values[0], values[1], ROWS_AT_ONCE), align=1
        )
        sums = cgutils.alloca_once_value(builder, limits.type(None))
        with cgutils.for_range_slice(builder, *values[4:], values[4].type(1)) as (position, _):
            row = builder.load(address(context, builder, codes, values[2], position, count=1))
            passed = builder.icmp_unsigned("<=", _fill(builder, row, limits.type), limits)
            drawn = builder.load(address(context, builder, draws, values[3], position, count=1))
            added = builder.select(passed, _fill(builder, drawn, limits.type), limits.type(None))
            builder.store(builder.add(builder.load(sums), added), sums)
        rows = [builder.uitofp(row, FLOATS) for row in _rows(builder, builder.load(sums))]
        return context.make_tuple(builder, result, rows)

    return result(cuts, types.intp, codes, draws, types.intp, types.intp), generate
