"""Everything that talks to MLflow."""

import sys
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

ADOPTED_RUN: ContextVar[str | None] = ContextVar("ADOPTED_RUN", default=None)
"""The run that `mlflow run` made for this command. A Python caller's run is never adopted."""


def autologging_paused() -> AbstractContextManager[None]:
    """Pause MLflow's autologging, which would log every inner fit to the caller's run."""
    if "mlflow" not in sys.modules:  # then it is off, and the import would take seconds
        return nullcontext()
    from mlflow.utils.autologging_utils import disable_autologging

    return disable_autologging()
