"""How hot loops are compiled: cached on disk, and without the GIL so that threads run them.

Python calls a kernel, and a kernel calls its steps. Choose the decorator by who calls the function
and by whether it creates arrays:

                     creates arrays    creates none
    from Python      kernel            lean_kernel
    from a kernel    step, inlined     lean_step, or lean_loop for a hot loop

Kernels have four habits that would be odd in other Python:

- `items[np.uint64(place)]`: numba tests a signed index for being negative, at each use.
- `size += is_wanted` in place of an `if`: a branch on the data is mispredicted half of the time.
- `int(np.int64(code))`: numba needs the inner call to widen the type, and mypy the outer one.
- Loops in place of slice assignments, which take numba far longer to compile.
"""

import ast
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import resolve_name
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORTS_A_COMPILER = re.compile(r"^(from|import) .*\b(kernels|numba|llvmlite)\b", re.MULTILINE)

_INSIDE_A_KERNEL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
"""The wrappers by which Python calls a function often take longer to compile than it does."""


def kernel(function: Function) -> Function:
    """Compile `function`. It checks no bounds, so its caller validates shapes and values.

    It may create arrays, even when a lean kernel calls it.
    """
    return _cached(function, _nrt=True)


def step(function: Function) -> Function:
    """Compile a part of a kernel, which may create arrays. Python cannot call it."""
    return cast(Function, numba.njit(_nrt=True, **_INSIDE_A_KERNEL)(function))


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
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_INSIDE_A_KERNEL)(function))


def lean_loop(function: Function) -> Function:
    """Compile a hot loop of a lean kernel as a function of its own, with all the registers."""
    return cast(Function, numba.njit(forceinline=False, _nrt=False, **_INSIDE_A_KERNEL)(function))


def awaits_compiling(module: ModuleType) -> bool:
    """Whether one of the module's own kernels is missing from the cache, where there is one."""
    own = (each for each in vars(module).values() if inspect.getmodule(each) is module)
    caches = (getattr(each, "_cache", None) for each in own)
    return any(each.is_empty() for each in caches if isinstance(each, _Cache))


class _Cache(FunctionCache):
    """numba's cache of one function, which survives the renaming of an argument's type."""

    def is_empty(self) -> bool:
        try:
            return not self._cache_file._load_index()
        except (AttributeError, ImportError):
            # numba unpickles an index before it sees that it is stale, and its types may be gone.
            self.flush()
            return True

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached machine code, or None. It needs only numba's runtime.

        numba's own method first imports all that it can compile, which takes half a second.
        """
        if self.is_empty():
            return None
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cached(function: Function, **options: Any) -> Function:
    """Compile as `njit(cache=True)` does, but also notice changes in the files imported."""
    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    compiled = jit(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _Cache(function)
        compiled._cache._cache_file._source_stamp = _source_digest(function.__module__)
    return cast(Function, compiled)


@cache
def _source_digest(name: str) -> bytes:
    """A digest of all that a module's machine code is made from.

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
    """The part that `from origin import name` has in the importing module's machine code."""
    value = getattr(sys.modules[origin], name)
    if inspect.ismodule(value):
        return _source_digest(value.__name__)
    if _IMPORTS_A_COMPILER.search(inspect.getsource(sys.modules[origin])):
        return _source_digest(origin)
    return repr(getattr(value, "_fields", None) if callable(value) else value).encode()
