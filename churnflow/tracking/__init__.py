"""Everything that talks to MLflow."""

import sys
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

ADOPTED_RUN: ContextVar[str | None] = ContextVar("ADOPTED_RUN", default=None)
"""The run that `mlflow run` made for this command. A Python caller's run is never adopted."""


def autologging_paused() -> AbstractContextManager[None]:
    """It would log every inner fit to the caller's run. Until MLflow is imported, it is off."""
    if "mlflow" not in sys.modules:
        return nullcontext()
    from mlflow.utils.autologging_utils import disable_autologging

    return disable_autologging()
