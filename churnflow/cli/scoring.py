"""Settings that make `score` quicker, and that only a process of its own may choose."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

TRIM_THRESHOLD, KEPT_BYTES = -1, 2**30
"""glibc's number for how much freed memory it keeps, and our value."""


def prepare_to_score() -> None:
    """Call this before Arrow or scikit-learn is imported."""
    _keep_freed_memory()
    _import_sklearn_without_statistics()


def _keep_freed_memory() -> None:
    """Or Arrow and NumPy would give each chunk's memory to the system, and ask for it again."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "-1")
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no such setting
            ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, KEPT_BYTES)


def _import_sklearn_without_statistics() -> None:
    """Import scikit-learn but not `scipy.stats`, which is a quarter of the start.

    scikit-learn imports it by its full name, for functions that scoring never calls. SciPy loads it
    whenever that name is first used, so a blank module can stand in for it meanwhile. No other
    thread may be importing.
    """
    if "scipy.stats" in sys.modules:
        return
    sys.modules["scipy.stats"] = ModuleType("scipy.stats")
    # A version that takes names from it fails here, and is later imported in the usual way.
    with suppress(ImportError, AttributeError):
        import_module("sklearn.base")
    del sys.modules["scipy.stats"]
