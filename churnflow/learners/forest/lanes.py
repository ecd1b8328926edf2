"""Eight floats that a kernel handles as one value, so that it scores eight features at once.

This is LLVM's portable vector type: one register with AVX2, two with SSE or NEON. Arithmetic
works lane by lane, and each lane's result is exactly what scalar code would give.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from churnflow.arrays import Array

WIDTH = 8
CACHE_LINE = 64

Lanes: TypeAlias = Any
Operation: TypeAlias = Callable[..., Any]

VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
INDEX = ir.IntType(32)
INDICES = ir.VectorType(INDEX, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


register_model(_LanesType)(_LanesModel)
LANES = _LanesType()


def aligned_zeros(rows: int, dtype: type[np.generic]) -> Array:
    """A flat array of rows of WIDTH items, none of which straddles two cache lines."""
    size = rows * WIDTH * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype)


def operation(definition: Operation) -> Operation:
    return cast(Operation, intrinsic(definition))


def address(
    context: Any, builder: Any, kind: Any, array: Any, first: Any, *, count: int = WIDTH
) -> Any:
    """A pointer to `count` items of a C-ordered array, from its `first` item on."""
    data = context.make_array(kind)(context, builder, array).data
    items = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [first]), items.as_pointer())


def row_address(
    context: Any, builder: Any, kind: Any, array: Any, row: Any, *, rows: int = 1
) -> Any:
    """A pointer to rows of an array that is WIDTH wide."""
    return address(
        context, builder, kind, array, builder.mul(row, row.type(WIDTH)), count=rows * WIDTH
    )


def repeated(builder: Any, value: Any, count: int = WIDTH) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INDEX, count)(None))


@operation
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a WIDTH-wide array of float32 or int32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(row_address(context, builder, array, *values), align=1)
        return loaded if array.dtype == types.float32 else builder.sitofp(loaded, VECTOR)

    return LANES(array, types.intp), emit


@operation
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Set a row of a WIDTH-wide array of float32 or int32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        stored = values[2] if array.dtype == types.float32 else builder.fptosi(values[2], INDICES)
        builder.store(stored, row_address(context, builder, array, *values[:2]), align=4)

    return types.none(array, types.intp, LANES), emit


@operation
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return repeated(builder, values[0])

    return LANES(types.float32), emit


@operation
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane and without a branch."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return LANES(LANES, LANES, LANES, LANES), emit


@operation
def any_less(_: Any, left: Any, right: Any) -> Any:
    """Whether `left < right` in some lane."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(LANES, LANES), emit


@operation
def lane_of(_: Any, lanes: Any, lane: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(LANES, types.intp), emit


def _define_arithmetic(instruction: str, *symbols: Operation) -> None:
    @operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return LANES(LANES, LANES), emit

    def choose(left: Any, right: Any) -> Operation | None:
        def on_lanes(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_lanes if left == right == LANES else None

    for symbol in symbols:
        overload(symbol)(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
