"""Short vectors of floats, which a kernel handles as single values.

Arithmetic works lane by lane. It mixes vectors with scalars, and float32 with float64, as NumPy
does. An `index` into an array is a tuple of positions, or a number that counts whole vectors from
the array's start.

A function under `@operation` runs while a kernel is compiled, and writes LLVM instructions with its
`builder`. The kernel calls it without that first argument. The other functions that take a
`builder` are parts of such operations.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from churnflow.arrays import Array

WIDTH = 8
"""The float32 lanes of one AVX2 register, or of two with SSE or NEON."""

CACHE_LINE = 64  # bytes
L1, L2 = 3, 2  # LLVM's numbers for the caches that `prefetch` can fill
INDEX = ir.IntType(32)
FUSED = ("contract",)  # lets a product and a sum become one instruction

Lanes: TypeAlias = Any
Function: TypeAlias = Callable[..., Any]


def aligned(shape: tuple[int, ...], dtype: type, allocate: Function = np.zeros) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory: Array = allocate(size + CACHE_LINE, np.uint8)
    # Skip the bytes before the next cache line.
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


class Vector(types.Type):
    """The numba type of `lanes` numbers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells numba to hold a `Vector` as one LLVM vector, and so in registers."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


LANES = Vector(types.float32, WIDTH)


class Memory:
    """A C-ordered array, as an operation sees it."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.item = context.get_data_type(kind.dtype)

    def at(self, first: Any, count: int = WIDTH) -> Any:
        """A pointer to `count` items, from item number `first` on."""
        return self._as_vector(self.builder.gep(self.array.data, [first]), count)

    def indexed(self, index: Any, count: int) -> Any:
        """A pointer to `count` items, from `index` on."""
        if isinstance(index.type, ir.IntType):
            return self.at(self.builder.mul(index, index.type(count)), count)
        positions = cgutils.unpack_tuple(self.builder, index)
        item = cgutils.get_item_pointer(
            self.context, self.builder, self.kind, self.array, positions
        )
        return self._as_vector(item, count)

    def _as_vector(self, pointer: Any, count: int) -> Any:
        return self.builder.bitcast(pointer, ir.VectorType(self.item, count).as_pointer())


def operation(signature_of: Function) -> Callable[[Function], Function]:
    """Make a function for kernels from one that writes its code with an LLVM builder.

    `signature_of` maps the arguments' numba types to a signature, which they are cast to. An array
    then arrives as `Memory`, a literal as an int, and anything else as an LLVM value.
    """

    def define(write_code: Function) -> Function:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def argument(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return Memory(context, builder, kind, value)
                return getattr(kind, "literal_value", value)

            return write_code(builder, *map(argument, signature.args, values))

        # numba reads the parameters' names from the signature that `wraps` copies.
        @wraps(write_code)
        def typing(_: Any, *kinds: Any) -> Any:
            return signature_of(*kinds), generate

        return cast(Function, intrinsic(prefer_literal=True)(typing))

    return define


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    """`value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INDEX(0))
    # A shuffle whose places are all zero copies the first lane.
    return builder.shuffle_vector(first, first, ir.VectorType(INDEX, lanes)(None))


def extract(builder: Any, vector: Any, first: int, count: int) -> Any:
    """`vector[first : first + count]`."""
    lanes = ir.VectorType(INDEX, count)([*range(first, first + count)])
    return builder.shuffle_vector(vector, vector, lanes)


def larger(builder: Any, left: Any, right: Any) -> Any:
    """The larger of two vectors in each lane."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def as_index(kind: Any) -> Any:
    """The type, with intp in place of any other integer."""
    if isinstance(kind, types.BaseTuple):
        return types.UniTuple(types.intp, len(kind))
    return types.intp if isinstance(kind, types.Integer) else kind


def _converted(builder: Any, vector: Any, item: Any) -> Any:
    """`vector` with lanes of the type `item`."""
    target = ir.VectorType(item, vector.type.count)
    if isinstance(item, ir.IntType):
        return builder.fptosi(vector, target)
    return (builder.fpext if item == ir.DoubleType() else builder.fptrunc)(vector, target)


def _in_common_precision(left: Any, right: Any) -> Any:
    """The signature of an operation whose result is as precise as its more precise operand."""
    dtype = max(left.dtype, getattr(right, "dtype", right), key=operator.attrgetter("bitwidth"))
    return Vector(dtype, left.lanes)(left, right if isinstance(right, Vector) else dtype)


def define_operator(symbol: Function, apply: Function) -> None:
    """Let kernels write `left + right`, or the like, for `apply` on a vector and anything."""

    def for_vectors(left: Any, right: Any) -> Any:
        # numba calls this with types, and compiles the function that it returns.
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None

    overload(symbol, strict=False)(for_vectors)


def lane_by_lane(instruction: Function, *operators: Any) -> Function:
    """An operation on a vector and a vector or scalar, which `operators` then call too."""

    @operation(_in_common_precision)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        if not isinstance(right.type, ir.VectorType):
            right = repeated(builder, right, left.type.count)
        item = right.type.element if left.type.element == ir.FloatType() else left.type.element
        return instruction(
            builder, _converted(builder, left, item), _converted(builder, right, item)
        )

    for symbol in operators:
        define_operator(symbol, apply)
    return apply


lane_by_lane(lambda builder, a, b: builder.fadd(a, b, flags=FUSED), operator.add, operator.iadd)
lane_by_lane(lambda builder, a, b: builder.fsub(a, b, flags=FUSED), operator.sub)
lane_by_lane(lambda builder, a, b: builder.fmul(a, b, flags=FUSED), operator.mul)
lane_by_lane(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)
maximum = lane_by_lane(larger)


@operation(lambda like, lanes: Vector(like.dtype, lanes.literal_value)(like, lanes))
def zeros(builder: Any, like: Memory, lanes: int) -> Any:
    """A vector of zeros, as precise as the array `like`."""
    return ir.VectorType(like.item, lanes)(None)


def _loading(array: Any, index: Any, lanes: Any) -> Any:
    """The signature of `load`."""
    dtype = types.float32 if isinstance(array.dtype, types.Integer) else array.dtype
    return Vector(dtype, lanes.literal_value)(array, as_index(index), lanes)


@operation(_loading)
def load(builder: Any, array: Memory, index: Any, lanes: int) -> Any:
    """The `lanes` items of `array` from `index` on. Integers become float32."""
    loaded = builder.load(array.indexed(index, lanes), align=4)
    if isinstance(array.item, ir.IntType):
        return builder.sitofp(loaded, ir.VectorType(ir.FloatType(), lanes))
    return loaded


@operation(lambda array, index, vector: types.void(array, as_index(index), vector))
def store(builder: Any, array: Memory, index: Any, vector: Any) -> None:
    """Write `vector` to `array` from `index` on."""
    items = _converted(builder, vector, array.item)
    builder.store(items, array.indexed(index, vector.type.count), align=4)


@operation(lambda array, index, count, cache: types.void(array, as_index(index), count, cache))
def prefetch(builder: Any, array: Memory, index: Any, count: int, cache: int) -> None:
    """Start loading `count` items from `index` on into L1 or L2. Any index is harmless."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    start = builder.bitcast(array.indexed(index, count), cgutils.voidptr_t)
    to_read, as_data = INDEX(0), INDEX(1)
    for offset in range(0, count * array.kind.dtype.bitwidth // 8, CACHE_LINE):
        line = builder.gep(start, [cgutils.intp_t(offset)])
        builder.call(function, [line, to_read, INDEX(cache), as_data])


@operation(lambda vector: vector.dtype(vector))
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes, added by halves."""
    while half := vector.type.count // 2:
        vector = builder.fadd(
            extract(builder, vector, 0, half), extract(builder, vector, half, half)
        )
    return builder.extract_element(vector, INDEX(0))


@operation(lambda _: LANES(types.float32))
def broadcast(builder: Any, number: Any) -> Any:
    """`number` in each of WIDTH lanes."""
    return repeated(builder, number, WIDTH)


@operation(lambda *_: LANES(LANES, LANES, LANES, LANES))
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane and without a branch."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@operation(lambda _: types.int32(LANES))
def largest(builder: Any, lanes: Any) -> Any:
    """The highest of lanes that hold whole numbers."""
    whole, name = _converted(builder, lanes, INDEX), f"llvm.vector.reduce.smax.v{WIDTH}i32"
    kind = ir.FunctionType(INDEX, [whole.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [whole])


@operation(lambda *_: types.float32(LANES, types.intp))
def lane_of(builder: Any, lanes: Any, lane: Any) -> Any:
    """The number in one lane."""
    return builder.extract_element(lanes, lane)
