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
    """Yield a name for this process, and hold a lock file of that name until it ends."""
    token = uuid4()
    with _holding(token):
        yield f"{place()}:{token}"


def has_ended(owner: str) -> bool:
    """Return whether that process has let go of its lock. Of other machines nothing is known."""
    where, _, token = owner.partition(":")
    if where == place():
        with suppress(Timeout, PermissionError, ValueError), _holding(UUID(token)):
            return True
    return False


def place() -> str:
    """Return a name that is the same for all processes that see the same lock files."""
    host_and_folder = f"{socket.gethostname()} {tempfile.gettempdir()}"
    return blake2b(host_and_folder.encode(), digest_size=6).hexdigest()


@contextmanager
def _holding(token: UUID) -> Iterator[None]:
    path = Path(tempfile.gettempdir()) / f"churnflow-{token}.lock"
    with FileLock(path, blocking=False):
        yield
    path.unlink(missing_ok=True)
