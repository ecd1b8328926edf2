"""How hot loops are compiled: cached on disk, and without the GIL so that threads run them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_INSIDE_LEAN_KERNEL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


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
    return cast(Function, numba.njit(forceinline=True, **_INSIDE_LEAN_KERNEL)(function))


def lean_loop(function: Function) -> Function:
    """Compile a hot loop of a lean kernel as a function of its own, with all the registers."""
    return cast(Function, numba.njit(forceinline=False, **_INSIDE_LEAN_KERNEL)(function))
