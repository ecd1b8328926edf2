import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from churnflow.errors import StorageError
from churnflow.tracking import lock
from churnflow.tracking.lock import CLAIM, locked


@pytest.fixture
def client(workspace):
    workspace.client.create_registered_model("churn")
    return workspace.client


def leave_claim(client, age):
    claim = {"owner": "another machine", "at": time.time() - age}
    client.set_registered_model_tag("churn", f"{CLAIM}0", json.dumps(claim))


@pytest.mark.integration
def test_contenders_who_all_meet_a_stale_lock_take_turns_and_none_fails(client):
    leave_claim(client, age=3600)
    inside, turns = [], []

    def contend(contender):
        for _ in range(5):
            with locked(client, "churn") as claim:
                inside.append(contender)
                claim.confirm()
                turns.append(len(inside))
                inside.remove(contender)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert turns == [1] * 20
    assert client.get_registered_model("churn").tags == {}


def test_a_wait_has_a_message_and_a_deadline(client, monkeypatch, caplog):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.5)
    monkeypatch.setattr("churnflow.tracking.store.PATIENT_SECONDS", 0)
    leave_claim(client, age=0)
    with pytest.raises(StorageError, match="locked for"), locked(client, "churn"):
        pytest.fail("the lock was taken twice")
    assert "Waiting for another command" in caplog.text
    assert list(client.get_registered_model("churn").tags) == [f"{CLAIM}0"]


def test_a_holder_that_was_taken_for_dead_finds_out(client, monkeypatch):
    with locked(client, "churn") as stalled:
        monkeypatch.setattr(lock, "STALE_SECONDS", 0)
        with locked(client, "churn"), pytest.raises(StorageError, match="lost its lock"):
            stalled.confirm()
