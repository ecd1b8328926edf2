"""Short vectors of floats, which a kernel handles as single values.

Arithmetic works lane by lane. It mixes vectors with scalars, and float32 with float64, as NumPy
does. An `index` into an array is a tuple of positions, or a number that counts whole vectors from
the array's start.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from churnflow.arrays import Array

WIDTH = 8
"""The float32 lanes of one AVX2 register, or of two with SSE or NEON."""

CACHE_LINE = 64
L1, L2 = 3, 2  # LLVM's numbers for the caches that `prefetch` can fill
INDEX = ir.IntType(32)
FUSED = ("contract",)  # lets a product and a sum become one instruction

Lanes: TypeAlias = Any


def aligned(
    shape: tuple[int, ...], dtype: type, allocate: Callable[..., Array] = np.zeros
) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = allocate(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


class Vector(types.Type):
    """The numba type of `lanes` floats."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


register_model(Vector)(_VectorModel)
LANES = Vector(types.float32, WIDTH)


def operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns its signature and its code generator."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typing))


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    """`value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INDEX, lanes)(None))


def extract(builder: Any, vector: Any, first: int, count: int) -> Any:
    """`vector[first : first + count]`."""
    lanes = ir.VectorType(INDEX, count)([*range(first, first + count)])
    return builder.shuffle_vector(vector, vector, lanes)


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def address(
    context: Any, builder: Any, kind: Any, array: Any, first: Any, count: int = WIDTH
) -> Any:
    """A pointer to `count` items of a C-ordered array, from its `first` item on."""
    data = context.make_array(kind)(context, builder, array).data
    items = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [first]), items.as_pointer())


def _indexed(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """A pointer to `count` items, for an operation whose arguments begin `array, index`."""
    (kind, index_kind), (array, index) = signature.args[:2], values[:2]
    if not isinstance(index_kind, types.BaseTuple):
        first = builder.mul(
            context.cast(builder, index, index_kind, types.intp), cgutils.intp_t(count)
        )
        return address(context, builder, kind, array, first, count)
    index = context.cast(builder, index, index_kind, types.UniTuple(types.intp, len(index_kind)))
    array = context.make_array(kind)(context, builder, array)
    item = cgutils.get_item_pointer(
        context, builder, kind, array, cgutils.unpack_tuple(builder, index)
    )
    return builder.bitcast(
        item, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
    )


def converted(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` as a `vector`: a scalar is copied to every lane, a vector changes its type."""
    target = context.get_value_type(vector)
    if not isinstance(kind, Vector):
        return repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
    if isinstance(vector.dtype, types.Integer):
        return builder.fptosi(value, target)
    if kind.dtype.bitwidth < vector.dtype.bitwidth:
        return builder.fpext(value, target)
    return builder.fptrunc(value, target)


def lane_by_lane(instruction: Callable[..., Any], *operators: Any) -> Callable[..., Any]:
    """An operation on a vector and a vector or scalar, which `operators` then stand for too."""

    @operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        dtypes = left.dtype, getattr(right, "dtype", right)
        result = Vector(max(dtypes, key=operator.attrgetter("bitwidth")), left.lanes)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return instruction(builder, *(converted(context, builder, *p, result) for p in pairs))

        return result(left, right), generate

    def for_vectors(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Vector) else None

    for symbol in operators:
        overload(symbol)(for_vectors)
    return apply


lane_by_lane(lambda builder, a, b: builder.fadd(a, b, flags=FUSED), operator.add, operator.iadd)
lane_by_lane(lambda builder, a, b: builder.fsub(a, b, flags=FUSED), operator.sub)
lane_by_lane(lambda builder, a, b: builder.fmul(a, b, flags=FUSED), operator.mul)
lane_by_lane(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)
maximum = lane_by_lane(larger)


@operation
def zeros(_: Any, like: Any, lanes: Any) -> Any:
    """A vector of zeros, as precise as the array `like`."""
    vector = Vector(like.dtype, lanes.literal_value)
    return vector(like, lanes), lambda context, *_: context.get_constant_null(vector)


@operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` items of `array` from `index` on. Integers become float32."""
    is_integer = isinstance(array.dtype, types.Integer)
    vector = Vector(types.float32 if is_integer else array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_indexed(context, builder, signature, values, vector.lanes), align=4)
        return builder.sitofp(loaded, context.get_value_type(vector)) if is_integer else loaded

    return vector(array, index, lanes), generate


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `array` from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = converted(context, builder, values[2], vector, Vector(array.dtype, vector.lanes))
        builder.store(value, _indexed(context, builder, signature, values, vector.lanes), align=4)

    return types.void(array, index, vector), generate


@operation
def prefetch(_: Any, array: Any, index: Any, count: Any, cache: Any) -> Any:
    """Start loading `count` items from `index` on into L1 or L2. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        items = _indexed(context, builder, signature, values, count.literal_value)
        to_read, locality, as_data = INDEX(0), INDEX(cache.literal_value), INDEX(1)
        for offset in range(0, count.literal_value * array.dtype.bitwidth // 8, CACHE_LINE):
            line = builder.gep(builder.bitcast(items, cgutils.voidptr_t), [cgutils.intp_t(offset)])
            builder.call(function, [line, to_read, locality, as_data])

    return types.void(array, index, count, cache), generate


@operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added by halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            halves = extract(builder, value, 0, lanes), extract(builder, value, lanes, lanes)
            value = builder.fadd(*halves)
        return builder.extract_element(value, INDEX(0))

    return vector.dtype(vector), generate


@operation
def broadcast(_: Any, number: Any) -> Any:
    """`number` in each of WIDTH lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return repeated(builder, values[0], WIDTH)

    return LANES(types.float32), generate


@operation
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane and without a branch."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return LANES(LANES, LANES, LANES, LANES), generate


@operation
def largest(_: Any, lanes: Any) -> Any:
    """The highest of lanes that hold whole numbers."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = ir.VectorType(INDEX, WIDTH)
        signature = ir.FunctionType(INDEX, [whole])
        name = f"llvm.vector.reduce.smax.v{WIDTH}i32"
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, [builder.fptosi(values[0], whole)])

    return types.int32(LANES), generate


@operation
def lane_of(_: Any, lanes: Any, lane: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(LANES, types.intp), generate
