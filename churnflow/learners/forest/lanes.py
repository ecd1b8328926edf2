"""Eight floats that a kernel handles as one value, so that it scores eight features at once.

They take one register with AVX2, and two with SSE or NEON. Arithmetic works lane by lane.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from churnflow.arrays import Array
from churnflow.kernels import INDEX, Vector, operation, repeated

WIDTH = 8
CACHE_LINE = 64

Lanes: TypeAlias = Any

LANES = Vector(types.float32, WIDTH)
VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
INDICES = ir.VectorType(INDEX, WIDTH)


def aligned_zeros(rows: int, dtype: type[np.generic]) -> Array:
    """A flat array of rows of WIDTH items, none of which straddles two cache lines."""
    size = rows * WIDTH * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype)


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
        return repeated(builder, values[0], WIDTH)

    return LANES(types.float32), emit


@operation
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane and without a branch."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return LANES(LANES, LANES, LANES, LANES), emit


@operation
def largest(_: Any, lanes: Any) -> Any:
    """The highest of lanes that hold whole numbers."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        signature = ir.FunctionType(INDEX, [INDICES])
        name = f"llvm.vector.reduce.smax.v{WIDTH}i32"
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, [builder.fptosi(values[0], INDICES)])

    return types.int32(LANES), emit


@operation
def lane_of(_: Any, lanes: Any, lane: Any) -> Any:
    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(LANES, types.intp), emit
