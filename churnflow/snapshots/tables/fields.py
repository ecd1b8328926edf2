"""The columns of one table that features can be made of: their kinds, and their values."""

from collections import Counter
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.headers import fold, listing
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.schema.columns import Column
from churnflow.schema.numbers import currencies_among
from churnflow.schema.parsing import NOTATIONS, Parsed
from churnflow.schema.units import common_unit, without_unit
from churnflow.snapshots.recipe.model import TableRecipe
from churnflow.snapshots.tables.cells import kind_of, plain_times, serial_times
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.store import Field, Store
from churnflow.snapshots.tables.texts import WORDS, hashes_of

CURRENCY_COLUMNS = ("currency", "currency_code", "currency code", "currencycode", "ccy")
SAMPLE_ROWS = 20_000
RAREST_MODE = 0.005
"""Among events, a text whose commonest value has less of the rows is an id or free text."""

Values: TypeAlias = dict[str, Any]
"""A chunk's arrays, by their names in the store."""


class Fields:
    """`links` are the columns that hold a lookup's key."""

    def __init__(
        self,
        store: Store,
        relation: str,
        name: str,
        table: TableRecipe,
        links: list[str],
        date_orders: set[str],
    ) -> None:
        self.store, self.relation, self.name, self.table = store, relation, name, table
        self._date_orders = date_orders
        self._codes = set(map(fold, [*links, *table.categorical, *CURRENCY_COLUMNS]))
        self.roles: dict[str, Field] = {}
        self._fields: dict[str, Field | None] = {}
        self._units: dict[str, str] = {}
        self._currencies: dict[str, set[str]] = {}
        self._unreadable: Counter[str] = Counter()
        self._free_texts: list[str] = []

    @property
    def dates(self) -> list[str]:
        return [each.column for each in self._fields.values() if each and each.kind == "date"]

    def read_role(self, role: str, chunk: RawTable, name: str, is_feature: bool) -> Values:
        """Unlike a feature's cell, one that a label needs must be readable."""
        cells = RawColumn(chunk, name)
        if role not in self.roles:
            self.roles[role] = self._add(name, "category" if role == "category" else "number")
            self._units[name] = common_unit(cells) if role == "amount" else ""
            self._fields[name] = self.roles[role] if is_feature else None
        field = self.roles[role]
        if role == "category":
            return {field.column: field.texts.encode(cells)}
        if len(currencies := self._note_currencies(cells)) > 1:
            raise InputError(
                f"{cells.raw.name}: column {name!r} mixes {listing(currencies)}, which cannot be "
                "added up. Convert the amounts to one currency, or split the log."
            )
        return {
            field.column: Column(name, "number", unit=self._units[name]).read(cells, self.table)
        }

    def read(self, chunk: RawTable, names: list[str], past: Mask, until: float) -> Values:
        """The `past` rows decide the kind of a column that has none yet."""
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
        fields = [each for each in self._fields.values() if each]
        self._warn(fields)
        kept = set(map(fold, self.table.keep))
        ends = computed.sources_of(self.table.cancelled, self.table.notice)
        ends -= computed.sources_of(self.table.date, self.table.term_end, self.table.trial_end)
        dates = {fold(each.name) for each in fields if each.kind == "date"}
        marked = []
        for each in fields:
            sources, vouched = computed.sources_of(each.name), fold(each.name) in kept
            if sources & ends and each.kind != "date" and not vouched:
                raise InputError(
                    f"The column {each.name!r} is made from {listing(sorted(sources & ends))}, "
                    "which tells how a contract ended, so it gives the label away. Remove it from "
                    "`columns`, or name it in `drop`."
                )
            # A date is hidden until it has come, but a number that is made from it is not.
            marked.append(replace(each, vouched=vouched, undated=bool(sources & dates)))
        return tuple(marked)

    def _decide(self, chunk: RawTable, name: str, past: Mask) -> None:
        """Give a column its kind, once it has shown a value."""
        column = RawTable(chunk.cells[[name]], chunk.name, chunk.lines, chunk.unit)
        early = np.flatnonzero(past)
        for rows in (early[:: len(early) // SAMPLE_ROWS + 1], early, slice(None)):
            cells = RawColumn(column.take(rows), name)
            if (filled := cells.rows_with(~cells.blank)) > 0:
                break
        else:
            return
        kind, self._units[name] = ("category", "") if fold(name) in self._codes else kind_of(cells)
        counts = cells.counts[~cells.blank]
        if kind != "category" or counts.max() >= RAREST_MODE * filled or not self.table.date:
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
        self.store.run(f"ALTER TABLE {self.relation} ADD COLUMN {added.column} {stored}")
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
        return parsed.values(parsed.choose(self.table, {}))[cells.codes]

    def _note_currencies(self, cells: RawColumn) -> list[str]:
        seen = self._currencies.setdefault(cells.name, set())
        seen.update([] if cells.numeric else currencies_among(cells.texts))
        return sorted(seen)

    def _warn(self, fields: list[Field]) -> None:
        def warn(code: str, text: str) -> None:
            self.store.warnings.append(Notice(code, text))

        if self._free_texts:
            warn(
                "free_text",
                f"Table {self.name!r}: no feature is made of the free text in "
                f"{listing(self._free_texts)}. Make a category of it in `columns`, or name it in "
                "`drop`.",
            )
        for name, cells in (+self._unreadable).items():
            warn(
                "unreadable_cells",
                f"Table {self.name!r}, column {name!r}: {cells:,} cells are not of the column's "
                "kind, and were read as missing. If it holds codes, name it in `categorical`.",
            )
        for name, seen in self._currencies.items():
            if len(seen) > 1:
                warn(
                    "mixed_currencies",
                    f"Table {self.name!r}, column {name!r} mixes {listing(sorted(seen))}, which "
                    "were added up as they stand. Convert them to one currency, or name the column "
                    "in `drop`.",
                )
        for each in fields:
            if fold(each.name) in CURRENCY_COLUMNS and each.texts.keys.nunique() > 1:
                found = each.texts.by_code.groupby(each.texts.keys).min()
                warn(
                    "mixed_currencies",
                    f"Column {each.name!r} holds {listing(found)}, and amounts were added up as "
                    "they stand. Convert them to one currency, if they are not yet.",
                )
