"""New rows leave a table's grants, dependants and types alone, and arrive whole or not at all."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest
import sqlalchemy as sa

from churnflow.errors import InputError, StorageError
from churnflow.io.sql.destination import check_table
from churnflow.io.sql.write import write_database
from churnflow.options.source import Database
from tests.io.databases import after_each_statement, cells, execute

JANUARY = pd.DataFrame({"id": [1, 2], "probability": [0.9, 0.123456789], "called": [True, False]})
FEBRUARY = pd.DataFrame({"id": [3], "probability": [0.7], "called": [True]})
EXPLAINED = FEBRUARY.assign(reason_1="few visits", reason_2="a complaint")


def put(url, frame, table="calls", **how):
    check_table(Database(url, table), [])
    write_database([frame], Database(url, table), **how)


def indexes(url):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return [index["name"] for index in sa.inspect(connection).get_indexes("calls")]


def test_indexes_views_and_triggers_outlast_a_change_of_columns(url):
    if url.startswith("duckdb"):
        pytest.skip("DuckDB has no triggers, and a test of its own")
    logging = "INSERT INTO seen VALUES (NEW.id)"
    trigger = "CREATE TRIGGER logs AFTER INSERT ON calls FOR EACH ROW"
    put(url, JANUARY)
    execute(url, "CREATE INDEX by_id ON calls (id)", "CREATE VIEW top AS SELECT id FROM calls")
    execute(url, "CREATE TABLE seen (id BIGINT)")
    if url.startswith("postgresql"):
        body = f"$$ BEGIN {logging}; RETURN NEW; END $$ LANGUAGE plpgsql"
        execute(url, f"CREATE FUNCTION logs() RETURNS trigger AS {body}")
        execute(url, f"{trigger} EXECUTE FUNCTION logs()")
    else:
        execute(url, f"{trigger} BEGIN {logging}; END")
    put(url, EXPLAINED)
    assert cells(url, "calls") == EXPLAINED.to_dict("list")
    assert cells(url, "top") == cells(url, "seen") == {"id": [3]}
    assert indexes(url) == ["by_id"]

    execute(url, "CREATE VIEW why AS SELECT reason_1 FROM calls")
    put(url, FEBRUARY, obsolete=["reason_1", "reason_2"])
    assert list(cells(url, "calls")) == [*FEBRUARY, "reason_1"]
    assert cells(url, "why") == {"reason_1": [None]}


@pytest.mark.services
@pytest.mark.parametrize("anew", [False, True])
def test_grants_and_row_security_stay(postgresql_url, anew):
    url, role = postgresql_url, f"staff_{anew}".lower()
    execute(url, f"CREATE ROLE {role} LOGIN", f"GRANT USAGE ON SCHEMA public TO {role}")
    execute(url, f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {role}")
    put(url, JANUARY)
    execute(url, f"REVOKE ALL ON calls FROM {role}", "ALTER TABLE calls ENABLE ROW LEVEL SECURITY")
    put(url, EXPLAINED, anew=anew)
    state = f"has_table_privilege('{role}', 'calls', 'select') AS reads, relrowsecurity AS secure"
    found = cells(url, query=f"SELECT {state} FROM pg_class WHERE relname = 'calls'")
    assert found == {"reads": [False], "secure": [True]}

    as_staff = url.replace("//test@", f"//{role}@")
    with pytest.raises(StorageError, match="permission denied"):
        check_table(Database(as_staff, "calls"), [])
    execute(url, f"GRANT SELECT, INSERT, DELETE ON calls TO {role}")
    execute(url, "CREATE POLICY few ON calls USING (id < 3)")
    with pytest.raises(InputError, match="Row security"):
        put(as_staff, JANUARY)
    execute(url, f"CREATE POLICY everything ON calls TO {role} USING (true)")
    put(as_staff, JANUARY)
    assert cells(url, "calls")["id"] == [1, 2]


@pytest.mark.parametrize("anew", [False, True])
def test_rows_of_another_table_are_never_lost(url, anew):
    link = "FOREIGN KEY (id) REFERENCES calls (id)"
    link += "" if url.startswith("duckdb") else " ON DELETE CASCADE"
    execute(url, "CREATE TABLE calls (id BIGINT PRIMARY KEY)")
    execute(url, f"CREATE TABLE notes (id BIGINT, {link})")
    put(url, JANUARY)
    execute(url, "INSERT INTO notes VALUES (1)")
    with pytest.raises(InputError, match="notes refers to rows of calls"):
        check_table(Database(url, "calls"), [])
    with pytest.raises(InputError, match="notes refers to rows of calls"):
        write_database([FEBRUARY], Database(url, "calls"), anew=anew)
    assert cells(url, "notes") == {"id": [1]}


@pytest.mark.parametrize("anew", [False, True])
def test_a_failure_halfway_changes_nothing(url, anew):
    def interrupt(_, statement):
        if statement.startswith(("INSERT", "COPY")):
            raise KeyboardInterrupt

    put(url, JANUARY)
    with after_each_statement(interrupt):
        for table in ("calls", "new_one"):
            with pytest.raises(KeyboardInterrupt):
                put(url, EXPLAINED, table, anew=anew)
    assert cells(url, "calls") == JANUARY.to_dict("list")
    assert execute(url) == ["calls"]


KILLED_WRITER = """
import os, sys, pandas as pd, sqlalchemy as sa
from churnflow.io.sql.write import write_database
from churnflow.options.source import Database

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.startswith(("INSERT", "COPY")):
        os.kill(os.getpid(), 9)

write_database([pd.DataFrame({"id": range(9), "reason_1": "new"})], Database(sys.argv[1], "calls"))
"""


@pytest.mark.integration
def test_nor_does_a_kill(url):
    put(url, JANUARY)
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WRITER, url], env=os.environ).returncode == -9
    )
    assert cells(url, "calls").items() >= JANUARY.to_dict("list").items()
    assert execute(url) == ["calls"]


@pytest.mark.parametrize("exists", [False, True])
def test_of_several_writers_one_list_remains(url, exists):
    if url.startswith("duckdb"):
        pytest.skip("a second writer of a DuckDB file stops")
    together = Barrier(3)

    def write(writer):
        together.wait()
        listed = pd.DataFrame({"id": range(500), "writer": writer})
        write_database([listed], Database(url, "calls"))

    if exists:
        put(url, pd.DataFrame({"id": [0], "writer": -1}))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    found = cells(url, "calls")
    assert (len(found["id"]), len(set(found["writer"]))) == (500, 1)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("DECIMAL(10, 0)", 0.9),
        ("DECIMAL(5, 2)", 0.123),
        ("INTEGER", 0.5),
        ("FLOAT(10)", 0.123456789),
        ("VARCHAR(3)", "four"),
        ("INTEGER", "007"),
        ("DATE", "2025-01-31 12:00"),
        ("DATE", "31/01/2025"),
    ],
)
def test_no_value_is_rounded_or_cut(url, kind, value):
    execute(url, f"CREATE TABLE calls (x {kind})")
    try:
        put(url, pd.DataFrame({"x": [value]}))
    except InputError as error:
        assert "column 'x'" in str(error)  # noqa: PT017
    else:
        assert url.startswith(("sqlite", "duckdb"))  # whose texts have no width
        assert cells(url, "calls") == {"x": [value]}


def test_a_column_of_ours_widens_when_its_values_do(url):
    put(url, pd.DataFrame({"id": [1], "cost": [15], "flag": [True], "phone": [float("nan")]}))
    wider = {"id": ["007"], "cost": [15.5], "flag": ["maybe"], "phone": ["+44 20"]}
    put(url, pd.DataFrame(wider))
    assert cells(url, "calls") == wider


def test_names_are_found_in_any_case(url):
    schema = {"s": "main", "d": "main", "p": "public", "m": "crm"}[url[0]]
    execute(url, "CREATE TABLE calls (ID BIGINT, PROBABILITY DOUBLE PRECISION, CALLED BOOLEAN)")
    put(url, FEBRUARY, f"{schema.upper()}.Calls")
    assert list(cells(url, "calls").values()) == [[3], [0.7], [True]]
    if url.startswith("postgresql"):
        put(url, JANUARY, "postgres.public.calls")
        assert cells(url, "calls")["id"] == [1, 2]
    for name in ("typo.calls", f"other.{schema}.calls", f"{schema}.more.calls"):
        with pytest.raises(InputError, match="has no schema"):
            put(url, FEBRUARY, name)
    assert execute(url) == ["calls"]


def test_a_table_that_is_read_through_views_is_no_output(url):
    put(url, JANUARY)
    execute(url, "CREATE VIEW a AS SELECT id FROM calls", "CREATE VIEW b AS SELECT id FROM a")
    respelled = url.replace("mysql+", "mariadb+")
    for source in (
        Database(respelled, "CALLS"),
        Database(url, "b"),
        Database(url, None, "SELECT * FROM b"),
    ):
        with pytest.raises(InputError, match="is being read"):
            check_table(Database(url, "calls"), [source])
        check_table(Database(url, "other"), [source])


@pytest.mark.services
def test_what_mariadb_cannot_undo_is_refused(mariadb_url):
    execute(mariadb_url, "CREATE TABLE calls (id BIGINT, vip BIT(1)) ENGINE = MyISAM")
    execute(mariadb_url, "INSERT INTO calls VALUES (1, 1), (2, 0)")
    with pytest.raises(InputError, match="InnoDB"):
        put(mariadb_url, JANUARY)
    with pytest.raises(InputError, match="READ ONLY"):
        cells(mariadb_url, query="DROP TABLE calls")
    assert cells(mariadb_url, "calls") == {"id": [1, 2], "vip": [1, 0]}
