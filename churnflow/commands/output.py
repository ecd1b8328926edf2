"""The table that `score` or `snapshot` makes, which Python callers need not have written."""

from pathlib import Path

import pandas as pd

from churnflow.errors import InputError
from churnflow.io.write import check_output, write_table
from churnflow.options.source import Source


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
