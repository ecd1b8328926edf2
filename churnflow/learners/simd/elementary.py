"""The exponential and the logarithm of a vector, which LLVM would compute lane by lane."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from churnflow.learners.simd.vectors import FUSED, INDEX, larger, operation


@operation(lambda vector: vector(vector))
def exp(builder: Any, vector: Any) -> Any:
    """e to the power of each lane, for lanes of at most zero.

    e^x = 2^n e^r, where n is the integer nearest to x / log 2. Then r is small enough for a short
    Taylor series, and 2^n is written straight into a float's exponent. Very negative lanes give a
    tiny floor, far enough above zero that its products do not become slow subnormal numbers.
    """
    floats, integers, limits = _formats(vector)
    degree, floor = (6, -60.0) if limits.bits == 32 else (12, -600.0)
    x = larger(builder, vector, floats(floor))
    # Conversion cuts towards zero, so taking off a half first rounds a negative number.
    n = builder.fsub(builder.fmul(x, floats(1 / math.log(2))), floats(0.5))
    n = builder.fptosi(n, ir.VectorType(INDEX, floats.count))
    whole = builder.fmul(builder.sitofp(n, floats), floats(math.log(2)), flags=FUSED)
    r = builder.fsub(x, whole, flags=FUSED)
    series = _polynomial(builder, r, [1 / math.factorial(power) for power in range(degree + 1)])
    # A float stores its exponent with a bias, in the bits above its mantissa.
    exponent = builder.add(builder.sext(n, integers), integers(limits.maxexp - 1))
    scale = builder.bitcast(builder.shl(exponent, integers(limits.nmant)), floats)
    return builder.fmul(series, scale)


@operation(lambda vector: vector(vector))
def log(builder: Any, vector: Any) -> Any:
    """The logarithm of each lane, for lanes of at least one.

    x = 2^n m with m near one, read from the float's bits; log m = 2 atanh((m - 1) / (m + 1)).
    """
    floats, integers, limits = _formats(vector)
    atanh = [2 / (2 * term + 1) for term in range(4 if limits.bits == 32 else 10)]
    pattern = builder.bitcast(vector, integers)
    # Floats are ordered as their bits are. Counting from sqrt(1/2) puts m between that and sqrt(2),
    # where the series is shortest.
    above = builder.sub(pattern, builder.bitcast(floats(math.sqrt(0.5)), integers))
    n = builder.lshr(above, integers(limits.nmant))
    m = builder.bitcast(builder.sub(pattern, builder.shl(n, integers(limits.nmant))), floats)
    z = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
    log_m = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), atanh))
    n = builder.sitofp(builder.trunc(n, ir.VectorType(INDEX, floats.count)), floats)
    return builder.fadd(builder.fmul(n, floats(math.log(2))), log_m)


def _formats(vector: Any) -> tuple[Any, Any, Any]:
    """The vector's type, the type of its bits as integers, and the layout of those bits."""
    limits = np.finfo(np.float32 if vector.type.element == ir.FloatType() else np.float64)
    return vector.type, ir.VectorType(ir.IntType(limits.bits), vector.type.count), limits


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule, for coefficients from the constant up."""
    value = x.type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=FUSED), x.type(coefficient), flags=FUSED)
    return value
