"""What is peculiar to a DuckDB file. `test_sql.py` has what it shares with other databases."""

from datetime import date
from uuid import UUID

import duckdb
import pandas as pd
import pytest

from churnflow.errors import InputError, StorageError
from churnflow.io.sql import staging, write
from churnflow.io.sql.read import read_database
from churnflow.io.sql.write import write_database
from churnflow.options.source import Database
from tests.io.databases import after_each_statement, cells, execute

OLD = pd.DataFrame({"id": [1, 2], "reason_1": "few visits"})
NEW = pd.DataFrame({"id": [3], "probability": [0.7]})


@pytest.fixture
def url(tmp_path):
    return f"duckdb:///{tmp_path}/crm.duckdb"


def test_its_own_types_are_read_as_any_databases(url):
    columns = {
        "12345678901234567::HUGEINT": 12345678901234567,
        "1.50": 1.5,
        "'b'::ENUM('a', 'b')": "b",
        "[1, 2]": "[1, 2]",
        f"'{UUID(int=7)}'::UUID": str(UUID(int=7)),
        "DATE '2024-03-01'": date(2024, 3, 1),
        "'2024-03-01 23:30Z'::TIMESTAMPTZ": pd.Timestamp("2024-03-01 23:30Z"),
        "'infinity'::DATE": None,
        "'-infinity'::TIMESTAMP": None,
    }
    listed = ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(columns))
    execute(url, "CREATE SCHEMA crm", f"CREATE TABLE crm.crm.people AS SELECT {listed}")
    assert [cell for [cell] in cells(url, "crm.people").values()] == list(columns.values())


def test_a_query_writes_no_file(url, tmp_path):
    write_database([OLD], Database(url, "calls"))
    with pytest.raises(InputError, match="no SELECT"):
        cells(url, query=f"COPY calls TO '{tmp_path}/calls.csv'")
    assert not (tmp_path / "calls.csv").exists()


def test_no_list_is_lost_in_a_file_that_duckdb_only_views(tmp_path):
    OLD.to_csv(tmp_path / "calls.csv")
    with pytest.raises(StorageError, match="no DuckDB database"):
        write_database([NEW], Database(f"duckdb:///{tmp_path}/calls.csv", "today"))


def test_a_notebook_may_have_it_open_and_keeps_its_index_and_view(url, tmp_path):
    with duckdb.connect(tmp_path / "crm.duckdb") as own:
        write_database([OLD], Database(url, "calls"))
        own.execute("CREATE INDEX by_id ON calls (id); CREATE VIEW top AS SELECT id FROM calls")
        write_database([NEW], Database(url, "calls"), obsolete=["reason_1"])
        assert cells(url, "top") == {"id": [3]}
        assert own.sql("SELECT index_name FROM duckdb_indexes()").fetchall() == [("by_id",)]


def test_a_reading_that_stops_early_does_not_hold_the_file(url):
    write_database([OLD], Database(url, "calls"))
    blocks = read_database(Database(url, "calls"))
    assert len(next(blocks)) == len(OLD)
    write_database([NEW], Database(url, "calls"))
    assert cells(url, "calls")["id"] == [3]


def test_a_column_that_nothing_needs_is_dropped(url):
    write_database([OLD], Database(url, "calls"))
    write_database([NEW], Database(url, "calls"), obsolete=["reason_1"])
    assert cells(url, "calls") == NEW.to_dict("list")


@pytest.mark.integration
@pytest.mark.parametrize("failing", ["ALTER", "CREATE", "INSERT", "MERGE"])
def test_without_a_rollback_a_table_has_the_old_list_or_the_new(url, monkeypatch, failing):
    """DuckDB runs the statements for BigQuery, and commits each as that does."""

    def commit_and_fail(connection, statement):
        if statement.startswith(("ALTER", "CREATE", "INSERT", "MERGE", "DROP")):
            connection.connection.driver_connection.execute("COMMIT; BEGIN")
        if statement.startswith(failing):
            raise StorageError

    write_database([OLD], Database(url, "calls"))
    monkeypatch.setattr(write, "WAREHOUSES", ["duckdb"])
    monkeypatch.setitem(staging.OVERWRITING, "duckdb", staging.OVERWRITING["bigquery"])
    with after_each_statement(commit_and_fail), pytest.raises(StorageError):
        write_database([NEW], Database(url, "calls"))
    expected = NEW if failing == "MERGE" else OLD
    assert cells(url, "calls").items() >= expected.to_dict("list").items()
    assert execute(url) == ["calls"]
