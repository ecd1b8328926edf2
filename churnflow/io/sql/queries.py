"""The SELECT that asks a table for only what is used."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from churnflow.io import headers
from churnflow.io.selection import Days, OneOf, Selection
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.connection import backend_of

EXACT_TEXT = ("bigquery", "databricks", "duckdb", "postgresql", "snowflake")
"""Others may take texts that differ in case for one."""
OWN_TEXT_TYPES = ("duckdb", "postgresql")
"""An enum, for one, is compared only once it has been cast."""
ALL: sa.ColumnClause[Any] = sa.literal_column("*")


@dataclass(frozen=True)
class Queries:
    """Makes the queries for one table. It needs no permission but to read what they name."""

    table: StoredTable

    @cached_property
    def columns(self) -> dict[str, sa.ColumnClause[Any]]:
        """The table's columns, by the names that a reader gives them."""
        own = self.table.column_names()
        names = headers.column_names(own, self.table.name)
        return dict(zip(names, map(sa.column, own), strict=True))

    def taken(self, selection: Selection) -> list[str]:
        """The columns to ask for. It takes one to count the rows."""
        return list(filter(selection.takes, self.columns)) or list(self.columns)[:1]

    def select(self, selection: Selection) -> sa.Select[Any]:
        conditions = [condition for each in selection.filters for condition in self._like(each)]
        conditions += self._within(selection.days) if selection.days else []
        columns = [self.columns[name] for name in self.taken(selection)]
        query = self._select(*(columns if len(columns) < len(self.columns) else [ALL]))
        rows = selection.cells and selection.cells // len(self.columns) + 1
        return query.where(*conditions).limit(rows)

    def counts(self, name: str) -> sa.Executable | None:
        """A query for each value or day of a column, and its rows. None if it could merge some."""
        column, example = self._with_example(name)
        value: sa.ColumnElement[Any] = column
        if isinstance(example, datetime) and not _may_be_a_midnight(example):
            value = sa.cast(column, sa.Date)
        elif isinstance(example, str) and backend_of(self.table.connection) in EXACT_TEXT:
            value = self._as_text(column)
        elif not isinstance(example, date | int):
            return None
        values = self._select(value.label("cell")).subquery()
        return sa.select(values.c.cell, sa.func.count()).group_by(values.c.cell)

    def _within(self, days: Days) -> list[sa.ColumnElement[bool]]:
        column, example = self._with_example(days.column)
        if not isinstance(example, date):  # Text has its own order.
            return []
        bounds = []
        if days.first:
            bounds.append(column >= _typed_as(example, days.first))
        if days.last:
            bounds.append(column < _typed_as(example, days.last + timedelta(days=1)))
        return [sa.or_(column.is_(None), bound) for bound in bounds]

    def _like(self, wanted: OneOf) -> list[sa.ColumnElement[bool]]:
        """LIKE lets padding through, and whatever else it lets through does no harm."""
        column, example = self._with_example(wanted.column)
        if not isinstance(example, str):
            return []
        return [sa.or_(*(self._as_text(column).like(f"%{value}%") for value in wanted.values))]

    def _with_example(self, name: str) -> tuple[sa.ColumnClause[Any], Any]:
        """A column and one of its values, which shows its type. The catalog may be closed to us."""
        column = self.columns[headers.require([name], self.columns, self.table.name)[0]]
        filled = self._select(column).where(column.is_not(None)).limit(1)
        return column, self.table.connection.scalar(filled)

    def _as_text(self, column: sa.ColumnClause[Any]) -> sa.ColumnElement[Any]:
        needs_cast = backend_of(self.table.connection) in OWN_TEXT_TYPES
        return sa.cast(column, sa.Text) if needs_cast else column

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self.table.clause)


def _may_be_a_midnight(moment: datetime) -> bool:
    """Whether a day begins then in some zone. The database's cast might give the day before."""
    return bool(moment.tzinfo) and not (moment.minute % 15 or moment.second or moment.microsecond)


def _typed_as(example: date, day: date) -> sa.BindParameter[Any]:
    """BigQuery compares a date, a time without a zone and one with a zone only with their like."""
    if not isinstance(example, datetime):
        return sa.literal(day, sa.Date)
    kind = sa.TIMESTAMP(timezone=True) if example.tzinfo else sa.DateTime()
    return sa.literal(datetime.combine(day, time.min, example.tzinfo), kind)
