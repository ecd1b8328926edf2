"""Reading a recipe's tables into the store, one chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.features.cells import ids_in, kind_of, plain_times, times_in
from churnflow.features.store import Field, Store, Table
from churnflow.io.headers import UNNAMED, fold, listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import NoRowsError, read_chunks
from churnflow.io.table import RawTable
from churnflow.options.recipe import Recipe, in_recipe_words
from churnflow.progress import Progress
from churnflow.schema.columns import Column
from churnflow.schema.dates import spell_date
from churnflow.schema.numbers import currencies_among
from churnflow.schema.parsing import NOTATIONS, AmbiguityError, Parsed
from churnflow.schema.placeholders import placeholder_days
from churnflow.schema.units import common_unit, without_unit

CURRENCY_COLUMNS = ("currency", "currency_code", "currency code", "currencycode", "ccy")
SAMPLE_ROWS = 20_000
RAREST_MODE = 0.005
"""Among events, a text whose commonest value has less of the rows is an id or free text."""


def link_to(recipe: Recipe, lookup: str) -> str:
    """The stored name of the column that holds a lookup's key."""
    return f"link{list(recipe.tables).index(lookup)}"


def load_tables(
    store: Store, recipe: Recipe, first_cutoff: float, bare: bool, progress: Progress
) -> dict[str, Table]:
    """A table whose dates leave their order open is read last, as the others were."""
    loaded: dict[str, Table] = {}
    orders: set[str] = set()

    def load(name: str, order: str | None = None) -> None:
        progress.begin(f"Reading {name}")
        loader = Loader(store, recipe, name, first_cutoff, bare, orders)
        loader.table = loader.table.model_copy(update={"date_order": order} if order else {})
        try:
            loaded[name] = loader.load()
        except InputError as error:
            message = str(error) if bare else f"Table {name!r}: {in_recipe_words(str(error))}"
            raise type(error)(message) from None

    for name in recipe.tables:
        with suppress(AmbiguityError):
            load(name)
    for name in [name for name in recipe.tables if name not in loaded]:
        load(name, min(orders) if len(orders) == 1 else None)
    return {name: loaded[name] for name in recipe.tables}


@dataclass
class Loader:
    """`first_cutoff` bounds the rows that decide a column's kind. A `bare` log has no fields."""

    store: Store
    recipe: Recipe
    name: str
    first_cutoff: float
    bare: bool
    date_orders: set[str]
    """Those that the recipe's tables have shown so far."""
    _fields: dict[str, Field | None] = field(default_factory=dict)
    _roles: dict[str, Field] = field(default_factory=dict)
    _units: dict[str, str] = field(default_factory=dict)
    _currencies: dict[str, set[str]] = field(default_factory=dict)
    _unreadable: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        table = self.table = self.recipe.tables[self.name]
        self.relation = self.store.new_name()
        times = {"time": table.date, "term_end": table.term_end, "cancelled": table.cancelled}
        self.times = {role: column for role, column in times.items() if column}
        self.ids = self._id_columns()

    def load(self) -> Table:
        columns = [f"{role} VARCHAR" for role in self.ids]
        ends = ["term_end", "cancelled"] if self.table.is_contract else []
        columns += [f"{role} DOUBLE" for role in ("time", *ends)]
        self.store.run(f"CREATE TABLE {self.relation} (line BIGINT, {', '.join(columns)})")
        rows, self.unit = 0, "row"
        try:
            for chunk in self._chunks():
                values = {"line": chunk.lines} | self._values(chunk)
                typed = {name: pa.array(each, from_pandas=True) for name, each in values.items()}
                statement = f"INSERT INTO {self.relation} BY NAME SELECT * FROM chunk"
                self.store.run(statement, chunk=pa.table(typed))
                self.store.warnings += chunk.notes
                rows, self.unit = rows + len(chunk), chunk.unit
        except NoRowsError:
            if self.name == self.recipe.label.table:
                raise
            self.store.warnings.append(f"Table {self.name!r} has no rows.")
        fields = tuple(filter(None, self._fields.values()))
        for column in [*self.times, *(each.column for each in fields if each.kind == "date")]:
            self._blank_placeholders(column)
        self._check_numbers()
        dated = "time" in self.times
        return Table(
            self.name, self.table, self.relation, fields, rows, dated, self.unit, self._roles
        )

    def _id_columns(self) -> dict[str, str]:
        table, tables = self.table, self.recipe.tables
        ids = {} if table.parent or table.describes else {"id": table.id}
        if table.parent:
            ids["parent"] = table.foreign_key or tables[table.parent].key or ""
        if table.key and (table.describes or any(t.parent == self.name for t in tables.values())):
            ids["key"] = table.key
        for name in self.recipe.lookups_of(self.name):
            ids[link_to(self.recipe, name)] = tables[name].foreign_key or tables[name].key or ""
        return ids

    def _chunks(self) -> Iterator[RawTable]:
        table = self.table
        wanted = [*self.ids.values(), *self.times.values(), *table.drop, *table.categorical]
        wanted += filter(None, [table.key])
        if self.bare:
            return read_chunks(
                table.source, table, [*wanted, *self._role_columns().values()], CURRENCY_COLUMNS
            )
        return read_chunks(table.source, table, wanted, None)

    def _role_columns(self) -> dict[str, str]:
        """The label's columns, which may be in its table or in a lookup of that."""
        label = self.recipe.label
        if self.name != label.table and not self.table.describes:
            return {}
        named = {"amount": label.amount, "quantity": label.quantity, "category": label.category}
        return {role: name for role, name in named.items() if name}

    def _values(self, chunk: RawTable) -> dict[str, pa.Array | Floats]:
        values = {
            role: times_in(chunk, name, self.table, self.date_orders)
            for role, name in self.times.items()
        }
        past = ~(values.get("time", np.zeros(len(chunk)) - np.inf) >= self.first_cutoff)
        values |= {role: ids_in(chunk, name) for role, name in self.ids.items()}
        for role, name in self._role_columns().items():
            if found := chunk.find(name):
                values |= self._role_values(role, RawColumn(chunk, found))
        for name in self._other_columns(chunk):
            if name not in self._fields:
                self._decide(chunk, name, past)
            if (known := self._fields.get(name)) and known.column not in values:
                values[known.column] = self._read(chunk, known)
        return values

    def _role_values(self, role: str, cells: RawColumn) -> dict[str, pa.Array | Floats]:
        """Unlike a feature's cell, one that a label needs must be readable."""
        if role not in self._roles:
            self._roles[role] = self._add(
                cells.name, "category" if role == "category" else "number"
            )
            self._units[cells.name] = common_unit(cells) if role == "amount" else ""
            if not self.bare and fold(cells.name) not in map(fold, self.table.drop):
                self._fields[cells.name] = self._roles[role]
        if role == "category":
            return {self._roles[role].column: self._roles[role].texts.encode(cells)}
        if len(currencies := self._note_currencies(cells)) > 1:
            raise InputError(
                f"{cells.raw.name}: column {cells.name!r} mixes {listing(currencies)}, which "
                "cannot be added up. Convert the amounts to one currency, or split the log."
            )
        column = Column(cells.name, "number", unit=self._units[cells.name])
        return {self._roles[role].column: column.read(cells, self.table)}

    def _other_columns(self, chunk: RawTable) -> list[str]:
        if self.bare:
            return list(filter(None, map(chunk.find, CURRENCY_COLUMNS)))
        table = self.table
        taken = [table.id, table.key, self.ids.get("parent"), *self.times.values(), *table.drop]
        left_out = {chunk.find(name) for name in taken if name}
        return [n for n in chunk.cells if n not in left_out and not n.startswith(UNNAMED)]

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
        links = [column for role, column in self.ids.items() if role.startswith("link")]
        is_code = fold(name) in map(fold, [*links, *self.table.categorical, *CURRENCY_COLUMNS])
        kind, self._units[name] = ("category", "") if is_code else kind_of(cells)
        is_varied = kind == "category" and cells.counts[~cells.blank].max() < RAREST_MODE * filled
        self._fields[name] = None if is_varied and self.times else self._add(name, kind)

    def _add(self, name: str, kind: str) -> Field:
        added = Field(name, kind, self.store.new_name())
        stored = "BIGINT" if kind == "category" else "DOUBLE"
        self.store.run(f"ALTER TABLE {self.relation} ADD COLUMN {added.column} {stored}")
        return added

    def _read(self, chunk: RawTable, known: Field) -> pa.Array | Floats:
        if known.kind == "date" and (times := plain_times(chunk, known.name)) is not None:
            return times
        cells = RawColumn(chunk, known.name)
        if known.kind == "category":
            return known.texts.encode(cells)
        self._note_currencies(cells)
        parsed = Parsed(without_unit(cells, self._units[known.name]), NOTATIONS[known.kind])
        self._unreadable[known.name] += cells.rows_with(parsed.unparsed)
        self.date_orders.update(parsed.evidence if known.kind == "date" else ())
        return parsed.values(parsed.choose(self.table, {}))[cells.codes]

    def _note_currencies(self, cells: RawColumn) -> list[str]:
        seen = self._currencies.setdefault(cells.name, set())
        seen.update([] if cells.numeric else currencies_among(cells.texts))
        return sorted(seen)

    def _check_numbers(self) -> None:
        self.store.warnings += [
            f"Table {self.name!r}, column {name!r}: {cells:,} cells are not of the column's kind, "
            "and were read as missing. If it holds codes, name it in `categorical`."
            for name, cells in (+self._unreadable).items()
        ]
        self.store.warnings += [
            f"Table {self.name!r}, column {name!r} mixes {listing(sorted(seen))}, which were added "
            "up as they stand. Convert them to one currency, or name the column in `drop`."
            for name, seen in self._currencies.items()
            if len(seen) > 1
        ]
        for each in filter(None, self._fields.values()):
            if fold(each.name) in CURRENCY_COLUMNS and each.texts.keys.nunique() > 1:
                found = each.texts.by_code.groupby(each.texts.keys).min()
                self.store.warnings.append(
                    f"Column {each.name!r} holds {listing(found)}, and amounts were added up as "
                    "they stand. Convert them to one currency, if they are not yet."
                )

    def _blank_placeholders(self, column: str) -> None:
        days = self.store.days(self.relation, column)
        found = days[days.index.isin(placeholder_days(days.index.to_numpy(), days.to_numpy()))]
        if found.empty:
            return
        where = f"WHERE floor({column}) IN ({', '.join(map(str, found.index))})"
        if column == "time":
            line, time = self.store.row(
                f"SELECT min(line), arg_min(time, line) FROM {self.relation} {where}"
            )
            self.store.warnings.append(
                f"{self.name}: lines dated with a placeholder, such as {spell_date(time)} on "
                f"{self.unit} {line}, count as having no date: {found.sum():,}."
            )
        self.store.run(f"UPDATE {self.relation} SET {column} = NULL {where}")
