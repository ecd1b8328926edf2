"""The columns of one table that features can be made of: their kinds, and their values."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.headers import fold, listing
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.schema.columns import Column
from churnflow.schema.numbers import currencies_among
from churnflow.schema.parsing import NOTATIONS, Parsed
from churnflow.schema.units import common_unit, without_unit
from churnflow.snapshots.tables.cells import kind_of, plain_times, serial_times
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.store import Field, Store, Table
from churnflow.snapshots.tables.texts import WORDS, hashes_of

CURRENCY_COLUMNS = ("currency", "currency_code", "currency code", "currencycode", "ccy")
SAMPLE_ROWS = 20_000
RAREST_MODE = 0.005
"""Among events, a text whose commonest value has less of the rows is an id or free text."""

Values: TypeAlias = dict[str, Any]
"""A chunk's arrays, by their names in the store."""


class Fields:
    """Reads a table's other columns, and adds each to its relation once its kind is known.

    `links` are the columns that hold a lookup's key, and so are categories whatever they look like.
    """

    def __init__(self, store: Store, table: Table, links: list[str], date_orders: set[str]) -> None:
        self.store, self.table, self.recipe = store, table, table.recipe
        self.roles: dict[str, Field] = {}
        self._date_orders = date_orders
        self._codes = set(map(fold, [*links, *self.recipe.categorical, *CURRENCY_COLUMNS]))
        self._fields: dict[str, Field | None] = {}
        """It is None for a column that makes no features."""
        self._units: dict[str, str] = {}
        self._currencies: dict[str, set[str]] = defaultdict(set)
        self._unreadable: Counter[str] = Counter()
        self._free_texts: list[str] = []

    @property
    def dates(self) -> list[str]:
        return [each.column for each in self._fields.values() if each and each.kind == "date"]

    def read_role(self, role: str, chunk: RawTable, name: str) -> Values:
        """Read the label's amount, or another of its columns, whose cells must all be readable."""
        cells = RawColumn(chunk, name)
        if role not in self.roles:
            self.roles[role] = self._add(name, "category" if role == "category" else "number")
            self._units[name] = common_unit(cells) if role in ("amount", "revenue") else ""
            is_dropped = fold(name) in map(fold, self.recipe.drop)
            self._fields[name] = None if is_dropped else self.roles[role]
        field = self.roles[role]
        if role == "category":
            return {field.column: field.texts.encode(cells)}
        if len(currencies := self._note_currencies(cells)) > 1:
            raise InputError(
                f"{cells.raw.name}: column {name!r} mixes {listing(currencies)}, which cannot be "
                "added up. Convert the amounts to one currency, or split the log."
            )
        column = Column(name, "number", unit=self._units[name])
        return {field.column: column.read(cells, self.recipe)}

    def read(self, chunk: RawTable, names: list[str], past: Mask, until: float) -> Values:
        """Read some columns. The `past` rows decide the kind of one that has none yet."""
        values: Values = {}
        for name in names:
            is_new = name not in self._fields
            if is_new:
                self._decide(chunk, name, past)
            if (field := self._fields.get(name)) is None or field in self.roles.values():
                continue
            values[field.column] = self._read(chunk, field)
            if is_new and field.kind == "date" and not (values[field.column] < until).any():
                del self._fields[name], values[field.column]  # it was still blank
        return values

    def finish(self, computed: Computed) -> tuple[Field, ...]:
        """The fields, each marked with what is known of when it was written."""
        recipe, fields = self.recipe, [each for each in self._fields.values() if each]
        self._warn(fields)
        ends = computed.sources_of(recipe.cancelled, recipe.notice)
        ends -= computed.sources_of(recipe.date, recipe.term_end, recipe.trial_end)
        dates = {fold(each.name) for each in fields if each.kind == "date"}
        marked = []
        for each in fields:
            sources = computed.sources_of(each.name)
            is_fixed = fold(each.name) in map(fold, recipe.keep)
            # A date is hidden until it has come, but a number that is made from it is not.
            if sources & ends and each.kind != "date" and not is_fixed:
                raise InputError(
                    f"The column {each.name!r} is made from {listing(sorted(sources & ends))}, "
                    "which tells how a contract ended, so it gives the label away. Remove it from "
                    "`columns`, or name it in `drop`."
                )
            marked.append(replace(each, is_fixed=is_fixed, is_from_a_date=bool(sources & dates)))
        return tuple(marked)

    def _decide(self, chunk: RawTable, name: str, past: Mask) -> None:
        """Give a column its kind, once it has shown a value."""
        column = RawTable(chunk.cells[[name]], chunk.name, chunk.lines, chunk.unit)
        early = np.flatnonzero(past)
        # A sample of the past is quickest. A sparse column needs all of it, or later rows too.
        for rows in (early[:: len(early) // SAMPLE_ROWS + 1], early, slice(None)):
            cells = RawColumn(column.take(rows), name)
            if (filled := cells.rows_with(~cells.blank)) > 0:
                break
        else:
            return
        kind, self._units[name] = ("category", "") if fold(name) in self._codes else kind_of(cells)
        counts = cells.counts[~cells.blank]
        if kind != "category" or counts.max() >= RAREST_MODE * filled or not self.recipe.date:
            self._fields[name] = self._add(name, kind)
            return
        is_prose = cells.rows_with(matches(cells.texts, WORDS)) > filled / 2
        # An id that recurs is a user's or a product's, and one that does not is the row's own.
        self._fields[name] = self._add(name, "id") if counts.max() > 2 and not is_prose else None
        if is_prose:
            self._free_texts.append(name)

    def _add(self, name: str, kind: str) -> Field:
        added = Field(name, kind, self.store.new_name())
        stored = "DOUBLE" if kind in NOTATIONS else "BIGINT"
        self.store.run(f"ALTER TABLE {self.table.relation} ADD COLUMN {added.column} {stored}")
        return added

    def _read(self, chunk: RawTable, field: Field) -> pa.Array | Floats:
        if field.kind == "date" and (times := plain_times(chunk, field.name)) is not None:
            return times
        cells = RawColumn(chunk, field.name)
        if field.kind == "id":
            return hashes_of(cells)
        if field.kind == "category":
            return field.texts.encode(cells)
        if field.kind == "date" and (times := serial_times(cells)) is not None:
            return times
        self._note_currencies(cells)
        parsed = Parsed(without_unit(cells, self._units[field.name]), NOTATIONS[field.kind])
        self._unreadable[field.name] += cells.rows_with(parsed.unparsed)
        self._date_orders.update(parsed.evidence if field.kind == "date" else ())
        return parsed.values(parsed.choose(self.recipe, {}))[cells.codes]

    def _note_currencies(self, cells: RawColumn) -> list[str]:
        """All the currencies that the column has shown so far."""
        self._currencies[cells.name].update([] if cells.numeric else currencies_among(cells.texts))
        return sorted(self._currencies[cells.name])

    def _warn(self, fields: list[Field]) -> None:
        table = f"Table {self.table.name!r}"
        if self._free_texts:
            text = (
                f"{table}: no feature is made of the free text in {listing(self._free_texts)}. "
                "Make a category of it in `columns`, or name it in `drop`."
            )
            self.store.warn("free_text", text)
        for name, cells in (+self._unreadable).items():
            text = (
                f"{table}, column {name!r}: {cells:,} cells are not of the column's kind, and were "
                "read as missing. If it holds codes, name it in `categorical`."
            )
            self.store.warn("unreadable_cells", text)
        for name, seen in self._currencies.items():
            if len(seen) > 1:
                text = (
                    f"{table}, column {name!r} mixes {listing(sorted(seen))}, which were added up "
                    "as they stand. Convert them to one currency, or name the column in `drop`."
                )
                self.store.warn("mixed_currencies", text)
        for each in fields:
            if fold(each.name) in CURRENCY_COLUMNS and each.texts.keys.nunique() > 1:
                found = each.texts.by_code.groupby(each.texts.keys).min()
                text = (
                    f"Column {each.name!r} holds {listing(found)}, and amounts were added up as "
                    "they stand. Convert them to one currency, if they are not yet."
                )
                self.store.warn("mixed_currencies", text)
