"""Everything that talks to MLflow."""

from contextvars import ContextVar

ADOPTED_RUN: ContextVar[str | None] = ContextVar("ADOPTED_RUN", default=None)
"""The run that `mlflow run` made for this command. A Python caller's run is never adopted."""
