"""Where a table is: in a file, in a database, or in a DataFrame given from Python."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import CoreSchema, core_schema

from churnflow.errors import InputError
from churnflow.redaction import without_secrets

if TYPE_CHECKING:
    import pandas as pd


class LoggedAsText:
    """A source whose rows and password stay out of the options that are logged."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """Have pydantic accept an instance as it is, and serialise it as its `str`."""
        return core_schema.is_instance_schema(cls, serialization=core_schema.to_string_ser_schema())


@dataclass(frozen=True, eq=False)
class Frame(LoggedAsText):
    """A DataFrame in place of a file. It is read as a Parquet file is, and never modified."""

    table: "pd.DataFrame"
    name: str
    """What messages call it, as they call a file by its name."""

    def __post_init__(self) -> None:
        import pandas as pd  # here, so that `--help` need not wait for it

        if not isinstance(self.table, pd.DataFrame):
            kind = type(self.table).__name__
            raise InputError(f"{self.name} must be a pandas DataFrame or a path, not {kind}.")

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Database(LoggedAsText):
    """A table or a query at a SQLAlchemy URL. No text made from it holds the password."""

    url: str = field(repr=False)
    table: str | None = None
    query: str | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """What messages call it, as they call a file by its name."""
        return self.table or ("the query" if self.query else str(self))

    def __str__(self) -> str:
        return without_secrets(self.url, self.url)


Source: TypeAlias = Path | Frame | Database
Sources: TypeAlias = tuple[Source, ...]
"""An option of this type may be given several times."""
Destination: TypeAlias = Path | Database


def is_url(value: object) -> bool:
    # A scheme has two letters or more, which tells it from a Windows drive.
    return isinstance(value, str) and bool(re.match(r"(jdbc:)?[A-Za-z][\w+]+://", value))


def relative_to(folder: Path, location: str) -> str | Path:
    """Resolve a path or a SQLite URL that a file in `folder` holds. Other URLs stay as they are.

    >>> relative_to(Path("jobs"), "sqlite:///crm.db"), relative_to(Path("jobs"), "sqlite:////crm.db")
    ('sqlite:///jobs/crm.db', 'sqlite:////crm.db')
    """
    if not is_url(location):
        return folder / Path(location).expanduser()
    # A `file:` URI and a ${VARIABLE} are not paths that could be joined to the folder.
    local = re.fullmatch(r"(sqlite[\w+]*:///)(?!file:|\$)(.+)", location)
    return f"{local[1]}{folder / local[2]}" if local else location
