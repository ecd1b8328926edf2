"""Where a table is: in files, on S3, in a database, or in a DataFrame given from Python."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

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


@dataclass(frozen=True)
class S3Path(LoggedAsText):
    """An object, a folder or a glob on S3. It has what it needs of a `Path`'s methods.

    >>> file = S3Path("s3://crm/exports") / "orders.csv"
    >>> file.bucket, file.key, file.name, str(file.parent)
    ('crm', 'exports/orders.csv', 'orders.csv', 's3://crm/exports')
    """

    url: str

    @property
    def bucket(self) -> str:
        return self.url.split("/")[2]

    @property
    def key(self) -> str:
        return "/".join(self.url.split("/")[3:])

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.url.rpartition("/")[0]) if self.key else self

    def absolute(self) -> Self:
        return self

    def __truediv__(self, path: str) -> "S3Path":
        return S3Path(f"{self.url}/{path}".rstrip("/"))

    def __str__(self) -> str:
        return self.url


Place: TypeAlias = Path | S3Path
Source: TypeAlias = Path | S3Path | Frame | Database
Sources: TypeAlias = tuple[Source, ...]
"""An option of this type may be given several times."""
Destination: TypeAlias = Path | S3Path | Database

DATABASE_FILE = re.compile(r"((?:sqlite|duckdb)[\w+]*:///)(?!file:|\$)(.+)")
"""A `file:` URI and a ${VARIABLE} are not paths that could be joined to a folder."""
OTHER_STORES = ("gs", "gcs", "abfs", "abfss", "wasb", "wasbs", "az", "hdfs", "dbfs")


def is_url(value: object) -> bool:
    # A scheme has two letters or more, which tells it from a Windows drive.
    return isinstance(value, str) and bool(re.match(r"(jdbc:)?[A-Za-z][\w+]+://", value))


def at_url(url: str, table: str | None = None, query: str | None = None) -> S3Path | Database:
    """Return what a URL names. The `table` or the `query` matters only in a database.

    >>> at_url("s3a://crm/exports/")
    S3Path(url='s3://crm/exports')
    """
    scheme, _, rest = url.partition("://")
    if scheme.lower() in OTHER_STORES:
        raise InputError(f"{scheme}:// cannot be used, only s3://. Mount it, or copy the files.")
    if scheme.lower() not in ("s3", "s3a", "s3n"):
        return Database(url, table, query)
    if not re.match(r"[\w.-]+(/|$)", rest) or without_secrets(url) != url:
        raise InputError(
            "Write a place on S3 as s3://bucket/path, without credentials. They come from "
            "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return S3Path(f"s3://{rest.rstrip('/')}")


def relative_to(folder: Path, location: str) -> str | Path:
    """Resolve a path, or a database file's URL, that a file in `folder` holds. Other URLs stay.

    >>> relative_to(Path("jobs"), "sqlite:///crm.db"), relative_to(Path("jobs"), "sqlite:////crm.db")
    ('sqlite:///jobs/crm.db', 'sqlite:////crm.db')
    """
    if not is_url(location):
        return folder / Path(location).expanduser()
    local = DATABASE_FILE.fullmatch(location)
    return f"{local[1]}{folder / local[2]}" if local else location
