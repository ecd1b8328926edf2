"""Formats that name their own columns, so that there is no header to find."""

import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.io.formats import seekable, whole_text
from churnflow.io.table import RawTable
from churnflow.options.source import Frame

BLOCK_CELLS = 4_000_000
ARFF_ATTRIBUTE = re.compile(r"""^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.I | re.M)


def read_frame(frame: Frame, cells: int) -> Iterator[RawTable]:
    """Yield a DataFrame's rows, in blocks of about `cells` cells. A named index is a column."""
    table = frame.table
    levels = [name for name in table.index.names if name is not None and name not in table]
    raw = RawTable.from_frame(table.reset_index(levels), frame.name)
    rows, size = max(len(raw), 1), cells // max(raw.cells.shape[1], 1) + 1
    for first in range(0, rows, size):
        yield replace(
            raw.take(slice(first, first + size)), share_read=min((first + size) / rows, 1)
        )


def read_typed(kind: str, path: Path, encoding: str | None) -> Iterator[RawTable]:
    """Yield the rows of a file in one of these formats. Only Feather comes in several blocks."""
    if kind == "Feather":
        with pa.ipc.open_file(seekable(path)) as file:
            yield from numbered(map(file.get_batch, range(file.num_record_batches)), path.name)
    else:
        try:
            frame = FRAME_READERS[kind](path, encoding)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError, struct.error) as error:
            raise InputError(
                f"{path.name} cannot be read as a table in {kind} ({error}). Check that it is "
                "complete, name its --encoding, or export it as CSV."
            ) from error
        yield RawTable.from_frame(frame, path.name)


def numbered(batches: Iterable[pa.RecordBatch], name: str) -> Iterator[RawTable]:
    """Yield Arrow's batches as blocks of one table."""
    done = 0
    for batch in batches:
        named = batch.rename_columns(headers.column_names(batch.schema.names, name))
        yield block_of(named, name, done + 1 + np.arange(len(batch)))
        done += len(batch)


def block_of(batch: pa.RecordBatch, name: str, lines: Ints, rows: int = 0) -> RawTable:
    """Return some `lines` of a table, which has `rows` rows if that is known."""
    cells = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return RawTable(cells, name, lines, share_read=int(lines[-1]) / rows if rows else 0.0)


def _text(path: Path, encoding: str | None) -> str:
    return whole_text(path, encoding or "utf-8").removeprefix("\ufeff").strip()


def _json(path: Path, encoding: str | None) -> pd.DataFrame:
    """pandas' `read_json` and `json_normalize` would round long ids beside a null."""
    text = _text(path, encoding)
    content, end = json.JSONDecoder().raw_decode(text)
    if end < len(text):  # JSON lines: one value after another.
        content = json.loads("[" + re.sub(r"(?<=[]}])(?=\s*\n[\[{])", ",", text) + "]")
    if isinstance(content, dict):
        if {"columns", "data"} <= content.keys():  # pandas' layout "split".
            return pd.DataFrame(content["data"], columns=content["columns"], dtype=object)
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
            content = lists[0]  # An API's envelope around its rows.
        elif all(isinstance(column, list | dict) for column in content.values()):
            return pd.DataFrame(content, dtype=object)
        else:
            content = [content]
    if not all(isinstance(row, dict) for row in content):
        raise ValueError("each row must be an object with the columns' names")
    return pd.DataFrame([dict(_flattened(row)) for row in content], dtype=object)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _arff(path: Path, encoding: str | None) -> pd.DataFrame:
    """The rows are CSV. SciPy's reader refuses text attributes, and so any table with ids."""
    header, *body = re.split(r"(?im)^\s*@data\s*$", _text(path, encoding), maxsplit=1)
    rows = re.sub(r"(?m)^\s*%.*", "", "".join(body)).strip()
    if rows.startswith("{"):
        raise ValueError("its rows are sparse")
    frame = pd.read_csv(
        io.StringIO(rows),
        header=None,
        dtype="str",
        na_filter=False,
        quotechar='"' if re.search(r'(?m)(^|,) *"', rows) else "'",
        escapechar="\\",
        skipinitialspace=True,
    )
    return frame.set_axis(list(map("".join, ARFF_ATTRIBUTE.findall(header))), axis="columns")


FRAME_READERS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    "JSON": _json,
    "ARFF": _arff,
    "Stata": lambda path, _: pd.read_stata(seekable(path), compression=None),
    "SAS": lambda path, encoding: pd.read_sas(
        seekable(path), format="sas7bdat", encoding=encoding or "infer", compression=None
    ),
}
