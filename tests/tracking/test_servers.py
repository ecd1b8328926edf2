"""A team's server, with authentication, and artifacts on S3."""

import json
import shutil
import time
from pathlib import Path

import boto3
import pytest
import requests

from churnflow.data.seen_rows import seen_rows
from churnflow.tracking.lock import CLAIM
from churnflow.tracking.opening import open_model
from tests.services import mlflow_server_with_users, s3_server
from tests.tables import churners, dataset

pytestmark = pytest.mark.services

RUN = "run data.csv --target churn --id id --name churn --trees 5 --trials 0 --force"
SCORE = "score data.csv --model models:/churn@champion --output list.csv"

PASSWORDS = {"admin": "admin-password", "ann": "anns-password", "bob": "bobs-password"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("server")
    store = f"sqlite:///{shutil.copy(empty_store, folder)}"
    with mlflow_server_with_users(store, folder, PASSWORDS) as address:
        yield address


@pytest.fixture
def sign_in(server, workspace, monkeypatch):
    def sign_in(user):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORDS[user])

    workspace.write("data.csv", churners(400))
    return sign_in


def assert_knows_its_rows(model):
    assert 0.7 < seen_rows(model.fingerprints, dataset(churners(400))).mean() < 0.9


def let_edit(server, user, model):
    grant = {"username": user, "resource_type": "registered_model", "resource_id": model}
    requests.post(
        f"{server}/api/3.0/mlflow/users/permissions/grant",
        json=grant | {"permission": "EDIT"},
        auth=("admin", PASSWORDS["admin"]),
    ).raise_for_status()


@pytest.mark.slow
def test_two_users_share_a_model(workspace, server, sign_in, monkeypatch):
    sign_in("ann")
    assert workspace.json(f"{RUN} --experiment ann")["champion"] == 1
    claim = {"owner": "her laptop", "at": time.time() - 3600}
    workspace.client.set_registered_model_tag("churn", f"{CLAIM}0", json.dumps(claim))
    workspace.client.create_registered_model("churn.churnflow-lock")  # as release 0.1.0 left it

    sign_in("bob")
    assert workspace.json(SCORE)["rows"] == 400
    assert_knows_its_rows(open_model("models:/churn@champion").model)
    workspace.json("monitor list.csv data.csv --model models:/churn@champion --experiment bob")
    with monkeypatch.context() as patch:
        patch.setattr("churnflow.commands.run.train_model", lambda *_: pytest.fail("it trained"))
        for command in (f"{RUN} --experiment ann", f"{RUN} --experiment bob", "rollback churn"):
            assert "EDIT permission" in workspace.invoke(command, status=1).stderr

    let_edit(server, "bob", "churn")
    assert workspace.json(f"{RUN} --experiment bob")["champion"] == 2
    assert workspace.json("promote churn --version 1 --force")["champion"] == 1
    assert not workspace.client.get_model_version("churn", "1").tags["gate.rows"]
    assert workspace.json("rollback churn")["champion"] == 2
    sign_in("ann")
    assert workspace.json("rollback churn")["champion"] == 1


def test_a_password_in_the_uri_is_used_and_never_shown(workspace, server, monkeypatch):
    workspace.write("data.csv", churners(300))
    study = "learners data.csv --target churn --learners LR --experiment secrets"
    for password, status in (("wrong-password", 1), (PASSWORDS["ann"], 0)):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.replace("//", f"//ann:{password}@"))
        assert password not in workspace.invoke(study, status).output
    (run,) = workspace.runs("tags.study = 'learners'")
    assert password not in f"{run.to_dictionary()} {Path('churnflow-learners.html').read_text()}"


def test_a_registry_server_that_cannot_see_the_run_is_refused(
    workspace, server, sign_in, monkeypatch
):
    sign_in("ann")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", server)
    assert "only models that were logged to it" in workspace.error(RUN)


def test_artifacts_on_s3(workspace, monkeypatch):
    workspace.write("data.csv", churners(400))
    workspace.client.create_experiment("churnflow", "s3://models/churn")
    with s3_server() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        error = workspace.invoke(RUN, status=1).stderr
        assert "bucket does not exist" in error
        assert not Path("cache").exists()

        boto3.client("s3").create_bucket(Bucket="models")
        uri = workspace.json(RUN)["model_uri"]
        assert workspace.json(SCORE)["rows"] == 400
        assert not Path("mlruns").exists()

        logged = open_model(uri)
        assert_knows_its_rows(logged.model)
        location = workspace.client.get_logged_model(logged.id).artifact_location
        Path("mlflow.db").unlink()
        assert open_model(location).uri == f"{location}#{logged.digest}"
        assert "There is no model at" in workspace.error(
            "score data.csv --model s3://models/absent --output list.csv"
        )
