"""Writing a table as CSV, xlsx, Parquet or Delta: in chunks, all or nothing, text kept as text."""

import gzip
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from itertools import chain
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from churnflow.errors import InputError
from churnflow.io.atomic import atomic, check_writable, reporting_failure, scratch_folder
from churnflow.io.csv_lines import csv_lines
from churnflow.io.lake import delta
from churnflow.io.lake.places import bucket_of, store_of
from churnflow.options.source import Place, S3Path
from churnflow.threads import in_threads

SUFFIXES = (".csv", ".csv.gz", ".xlsx", ".parquet", ".delta")
CSV_ROWS = 50_000
EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_DIGITS = 15
SIZING_ROWS, WIDEST_COLUMN = 1000, 70


def write_table(
    chunks: Iterable[pd.DataFrame],
    path: str | Place,
    last_check: Callable[[], object] = lambda: None,
    number_formats: Mapping[str, str] | None = None,
    jobs: int = 1,
) -> None:
    """Write chunks that have the same columns, in the format that the suffix names.

    `last_check` may raise, and runs just before an existing file is replaced.
    `number_formats` says how a workbook shows some columns, such as {"share": "0.0%"}.
    `jobs` threads spell the lines of a CSV file.
    """
    place = Path(path) if isinstance(path, str) else path
    check_output(place)
    remaining = iter(chunks)
    first = next(remaining, pd.DataFrame())
    with _replacing(place, last_check) as temporary:
        match _suffix(temporary):
            case ".xlsx":
                _write_xlsx(first, remaining, temporary, number_formats or {})
            case ".parquet":
                _write_parquet(first, remaining, temporary)
            case _:
                _write_csv(first, remaining, temporary, jobs)


def check_output(place: Place) -> None:
    """Refuse, before any work is done, a place that `write_table` could not write."""
    if _is_for_delta(place):
        _check_delta(place)
    elif _suffix(place) not in SUFFIXES:
        raise InputError(f"Cannot write {place.name}: its name must end in {', '.join(SUFFIXES)}.")
    else:
        _check_file(place)


def _check_file(place: Place) -> None:
    if isinstance(place, Path):
        check_writable(place)
    elif bucket_of(place).is_folder(place):
        raise InputError(f"Cannot write {place}: it is a folder. Give a file's name.")
    else:
        bucket_of(place).check_writable(place)


def _check_delta(place: Place) -> None:
    delta.library(place)
    store = store_of(place)
    is_folder = store.is_folder(place)
    is_taken = store.entries(place) if is_folder else store.exists(place)
    if is_taken and not delta.is_delta(store, place):
        raise InputError(f"Cannot write {place}: it exists, and is no Delta table. Name another.")
    _check_file(place / "part.parquet" if is_folder or store.is_remote else place)


def _is_for_delta(place: Place) -> bool:
    return _suffix(place) == ".delta" or delta.is_delta(store_of(place), place)


@contextmanager
def _replacing(place: Place, last_check: Callable[[], object]) -> Iterator[Path]:
    """Yield a local file, which takes the place's content over if the block succeeds."""
    is_for_delta = _is_for_delta(place)
    if isinstance(place, Path) and not is_for_delta:
        with atomic(place) as temporary:
            yield temporary
            last_check()
        return
    with reporting_failure(Path(gettempdir())), scratch_folder(gettempdir()) as folder:
        staged = folder / ("rows.parquet" if is_for_delta else place.name)
        yield staged
        if isinstance(place, S3Path) and not is_for_delta:
            last_check()
            bucket_of(place).upload(staged, place)
        else:
            delta.write_delta(store_of(place), staged, place, last_check)


def _suffix(place: Place) -> str:
    name = place.name.lower()
    return ".csv.gz" if name.endswith(".csv.gz") else Path(name).suffix


def _write_csv(first: pd.DataFrame, rest: Iterator[pd.DataFrame], path: Path, jobs: int) -> None:
    header = pd.DataFrame([first.columns], dtype="str")
    parts = (
        chunk.iloc[start : start + CSV_ROWS]
        for chunk in chain([header, first], rest)
        for start in range(0, len(chunk), CSV_ROWS)
    )
    opener = gzip.open if _suffix(path) == ".csv.gz" else open
    with opener(path, "wb") as file:
        file.writelines(in_threads(csv_lines, parts, jobs))


def _write_parquet(first: pd.DataFrame, rest: Iterator[pd.DataFrame], path: Path) -> None:
    def arrow(chunk: pd.DataFrame) -> pa.Table:
        # A chunk in which such a column is all blank must still have the first one's type.
        texts = dict.fromkeys(chunk.select_dtypes(["object", "string", "category"]), "str")
        return pa.Table.from_pandas(chunk.astype(texts), preserve_index=False, nthreads=1)

    schema = arrow(first).schema
    with pa.parquet.ParquetWriter(path, schema) as writer:
        for chunk in chain([first], rest):
            writer.write_table(arrow(chunk).cast(schema))


def _write_xlsx(
    first: pd.DataFrame, rest: Iterator[pd.DataFrame], path: Path, formats: Mapping[str, str]
) -> None:
    with _workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        # By default, text that looks like a formula or a link would become one.
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.freeze_panes(1, 1)
        for position, (name, cells) in enumerate(first.iloc[:SIZING_ROWS, :EXCEL_COLUMNS].items()):
            shown = workbook.add_format({"num_format": formats.get(name, "General")})
            sheet.set_column(position, position, _width(str(name), cells), shown)
        sheet.write_row(0, 0, list(map(str, first.columns)), workbook.add_format({"bold": True}))
        written = 1
        for chunk in chain([first], rest):
            if written + len(chunk) > EXCEL_ROWS or chunk.shape[1] > EXCEL_COLUMNS:
                raise InputError(
                    f"Cannot write {path.name}: an Excel sheet holds {EXCEL_ROWS - 1:,} rows of "
                    f"{EXCEL_COLUMNS:,} columns. Write .csv or .parquet, or fewer rows."
                )
            for row in chunk.astype(object).mask(chunk.isna(), None).itertuples(index=False):
                if sheet.write_row(written, 0, map(_excel_cell, row)):
                    raise InputError(
                        f"Cannot write {path.name}: row {written + 1} has a text too long for an "
                        "Excel cell. Write .csv or .parquet."
                    )
                written += 1
        sheet.autofilter(0, 0, written - 1, max(first.shape[1] - 1, 0))


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    """Yield a new workbook, which is written when the block ends."""
    import xlsxwriter  # here, since other formats need not wait for it

    settings = {
        "constant_memory": True,
        "tmpdir": path.parent,  # The private folder, which is removed whatever happens.
        "default_date_format": "yyyy-mm-dd",
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "use_zip64": True,
    }
    try:
        with xlsxwriter.Workbook(path, settings) as workbook:
            yield workbook
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _excel_cell(value: object) -> object:
    """Whatever Excel has no type for is text. So is a whole number that it would round."""
    if isinstance(value, int | Decimal):
        return value if abs(value) < 10**EXCEL_DIGITS else str(value)
    return value if isinstance(value, str | float | date | time | None) else str(value)


def _width(name: str, cells: pd.Series) -> int:
    """Return a width in characters. The heading leaves room for the filter's button."""
    longest = 10 if cells.dtype.kind == "f" else max(map(len, map(str, cells)), default=0)
    return min(max(len(name) + 4, longest + 1), WIDEST_COLUMN)
