"""Statements as four vendors' dialects compile them, against the rules in the vendors' manuals.

Nothing is connected to. `test_dialects.py` installs the dialects, and runs this file.
"""

import json
import re
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pandas as pd
import pytest
import sqlalchemy as sa

from churnflow.errors import InputError
from churnflow.io.selection import Days, OneOf, Selection
from churnflow.io.spool import Spool
from churnflow.io.sql.catalog import StoredTable
from churnflow.io.sql.queries import Queries
from churnflow.io.sql.write import replace_rows

ROWS = 12_000
CALLS = pd.DataFrame(
    {
        "id": range(ROWS),
        "reason": "it's 100% ${plan} \\ 日本",
        "probability": 0.1 + 0.2,
        "called": True,
        "at": pd.Timestamp("2025-01-31 12:00:00.123456"),
    }
)
TYPES = {
    "bigquery": ["INT64", "STRING", "FLOAT64", "BOOL", "DATETIME"],
    "databricks": ["BIGINT", "STRING", "DOUBLE", "BOOLEAN", "TIMESTAMP_NTZ"],
    "mssql": ["BIGINT", "NVARCHAR(max)", "DOUBLE PRECISION", "BIT", "DATETIME2"],
    "snowflake": ["BIGINT", "TEXT", "DOUBLE", "BOOLEAN", "datetime"],
}
MOST_PARAMETERS = {"bigquery": 10_000, "databricks": 256, "mssql": 2_100, "snowflake": 16_384}
ADDING = {
    "bigquery": ["ADD COLUMN called BOOL, ADD COLUMN at DATETIME"],
    "databricks": ["ADD COLUMN called BOOLEAN", "ADD COLUMN at TIMESTAMP_NTZ"],
    "mssql": ["ADD called BIT", "ADD at DATETIME2"],
    "snowflake": ["ADD COLUMN called BOOLEAN", "ADD COLUMN at datetime"],
}
NAMES = "id, reason, probability, called, at"
OVERWRITING = {
    "bigquery": "MERGE INTO crm.calls AS old_rows USING crm.staged AS new_rows ON FALSE "
    "WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED BY TARGET THEN "
    f"INSERT ({NAMES}) VALUES (new_rows.{NAMES.replace(', ', ', new_rows.')})",
    "databricks": f"INSERT OVERWRITE crm.calls ({NAMES}) SELECT {NAMES} FROM crm.staged",
    "snowflake": f"INSERT OVERWRITE INTO crm.calls ({NAMES}) SELECT {NAMES} FROM crm.staged",
}


class Compiling:
    """Stands in a connection's place, and keeps each statement without its names' quotes."""

    def __init__(self, name, example=None):
        self.engine = SimpleNamespace(url=sa.make_url(f"{name}://"))
        style = "pyformat" if name == "bigquery" else None  # as its driver would tell it
        self.dialect, self.example = self.engine.url.get_dialect()(paramstyle=style), example
        self.statements, self.parameters = [], []

    def exec_driver_sql(self, statement, parameters=()):
        plain = re.sub(r'[`"]|\[(?=\D)|(?<=\D)]', "", " ".join(statement.split()))
        self.statements.append(re.sub(r"churnflow_\w+", "staged", plain))
        self.parameters.append(dict(parameters or {}))

    def execute(self, statement):
        compiled = statement.compile(dialect=self.dialect)
        self.exec_driver_sql(str(compiled), compiled.params)

    def get_execution_options(self):
        return {}

    def execution_options(self, **options):
        pass

    def scalar(self, statement):
        self.execute(statement)
        return self.example

    def _run_ddl_visitor(self, visitor, table, **_):
        if "Generator" in visitor.__name__:
            self.execute(sa.schema.CreateTable(table))

    def starting(self, *words):
        return [each for each in self.statements if each.startswith(words)]


@pytest.fixture(params=list(TYPES))
def name(request):
    return request.param


def written(name, frame=CALLS, anew=False, **old_types):
    table, rows = StoredTable(Compiling(name), "crm", "calls"), Spool()
    vars(table)["columns"] = {column: {"type": kind} for column, kind in old_types.items()}
    rows.append(frame)
    replace_rows(table, rows, (), anew)
    return table.connection


def test_a_new_table_has_types_that_hold_every_value(name):
    [created] = written(name, CALLS[:1]).starting("CREATE TABLE crm.calls")
    columns = ", ".join(map(" ".join, zip(CALLS, TYPES[name], strict=True)))
    assert f"( {columns} )".lower() in created.replace(" NULL", "").lower()


def test_rows_go_many_to_a_statement_within_its_limits(name):
    sent, rows = written(name), []
    for statement, parameters in zip(sent.statements, sent.parameters, strict=True):
        assert len(parameters) <= MOST_PARAMETERS[name]
        assert len(statement) < 1_000_000
        assert "plan" not in statement
        if name == "databricks" and parameters:
            assert len(parameters["rows"]) <= 2**20
            rows += json.loads(parameters["rows"])
        elif parameters:
            assert len(parameters) <= 1000 * 5  # SQL Server takes a thousand rows
            rows += zip(*[iter(parameters.values())] * 5, strict=True)
    assert len(rows) == ROWS > 300 * len(sent.starting("INSERT INTO"))
    assert list(map(str, rows[-1])) == list(map(str, CALLS.iloc[-1]))


def test_databricks_takes_more_columns_than_parameters():
    sent = written("databricks", pd.DataFrame(0.5, range(3), [f"c{n}" for n in range(300)]))
    [inserted] = sent.starting("INSERT INTO")
    assert inserted.endswith(
        "CAST(cells[299] AS DOUBLE) "
        "FROM (SELECT explode(from_json(:rows, 'ARRAY<ARRAY<STRING>>')) AS cells)"
    )


@pytest.mark.parametrize("anew", [False, True])
def test_old_rows_go_only_as_the_new_ones_come(name, anew):
    sent = written(
        name, CALLS[:3], anew, id=sa.Integer(), reason=sa.String(), probability=sa.Float()
    )
    added = [each.removeprefix("ALTER TABLE crm.calls ") for each in sent.starting("ALTER")]
    assert list(map(str.lower, added)) == list(map(str.lower, ADDING[name]))
    rest = sent.statements[len(added) :]
    if name == "mssql":  # which does all of it in one transaction
        assert rest[0] == "DELETE FROM crm.calls WHERE 1 = 1"
        assert rest[1:] == sent.starting(f"INSERT INTO crm.calls ({NAMES}) VALUES")
        return
    assert rest == [
        f"CREATE TABLE crm.staged AS SELECT {NAMES} FROM crm.calls WHERE FALSE",
        *sent.starting(f"INSERT INTO crm.staged ({NAMES})"),
        OVERWRITING[name],
        "DROP TABLE crm.staged",
    ]


@pytest.mark.parametrize("name", list(OVERWRITING))
def test_a_warehouse_changes_no_type(name):
    with pytest.raises(InputError, match="would round"):
        written(name, CALLS[:1], probability=sa.BigInteger())


@pytest.mark.parametrize(
    ("example", "kind"),
    [
        (date(2024, 1, 1), "DATE"),
        (datetime(2024, 1, 1), "DATETIME"),
        (datetime(2024, 1, 1, tzinfo=UTC), "TIMESTAMP"),
        ("web", "STRING"),
    ],
)
def test_a_select_names_its_columns_and_binds_its_bounds(name, example, kind):
    sent = Compiling(name, example)
    queries = Queries(StoredTable(sent, "crm", "sales"))
    vars(queries)["columns"] = {each: sa.column(each) for each in ("who", "x", "notes")}
    days, filters = Days("x", last=date(2024, 6, 30)), (OneOf("x", ("web",)),)
    sent.execute(queries.select(Selection(None, frozenset(["notes"]), days, filters, cells=30)))
    bound = r"(%\(\S+\)s|:\S+?|\?)"
    test = f"x LIKE {bound}" if kind == "STRING" else f"x IS NULL OR x < {bound}"
    top, limit = (r"TOP \S+ ", "") if name == "mssql" else ("", f" LIMIT {bound}")
    assert re.fullmatch(
        f"SELECT {top}who, x FROM crm.sales WHERE {test}{limit}", sent.statements[-1]
    )
    # BigQuery compares a column only with a parameter of its own type.
    assert name != "bigquery" or f":{kind})s" in sent.statements[-1]
    if (counts := queries.counts("x")) is not None:
        sent.execute(counts)
        assert sent.statements[-1].endswith("GROUP BY anon_1.cell")
