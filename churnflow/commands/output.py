"""The table that `score` or `snapshot` makes, which Python callers need not have written."""

from collections.abc import Iterable
from pathlib import Path
from uuid import UUID

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.read import read_chunks
from churnflow.io.write import check_output, write_table
from churnflow.options.files import FileOptions
from churnflow.options.source import Database, Destination, Source
from churnflow.schema.columns import with_type_of


def check_destination(output: Destination | None, *sources: Source) -> None:
    if isinstance(output, Database):
        from churnflow.io.sql.write import check_table

        check_table(output, [each for each in sources if isinstance(each, Database)])
    elif output:
        check_output(output)
        for source in sources:
            if isinstance(source, Path) and output.resolve() == source.resolve():
                raise InputError(f"--output would overwrite {source}. Name another file.")


def write_output(chunks: Iterable[pd.DataFrame], output: Destination | None) -> str | None:
    """Returns where the table is: a file's full path, or a database and a table."""
    if isinstance(output, Database):
        from churnflow.io.sql.write import write_database

        write_database(chunks, output)
        return f"{output} {output.table}"
    if output is None:
        return None
    write_table(chunks, output)
    return str(output.absolute())


def own_ids(ids: pd.Series, source: Source, column: str) -> pd.Series:
    """Ids are handled as text. Those of a DataFrame or a database get their type back."""
    if isinstance(source, Path):
        return ids
    from churnflow.io.sql.read import holds_uuids

    chunks = read_chunks(source, FileOptions(), [column])
    own = pd.concat(chunk.cells.squeeze(axis="columns").drop_duplicates() for chunk in chunks)
    typed = pd.Series(with_type_of(own, ids), ids.index)
    is_uuid = isinstance(source, Database) and holds_uuids(source, column)
    return typed.astype(object).map(UUID, na_action="ignore") if is_uuid else typed
