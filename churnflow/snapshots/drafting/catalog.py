"""The tables of a folder or a database, with the keys that a database declares."""

from collections import Counter
from dataclasses import dataclass, field

import sqlalchemy as sa

from churnflow.errors import InputError
from churnflow.io.lake import catalog as lake
from churnflow.io.sql.connection import connect, tables_in
from churnflow.options.source import Database, Place, Source
from churnflow.snapshots.drafting.questions import Answers, OpenQuestionError

# SQLAlchemy lists a partition as a table, and does not say who may read which.
POSTGRESQL_TABLES = """
SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
  AND nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(pg_class.oid, 'SELECT')
ORDER BY pg_class.oid
"""


@dataclass(frozen=True)
class Entry:
    """A table, with its primary key if it declares one."""

    name: str
    source: Source
    key: str | None = None
    references: dict[str, str] = field(default_factory=dict)
    """The table that each declared foreign key refers to."""
    partition_keys: set[str] = field(default_factory=set)


def catalog_of(place: Place | Database, answers: Answers) -> list[Entry]:
    if isinstance(place, Place):
        tables = _tables_at(place).items()
        return [Entry(name, at, partition_keys=lake.partition_keys(at)) for name, at in tables]
    with connect(place) as connection:
        schemas = _schemas(connection, answers)
        return [_declared(place, sa.inspect(connection), *each) for each in schemas.items()]


def _tables_at(place: Place) -> dict[str, Place]:
    if not lake.is_folder(place):
        raise InputError(f"{place} is no folder. For a single log, give --id, --date and --amount.")
    if lake.is_one_table(place):
        return {lake.table_name(place.absolute().name): place}
    return lake.tables_in(place)


def _schemas(connection: sa.Connection, answers: Answers) -> dict[str, str | None]:
    """Each table's schema, or None where its name alone finds it."""
    if connection.dialect.name != "postgresql":
        return dict.fromkeys(tables_in(connection))
    found = [(schema, name) for schema, name in connection.execute(sa.text(POSTGRESQL_TABLES))]
    sizes = Counter(schema for schema, _ in found)
    if chosen := answers.given("schema", sizes):
        found = [(schema, name) for schema, name in found if schema in chosen]
    names = Counter(name for _, name in found)
    if twice := [name for name, count in names.items() if count > 1]:
        text = f"Several schemas have a table {twice[0]!r}. Which are to be read?"
        choices = {schema: f"its {size} tables" for schema, size in sizes.items()}
        raise OpenQuestionError("schema", text, choices)
    default = connection.dialect.default_schema_name
    return {name: None if schema == default else schema for schema, name in found}


def _declared(database: Database, inspector: sa.Inspector, name: str, schema: str | None) -> Entry:
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    references = {
        each["constrained_columns"][0]: each["referred_table"]
        for each in inspector.get_foreign_keys(name, schema)
        if len(each["constrained_columns"]) == 1 and each["referred_table"] != name
    }
    source = Database(database.url, f"{schema}.{name}" if schema else name)
    return Entry(name, source, key[0] if len(key) == 1 else None, references)
