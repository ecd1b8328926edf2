"""Folders for work in progress, whose rows do not outlast a process that was killed."""

import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

PREFIX, LOCK = ".writing-", ".in-use"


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
