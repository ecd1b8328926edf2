"""Churn and next-product models from a raw customer export, with the evidence in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from churnflow.version import __version__ as __version__

# Editors and type checkers see these imports. At run time, `__getattr__` makes them on first use.
if TYPE_CHECKING:
    from churnflow.api import (
        audit,
        backtest,
        campaign,
        contacts,
        cube,
        demo,
        learners,
        monitor,
        multiclass,
        pipeline,
        promote,
        recalibrate,
        retention,
        rollback,
        run,
        score,
        snapshot,
        tune,
        ui,
        undersampling,
    )
    from churnflow.commands.compare import compare

__all__ = [
    "audit",
    "backtest",
    "campaign",
    "compare",
    "contacts",
    "cube",
    "demo",
    "learners",
    "monitor",
    "multiclass",
    "pipeline",
    "promote",
    "recalibrate",
    "retention",
    "rollback",
    "run",
    "score",
    "snapshot",
    "tune",
    "ui",
    "undersampling",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `churnflow --help` needs neither numba nor MLflow."""
    if name in ("datasets", "errors", "learners", "metrics", "sampling", "stats"):
        return import_module(f"churnflow.{name}")
    if name in __all__:
        home = "churnflow.commands.compare" if name == "compare" else "churnflow.api"
        return getattr(import_module(home), name)
    raise AttributeError(f"module 'churnflow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
