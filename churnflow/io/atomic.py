"""Replacing a file all at once, so that it stays the same file to those who use it."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from churnflow.errors import InputError, StorageError

PREFIX, LOCK = ".writing-", ".in-use"

ACL = "system.posix_acl_access"
IN_USE = "It is read-only, or open in another program. Close it, or choose another."


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and vanishes if not.

    A symbolic link stays, and its target is replaced.
    """
    target = Path(os.path.realpath(path))
    with reporting_failure(target), scratch_folder(target.parent) as folder:
        temporary = folder / Path(path).name
        yield temporary
        # Otherwise a power cut could leave the new name on an empty file.
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.is_file():
            _copy_access(target, temporary)
        temporary.replace(target)


@contextmanager
def reporting_failure(target: Path) -> Iterator[None]:
    """Raise the system's refusal to write as our error."""
    try:
        yield
    except OSError as error:
        full = "Free some space, or choose another folder."
        advice = IN_USE if isinstance(error, PermissionError) else full
        raise StorageError(f"Could not write {target} ({error}). {advice}") from error


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a path that `atomic` could not replace."""
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir():
            raise InputError(f"Cannot write {target}: it is a folder. Give a file's name.")
        if os.path.lexists(target) and not target.is_file():
            raise InputError(f"Cannot write {target}: it is no ordinary file. Choose another.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: its folder does not exist. Create it first.")
        with scratch_folder(target.parent) as folder:
            probe = folder / target.name
            probe.touch()
            if target.exists():
                _check_replaceable(target, probe)
    except OSError as error:
        raise InputError(f"Cannot write {target} ({error.strerror}). Choose another.") from error


def check_not_read(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input under any name, or that would become part of one."""
    for source in filter(Path.exists, inputs):
        if os.path.exists(path) and path.samefile(source):  # noqa: PTH110 - a name may be too long
            raise InputError(f"{path} would overwrite {source}, which is read. Name another file.")
        if source.resolve() in Path(os.path.realpath(path)).parents:
            raise InputError(f"{path} would become part of {source}, which is read. Name another.")


def _check_replaceable(target: Path, probe: Path) -> None:
    try:
        target.open("rb+").close()  # which Windows refuses while Excel has the file
    except PermissionError as error:
        raise InputError(f"Cannot write {target}. {IN_USE}") from error
    _copy_access(target, probe)


def _copy_access(old: Path, new: Path) -> None:
    """Give a file the owner, group, mode and ACL of the one that it replaces."""
    status = old.stat()
    if new.stat().st_gid != status.st_gid:
        try:
            os.chown(new, -1, status.st_gid)
        except PermissionError:
            # Under another group, the same mode would admit other people.
            if bool(status.st_mode & stat.S_IRGRP) != bool(status.st_mode & stat.S_IROTH):
                raise OSError(errno.EPERM, "only its group's members can replace it") from None
    if hasattr(os, "removexattr"):
        with suppress(OSError):  # it has inherited none from its folder
            os.removexattr(new, ACL)
    shutil.copystat(old, new)
    os.utime(new)  # `copystat` gave it the old times too.
    if new.stat().st_uid != status.st_uid:
        with suppress(PermissionError):  # only root can give a file away
            os.chown(new, status.st_uid, -1)


@contextmanager
def scratch_folder(parent: str | Path) -> Iterator[Path]:
    """Make a private folder in `parent`. If this process is killed, the next one removes it."""
    _remove_abandoned(Path(parent))
    folder = Path(parent, PREFIX + uuid4().hex)
    # Made private in a second step: given a mode, Windows would pass an ACL that admits only the
    # owner to each file that is moved out. The setgid bit of a team's folder stays, too.
    folder.mkdir()
    try:
        with suppress(PermissionError):  # a file system that has no modes
            folder.chmod(folder.stat().st_mode & ~(stat.S_IRWXG | stat.S_IRWXO))
        with FileLock(folder / LOCK):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """The system releases a lock when its process ends, however that happens."""
    for folder in parent.glob(PREFIX + "[0-9a-f]" * 32):
        with suppress(OSError):  # it is in use, or another user's
            # One that holds no work yet may be about to be locked.
            if not folder.is_symlink() and any(file.name != LOCK for file in folder.iterdir()):
                with FileLock(folder / LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)
