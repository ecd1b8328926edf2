"""Short vectors of floats for kernels, held in SIMD registers.

A matrix product with only a few classes is too thin for BLAS, and numba does not keep several
running sums in registers by itself. These few operations let a kernel say so. They are LLVM's
portable vectors, which compile on any processor. Arithmetic mixes vectors with scalars, and
float32 with float64, as NumPy does.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

CACHE_LINE = 64
FUSED = ("contract",)  # lets a product and a sum become one instruction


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


def _operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns its signature and its code generator."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typing))


@_operation
def zeros(_: Any, like: Any, lanes: Any) -> Any:
    """A vector of zeros, as precise as the array `like`."""
    vector = Vector(like.dtype, lanes.literal_value)
    return vector(like, lanes), lambda context, *_: context.get_constant_null(vector)


@_operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` neighbours in memory that start at `array[index]`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return vector(array, index, lanes), generate


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = Vector(array.dtype, vector.lanes)
        value = _converted(context, builder, values[2], vector, stored)
        builder.store(value, _address(context, builder, signature, values, stored), align=4)

    return types.void(array, index, vector), generate


@_operation
def prefetch(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Ask memory for `count` cells from `array[index]` on, ahead of use. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, Vector(array.dtype, 1))
        start = builder.bitcast(address, cgutils.voidptr_t)
        flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # to read, into level 2, as data
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, count.literal_value * array.dtype.bitwidth // 8, CACHE_LINE):
            builder.call(function, [builder.gep(start, [cgutils.intp_t(offset)]), *flags])

    return types.void(array, index, count), generate


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added by halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            low = _shuffled(builder, value, list(range(lanes)))
            high = _shuffled(builder, value, list(range(lanes, 2 * lanes)))
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@_operation
def exp(_: Any, vector: Any) -> Any:
    """e to the power of each lane, for lanes of at most zero.

    e^x = 2^n e^r, where n is the integer nearest to x / log 2. Then r is small enough for a short
    Taylor series, and 2^n is written straight into a float's exponent. Very negative lanes give a
    tiny floor, far enough above zero that its products do not become slow subnormal numbers.
    """
    bits = vector.dtype.bitwidth
    limits = np.finfo(f"float{bits}")
    degree, floor = (6, -60.0) if bits == 32 else (12, -600.0)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(bits), vector.lanes)
        x = _larger(builder, values[0], floats(floor))
        n = builder.fsub(builder.fmul(x, floats(1 / math.log(2))), floats(0.5))
        n = builder.fptosi(n, ir.VectorType(ir.IntType(32), vector.lanes))
        whole = builder.fmul(builder.sitofp(n, floats), floats(math.log(2)), flags=FUSED)
        r = builder.fsub(x, whole, flags=FUSED)
        series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(degree + 1)])
        exponent = builder.add(builder.sext(n, integers), integers(limits.maxexp - 1))
        scale = builder.bitcast(builder.shl(exponent, integers(limits.nmant)), floats)
        return builder.fmul(series, scale)

    return vector(vector), generate


@_operation
def log(_: Any, vector: Any) -> Any:
    """The logarithm of each lane, for lanes of at least one.

    x = 2^n m with m near one, read from the float's bits; log m = 2 atanh((m - 1) / (m + 1)).
    """
    bits = vector.dtype.bitwidth
    limits = np.finfo(f"float{bits}")
    atanh = [2 / (2 * n + 1) for n in range(4 if bits == 32 else 10)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(bits), vector.lanes)
        pattern = builder.bitcast(values[0], integers)
        above = builder.sub(pattern, builder.bitcast(floats(math.sqrt(0.5)), integers))
        n = builder.lshr(above, integers(limits.nmant))
        m = builder.bitcast(builder.sub(pattern, builder.shl(n, integers(limits.nmant))), floats)
        z = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
        log_m = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), atanh))
        n = builder.sitofp(builder.trunc(n, ir.VectorType(ir.IntType(32), vector.lanes)), floats)
        return builder.fadd(builder.fmul(n, floats(math.log(2))), log_m)

    return vector(vector), generate


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule, for coefficients from the constant up."""
    value = x.type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=FUSED), x.type(coefficient), flags=FUSED)
    return value


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, position, kind, types.intp)
        for position, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _shuffled(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _converted(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` as a `vector`: a scalar is copied to every lane, a vector changes precision."""
    target = context.get_value_type(vector)
    if not isinstance(kind, Vector):
        scalar = context.cast(builder, value, kind, vector.dtype)
        first = builder.insert_element(target(None), scalar, ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * vector.lanes)
    if kind.dtype.bitwidth < vector.dtype.bitwidth:
        return builder.fpext(value, target)
    return builder.fptrunc(value, target)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _lane_by_lane(instruction: Callable[..., Any], *operators: Any) -> Callable[..., Any]:
    """An operation on a vector and a vector or scalar, which `operators` then stand for too."""

    @_operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        dtypes = left.dtype, getattr(right, "dtype", right)
        result = Vector(max(dtypes, key=operator.attrgetter("bitwidth")), left.lanes)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return instruction(builder, *(_converted(context, builder, *p, result) for p in pairs))

        return result(left, right), generate

    def for_vectors(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Vector) else None

    for symbol in operators:
        overload(symbol)(for_vectors)
    return apply


maximum = _lane_by_lane(_larger)
_lane_by_lane(lambda builder, a, b: builder.fadd(a, b, flags=FUSED), operator.add, operator.iadd)
_lane_by_lane(lambda builder, a, b: builder.fsub(a, b, flags=FUSED), operator.sub)
_lane_by_lane(lambda builder, a, b: builder.fmul(a, b, flags=FUSED), operator.mul)
_lane_by_lane(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)
