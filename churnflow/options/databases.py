"""A URL in place of a file, and the options that say which of its tables is meant."""

import re
from pathlib import PurePath
from typing import Any, get_args

from churnflow.errors import InputError
from churnflow.options.base import Heading, Options, flag
from churnflow.options.source import Database, Destination, S3Path, Sources, at_url, is_url

WRITTEN = ("output", "contacts")
"""These options name a database to write to, so --table and --query do not apply to them."""


class DatabaseOptions(Options):
    heading = Heading.DATABASES

    table: str | None = None
    """Table or view to read, where a SQLAlchemy URL stands in place of a file."""
    query: str | None = None
    """SELECT statement to read, in place of --table."""


class OverwriteOptions(Options):
    heading = Heading.OUTPUT

    overwrite: bool = False
    """Let an output replace something that churnflow did not write, or that others added to."""


class OutputOptions(OverwriteOptions):
    heading = Heading.OUTPUT

    output: Destination | None = None
    """Where to write: a .csv, .xlsx, .parquet or .delta path, also on S3, or a SQLAlchemy URL."""
    output_table: str | None = None
    """Table to write or replace, if --output is a URL."""

    @property
    def needs_output(self) -> bool:
        """Whether the command line, which cannot return a table, must be given --output."""
        return True


def with_databases(values: dict[str, Any], model: type[Options]) -> dict[str, Any]:
    """Return `values` with a `Database` or an `S3Path` in place of each URL.

    An option such as --test takes its table from --test-table, or else from --table or --query.
    """
    if values.get("table") and values.get("query"):
        raise InputError("Give --table or --query, not both.")
    resolved, inputs = dict(values), {}
    for name, field in model.model_fields.items():
        if field.annotation == Sources:
            resolved[name] = _sources(name, values)
        elif Database in get_args(field.annotation) and (place := _at_url(name, values)):
            if isinstance(place, S3Path) and S3Path not in get_args(field.annotation):
                raise InputError(
                    f"{flag(name)} cannot be on S3. Give a folder or a database's URL."
                )
            resolved[name] = place
            if isinstance(place, Database) and name not in WRITTEN:
                inputs[name] = place
    if not inputs and (values.get("table") or values.get("query")):
        raise InputError(
            "--table and --query need a database's URL in place of the file, such as "
            "sqlite:///crm.db or postgresql://user@host/crm."
        )
    _require_different_tables(inputs)
    return resolved


def _at_url(name: str, values: dict[str, Any]) -> S3Path | Database | None:
    """Return what an option's URL names, or None if it names a local file or nothing."""
    value, own_table = values.get(name), values.get(f"{name}_table")
    if isinstance(value, Database | S3Path):
        return value
    if isinstance(value, PurePath) and re.match(r"[A-Za-z][\w+]+:/", str(value)):
        raise InputError(f"Give the URL in {name!r} as text. A Path drops one of its slashes.")
    table, query = own_table, None
    if not table and name not in WRITTEN:
        table, query = values.get("table"), values.get("query")
    place = at_url(str(value), table and str(table), query) if is_url(value) else None
    if own_table and not isinstance(place, Database):
        raise InputError(f"{flag(name)}-table needs {name!r} to be a database's URL.")
    return place


def _sources(name: str, values: dict[str, Any]) -> list[Any]:
    """Return the values of an option that may be given several times, with its URLs resolved."""
    table = values.get(f"{name}_table")
    items = [at_url(item, table) if is_url(item) else item for item in values.get(name, ())]
    if table and not any(isinstance(item, Database) for item in items):
        raise InputError(f"{flag(name)}-table needs {flag(name)} to be a database's URL.")
    return items


def _require_different_tables(inputs: dict[str, Database]) -> None:
    """Two inputs that both fell back on --table would silently be the same rows."""
    if len({(each.url, each.table, each.query) for each in inputs.values()}) < len(inputs):
        second = "test" if "test" in inputs else "scores"
        raise InputError(
            f"{' and '.join(map(repr, inputs))} are in one database. Name one table in "
            f"{flag(second)}-table, and the other in --table."
        )
