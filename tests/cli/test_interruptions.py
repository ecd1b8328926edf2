import json
import signal
from contextlib import contextmanager

import pytest
from sqlalchemy import Pool, event

from tests.services import wait_until
from tests.tables import churners

pytestmark = pytest.mark.integration

STUDY = "learners data.csv --target churn --id id --learners RF,wRF --trees 300 --json"


def finished_folds(cache):
    return {path.name: path.stat().st_ino for path in cache.glob("*.outcome")}


@pytest.fixture(scope="module")
def undisturbed(shared_workspace):
    shared_workspace.write("data.csv", churners(2000))
    return shared_workspace.json(STUDY)["leaderboard"]


@pytest.mark.parametrize(
    ("interruption", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_the_same_command_resumes(undisturbed, workspace, interruption, status):
    workspace.write("data.csv", churners(2000))
    cache = workspace.folder / "cache"
    # A shell starts background jobs deaf to SIGINT, and children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = workspace.start(STUDY)
    signal.signal(signal.SIGINT, previous)
    wait_until(lambda: len(finished_folds(cache)) >= 3, "three folds")
    process.send_signal(interruption)
    _, errors = process.communicate()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    before = finished_folds(cache)
    assert len(before) < 30

    assert workspace.json(STUDY)["leaderboard"] == undisturbed
    assert before.items() <= finished_folds(cache).items()  # a new fit would be a new file
    studies = workspace.runs("tags.level = 'study'")
    assert [run.info.status for run in studies] == ["FINISHED", "KILLED"]


@pytest.mark.parametrize("step", ["numpy.savez", "churnflow.learners.RandomNB.fit"])
def test_an_interruption_that_a_library_turns_into_an_error_is_still_one(
    workspace, monkeypatch, step
):
    def stopped_halfway(*arguments, **keywords):
        try:
            raise KeyboardInterrupt
        finally:
            raise ValueError("Can't close the ZIP file while there is an open writing handle on it")

    monkeypatch.setattr(step, stopped_halfway)
    workspace.write("data.csv", churners(300))
    result = workspace.invoke("learners data.csv --target churn --learners RNB", status=130)
    assert "Interrupted" in result.stderr
    assert [run.info.status for run in workspace.runs()] == ["KILLED"]


def test_two_studies_start_at_once_on_a_new_store(workspace):
    (workspace.folder / "mlflow.db").unlink()
    workspace.write("data.csv", churners(300))
    processes = [workspace.start(f"{STUDY} --trees 10") for _ in range(2)]
    answers = [json.loads(process.communicate()[0]) for process in processes]
    assert answers[0]["leaderboard"] == answers[1]["leaderboard"]
    assert [run.info.status for run in workspace.runs()] == ["FINISHED"] * 8


def test_a_full_store_is_named_as_such_and_the_command_works_once_there_is_room(workspace):
    def stop_growth(connection, *pool):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size

    def allow_growth(connection, *pool):
        connection.execute("PRAGMA max_page_count = 1000000")

    workspace.write("data.csv", churners(300))
    study = "learners data.csv --target churn --learners RNB"
    with listening(stop_growth):
        errors = workspace.invoke(study, status=1).stderr
    assert "mlflow.db: database or disk is full" in errors
    assert "SQL" not in errors
    with listening(allow_growth):
        assert workspace.json(study)["failed"] == {}
        assert workspace.runs("attributes.status = 'RUNNING'") == []


@contextmanager
def listening(on_checkout):
    event.listen(Pool, "checkout", on_checkout)
    try:
        yield
    finally:
        event.remove(Pool, "checkout", on_checkout)
