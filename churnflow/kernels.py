"""How hot loops are compiled: cached on disk, and without the GIL so that threads run them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function`. It checks no bounds, so its caller validates shapes and values."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a small step of a kernel into its callers."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that creates no arrays, and so need not count references to them.

    Counting takes an atomic instruction for each array that a step is given, which outweighs
    the work of a small step.
    """
    compiler = numba.njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
    return cast(Function, compiler(function))


def lean_step(function: Function) -> Function:
    """Compile a step of a lean kernel. LLVM inlines it, which compiles faster than `inlined`."""
    compiler = numba.njit(
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, compiler(function))
