"""Reading and writing, on SQLite and on real PostgreSQL and MariaDB servers."""

import pandas as pd
import pytest
import sqlalchemy as sa

import churnflow
from churnflow.errors import InputError, StorageError
from churnflow.io.read import read_file
from churnflow.io.sql import read
from churnflow.io.sql.destination import check_table
from churnflow.io.sql.write import write_database
from churnflow.options.files import FileOptions
from churnflow.options.source import Database
from churnflow.schema.columns import times_of
from tests.io.databases import after_each_statement, cells, execute

HOSTILE = 'a"`; DROP TABLE kept; -- %s :x'
FRAME = pd.DataFrame(
    {"id": [2**60, 2, 3], HOSTILE: ["007", None, "it's"], "Select": [0.5, None, 2]}
)


def test_names_and_values_come_back_as_they_were_written(url, monkeypatch):
    monkeypatch.setattr(read, "BLOCK_CELLS", 3)
    execute(url, "CREATE TABLE kept (a INTEGER)")
    write_database([FRAME[:0], FRAME[:1], FRAME[1:]], Database(url, HOSTILE))
    expected = {"id": [2**60, 2, 3], HOSTILE: ["007", None, "it's"], "Select": [0.5, None, 2.0]}
    assert cells(url, HOSTILE) == expected
    assert execute(url) == [HOSTILE, "kept"]


def test_a_table_is_replaced_only_once_the_new_one_is_whole(url):
    def failing():
        yield FRAME[["id"]]
        raise KeyboardInterrupt

    write_database([FRAME], Database(url, "calls"))
    before = cells(url, "calls")
    with pytest.raises(KeyboardInterrupt):
        write_database(failing(), Database(url, "calls"))
    assert cells(url, "calls") == before
    assert execute(url, "CREATE VIEW top AS SELECT id FROM calls") == ["calls"]
    write_database([FRAME[1:]], Database(url, "calls"))
    assert cells(url, "top") == {"id": [2, 3]}


def test_a_query_is_sent_as_typed_and_cannot_write(url):
    write_database([FRAME], Database(url, "calls"))
    query = "SELECT id, ':a' AS b FROM calls WHERE '5%' LIKE '5%' AND id < 3"
    assert cells(url, query=query) == {"id": [2], "b": [":a"]}
    with pytest.raises(InputError, match="Cannot read"):
        cells(url, query="DELETE FROM calls RETURNING id")
    assert len(cells(url, "calls")["id"]) == 3


def test_mistakes_are_named(url):
    write_database([FRAME], Database(url, "calls"))
    with pytest.raises(InputError, match=r"no table 'cals'.*'calls'"):
        cells(url, "cals")
    with pytest.raises(InputError, match="needs --table or --query"):
        cells(url)
    with pytest.raises(InputError, match="--output-table"):
        check_table(Database(url), [])
    with pytest.raises(InputError, match="is being read"):
        check_table(Database(url, "calls"), [Database(url, query="SELECT * FROM Calls")])


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_made_only_by_writing_it(tmp_path, scheme):
    with pytest.raises(InputError, match="does not exist"):
        cells(f"{scheme}:///{tmp_path}/typo.db", "calls")
    with pytest.raises(InputError, match="folder does not exist"):
        check_table(Database(f"{scheme}:///{tmp_path}/typo/crm.db", "calls"), [])
    check_table(Database(f"{scheme}:///{tmp_path}/new.db", "calls"), [])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("scheme", "package"),
    [("mysql", "mysqlclient"), ("mssql+pyodbc", "pyodbc"), ("snowflake", "snowflake-sqlalchemy")],
)
def test_a_missing_driver_is_named(scheme, package):
    with pytest.raises(InputError, match=f"pip install '{package}'") as raised:
        cells(f"{scheme}://ann:sesame@127.0.0.1/crm", "calls")
    assert "sesame" not in str(raised.value)


def test_a_databases_bare_path_is_answered_with_its_url(tmp_path):
    url = f"sqlite:///{tmp_path}/crm.db"
    write_database([FRAME], Database(url, "calls"))
    with pytest.raises(InputError, match=f"Give it as {url}"):
        churnflow.snapshot(tmp_path / "crm.db")


def test_a_database_without_a_safe_way_to_replace_is_no_output():
    with pytest.raises(InputError, match="Write a Parquet or CSV file"):
        check_table(Database("oracle://ann@127.0.0.1/crm", "calls"), [])


def test_awkward_values_survive_the_bulk_write(url):
    texts = ["", None, "\\N", "\\.", 'a,"b"\r\nc', "NULL", "日本 🙂", " padded "]
    numbers = [0.1 + 0.2, None, 1e-300, -1e300, 2.0**53, 0, 1, 2]
    times = pd.to_datetime(["2024-02-29 23:59:59.123456", None] * 4)
    frame = pd.DataFrame({"text": texts, "number": numbers, "at": times})
    for _ in range(2):  # into a new table, and into one that is there
        write_database([frame], Database(url, "calls"))
        found = cells(url, "calls")
        assert (found["text"], found["number"]) == (texts, numbers)
        assert list(map(str, found["at"][:2])) == ["2024-02-29 23:59:59.123456", "None"]


@pytest.mark.services
def test_rows_are_sent_in_bulk(postgresql_url, mariadb_url):
    many, sent = pd.DataFrame({"id": range(5000), "reason": "few visits"}), []
    with after_each_statement(lambda _, statement: sent.append(statement.split()[0])):
        write_database([many], Database(postgresql_url, "calls"))
    assert (sent.count("COPY"), sent.count("INSERT")) == (1, 0)

    def inserts():
        return int(cells(mariadb_url, query="SHOW GLOBAL STATUS LIKE 'Com_insert'")["Value"][0])

    before = inserts()
    write_database([many], Database(mariadb_url, "calls"))
    assert inserts() - before == 1


@pytest.mark.services
def test_an_engine_at_the_address_of_an_earlier_one_writes_too(postgresql_url, monkeypatch):
    # SQLAlchemy knows a listener by its engine's address, for as long as the dialect lives.
    def address(thing):
        return 0 if isinstance(thing, sa.Engine) else id(thing)

    monkeypatch.setattr(sa.event.registry, "id", address, raising=False)
    dialects = []
    with after_each_statement(lambda connection, _: dialects.append(connection.dialect)):
        for number in (1, 2):
            write_database([pd.DataFrame({"id": [number]})], Database(postgresql_url, "calls"))
    assert cells(postgresql_url, "calls") == {"id": [2]}


@pytest.mark.services
def test_postgresqls_own_types_and_schemas(server):
    execute(
        server,
        "CREATE SCHEMA crm",
        "CREATE TABLE crm.people AS SELECT 12345678901234567::numeric AS id, 1.50 AS fee, "
        "true AS vip, '2024-03-01'::date AS since, '{\"a\": 1}'::jsonb AS more",
    )
    found = cells(server, "crm.people")
    assert [found[name][0] for name in ("id", "fee", "vip")] == [12345678901234567, 1.5, True]
    assert str(found["since"][0]) == "2024-03-01"
    with pytest.raises(InputError, match="63 bytes"):
        write_database([pd.DataFrame({"x" * 64: [1]})], Database(server, "calls"))
    with pytest.raises(StorageError, match="does not exist"):
        cells(f"{server}_typo", "calls")


def test_a_script_cannot_end_the_read_only_transaction(url):
    write_database([FRAME], Database(url, "calls"))
    with pytest.raises(InputError, match="several statements"):
        cells(url, query="SELECT id FROM calls; COMMIT; DELETE FROM calls; COMMIT")
    assert cells(url, query="SELECT ';' AS a FROM calls; -- all") == {"a": [";"] * 3}


def test_a_table_that_was_made_for_the_list_keeps_its_key_and_types(url):
    execute(url, "CREATE TABLE calls (scored_on DATE, id INTEGER PRIMARY KEY, p NUMERIC(5, 2))")
    check_table(Database(url, "calls"), [])
    listed = pd.DataFrame({"id": [7], "p": [0.25], "scored_on": ["2025-01-31"]})
    write_database([listed], Database(url, "calls"))
    assert str(cells(url, "calls")["scored_on"][0]) == "2025-01-31"
    with pytest.raises(sa.exc.IntegrityError):
        execute(url, "INSERT INTO calls (id) VALUES (7)")


@pytest.mark.services
def test_uuids_stay_uuids(server):
    execute(
        server,
        "CREATE TABLE orders AS SELECT md5((n / 9)::text)::uuid AS who, "
        "'2024-01-01'::date + n AS day, 5 AS paid FROM generate_series(0, 89) n",
    )
    roles = {"id": "who", "date": "day", "amount": "paid", "label": "none"}
    churnflow.snapshot(server, table="orders", output=server, output_table="today", **roles)
    assert len(cells(server, query="SELECT who FROM today JOIN orders USING (who)")["who"]) == 90


@pytest.mark.services
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_an_infinite_date_does_not_stop_the_read(server, driver):
    pytest.importorskip(driver)
    kinds = ("date", "timestamp", "timestamptz")
    columns = ", ".join(f"day::{kind} AS {kind}" for kind in kinds)
    query = f"SELECT {columns} FROM (VALUES ('2024-03-01'), ('infinity')) AS days (day)"
    for finite, infinite in cells(server.replace("psycopg2", driver), query=query).values():
        assert str(finite).startswith("2024-03-01")
        assert infinite is None or infinite.year == 9999


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata", "America/Chicago"])
@pytest.mark.parametrize(
    "url", ["duckdb", pytest.param("postgresql", marks=pytest.mark.services)], indirect=True
)
def test_local_midnights_keep_their_day_whatever_the_connections_zone(url, zone, monkeypatch):
    days = pd.date_range("2024-03-25", periods=14)
    rows = ", ".join(f"('{day}'::TIMESTAMPTZ)" for day in days.tz_localize(zone))
    execute(url, f"CREATE TABLE log AS SELECT * FROM (VALUES {rows}) AS days (day)")
    for connections_zone in "UTC", zone:
        monkeypatch.setenv("PGTZ", connections_zone)
        log = Database(url, "log")
        for raw in read_file(log, FileOptions(), []), read.value_counts(log, "day")[0]:
            times = times_of(raw, "day", FileOptions()).values
            assert sorted(times // 1) == (days - pd.Timestamp(0)).days.tolist()
