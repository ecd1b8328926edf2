"""Churn and next-product models from a raw customer export, with the evidence in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from churnflow.studies.compare import compare

__all__ = ["compare"]

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `churnflow --help` needs neither numba nor MLflow."""
    if name == "compare":
        return import_module("churnflow.studies.compare").compare
    raise AttributeError(f"module 'churnflow' has no attribute {name!r}")
