"""Where artifacts are, also in a project folder that was renamed, moved or copied.

A project folder has `mlflow.db` beside `mlruns/`. MLflow records absolute paths there, and has no
call that changes one.
"""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

IN_A_PROJECT = re.compile(r"(?P<project>(?:file:|/).*)/(?P<inside>mlruns/\d+(?:/.+)?)")
"""MLflow's default layout. Below the experiment's number come its runs and models."""


def local_path(location: str) -> Path | None:
    """Return the path that a location names, or None for a URI of another scheme than file:."""
    if location.startswith("file:"):
        return Path(url2pathname(urlsplit(location).path))
    # A scheme has two letters or more, which tells it from a Windows drive.
    return None if re.match(r"[A-Za-z][\w+.-]+:/", location) else Path(location).expanduser()


def as_location(folder: Path) -> str:
    """Spell a folder for MLflow, which reads some characters of a path as those of a URI."""
    plain = str(folder).startswith("/") and not re.search("[%?#;]", str(folder))
    return str(folder) if plain else folder.as_uri()


def beside(database: Path, location: str) -> Path | None:
    """Return the folder that was recorded at `location`, if it is now beside the database."""
    found = IN_A_PROJECT.fullmatch(location)
    folder = database.parent / found["inside"] if found else None
    return folder if folder and folder.is_dir() else None


def is_left_behind(database: Path, location: str) -> bool:
    """Return whether `location` is in a folder from which the database was moved or copied."""
    found = IN_A_PROJECT.fullmatch(location)
    former = local_path(found["project"]) if found else None
    if former is None or former == database.parent:
        return False
    # A folder that exists and has no database is one where artifacts are kept on purpose.
    was_its_home = not os.access(former, os.F_OK) or os.access(former / database.name, os.F_OK)
    return bool(beside(database, location)) or (was_its_home and database.parent == Path.cwd())
