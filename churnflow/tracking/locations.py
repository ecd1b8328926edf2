"""The artifacts of a project folder, which may have been renamed, moved or copied.

MLflow records each artifact's absolute path, and has no call that changes one. So this file alone
writes to MLflow's tables, and only to those of a SQLite store whose schema has been checked.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
"""Each table and column in which MLflow keeps a path."""

IN_A_PROJECT = re.compile(r"(?P<project>(?:file:|/).*)/mlruns/(?P<inside>\d+(?P<owner>/.+)?)")
"""MLflow's default layout. Below the experiment's number comes the id of a run or a model."""

BUSY_SECONDS = 20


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
    """Return the folder of a run or a model, if it has come along with the database."""
    found = IN_A_PROJECT.fullmatch(location)
    folder = database.parent / "mlruns" / found["inside"] if found and found["owner"] else None
    return folder if folder and folder.is_dir() else None


def follow_move(database: Path) -> None:
    """Point the database at the artifacts beside it. Those that are kept elsewhere stay there."""
    if not (os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)):
        return  # readers find the artifacts by `beside`
    home = as_location(database.parent)
    with closing(sqlite3.connect(database, timeout=BUSY_SECONDS)) as connection, connection:
        elsewhere = [
            (table, column, row, found)
            for table, column in COLUMNS
            for row, location in connection.execute(f"SELECT rowid, {column} FROM {table}")
            if (found := IN_A_PROJECT.fullmatch(location or "")) and found["project"] != home
        ]
        moved = {found["project"] for *_, found in elsewhere if beside(database, found[0])}
        for table, column, row, found in elsewhere:
            project = found["project"]
            if project in moved or (table == "experiments" and _has_left(database, project)):
                location = f"{home}/mlruns/{found['inside']}"
                connection.execute(
                    f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (location, row)
                )


def _has_left(database: Path, project: str) -> bool:
    """Return whether the working folder's database came from there, without its artifacts."""
    former = local_path(project)
    if former is None or database.parent != Path.cwd():
        return False
    # A folder that exists and has no database is one where artifacts are kept on purpose.
    return not os.access(former, os.F_OK) or os.access(former / database.name, os.F_OK)
