"""A table of one Parquet file or many, of which only the selected part is read."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.io import headers
from churnflow.io.lake.pruning import may_hold, row_group_may_hold
from churnflow.io.lake.store import Store
from churnflow.io.limits import check_size
from churnflow.io.selection import Selection
from churnflow.io.table import RawTable
from churnflow.io.typed_files import BLOCK_CELLS, block_of
from churnflow.options.source import Place

REQUESTS_AT_ONCE = 16
UNLIKE = "Write them again alike, or give a path or a glob that has only one table's files."
PANDAS_INDEX = "__index_level_0__"
"""pandas stores its row numbers under this name, but only where some are missing."""
COPY_MARK = re.compile(r"( - Copy| copy( \d+)?| \(\d+\))+$")
"""What a file manager adds to the name of a folder that it copies."""


class Footer(NamedTuple):
    metadata: pa.parquet.FileMetaData
    schema: pa.Schema


@dataclass(eq=False)
class Part:
    """One file of a table."""

    store: Store
    place: Place
    partition: dict[str, pa.Scalar] = field(default_factory=dict)
    """The columns that have one value in the whole file, which need not store them."""
    deleted: Ints | None = None
    """The positions of rows that no longer count."""
    unpack: Callable[[], Any] | None = None
    """Gives the content, if that is not the file as it is."""
    _footer: Footer | None = None

    def footer(self) -> Footer:
        if self._footer is None:
            with self.store.reporting(self.place), self._open() as file:
                self._footer = Footer(file.metadata, file.schema_arrow)
        return self._footer

    def stores(self, column: str) -> bool:
        return headers.find(column, self.footer().schema.names) is not None

    def batches(
        self, columns: list[str], is_wanted: Callable[[Any], bool], size: int
    ) -> Iterator[tuple[pa.RecordBatch, Ints]]:
        """Yield the rows of the row groups that are wanted, and their positions in the file."""
        metadata = self.footer().metadata
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        starts = np.cumsum([0, *(group.num_rows for group in groups)])
        wanted = [number for number, group in enumerate(groups) if is_wanted(group)]
        if not wanted:
            return
        with self.store.reporting(self.place), self._open() as file:
            for run in [[number] for number in wanted] if self.store.is_remote else _runs(wanted):
                first = starts[run[0]]
                for batch in file.iter_batches(size, run, columns, use_threads=False):
                    positions = first + np.arange(len(batch))
                    first += len(batch)
                    if self.deleted is not None:
                        kept = ~np.isin(positions, self.deleted)
                        batch, positions = batch.filter(kept), positions[kept]
                    yield batch, positions

    def _open(self) -> pa.parquet.ParquetFile:
        return pa.parquet.ParquetFile(
            self.unpack() if self.unpack else self.store.open(self.place),
            # From a disk Arrow holds no whole row group, which may be the whole file. From a
            # bucket it fetches one at a time, in a few large requests.
            pre_buffer=self.store.is_remote,
            buffer_size=1 << 16,
            coerce_int96_timestamp_unit="us",  # Spark's times. 9999-12-31 overflows nanoseconds.
        )


@dataclass(frozen=True, eq=False)
class ParquetTable:
    name: str
    parts: Sequence[Part]
    schema: pa.Schema | None = None
    """The columns, if a log states them. Otherwise all files must have the same."""
    stored_as: dict[str, str] = field(default_factory=dict)
    """The columns that have another name in the files."""

    def blocks(self, selection: Selection, *, whole: bool) -> Iterator[RawTable]:
        """Yield the rows. A column that is not selected is blank."""
        parts = self._pruned(selection)
        if not parts:
            return
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            sizes = [footer.metadata.num_rows for footer in pool.map(Part.footer, parts)]
        if self.schema is None:
            _refuse_copies(parts)
        schema = self.schema or common_schema(self.name, parts)
        names = headers.column_names(schema.names, self.name)
        taken = [each for each, name in zip(schema, names, strict=True) if selection.takes(name)]
        rows, before = sum(sizes), 0
        if whole:  # The footers state the size, so no row is read in vain.
            check_size(self.name, rows, len(names))
        dated = selection.days and headers.find(selection.days.column, schema.names)
        is_wanted = partial(row_group_may_hold, self._stored(dated or ""), selection.days)
        for part, size in zip(parts, sizes, strict=True):
            # Arrow gives a block room for up to twice its rows, which a whole table would keep.
            block_rows = max(size, 1) if whole else BLOCK_CELLS // max(len(names), 1)
            stored = {self._stored(each.name) for each in taken} & set(part.footer().schema.names)
            for batch, positions in part.batches(sorted(stored), is_wanted, block_rows):
                with part.store.reporting(part.place):
                    read = {each.name: self._column(each, batch, part) for each in taken}
                blank = pa.nulls(len(batch))
                columns = pa.record_batch([read.get(name, blank) for name in schema.names], names)
                if len(batch):
                    yield block_of(columns, self.name, before + positions + 1, rows)
            before += size

    def _pruned(self, selection: Selection) -> Sequence[Part]:
        kept = [part for part in self.parts if may_hold(part.partition, selection)]
        # A column that the files store need not equal its key: date=2024-01-01 may hold a month.
        if kept and any(map(kept[0].stores, kept[0].partition)):
            return self.parts
        return kept

    def _stored(self, column: str) -> str:
        return self.stored_as.get(column, column)

    def _column(self, column: pa.Field, batch: pa.RecordBatch, part: Part) -> pa.Array:
        if self._stored(column.name) in batch.schema.names:
            values = batch[self._stored(column.name)]
        elif column.name in part.partition:
            values = pa.repeat(part.partition[column.name], len(batch))
        else:  # The column was added to a Delta table after this file.
            values = pa.nulls(len(batch), column.type)
        return values if pa.types.is_nested(column.type) else values.cast(column.type)


def common_schema(table: str, parts: Sequence[Part]) -> pa.Schema:
    """Return the columns that all files have, in types that hold the values of each.

    Arrow's datasets would take the first file's columns, and fill or drop the others in silence.
    """
    first, *others = parts
    has_index = all(PANDAS_INDEX in part.footer().schema.names for part in parts)
    schema = _schema_of(first, has_index)
    for part in others:
        own = _schema_of(part, has_index)
        if odd := sorted(set(own.names) ^ set(schema.names)):
            has, lacks = (part, first) if odd[0] in own.names else (first, part)
            raise InputError(
                f"The files of {table} have different columns: {has.place} has {odd[0]!r}, and "
                f"{lacks.place} does not. {UNLIKE}"
            )
        if own != schema:
            fields = (_wider(each, own.field(each.name), table, part) for each in schema)
            schema = pa.schema(fields)
    return schema


def _refuse_copies(parts: Sequence[Part]) -> None:
    """pandas and Arrow add to a partition, so a job that is run again leaves its rows twice."""
    seen: dict[tuple[str, int, int], Part] = {}
    for part in parts:
        footer = part.footer().metadata
        if footer.num_rows < 2:
            continue
        group = footer.row_group(0)  # which has each column's size, and its least and greatest cell
        folder = COPY_MARK.sub("", str(part.place.parent))
        twin = seen.setdefault((folder, footer.num_rows, group.total_byte_size), part)
        if twin is not part and group.equals(twin.footer().metadata.row_group(0)):
            raise InputError(
                f"{part.place} seems to be a copy of {twin.place}, so its rows would count twice."
                " Remove one of them."
            )


def _schema_of(part: Part, has_index: bool) -> pa.Schema:
    stored = part.footer().schema
    headers.column_names(stored.names, part.place.name)  # which refuses a name used twice
    keys = [(key, value.type) for key, value in part.partition.items() if not part.stores(key)]
    fields = [each for each in stored if has_index or each.name != PANDAS_INDEX]
    return pa.schema([*fields, *keys])


def _wider(known: pa.Field, other: pa.Field, table: str, part: Part) -> pa.Field:
    kinds = [each.type for each in (known, other)]
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    plain = [pa.large_string() if kind == pa.string_view() else kind for kind in plain]
    try:
        schemas = [pa.schema([(known.name, kind)]) for kind in plain]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        raise InputError(
            f"The files of {table} have different columns: {known.name!r} is {plain[1]} in "
            f"{part.place}, and {plain[0]} in the files before it. {UNLIKE}"
        ) from None


def _runs(numbers: list[int]) -> list[list[int]]:
    """Split rising numbers where one is missing.

    >>> _runs([0, 1, 4])
    [[0, 1], [4]]
    """
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]
