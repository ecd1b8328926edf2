"""Reading a recipe's tables into the store, one chunk at a time."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import numpy as np
import pyarrow as pa

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.headers import UNNAMED, fold
from churnflow.io.read import NoRowsError, read_chunks
from churnflow.io.selection import Selection
from churnflow.io.table import RawTable
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.schema.dates import spell_date
from churnflow.schema.parsing import AmbiguityError
from churnflow.schema.placeholders import placeholder_days
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.recipe.read import in_recipe_words
from churnflow.snapshots.tables.cells import ids_in, times_in, versions_in
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.fields import CURRENCY_COLUMNS, Fields, Values
from churnflow.snapshots.tables.selections import LABEL_ROLES, either, selection_of
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.tables.versions import ENDS, one_row_a_key


@dataclass(frozen=True)
class Limits:
    """The limits on what is read of the tables."""

    first_cutoff: float
    """Only rows before it decide a column's kind."""
    until: float
    """Nothing from this day on is read."""
    event_columns: Collection[str] | None = None
    """If no features are made, the only other columns that are wanted of a table of events."""


def link_to(recipe: Recipe, lookup: str) -> str:
    """The stored name of the column that holds a lookup's key."""
    return f"link{list(recipe.tables).index(lookup)}"


def load_tables(
    store: Store, recipe: Recipe, limits: Limits, progress: Progress
) -> dict[str, Table]:
    """Read all tables. One with ambiguous dates is read last, in the order of the others."""
    loaded: dict[str, Table] = {}
    orders: set[str] = set()

    def load(name: str, order: str | None = None) -> None:
        progress.begin(f"Reading {name}")
        table = recipe.tables[name].model_copy(update={"date_order": order} if order else {})
        ordered = recipe.model_copy(update={"tables": recipe.tables | {name: table}})
        try:
            loaded[name] = Loader(store, ordered, name, limits, orders).load()
        except InputError as error:
            if recipe.is_single_log:
                raise
            raise type(error)(f"Table {name!r}: {in_recipe_words(str(error))}") from None

    for name in recipe.tables:
        with suppress(AmbiguityError):
            load(name)
    for name in [name for name in recipe.tables if name not in loaded]:
        load(name, min(orders) if len(orders) == 1 else None)
    return {name: loaded[name] for name in recipe.tables}


class Loader:
    """Reads one table. `date_orders` are those that the recipe's tables have shown so far."""

    def __init__(
        self, store: Store, recipe: Recipe, name: str, limits: Limits, date_orders: set[str]
    ) -> None:
        self.store, self.recipe, self.limits, self.date_orders = store, recipe, limits, date_orders
        keys = self.keys = recipe.tables[name]
        self.table = Table(name, keys, store.new_name(), dated=bool(keys.date))
        self.computed = Computed(recipe, name, limits.until)
        # Each of these has the source's columns, by the names that they get in the store.
        self.times = _named(time=keys.date, **{role: getattr(keys, role) for role in ENDS})
        self.ids, self.roles = self._id_columns(), self._role_columns()
        links = [column for role, column in self.ids.items() if role.startswith("link")]
        self.fields = Fields(store, self.table, links, date_orders)
        self._versions_are_dates = False

    def load(self) -> Table:
        self._create()
        table, is_labelled = self.table, self.table.name == self.recipe.label.table
        try:
            for chunk in self._chunks():
                rows = self._add(self.computed.with_columns(chunk))
                table = replace(table, rows=table.rows + rows, unit=chunk.unit)
                self.store.warnings += chunk.notes
        except NoRowsError:
            if is_labelled:
                raise
            self.store.warn("empty_table", f"Table {table.name!r} has no rows.")
        if is_labelled and not table.rows:
            raise InputError(f"No row is dated before --until {spell_date(self.limits.until)}.")
        table = replace(table, fields=self.fields.finish(self.computed), roles=self.fields.roles)
        for column in [*self.times, *self.fields.dates]:
            _blank_placeholders(self.store, table, column)
        until = self.limits.until if self._versions_are_dates else np.inf
        return one_row_a_key(self.store, table, until)

    def _create(self) -> None:
        times = ["time", *ENDS] if self.keys.is_contract else ["time"]
        columns = ["line BIGINT", "rejected BOOLEAN", *(f"{role} VARCHAR" for role in self.ids)]
        columns += [f"{role} DOUBLE" for role in times]
        if self.keys.version:
            columns.append("version DOUBLE")
        if self.computed.counts:
            columns.append("counts BOOLEAN")
        self.store.run(f"CREATE TABLE {self.table.relation} ({', '.join(columns)})")

    def _id_columns(self) -> dict[str, str]:
        keys, tables = self.keys, self.recipe.tables
        links = {
            link_to(self.recipe, name): tables[name].foreign_key or tables[name].key
            for name in self.recipe.lookups_of(self.table.name)
        }
        id = None if keys.parent or keys.describes else keys.id
        parent = keys.parent and (keys.foreign_key or tables[keys.parent].key)
        return _named(id=id, parent=parent, key=keys.key, **links)

    def _role_columns(self) -> dict[str, str]:
        """The label's columns, which may be in its table or in a lookup of that."""
        label = self.recipe.label
        if self.table.name != label.table and not self.keys.describes:
            return {}
        return _named(**{role: getattr(label, role) for role in LABEL_ROLES})

    def _chunks(self) -> Iterator[RawTable]:
        keys, made = self.keys, set(map(fold, self.keys.columns))
        named = [*self.ids.values(), *self.times.values(), keys.version]
        named += [*keys.drop, *keys.categorical, *keys.keep]
        wanted = [name for name in named if name and fold(name) not in made]
        optional = None
        if self.recipe.is_single_log:  # its other columns make no features, and so are not read
            wanted += self.roles.values()
            optional = [*CURRENCY_COLUMNS, *(self.limits.event_columns or ())]
        # Tables that are parts of one table in a database share one fetch.
        twins = self._twins()
        source, selection = self.recipe.tables[twins[0]].source, self._selection(twins)
        try:
            yield from read_chunks(source, keys, wanted, optional, selection)
        except NoRowsError:
            if not (selection.days or selection.filters):
                raise
            # A table whose rows are all left out is not empty, and has another message.
            all_rows = replace(selection, days=None, filters=())
            yield from read_chunks(source, keys, wanted, optional, all_rows)

    def _twins(self) -> list[str]:
        """The tables that have this one's source in a database, the label's first."""
        own = self.keys.source
        if not isinstance(own, Database):
            return [self.table.name]
        names = [
            name
            for name, table in self.recipe.tables.items()
            if isinstance(table.source, Database) and astuple(table.source) == astuple(own)
        ]
        return sorted(names, key=lambda name: name != self.recipe.label.table)

    def _selection(self, names: list[str]) -> Selection:
        until, columns = self.limits.until, self.limits.event_columns
        return either([selection_of(self.recipe, name, until, columns) for name in names])

    def _add(self, chunk: RawTable) -> int:
        """Store the rows that existed by `until`, and return their number."""
        if self.computed.where is None:
            return self._insert(chunk, rejected=False)
        # Rejected rows are stored too, since a filter must be checked against the outcomes.
        kept = self.computed.holds(self.computed.where, chunk)
        return self._insert(chunk.take(kept), False) + self._insert(chunk.take(~kept), True)

    def _insert(self, chunk: RawTable, rejected: bool) -> int:
        if not len(chunk):
            return 0
        times = self._read_times(chunk, rejected)
        if "time" in times and (later := times["time"] >= self.limits.until).any():
            return self._insert(chunk.take(~later), rejected)
        values: Values = {"line": chunk.lines, "rejected": np.full(len(chunk), rejected), **times}
        values |= {role: ids_in(chunk, name) for role, name in self.ids.items()}
        if self.keys.version:
            versions = versions_in(chunk, self.keys.version, self.keys)
            values["version"] = versions.values
            self._versions_are_dates |= versions.are_dates
        if not rejected:
            values |= self._read_fields(chunk, times.get("time"))
        # These dates are written when they come, so before `until` they were still blank.
        for name in {"cancelled", "notice", *self.fields.dates} & values.keys():
            values[name] = np.where(values[name] < self.limits.until, values[name], np.nan)
        typed = {name: pa.array(each, from_pandas=True) for name, each in values.items()}
        statement = f"INSERT INTO {self.table.relation} BY NAME SELECT * FROM chunk"
        self.store.run(statement, chunk=pa.table(typed))
        return len(chunk)

    def _read_times(self, chunk: RawTable, rejected: bool) -> Values:
        times = {}
        for role, name in self.times.items():
            try:
                times[role] = times_in(chunk, name, self.keys, self.date_orders)
            except InputError as error:
                if rejected:  # `where` may have removed the row for its unreadable date
                    continue
                if role == "time" or isinstance(error, AmbiguityError):
                    raise
                raise InputError(
                    f"{error} If a word such as No stands for no date, give the table `columns: "
                    f"{{{name}: \"nullif({name}::TEXT, 'No')\"}}`."
                ) from None
        return times

    def _read_fields(self, chunk: RawTable, times: Floats | None) -> Values:
        values: Values = {}
        if self.computed.counts:
            values["counts"] = self.computed.holds(self.computed.counts, chunk)
        for role, name in self.roles.items():
            if found := chunk.find(name):
                values |= self.fields.read_role(role, chunk, found)
        past = np.ones(len(chunk), bool) if times is None else ~(times >= self.limits.first_cutoff)
        return values | self.fields.read(chunk, self._other_columns(chunk), past, self.limits.until)

    def _other_columns(self, chunk: RawTable) -> list[str]:
        keys, computed = self.keys, self.computed
        taken = [keys.id, keys.key, keys.version, self.ids.get("parent"), *keys.drop]
        left_out = {chunk.find(name) for name in (*taken, *self.times.values()) if name}
        # What tells when or why a contract ended is part of the outcome.
        outcome = computed.sources_of(keys.cancelled, keys.notice)
        if computed.counts and keys.is_contract:
            outcome |= computed.sources_of(*computed.counts.inputs)
        outcome -= set(map(fold, keys.keep))
        names = [
            name
            for name in chunk.cells
            if name not in left_out and fold(name) not in outcome and not name.startswith(UNNAMED)
        ]
        if self.limits.event_columns is None or not keys.date or keys.is_contract or keys.describes:
            return names
        wanted = {*map(fold, self.limits.event_columns), *CURRENCY_COLUMNS}
        return [name for name in names if fold(name) in wanted]


def _named(**columns: str | None) -> dict[str, str]:
    return {role: column for role, column in columns.items() if column}


def _blank_placeholders(store: Store, table: Table, column: str) -> None:
    """Take days such as 9999-12-31 for no date. Only the whole column shows which they are."""
    days = store.days(table.relation, column)
    found = days[days.index.isin(placeholder_days(days.index.to_numpy(), days.to_numpy()))]
    if found.empty:
        return
    where = f"WHERE floor({column}) IN ({', '.join(map(str, found.index))})"
    if column == "time":
        line, time = store.row(
            f"SELECT line, time FROM {table.relation} {where} ORDER BY 1 LIMIT 1"
        )
        text = (
            f"{table.name}: lines dated with a placeholder, such as {spell_date(time)} on "
            f"{table.unit} {line}, count as having no date: {found.sum():,}."
        )
        store.warn("placeholder_dates", text)
    store.run(f"UPDATE {table.relation} SET {column} = NULL {where}")
