"""A quicker start for `score`, which needs scikit-learn only for its estimators' base classes."""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType


def import_sklearn_without_statistics() -> None:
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
