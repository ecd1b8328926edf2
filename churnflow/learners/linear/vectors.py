"""Operations on short vectors of floats, for the linear learners' kernels.

A matrix product with only a few classes is too thin for BLAS, and numba does not keep several
running sums in registers by itself. These few operations let a kernel say so.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from churnflow.kernels import FUSED, Vector, converted, fetch_ahead, lane_by_lane, operation

CACHE_LINE = 64


@operation
def zeros(_: Any, like: Any, lanes: Any) -> Any:
    """A vector of zeros, as precise as the array `like`."""
    vector = Vector(like.dtype, lanes.literal_value)
    return vector(like, lanes), lambda context, *_: context.get_constant_null(vector)


@operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` neighbours in memory that start at `array[index]`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=4)

    return vector(array, index, lanes), generate


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = Vector(array.dtype, vector.lanes)
        value = converted(context, builder, values[2], vector, stored)
        builder.store(value, _address(context, builder, signature, values, stored), align=4)

    return types.void(array, index, vector), generate


@operation
def prefetch(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Ask memory for `count` cells from `array[index]` on, ahead of use. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, Vector(array.dtype, 1))
        start = builder.bitcast(address, cgutils.voidptr_t)
        for offset in range(0, count.literal_value * array.dtype.bitwidth // 8, CACHE_LINE):
            fetch_ahead(builder, builder.gep(start, [cgutils.intp_t(offset)]), cache_level=2)

    return types.void(array, index, count), generate


@operation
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


@operation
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


@operation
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


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


maximum = lane_by_lane(_larger)
