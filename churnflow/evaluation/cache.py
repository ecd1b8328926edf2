"""Finished folds on local disk. Resuming, and sharing between studies, need nothing more."""

import os
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

import numpy as np

from churnflow.errors import InputError, StorageError
from churnflow.evaluation.candidates import FoldResult
from churnflow.notices import Notice
from churnflow.serialization import join_state, split_state

LIBRARIES = ("lightgbm", "numba", "numpy", "pandas", "scikit-learn", "scipy")

DEFAULT_GIGABYTES = 5

OURS = (".outcome", ".port")


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("CHURNFLOW_CACHE") or caches / "churnflow").expanduser().absolute()


def make_private(folder: Path) -> None:
    """Make the cache's folder, for its owner alone. One that also holds other things stays open."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    is_open = folder.stat().st_mode & 0o077
    if is_open and all(path.suffix in OURS for path in folder.glob("[!.]*")):
        with suppress(PermissionError):  # it is another user's
            folder.chmod(0o700)


class PredictionCache:
    """One file an outcome. Past `capacity` bytes, those used longest ago are deleted."""

    def __init__(self, folder: Path, capacity: float) -> None:
        self.folder, self.capacity = folder, capacity
        self._written = 0

    @classmethod
    def from_environment(cls) -> Self:
        size = os.environ.get("CHURNFLOW_CACHE_GB") or DEFAULT_GIGABYTES
        try:
            capacity = float(size) * 1e9
        except ValueError:
            raise InputError(f"CHURNFLOW_CACHE_GB must be a number, not {size!r}.") from None
        return cls(cache_folder(), capacity)

    def get(self, key: str) -> FoldResult | None:
        """The stored outcome, or None if there is none or it is damaged."""
        path = self._path(key)
        try:
            # Given the file, NumPy would parse an array's header before its checksum is known.
            with ZipFile(path) as archive:
                arrays = {
                    name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
            state = join_state(arrays["json"].tobytes(), arrays)
            state["warnings"] = [Notice(code, text) for code, text in state["warnings"]]
            result = FoldResult(**state)
            path.touch()
        except (OSError, EOFError, BadZipFile, KeyError, ValueError):
            return None
        return result

    def put(self, key: str, result: FoldResult) -> None:
        warnings = [(warning.code, warning.text) for warning in result.warnings]
        text, arrays = split_state(vars(result) | {"warnings": warnings})
        contents: dict[str, Any] = arrays | {"json": np.frombuffer(text.encode(), np.uint8)}
        try:
            make_private(self.folder)
            # Nobody waits for the disk, since `get` knows a damaged file by its checksums. The
            # draft is its owner's alone, and one that is left behind is trimmed like any outcome.
            with NamedTemporaryFile(suffix=".outcome", dir=self.folder, delete=False) as draft:
                np.savez(draft, **contents)
                self._written += draft.tell()
            with suppress(FileNotFoundError):  # another study has trimmed it already
                Path(draft.name).replace(self._path(key))
        except OSError as error:
            raise StorageError(
                f"Cannot write to the cache in {self.folder}: {error}."
                " Free some space or set CHURNFLOW_CACHE, then run the same command to resume."
            ) from error
        if self._written > self.capacity / 20:
            self.trim()

    def trim(self) -> None:
        self._written = 0
        entries = []
        for path in self.folder.glob("*.outcome"):
            with suppress(FileNotFoundError):  # another study may be trimming too
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        room = self.capacity
        for _, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0:
                path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        name = blake2b(key.encode(), key=_code_digest(), digest_size=20).hexdigest()
        return self.folder / f"{name}.outcome"


@cache
def _code_digest() -> bytes:
    """Changes with our source and with the libraries that compute, so no entry is ever stale."""
    digest = blake2b(repr([version(library) for library in LIBRARIES]).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()
