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
