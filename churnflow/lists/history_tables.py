"""How the contact history is stored: two plain tables, the same in a folder and on a server."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from churnflow.errors import InputError, StorageError
from churnflow.io.sql.bulk import insert_rows
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.connection import WAREHOUSES, backend_of, connect, file_of, url_of
from churnflow.lists.columns import ARM, EFFECT, KEY, PROBABILITY, VALUE
from churnflow.lists.entry import Entry
from churnflow.lists.window import Window
from churnflow.options.source import Database
from churnflow.schema.dates import SECONDS_A_DAY
from churnflow.schema.treatment import HELD_OUT, TREATED
from churnflow.terms import Terms

ARMS = {TREATED: "called", HELD_OUT: "control"}

FIGURES = [VALUE, PROBABILITY, EFFECT]

TABLES = sa.MetaData()

LISTS = sa.Table(
    "churnflow_lists",
    TABLES,
    sa.Column("list", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("model", sa.UnicodeText),
    sa.Column("registered_as", sa.UnicodeText),
    sa.Column("target", sa.UnicodeText),
    sa.Column("scored_on", sa.Date),
    sa.Column("period_column", sa.UnicodeText),
    sa.Column("period", sa.String(40)),
    sa.Column("window_end", sa.String(40)),
    sa.Column("control_share", sa.Double),
    sa.Column("offer_cost", sa.Double),
    sa.Column("contact_cost", sa.Double),
    sa.Column("acceptance", sa.Double),
    sa.Column("placeholder_costs", sa.String(100)),
    sa.Column("export_checksum", sa.String(20)),
    mysql_charset="utf8mb4",
)

CUSTOMERS = sa.Table(
    "churnflow_contacts",
    TABLES,
    sa.Column("list", sa.Integer, index=True, nullable=False),
    sa.Column("id", sa.UnicodeText, nullable=False),
    sa.Column("arm", sa.String(7), nullable=False),
    *(sa.Column(name, sa.Double) for name in FIGURES),
    mysql_charset="utf8mb4",
)


class HistoryTables:
    """The two tables in an SQLite file, or in the database at a URL."""

    def __init__(self, place: Path | Database) -> None:
        if isinstance(place, Path):
            url = sa.URL.create("sqlite", database=str(place.absolute()))
            place = Database(url.render_as_string())
        elif backend_of(url_of(place)) in WAREHOUSES:
            raise InputError(
                f"{place} enforces no primary key, so two lists could get one number there. Keep "
                "--contacts in a file, or in another database."
            )
        self.database = place

    def entries(self) -> list[Entry]:
        """Read the lists. Where nothing has been recorded yet, nothing is created."""
        file = file_of(url_of(self.database))
        if file and not file.exists():
            return []
        with connect(self.database) as connection:
            if not sa.inspect(connection).has_table(LISTS.name):
                return []
            return [_entry(row) for row in connection.execute(LISTS.select().order_by("list"))]

    def customers(self, number: int) -> pd.DataFrame:
        """Read a list's customers, as the rows of a `CallList`."""
        with connect(self.database) as connection:
            stored = pd.read_sql(CUSTOMERS.select().where(CUSTOMERS.c.list == number), connection)
        arms = stored["arm"].map({name: arm for arm, name in ARMS.items()})
        figures = stored[FIGURES].dropna(axis="columns", how="all")
        return pd.DataFrame({KEY: stored["id"], ARM: arms}).join(figures)

    def insert(self, entry: Entry, customers: pd.DataFrame) -> bool:
        """Write a list. Return False if its number is taken."""
        rows = customers.filter(FIGURES)
        rows = rows.assign(list=entry.number, id=customers[KEY], arm=customers[ARM].map(ARMS))
        # Another writer may be making the tables just now. A real failure shows again below.
        with suppress(StorageError), connect(self.database, writing=True) as connection:
            TABLES.create_all(connection)
            connection.commit()
        with connect(self.database, writing=True) as connection:
            # The number is a primary key. So of two writers that have read the same history only
            # one succeeds, on any database and without a lock.
            try:
                connection.execute(LISTS.insert(), _stored(entry))
            except sa.exc.IntegrityError:
                return False
            columns = [CUSTOMERS.c[name] for name in rows]
            insert_rows(StoredTable(connection, None, CUSTOMERS.name), columns, [rows])
            connection.commit()
        return True

    def delete(self, number: int) -> None:
        with connect(self.database, writing=True) as connection:
            for table in CUSTOMERS, LISTS:
                connection.execute(table.delete().where(table.c.list == number))
            connection.commit()


def _stored(entry: Entry) -> dict[str, Any]:
    window, terms = entry.window, entry.terms
    return {
        "list": entry.number,
        "model": entry.model,
        "registered_as": entry.name,
        "target": entry.target,
        "scored_on": entry.scored_on,
        "period_column": window.source,
        "period": _written(window.start, window.is_date),
        "window_end": _written(window.end, window.is_date),
        "control_share": entry.control_share,
        "offer_cost": terms.offer_cost,
        "contact_cost": terms.contact_cost,
        "acceptance": terms.acceptance,
        "placeholder_costs": " ".join(terms.assumed),
        "export_checksum": entry.checksum,
    }


def _entry(row: sa.Row[Any]) -> Entry:
    is_date = "-" in row.period[1:]  # a numbered period may start with a minus
    start, end = (_read(text, is_date) for text in (row.period, row.window_end))
    costs = row.offer_cost, row.contact_cost, row.acceptance
    return Entry(
        row.list,
        row.model,
        row.target,
        row.scored_on,
        Window(start, end, row.period_column, is_date),
        Terms(VALUE, *costs, assumed=tuple(row.placeholder_costs.split())),
        row.control_share,
        row.export_checksum,
        row.registered_as,
    )


def _written(time: float, is_date: bool) -> str:
    """Spell a period as text, since one column holds both dates and numbers."""
    if not is_date:
        return repr(float(time))
    return str(np.datetime_as_string(np.datetime64(round(time * SECONDS_A_DAY), "s"), unit="auto"))


def _read(text: str, is_date: bool) -> float:
    return float(np.datetime64(text, "s").astype(int) / SECONDS_A_DAY if is_date else text)
