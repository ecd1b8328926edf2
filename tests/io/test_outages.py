"""A lost connection or a missing permission gives one clear message, and loses nothing."""

import re
from itertools import count

import pandas as pd
import pytest

import churnflow
from churnflow.errors import ChurnflowError, StorageError, UnconfirmedWriteError
from churnflow.io.sql import bulk, read
from churnflow.io.sql.write import write_database
from churnflow.options.source import Database
from tests.io.databases import after_each_statement, cells, execute, upload

pytestmark = [
    pytest.mark.services,
    pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"),
]

WRITES = re.compile("ALTER|COPY|CREATE|DELETE|DROP|INSERT|RENAME")
OLD = pd.DataFrame({"id": [1, 2], "probability": [0.9, 0.5]})
NEW = pd.DataFrame({"id": range(9), "probability": 0.1, "reason_1": "few visits"})
SALES = pd.DataFrame(
    {"who": [1, 2, 3] * 100, "at": pd.date_range("2024-01-01", periods=300), "paid": 5}
)


@pytest.fixture(params=["postgresql", "mariadb"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def end_sessions(url):
    """Have the test's server hang up on its other clients."""
    if url.startswith("postgresql"):
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        execute(url, f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}")
        return
    others = "command <> 'Daemon' AND db = 'crm' AND id <> connection_id()"
    found = cells(url, query=f"SELECT id FROM information_schema.processlist WHERE {others}")
    execute(url, *(f"KILL {id}" for id in found["id"]))


@pytest.mark.parametrize("anew", [False, True])
def test_a_connection_that_is_lost_while_writing(url, anew, monkeypatch, caplog):
    def hang_up(_, statement):
        if statement.startswith(("COPY", "INSERT")):
            end_sessions(url)

    upload(url, {"calls": OLD})
    monkeypatch.setattr(bulk, "BLOCK_CELLS", 9)
    with after_each_statement(hang_up), pytest.raises(StorageError, match="connection was lost"):
        write_database([NEW], Database(url, "calls"), anew=anew)
    assert cells(url, "calls") == OLD.to_dict("list")
    assert execute(url) == ["calls"]
    assert not caplog.records


def test_a_connection_that_is_lost_while_reading(url, monkeypatch, caplog):
    # It is too large for the socket's buffer, so the server is still sending.
    upload(url, {"sales": pd.concat([SALES] * 4).assign(notes="x" * 30_000)})
    monkeypatch.setattr(read, "BLOCK_CELLS", 40)
    source = Database(url, "sales")
    blocks = read.read_database(source)
    next(blocks)
    end_sessions(url)
    with pytest.raises(StorageError, match="connection was lost"):
        list(blocks)
    assert sum(map(len, read.read_database(source))) == 1200
    assert not caplog.records


def test_each_missing_permission(url):
    def snapshot():
        roles = {"id": "who", "date": "at", "amount": "paid", "label": "none"}
        churnflow.snapshot(theirs, table="sales", output=theirs, output_table="today", **roles)

    def assert_refused():
        with pytest.raises(ChurnflowError, match=r"^[^\n]*Cannot (read|write to) [^\n]*denied.*$"):
            snapshot()
        assert cells(url, "today") == before
        assert execute(url) == ["sales", "today"]

    upload(url, {"sales": SALES})
    theirs = url
    snapshot()
    before = cells(url, "today")
    if url.startswith("postgresql"):
        user, theirs = "ann", url.replace("//test@", "//ann@")
        execute(url, "CREATE ROLE ann LOGIN", "GRANT USAGE ON SCHEMA public TO ann")
    else:
        user, theirs = "ann@localhost", url.replace("//root@", "//ann@")
        execute(url, f"CREATE USER {user}", f"GRANT INSERT ON sales TO {user}")
    execute(url, f"GRANT SELECT, UPDATE ON today TO {user}")
    for grant in ("DELETE ON today", "SELECT ON sales", "INSERT ON today"):
        assert_refused()
        execute(url, f"GRANT {grant} TO {user}")
    snapshot()
    assert cells(url, "today") == before


@pytest.mark.parametrize("anew", [False, True])
@pytest.mark.parametrize("rows", [NEW, NEW[["id"]]], ids=["wider", "narrower"])
def test_a_write_is_unconfirmed_whenever_its_rows_may_be_there(url, anew, rows):
    def hang_up(_, statement):
        if WRITES.match(statement):
            sent.append(statement)
            if len(sent) == last:
                end_sessions(url)

    unconfirmed = []
    for last in count(1):
        execute(url, *(f"DROP TABLE {table}" for table in execute(url)))
        upload(url, {"calls": OLD})
        sent = []
        try:
            with after_each_statement(hang_up):
                write_database([rows], Database(url, "calls"), obsolete=OLD, anew=anew)
            break
        except StorageError as error:
            unconfirmed.append(isinstance(error, UnconfirmedWriteError))
            assert unconfirmed[-1] or len(cells(url, "calls")["id"]) == len(OLD), last
    assert not unconfirmed[0]
    assert unconfirmed[-1]


def test_a_commit_that_is_refused_is_known_to_have_written_nothing(postgresql_url):
    unique = "UNIQUE (probability) DEFERRABLE INITIALLY DEFERRED"
    execute(postgresql_url, f"CREATE TABLE calls (id BIGINT, probability FLOAT, {unique})")
    with pytest.raises(StorageError, match="duplicate key") as raised:
        write_database([NEW], Database(postgresql_url, "calls"))
    assert not isinstance(raised.value, UnconfirmedWriteError)
