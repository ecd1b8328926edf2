"""Results go to stdout, and all else to stderr. A user's text is never taken for markup."""

import json
import math
import re
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from churnflow.commands.progress_bar import stderr

if TYPE_CHECKING:
    import pandas as pd

    from churnflow.commands.result import CommandResult

stdout = Console(markup=False, emoji=False, highlight=False)


def show_result(result: "CommandResult", *, as_json: bool) -> None:
    for warning in result.warnings:
        stderr.print(Text.assemble(("Warning: ", "yellow"), _printable(warning)))
    if as_json:
        print(json.dumps(_jsonable(result.fields | {"warnings": result.warnings})), flush=True)
        return
    if result.shown:
        stdout.print(_table(result.table[list(result.shown)]))
    for number, line in enumerate(result.summary.splitlines()):
        style = "bold" if number == 0 else None
        # In a pipe or a log, a sentence stays on one line, where grep can find it.
        stdout.print(_printable(line), style=style, soft_wrap=not stdout.is_terminal)
    for label, pointer in result.links.items():
        stdout.print(f"{label}: {pointer}", soft_wrap=True)


def show_error(message: str) -> None:
    stderr.print(Text.assemble(("Error: ", "bold red"), _printable(message)))


def _table(frame: "pd.DataFrame") -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name, column in frame.items():
        table.add_column(
            name, justify="right" if column.dtype.kind in "fi" else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    return table


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4f}"
    return _printable("" if value is None else str(value))


def _printable(text: str) -> str:
    """Blank the control characters, by which a file's text could drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def _jsonable(value: Any) -> Any:
    """Turn DataFrames and NumPy's values into plain ones, and NaN, which JSON lacks, into None."""
    if hasattr(value, "columns"):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
