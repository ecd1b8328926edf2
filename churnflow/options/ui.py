"""Options of `ui`."""

from pydantic import Field

from churnflow.options.base import Options


class UiOptions(Options):
    """Start the MLflow UI, and link to the newest study."""

    everyday = ("port",)

    port: int = Field(default=5000, ge=1, le=65535)
    """Port on 127.0.0.1. The links that later commands print use it too."""
