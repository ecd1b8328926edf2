"""Where the store is, what needs one, and what is said when it cannot be used."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from filelock import FileLock

from churnflow.errors import InputError, StorageError
from churnflow.redaction import without_secrets
from churnflow.tracking.environment import OLDEST
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.store import open_store
from tests.services import free_port
from tests.tables import churners
from tests.workspace import PROJECT


def log_a_file():
    with tracked_run("run", "table", None) as run:
        run.client.log_text(run.id, "text", "file.txt")
    return run.id


@pytest.mark.integration
def test_an_odd_folder_holds_its_own_store_and_artifacts(workspace, monkeypatch):
    parent = workspace.folder / "parent"
    home = parent / "why? 50%25 #1; it's"
    home.mkdir(parents=True)
    monkeypatch.chdir(home)
    run_id = log_a_file()
    assert list(parent.iterdir()) == [home]
    assert (home / "mlflow.db").is_file()
    assert len(list(home.rglob("file.txt"))) == 1

    monkeypatch.chdir(home.rename(parent / "plain"))
    with open_store() as client:
        assert [each.path for each in client.list_artifacts(run_id)] == ["file.txt"]


def test_artifacts_that_are_kept_elsewhere_stay_there(workspace, monkeypatch):
    (elsewhere := workspace.folder / "elsewhere").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.uri)
    for folder in (elsewhere, workspace.folder):
        monkeypatch.chdir(folder)
        log_a_file()
    assert len(list(elsewhere.rglob("file.txt"))) == 2


def test_a_copy_of_the_database_alone_does_not_write_into_the_original(workspace, monkeypatch):
    log_a_file()
    (copy := workspace.folder / "copy").mkdir()
    shutil.copy("mlflow.db", copy)
    monkeypatch.chdir(copy)
    log_a_file()
    assert len(list((workspace.folder / "mlruns").rglob("file.txt"))) == 1
    assert len(list(copy.rglob("file.txt"))) == 1


@pytest.mark.parametrize(
    "command",
    [
        "score a.csv --model models:/churn@champion --output b.csv",
        "promote churn --version 1 --force",
        "rollback churn",
        "ui",
    ],
)
def test_only_a_command_that_logs_creates_a_store(workspace, command):
    Path("mlflow.db").unlink()
    assert "There is no MLflow store at" in workspace.error(command)
    assert list(workspace.folder.iterdir()) == []


def contents_of(database):
    """Return the lines of a store's SQL, in any order, since MLflow's constraints have none."""
    with closing(sqlite3.connect(database)) as store:
        store.execute("UPDATE experiments SET artifact_location = '', creation_time = 0")
        store.execute("UPDATE experiments SET last_update_time = 0")
        statements = [[line.strip(", ") for line in each.splitlines()] for each in store.iterdump()]
    return sorted(map(sorted, statements))


def test_a_new_store_is_what_mlflow_makes_without_its_migrations(workspace, monkeypatch):
    Path("mlflow.db").rename("migrated.db")
    if f"- mlflow=={mlflow.__version__}\n" in (PROJECT / "conda.yaml").read_text():
        monkeypatch.delattr("alembic.command.upgrade")
    with open_store(create=True):
        assert contents_of("mlflow.db") == contents_of("migrated.db")


@pytest.mark.integration
def test_an_mlflow_of_another_schema_makes_its_own_tables(workspace, monkeypatch):
    Path("mlflow.db").rename("migrated.db")
    Path("other.sql").write_text("CREATE TABLE runs (of_another_release TEXT);")
    monkeypatch.setattr("churnflow.tracking.store.EMPTY_STORE", Path("other.sql"))
    with open_store(create=True):
        assert contents_of("mlflow.db") == contents_of("migrated.db")


def test_the_wait_for_a_new_store_has_a_deadline(workspace, monkeypatch):
    monkeypatch.setattr("churnflow.tracking.store.CREATION_SECONDS", 0.1)
    Path("mlflow.db").unlink()
    with FileLock("mlflow.db.lock"), pytest.raises(StorageError, match=r"mlflow\.db\.lock"):
        log_a_file()


@pytest.mark.parametrize(
    ("revision", "cure"), [("451aebb31d03", "mlflow db upgrade"), ("to-come", "--upgrade mlflow")]
)
def test_a_store_of_another_schema_is_refused_and_left_as_it_is(workspace, revision, cure):
    with closing(sqlite3.connect("mlflow.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = ?", [revision])
        store.execute("DROP TABLE webhook_events")  # for want of a table, MLflow would migrate
    before = Path("mlflow.db").read_bytes()
    with pytest.raises(InputError, match=cure):
        log_a_file()
    assert Path("mlflow.db").read_bytes() == before


def test_the_oldest_mlflow_that_is_installed_for_a_caller_is_the_declared_bound():
    assert f'"mlflow>={OLDEST}"' in (PROJECT / "pyproject.toml").read_text()


def test_a_missing_driver_is_named(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    uri = f"postgresql+psycopg2://ann:hunter2@127.0.0.1:{free_port()}/mlflow"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(InputError, match="pip install psycopg2-binary") as refusal:
        log_a_file()
    assert "hunter2" not in str(refusal.value)


def test_databricks_needs_a_path_for_an_experiment(workspace, monkeypatch):
    monkeypatch.setattr("churnflow.tracking.store.MlflowClient", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    with pytest.raises(InputError, match="--experiment /Shared/churnflow"):
        log_a_file()


@pytest.mark.parametrize(
    "address",
    [
        "https://ann:hunter2@host",
        "https://hunter2@host",
        "mysql://ann:a/b@hunter2#c d@host/db",
        "postgresql://host/db?password=hunter2",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2&host=host",
        "https://host/model?X-Amz-Signature=hunter2",
        "ann:hunter2@host:8786",
    ],
)
def test_a_secret_is_hidden_and_the_host_is_not(address):
    told = without_secrets(f"No answer from {address}, or from 'hunter2'.", address)
    assert "hunter2" not in told
    assert "host" in told


def test_the_part_of_a_password_that_a_parser_quotes_is_hidden():
    assert without_secrets("'ann:ab' is no host", "http://ann:ab#cd@host") == "'ann:***' is no host"


def test_a_clusters_password_reaches_neither_the_message_nor_the_store(workspace, monkeypatch):
    workspace.write("data.csv", churners(200))
    error = workspace.error("learners data.csv --target churn --cluster no://ann:hunter2@127.0.0.1")
    assert "--cluster" in error
    assert "hunter2" not in error
    files = [Path("mlflow.db"), *Path("mlruns").rglob("options.json")]
    assert [b"hunter2" in file.read_bytes() for file in files] == [False, False]
