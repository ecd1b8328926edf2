"""Vector operations on the forest's one-byte codes and its row numbers.

A row of WIDTH codes is held as one int64 word.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.types import UniTuple, int64, intp, uint8, void

from churnflow.learners.simd.vectors import (
    INDEX,
    LANES,
    WIDTH,
    Memory,
    as_index,
    extract,
    operation,
    repeated,
)

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)

ROWS_AT_ONCE = 4
"""So many rows of WIDTH bytes fill a register."""

PIECE = 16
"""One instruction can pick from so many bytes."""


def _bytes_at(words: Memory, first: Any, count: int) -> Any:
    """A pointer to the bytes of `count` words."""
    kind = ir.VectorType(ir.IntType(8), count * WIDTH)
    return words.builder.bitcast(words.at(first, count), kind.as_pointer())


def _pick(builder: Any, items: Any, places: Any) -> Any:
    """`items[places]`. LLVM knows this pattern, and makes one instruction of it."""
    picked = items
    for lane in map(INDEX, range(items.type.count)):
        place = builder.zext(builder.extract_element(places, lane), INDEX)
        picked = builder.insert_element(picked, builder.extract_element(items, place), lane)
    return picked


def _fill(builder: Any, word: Any, register: Any) -> Any:
    """A register with the eight bytes of `word`, ROWS_AT_ONCE times over."""
    words = repeated(builder, builder.bitcast(word, ir.IntType(64)), ROWS_AT_ONCE)
    return builder.bitcast(words, register)


def _rows(builder: Any, register: Any) -> list[Any]:
    """A register's ROWS_AT_ONCE rows of WIDTH bytes."""
    return [extract(builder, register, row * WIDTH, WIDTH) for row in range(ROWS_AT_ONCE)]


def _extreme(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    """The lower ("<") or the higher (">") byte in each lane."""
    return builder.select(builder.icmp_unsigned(comparison, left, right), left, right)


@operation(lambda codes, *_: int64(codes, intp, uint8, uint8))
def bits_up_to(builder: Any, codes: Memory, first: Any, shift: Any, limit: Any) -> Any:
    """A mask whose bit i is set if `codes[first + i] - shift <= limit`, all as bytes."""
    shifted = builder.sub(builder.load(codes.at(first), align=1), repeated(builder, shift, WIDTH))
    passed = builder.icmp_unsigned("<=", shifted, repeated(builder, limit, WIDTH))
    return builder.zext(builder.bitcast(passed, ir.IntType(WIDTH)), ir.IntType(64))


@operation(lambda *kinds: void(*map(as_index, kinds)))
def copy_in_order(
    builder: Any, source: Memory, first: Any, orders: Memory, order: Any, target: Memory, to: Any
) -> None:
    """`target[to : to + WIDTH] = source[first + orders[order]]`, with `orders` of uint8."""
    items = builder.load(source.at(first), align=1)
    picks = builder.load(orders.indexed(order, WIDTH), align=1)
    ordered = _pick(builder, items, builder.zext(picks, ir.VectorType(INDEX, WIDTH)))
    builder.store(ordered, target.at(to), align=1)


@operation(lambda *kinds: void(*map(as_index, kinds)))
def pick_bytes(
    builder: Any, cells: Memory, firsts: Any, places: Memory, target: Memory, to: Any
) -> None:
    """Rows `to`, `to + 1` ... of `target` become `cells[first + places]` for each of `firsts`.

    The places are uint8, and under two PIECEs. The row after the last is overwritten too.
    """
    picks = builder.load(places.at(INDEX(0), PIECE), align=1)
    # Pick from both pieces of the row, and then take each byte from the piece that has it.
    within = builder.and_(picks, picks.type(PIECE - 1))
    in_first_piece = builder.icmp_unsigned("==", picks, within)
    for offset, first in enumerate(cgutils.unpack_tuple(builder, firsts)):
        pieces = (builder.gep(cells.at(first, PIECE), [INDEX(piece)]) for piece in range(2))
        low, high = (_pick(builder, builder.load(piece, align=1), within) for piece in pieces)
        end = _bytes_at(target, builder.add(to, to.type(offset)), PIECE // WIDTH)
        builder.store(builder.select(in_first_piece, low, high), end, align=1)


@operation(lambda codes, _: UniTuple(LANES, 2)(codes, intp))
def code_range(builder: Any, codes: Memory, blocks: Any) -> Any:
    """Each lane's lowest and highest code, in `blocks` times ROWS_AT_ONCE rows."""
    start = _bytes_at(codes, INDEX(0), ROWS_AT_ONCE)
    # A variable that changes in a loop needs a place in memory. LLVM moves it to a register.
    ends = {sign: cgutils.alloca_once_value(builder, builder.load(start, align=1)) for sign in "<>"}
    with cgutils.for_range(builder, blocks) as loop:
        block = builder.load(builder.gep(start, [loop.index]), align=1)
        for sign, end in ends.items():
            builder.store(_extreme(builder, sign, builder.load(end), block), end)
    folded = [
        reduce(partial(_extreme, builder, sign), _rows(builder, builder.load(end)))
        for sign, end in ends.items()
    ]
    return cgutils.pack_array(builder, [builder.uitofp(row, FLOATS) for row in folded])


@operation(lambda *kinds: UniTuple(LANES, ROWS_AT_ONCE)(*map(as_index, kinds)))
def sum_up_to(
    builder: Any, cuts: Memory, first: Any, codes: Memory, draws: Memory, start: Any, stop: Any
) -> Any:
    """The draws on the left of ROWS_AT_ONCE cuts, from the `first` on, in each lane.

    Those are the `draws` of the rows from `start` to `stop` whose code is no higher than the cut.
    They are added up as bytes, so their total must be under 256.
    """
    limits = builder.load(_bytes_at(cuts, first, ROWS_AT_ONCE), align=1)
    sums = cgutils.alloca_once_value(builder, limits.type(None))
    with cgutils.for_range_slice(builder, start, stop, start.type(1)) as (position, _):
        row = _fill(builder, builder.load(codes.at(position, 1)), limits.type)
        drawn = _fill(builder, builder.load(draws.at(position, 1)), limits.type)
        added = builder.select(builder.icmp_unsigned("<=", row, limits), drawn, limits.type(None))
        builder.store(builder.add(builder.load(sums), added), sums)
    rows = _rows(builder, builder.load(sums))
    return cgutils.pack_array(builder, [builder.uitofp(row, FLOATS) for row in rows])
