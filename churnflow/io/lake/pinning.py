"""One version of each table for a whole command, though other jobs go on writing to it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Key = TypeVar("Key", bound=Hashable)
Opened = TypeVar("Opened")

_opened: ContextVar[dict[Hashable, Any]] = ContextVar("opened")


@contextmanager
def pinning() -> Iterator[None]:
    """Within the block `pinned` remembers. `score` finds rows again by their positions."""
    token = _opened.set({})
    try:
        yield
    finally:
        _opened.reset(token)


def pinned(opener: Callable[[Key], Opened], key: Key) -> Opened:
    """Return `opener(key)`, as it was the first time that this command asked."""
    known = _opened.get({})
    if (opener, key) not in known:
        known[opener, key] = opener(key)
    opened: Opened = known[opener, key]
    return opened
