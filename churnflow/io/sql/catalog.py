"""What a database has attached to a table: the things that replacing its rows must not harm."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn

from churnflow.errors import InputError
from churnflow.io.sql.connection import backend_of, table_named
from churnflow.options.source import Database

REFERRERS = {
    "sqlite": """
        SELECT NULL, child.name FROM sqlite_master child, pragma_foreign_key_list(child.name) link
        WHERE child.type = 'table' AND link."table" = :name COLLATE NOCASE""",
    "postgresql": """
        SELECT nspname, relname FROM pg_constraint
        JOIN pg_class ON pg_class.oid = conrelid
        JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE confrelid = to_regclass(:quoted)""",
    "mysql": """
        SELECT constraint_schema, table_name FROM information_schema.referential_constraints
        WHERE unique_constraint_schema = :schema AND referenced_table_name = :name""",
    "duckdb": """
        SELECT schema_name, table_name FROM duckdb_constraints()
        WHERE schema_name = :schema AND lower(referenced_table) = lower(:name)""",
}
"""The tables, of any schema, that have a foreign key to this one."""

DEFINITIONS = {
    "sqlite": """
        SELECT sql FROM sqlite_master WHERE type <> 'table' AND instr(lower(sql), lower(:name))""",
    "postgresql": """
        SELECT pg_get_functiondef(tgfoid) FROM pg_trigger
        WHERE tgrelid = to_regclass(:quoted) AND NOT tgisinternal
        UNION ALL SELECT quote_ident(attname) FROM pg_attribute
        WHERE attrelid = to_regclass(:quoted) AND (attacl IS NOT NULL OR EXISTS (
            SELECT FROM pg_depend WHERE refobjid = attrelid AND refobjsubid = attnum))""",
    "mysql": """
        SELECT view_definition FROM information_schema.views WHERE instr(view_definition, :name)
        UNION ALL SELECT action_statement FROM information_schema.triggers
        WHERE event_object_table = :name OR instr(action_statement, :name)""",
    "duckdb": """
        SELECT sql FROM duckdb_views() WHERE NOT internal AND contains(lower(sql), lower(:name))
        UNION ALL SELECT constraint_text FROM duckdb_constraints() WHERE table_name = :name
        UNION ALL SELECT column_name FROM duckdb_columns() -- An index holds all columns in place.
        WHERE table_name = :name AND table_oid IN (SELECT table_oid FROM duckdb_indexes())""",
}
"""Texts that name the columns which this table's views, triggers and policies use."""

HIDES_ROWS = """
    SELECT row_security_active(to_regclass(:quoted)) AND NOT EXISTS (
        SELECT FROM pg_policies, unnest(roles) AS role
        WHERE schemaname = :schema AND tablename = :name AND cmd = 'ALL' AND qual = 'true'
        AND CASE WHEN role = 'public' THEN true ELSE pg_has_role(role, 'USAGE') END)"""
"""Whether row security applies to this user, and no policy gives them all rows."""

CANNOT_ROLL_BACK = """
    SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = :schema AND table_name = :name AND transactions <> 'YES'"""

COMPUTED_DEFAULT = re.compile(r"(?i)^[^']*(\w\(|current_|localtime)")
"""A default such as now(), whose values differ from row to row."""


@dataclass(frozen=True)
class StoredTable:
    """A table as one connection finds it. It need not exist."""

    connection: sa.Connection
    schema: str | None
    name: str

    @classmethod
    def of(cls, connection: sa.Connection, database: Database) -> Self:
        """Look up the table that `database` names."""
        return cls(connection, *table_named(connection, database.table or ""))

    @cached_property
    def columns(self) -> dict[str, ReflectedColumn]:
        """Its columns by name, and none if it does not exist."""
        inspector = sa.inspect(self.connection)
        if not inspector.has_table(self.name, self.schema):
            return {}
        found = {column["name"]: column for column in inspector.get_columns(self.name, self.schema)}
        for column in found.values():
            if isinstance(column["type"], sa.TypeDecorator):  # as some of Databricks' are
                column["type"] = column["type"].impl_instance
        # The names are those of a query, since MySQL's reflection doubles a backtick.
        names = self.column_names()
        return {name: found.get(name) or found[name.replace("`", "``")] for name in names}

    def column_names(self) -> list[str]:
        nothing = sa.select(sa.text("*")).select_from(self.clause).where(sa.false())
        with self.connection.execute(nothing) as result:
            return list(result.keys())

    @property
    def clause(self) -> sa.TableClause:
        return sa.table(self.name, schema=self.schema)

    @property
    def quoted(self) -> str:
        """Its name in a statement, where a driver may want a percent sign doubled."""
        return self.connection.dialect.identifier_preparer.format_table(self.clause)

    def with_columns(self, columns: Iterable[sa.Column[Any]]) -> str:
        """Its name and those of some columns, as an INSERT has them."""
        quote = self.connection.dialect.identifier_preparer.quote
        return f"{self.quoted} ({', '.join(quote(column.name) for column in columns)})"

    def has_row_security(self) -> bool:
        """Whether PostgreSQL applies policies to this user."""
        return bool(self._ask("SELECT row_security_active(to_regclass(:quoted))")[0][0])

    def has_rows(self, *conditions: sa.ColumnElement[bool]) -> bool:
        some = sa.select(sa.text("1")).select_from(self.clause).where(*conditions)
        return self.connection.execute(some.limit(1)).first() is not None

    def is_unused(self, name: str) -> bool:
        """Whether a column holds only what the database itself puts there."""
        column = self.columns[name]
        cells: sa.ColumnClause[Any] = sa.column(name)
        default = column.get("default")
        if self._is_numbered(name) or "computed" in column:
            return True
        if default is None or default.upper() == "NULL":
            return not self.has_rows(cells.is_not(None))
        if COMPUTED_DEFAULT.search(default):
            return True
        return not self.has_rows(cells != sa.literal_column(f"({default})"))

    def used_by_others(self, names: Iterable[str]) -> set[str]:
        """Return those of the columns that a key, an index, a view, a trigger or a policy needs."""
        table = sa.Table(
            self.name,
            sa.MetaData(),
            schema=self.schema,
            autoload_with=self.connection,
            resolve_fks=False,
        )
        texts = [str(row[0]) for row in self._ask(DEFINITIONS.get(backend_of(self.connection)))]
        for each in [*table.indexes, *table.constraints]:
            texts += [*getattr(each, "columns", {}).keys(), str(getattr(each, "sqltext", ""))]
        return {name for name in names if mentions("\n".join(texts), name)}

    def check_replaceable(self) -> None:
        """Refuse a table whose rows cannot be replaced at once, entirely, and alone."""
        backend = backend_of(self.connection)
        if backend == "mysql" and (engines := self._ask(CANNOT_ROLL_BACK)):
            raise InputError(
                f"The table {self.name} has the engine {engines[0][0]}, so a failure would leave "
                "it half written. Change it to InnoDB, or name another --output-table."
            )
        self._check_all_visible()
        for schema, name in self._ask(REFERRERS.get(backend)):
            child = StoredTable(self.connection, schema, name)
            child._check_all_visible()
            if child.has_rows():
                raise InputError(
                    f"The table {name} refers to rows of {self.name}, and would lose its own or "
                    "their meaning if those were replaced. Name another --output-table, or let "
                    f"{name} refer to the customers."
                )

    def _check_all_visible(self) -> None:
        if backend_of(self.connection) == "postgresql" and self._ask(HIDES_ROWS)[0][0]:
            raise InputError(
                f"Row security may hide rows of {self.name} from this user. Write as the table's "
                "owner, or as a user whom a policy gives all rows."
            )

    def _is_numbered(self, name: str) -> bool:
        column = self.columns[name]
        # SQLite numbers an INTEGER PRIMARY KEY, and does not say so.
        is_rowid = column.get("primary_key") and isinstance(column["type"], sa.INTEGER)
        return bool(is_rowid or column.get("autoincrement") is True or "identity" in column)

    def _ask(self, query: str | None) -> list[Any]:
        if query is None:
            return []
        schema = self.schema or self.connection.dialect.default_schema_name
        names = [name.replace('"', '""') for name in (self.schema, self.name) if name]
        quoted = ".".join(f'"{name}"' for name in names)
        values = {"schema": schema, "name": self.name, "quoted": quoted}
        return list(self.connection.execute(sa.text(query), values))


def mentions(text: str, name: str) -> bool:
    """Whether SQL has a name as a whole word.

    >>> mentions("SELECT * FROM crm.Calls", "calls"), mentions("SELECT * FROM calls_2", "calls")
    (True, False)
    """
    return re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text) is not None
