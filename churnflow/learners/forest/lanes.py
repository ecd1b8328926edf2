"""Eight floats that a kernel handles as one value, so that it scores eight features at once.

This is LLVM's portable vector type: one register with AVX2, two with SSE or NEON. Arithmetic
works lane by lane, and each lane's result is exactly what scalar code would give.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

Lanes: TypeAlias = Any
Operation: TypeAlias = Callable[..., Any]

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType()


def _operation(definition: Operation) -> Operation:
    return cast(Operation, intrinsic(definition))


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    """A pointer to one row of a C-ordered array that is WIDTH wide."""
    data = context.make_array(array_type)(context, builder, array).data
    row_type = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.gep(builder.bitcast(data, row_type.as_pointer()), [row])


@_operation
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`, from float32 or int32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, *values), align=4)
        return loaded if array.dtype == types.float32 else builder.sitofp(loaded, _VECTOR)

    return _LANES(array, types.intp), emit


@_operation
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """`array[row] = lanes`, into float32 or int32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        stored = values[2]
        if array.dtype != types.float32:
            stored = builder.fptosi(stored, ir.VectorType(_INDEX, WIDTH))
        builder.store(stored, address, align=4)

    return types.none(array, types.intp, _LANES), emit


@_operation
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _LANES(types.float32), emit


@_operation
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane and without a branch."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@_operation
def any_less(_: Any, left: Any, right: Any) -> Any:
    """Whether `left < right` in some lane."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_LANES, _LANES), emit


def _define_arithmetic(instruction: str, *symbols: Operation) -> None:
    @_operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return _LANES(_LANES, _LANES), emit

    def choose(left: Any, right: Any) -> Operation | None:
        def on_lanes(left: Any, right: Any) -> Any:
            return apply(left, right)

        return on_lanes if left == right == _LANES else None

    for symbol in symbols:
        overload(symbol)(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
