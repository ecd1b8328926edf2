"""Telling whether the process that left a mark in the store is still at work."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from uuid import UUID, uuid4

from filelock import FileLock, Timeout


@contextmanager
def at_work() -> Iterator[str]:
    """A name for this process, behind which it holds a lock file until it leaves or is killed."""
    token = uuid4()
    with _holding(token):
        yield f"{place()}:{token}"


def has_ended(owner: str) -> bool:
    """False for a process of another place, of which nothing is known."""
    where, _, token = owner.partition(":")
    if where == place():
        with suppress(Timeout, PermissionError, ValueError), _holding(UUID(token)):
            return True
    return False


def place() -> str:
    """Processes with the same place see the same lock files."""
    return blake2b(
        f"{socket.gethostname()} {tempfile.gettempdir()}".encode(), digest_size=6
    ).hexdigest()


@contextmanager
def _holding(token: UUID) -> Iterator[None]:
    path = Path(tempfile.gettempdir()) / f"churnflow-{token}.lock"
    with FileLock(path, blocking=False):
        yield
    path.unlink(missing_ok=True)
