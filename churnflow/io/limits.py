"""How large a table may be. Past these sizes it is refused before memory runs out."""

from churnflow.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 400_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_LEVELS = 100_000
MAX_CLASSES = 100
MIN_CLASS_ROWS = 10
MAX_LINE_BYTES = 4_000_000
MAX_WHOLE_BYTES = 2_000_000_000
"""Of a file in a format that cannot be read in chunks, once it is unpacked."""


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is to be held whole, given the rows seen so far."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer."
        )
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has at least {rows:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Train on a sample of the customers."
        )


def check_line(name: str, size: int) -> None:
    """Refuse a row of a text file, given its size so far."""
    if size > MAX_LINE_BYTES:
        raise InputError(
            f"{name} has a row of over {MAX_LINE_BYTES:,} bytes, which is the limit. Check that "
            "it holds a table, with a line for each row and with its quotes closed."
        )


def check_whole(name: str, size: int) -> None:
    """Refuse a file that cannot be read in chunks, given its unpacked size so far."""
    if size > MAX_WHOLE_BYTES:
        raise InputError(
            f"{name} holds over {MAX_WHOLE_BYTES:,} bytes, which is the limit for a file that "
            "must be read whole. Export it as CSV, or as Parquet that is not packed again."
        )
