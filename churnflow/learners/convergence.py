"""Telling the user that a fit did not converge."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

from churnflow.notices import Notice

_collected: ContextVar[list[Notice] | None] = ContextVar("collected", default=None)


def warn_unless(converged: bool) -> None:
    """Give a `ConvergenceWarning`, unless this thread is collecting them."""
    if converged:
        return
    message = (
        "The logit did not converge, so its coefficients are approximate. Some columns probably "
        "separate the classes: look for a leak, or use a larger ridge."
    )
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    else:
        collected.append(Notice("unconverged", message))


@contextmanager
def collected_warnings() -> Iterator[list[Notice]]:
    """Collect this thread's warnings. `catch_warnings` would mix those of parallel fits."""
    messages: list[Notice] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
