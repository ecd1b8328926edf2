"""Reading a recipe's tables into the store, one chunk at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churnflow.errors import InputError
from churnflow.io.headers import UNNAMED, fold
from churnflow.io.read import NoRowsError, read_chunks
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.progress import Progress
from churnflow.schema.dates import spell_date
from churnflow.schema.parsing import AmbiguityError
from churnflow.schema.placeholders import placeholder_days
from churnflow.snapshots.recipe.model import Recipe, in_recipe_words
from churnflow.snapshots.tables.cells import ids_in, times_in, versions_in
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.fields import CURRENCY_COLUMNS, Fields, Values
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.tables.versions import ENDS, one_row_a_key

WRITTEN_LATER = ("cancelled", "notice")


@dataclass(frozen=True)
class Reading:
    """What holds for all of a recipe's tables."""

    first_cutoff: float
    """Only rows before it decide a column's kind."""
    until: float
    """Nothing from this day on is read."""
    bare: bool
    """A single log, of which only the label's columns are read."""


def link_to(recipe: Recipe, lookup: str) -> str:
    """The stored name of the column that holds a lookup's key."""
    return f"link{list(recipe.tables).index(lookup)}"


def load_tables(
    store: Store, recipe: Recipe, reading: Reading, progress: Progress
) -> dict[str, Table]:
    """A table whose dates leave their order open is read last, as the others were."""
    loaded: dict[str, Table] = {}
    orders: set[str] = set()

    def load(name: str, order: str | None = None) -> None:
        progress.begin(f"Reading {name}")
        table = recipe.tables[name].model_copy(update={"date_order": order} if order else {})
        ordered = recipe.model_copy(update={"tables": recipe.tables | {name: table}})
        try:
            loaded[name] = Loader(store, ordered, name, reading, orders).load()
        except InputError as error:
            message = f"Table {name!r}: {in_recipe_words(str(error))}"
            raise type(error)(str(error) if reading.bare else message) from None

    for name in recipe.tables:
        with suppress(AmbiguityError):
            load(name)
    for name in [name for name in recipe.tables if name not in loaded]:
        load(name, min(orders) if len(orders) == 1 else None)
    return {name: loaded[name] for name in recipe.tables}


class Loader:
    """`date_orders` are those that the recipe's tables have shown so far."""

    def __init__(
        self, store: Store, recipe: Recipe, name: str, reading: Reading, date_orders: set[str]
    ) -> None:
        self.store, self.recipe, self.name, self.reading = store, recipe, name, reading
        table = self.table = recipe.tables[name]
        self.relation, self.date_orders = store.new_name(), date_orders
        self.computed = Computed(recipe, name, reading.until)
        times = {"time": table.date} | {role: getattr(table, role) for role in ENDS}
        self.times = {role: column for role, column in times.items() if column}
        self.ids = self._id_columns()
        links = [column for role, column in self.ids.items() if role.startswith("link")]
        self.fields = Fields(store, self.relation, name, table, links, date_orders)
        self._unit, self._versions_are_dates = "row", False

    def load(self) -> Table:
        self._create()
        rows = 0
        try:
            for chunk in self._chunks():
                rows += self._add(self.computed.with_columns(chunk))
                self.store.warnings += chunk.notes
                self._unit = chunk.unit
        except NoRowsError:
            if self.name == self.recipe.label.table:
                raise
            self.store.warnings.append(Notice("empty_table", f"Table {self.name!r} has no rows."))
        if not rows and self.name == self.recipe.label.table:
            raise InputError(f"No row is dated before --until {spell_date(self.reading.until)}.")
        fields = self.fields.finish(self.computed)
        for column in [*self.times, *(each.column for each in fields if each.kind == "date")]:
            self._blank_placeholders(column)
        dated, roles = "time" in self.times, self.fields.roles
        table = Table(self.name, self.table, self.relation, fields, rows, dated, self._unit, roles)
        until = self.reading.until if self._versions_are_dates else np.inf
        return one_row_a_key(self.store, table, until)

    def _create(self) -> None:
        times = ["time", *ENDS] if self.table.is_contract else ["time"]
        columns = ["line BIGINT", "rejected BOOLEAN", *(f"{role} VARCHAR" for role in self.ids)]
        columns += [f"{role} DOUBLE" for role in times]
        if self.table.version:
            columns.append("version DOUBLE")
        if self.computed.counts:
            columns.append("counts BOOLEAN")
        self.store.run(f"CREATE TABLE {self.relation} ({', '.join(columns)})")

    def _id_columns(self) -> dict[str, str]:
        table, tables = self.table, self.recipe.tables
        ids = {} if table.parent or table.describes else {"id": table.id}
        if table.parent:
            ids["parent"] = table.foreign_key or tables[table.parent].key or ""
        if table.key:
            ids["key"] = table.key
        for name in self.recipe.lookups_of(self.name):
            ids[link_to(self.recipe, name)] = tables[name].foreign_key or tables[name].key or ""
        return ids

    def _chunks(self) -> Iterator[RawTable]:
        table = self.table
        named = [*self.ids.values(), *self.times.values(), table.version]
        named += [*table.drop, *table.categorical, *table.keep]
        wanted = [name for name in named if name and not self.computed.makes(name)]
        if self.reading.bare:
            wanted += self._role_columns().values()
        return read_chunks(
            table.source, table, wanted, CURRENCY_COLUMNS if self.reading.bare else None
        )

    def _add(self, chunk: RawTable) -> int:
        """Stores the rows that existed by `until`, and returns their number."""
        if self.computed.where is None:
            return self._insert(chunk, rejected=False)
        kept = self.computed.holds(self.computed.where, chunk)
        return self._insert(chunk.take(kept), False) + self._insert(chunk.take(~kept), True)

    def _insert(self, chunk: RawTable, rejected: bool) -> int:
        if not len(chunk):
            return 0
        times = self._read_times(chunk, rejected)
        if "time" in times and (later := times["time"] >= self.reading.until).any():
            return self._insert(chunk.take(~later), rejected)
        values: Values = {"line": chunk.lines, "rejected": np.full(len(chunk), rejected), **times}
        values |= {role: ids_in(chunk, name) for role, name in self.ids.items()}
        if self.table.version:
            versions = versions_in(chunk, self.table.version, self.table)
            values["version"] = versions.values
            self._versions_are_dates |= versions.are_dates
        if not rejected:
            values |= self._read_fields(chunk, times.get("time"))
        for name in {*WRITTEN_LATER, *self.fields.dates} & values.keys():
            values[name] = np.where(values[name] < self.reading.until, values[name], np.nan)
        typed = {name: pa.array(each, from_pandas=True) for name, each in values.items()}
        statement = f"INSERT INTO {self.relation} BY NAME SELECT * FROM chunk"
        self.store.run(statement, chunk=pa.table(typed))
        return len(chunk)

    def _read_times(self, chunk: RawTable, rejected: bool) -> Values:
        """A row that `where` removes may have been removed for its unreadable date."""
        times = {}
        for role, name in self.times.items():
            try:
                times[role] = times_in(chunk, name, self.table, self.date_orders)
            except InputError as error:
                if rejected:
                    continue
                if self.reading.bare or role == "time" or isinstance(error, AmbiguityError):
                    raise
                raise InputError(
                    f"{error} If a word such as No stands for no date, give the table `columns: "
                    f"{{{name}: \"nullif({name}::TEXT, 'No')\"}}`."
                ) from None
        return times

    def _read_fields(self, chunk: RawTable, times: np.ndarray | None) -> Values:
        values: Values = {}
        if self.computed.counts:
            values["counts"] = self.computed.holds(self.computed.counts, chunk)
        for role, name in self._role_columns().items():
            if found := chunk.find(name):
                is_feature = not self.reading.bare and fold(found) not in map(fold, self.table.drop)
                values |= self.fields.read_role(role, chunk, found, is_feature)
        past = np.ones(len(chunk), bool) if times is None else ~(times >= self.reading.first_cutoff)
        return values | self.fields.read(
            chunk, self._other_columns(chunk), past, self.reading.until
        )

    def _role_columns(self) -> dict[str, str]:
        """The label's columns, which may be in its table or in a lookup of that."""
        label = self.recipe.label
        if self.name != label.table and not self.table.describes:
            return {}
        named = {"amount": label.amount, "quantity": label.quantity, "category": label.category}
        return {role: name for role, name in named.items() if name}

    def _other_columns(self, chunk: RawTable) -> list[str]:
        if self.reading.bare:
            return list(filter(None, map(chunk.find, CURRENCY_COLUMNS)))
        table, computed = self.table, self.computed
        taken = [table.id, table.key, table.version, self.ids.get("parent"), *table.drop]
        left_out = {chunk.find(name) for name in (*taken, *self.times.values()) if name}
        # What tells when or why a contract ended is part of the outcome.
        outcome = computed.sources_of(table.cancelled, table.notice)
        if computed.counts and table.is_contract:
            outcome |= computed.sources_of(*computed.counts.inputs)
        outcome -= set(map(fold, table.keep))
        return [
            name
            for name in chunk.cells
            if name not in left_out and fold(name) not in outcome and not name.startswith(UNNAMED)
        ]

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
            text = (
                f"{self.name}: lines dated with a placeholder, such as {spell_date(time)} on "
                f"{self._unit} {line}, count as having no date: {found.sum():,}."
            )
            self.store.warnings.append(Notice("placeholder_dates", text))
        self.store.run(f"UPDATE {self.relation} SET {column} = NULL {where}")
