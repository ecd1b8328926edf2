"""Sets of up to 512 rows, which a kernel handles as single values, with ^, &, << and >>.

A table of them is an array of (sets, WORDS) uint16. Row r is bit r // WORDS of word r % WORDS.
"""

import operator
from typing import Any

from numba import types
from numba.extending import overload

from churnflow.learners.simd.vectors import Function, Memory, Vector, operation, repeated

WORDS, BITS = 32, 16
ROWS = WORDS * BITS

SET = Vector(types.uint16, WORDS)


@operation(lambda table, _: SET(table, types.intp))
def get(builder: Any, table: Memory, place: Any) -> Any:
    return builder.load(table.indexed(place, WORDS), align=2)


@operation(lambda table, *_: types.void(table, types.intp, SET))
def put(builder: Any, table: Memory, place: Any, rows: Any) -> None:
    builder.store(rows, table.indexed(place, WORDS), align=2)


def _word_by_word(symbol: Function, instruction: str) -> None:
    @operation(lambda _, right: SET(SET, SET if right == SET else types.uint16))
    def apply(builder: Any, left: Any, right: Any) -> Any:
        right = right if right.type == left.type else repeated(builder, right, WORDS)
        return getattr(builder, instruction)(left, right)

    def for_sets(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == SET else None

    overload(symbol, strict=False)(for_sets)


_word_by_word(operator.xor, "xor")
_word_by_word(operator.and_, "and_")
_word_by_word(operator.lshift, "shl")
_word_by_word(operator.rshift, "lshr")
