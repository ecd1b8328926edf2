"""How hot loops are compiled: cached on disk, and without the GIL so that threads run them.

They can hold short vectors of floats in SIMD registers. These are LLVM's portable vectors, which
compile on any processor. Arithmetic mixes vectors with scalars, and float32 with float64, as
NumPy does.
"""

import ast
import inspect
import operator
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import resolve_name
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, models, overload, register_model

Function = TypeVar("Function", bound=Callable[..., Any])

INDEX = ir.IntType(32)
FUSED = ("contract",)  # lets a product and a sum become one instruction

_IMPORTS_A_COMPILER = re.compile(r"^(from|import) .*\b(kernels|numba|llvmlite)\b", re.MULTILINE)

_INSIDE_LEAN_KERNEL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile `function`. It checks no bounds, so its caller validates shapes and values.

    It may create arrays, even when a lean kernel calls it.
    """
    return _cached(function, _nrt=True)


def inlined(function: Function) -> Function:
    """Compile a small step of a kernel into its callers."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that creates no arrays, and so need not count references to them.

    Counting takes an atomic instruction for each array that a step is given, which outweighs
    the work of a small step.
    """
    return _cached(function, _nrt=False)


def lean_step(function: Function) -> Function:
    """Compile a step of a lean kernel. LLVM inlines it, which compiles faster than `inlined`."""
    return cast(Function, numba.njit(forceinline=True, **_INSIDE_LEAN_KERNEL)(function))


def lean_loop(function: Function) -> Function:
    """Compile a hot loop of a lean kernel as a function of its own, with all the registers."""
    return cast(Function, numba.njit(forceinline=False, **_INSIDE_LEAN_KERNEL)(function))


def _cached(function: Function, **options: Any) -> Function:
    """As `njit(cache=True)`, which would notice changes in the function's own file only."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = FunctionCache(function)
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _source_digest(function.__module__)
    return cast(Function, compiled)


@cache
def _source_digest(name: str) -> bytes:
    """Of all that a module's machine code is made from.

    That is its source and the digests of the kernel modules that it imports from. Of our other
    modules only the imported constants and tuple layouts count, so editing them compiles nothing.
    """
    module = sys.modules[name]
    source = inspect.getsource(module)
    digest = blake2b(source.encode())
    for statement in ast.parse(source).body:
        if not isinstance(statement, ast.ImportFrom):
            continue
        origin = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
        if origin.partition(".")[0] == __package__:
            for alias in statement.names:
                digest.update(_import_digest(origin, alias.name))
    return digest.digest()


def _import_digest(origin: str, name: str) -> bytes:
    value = getattr(sys.modules[origin], name)
    if inspect.ismodule(value):
        return _source_digest(value.__name__)
    if _IMPORTS_A_COMPILER.search(inspect.getsource(sys.modules[origin])):
        return _source_digest(origin)
    return repr(getattr(value, "_fields", None) if callable(value) else value).encode()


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


def operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns its signature and its code generator."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typing))


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    """`value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INDEX, lanes)(None))


def fetch_ahead(builder: Any, pointer: Any, *, cache_level: int) -> None:
    """Start loading what `pointer` points to. Any address is harmless."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    to_read, locality, as_data = INDEX(0), INDEX(4 - cache_level), INDEX(1)
    builder.call(
        function, [builder.bitcast(pointer, cgutils.voidptr_t), to_read, locality, as_data]
    )


def converted(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """`value` as a `vector`: a scalar is copied to every lane, a vector changes precision."""
    target = context.get_value_type(vector)
    if not isinstance(kind, Vector):
        return repeated(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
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
