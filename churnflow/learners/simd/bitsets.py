"""Sets of up to 1,024 rows, which a kernel handles as single values, with ^, &, |, << and >>.

A table of them is an array of (sets, WORDS) uint16. Row r is bit r // WORDS of word r % WORDS.
"""

import operator
from typing import Any

from numba import types

from churnflow.learners.simd.vectors import (
    Function,
    Memory,
    Vector,
    define_operator,
    operation,
    repeated,
)

WORDS, BITS = 64, 16
ROWS = WORDS * BITS

SET = Vector(types.uint16, WORDS)


@operation(lambda table, _: SET(table, types.intp))
def get(builder: Any, table: Memory, place: Any) -> Any:
    """The set at this `place` of the table."""
    return builder.load(table.indexed(place, WORDS), align=2)


@operation(lambda table, *_: types.void(table, types.intp, SET))
def put(builder: Any, table: Memory, place: Any, rows: Any) -> None:
    """Write the set `rows` to this `place` of the table."""
    builder.store(rows, table.indexed(place, WORDS), align=2)


def _word_by_word(symbol: Function, instruction: str) -> None:
    """Make an operator work on a set and another set, or a number that serves every word."""

    @operation(lambda _, right: SET(SET, SET if right == SET else types.uint16))
    def apply(builder: Any, left: Any, right: Any) -> Any:
        right = right if right.type == left.type else repeated(builder, right, WORDS)
        return getattr(builder, instruction)(left, right)

    define_operator(symbol, apply)


_word_by_word(operator.xor, "xor")
_word_by_word(operator.and_, "and_")
_word_by_word(operator.or_, "or_")
_word_by_word(operator.lshift, "shl")
_word_by_word(operator.rshift, "lshr")
