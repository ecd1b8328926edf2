"""The table that `score` or `snapshot` makes, which Python callers need not have written."""

from pathlib import Path

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.read import read_columns
from churnflow.io.write import check_output, write_table
from churnflow.options.files import FileOptions
from churnflow.options.source import Frame, Source
from churnflow.schema.columns import id_keys


def check_destination(output: Path | None, source: Source) -> None:
    if output:
        check_output(output)
        if isinstance(source, Path) and output.resolve() == source.resolve():
            raise InputError(f"--output would overwrite {source}. Name another file.")


def write_output(table: pd.DataFrame, output: Path | None) -> str | None:
    """Returns the file's full path."""
    if output is None:
        return None
    write_table([table], output)
    return str(output.absolute())


def with_own_ids(table: pd.DataFrame, source: Source, id: str | None) -> pd.DataFrame:
    """Ids are handled as text. Those of a DataFrame get their type back, to be joined on."""
    if not (id and isinstance(source, Frame)):
        return table
    own = read_columns(source, FileOptions(), [id]).cells.squeeze(axis="columns").drop_duplicates()
    by_key = own.set_axis(id_keys(own))
    by_key = by_key[~by_key.index.duplicated()]
    return table.assign(**{table.columns[0]: by_key[id_keys(table.iloc[:, 0])].array})
