"""`run` checks before it trains, changes the champion last, and says so if it fails after that."""

import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient

from churnflow.errors import InputError
from churnflow.tracking.registry import Registry
from churnflow.training.decisions import Decision
from tests.tables import churners

pytestmark = pytest.mark.integration

RUN = "run data.csv --target churn --id id --name churn --trees 5 --trials 0"


@pytest.fixture
def untrained(workspace, monkeypatch):
    workspace.write("data.csv", churners(300))
    monkeypatch.setattr("churnflow.commands.run.train_model", lambda *_: pytest.fail("it trained"))
    return workspace


@pytest.mark.parametrize("report", ["folder.html", "absent/r.html", f"{'long' * 100}.html"])
def test_a_report_that_cannot_be_written(untrained, report):
    Path("folder.html").mkdir()
    assert "--report" in untrained.error(f"{RUN} --report {report}")


def test_artifacts_that_cannot_be_written(untrained):
    Path("mlruns").touch()
    assert "mlruns" in untrained.invoke(RUN, status=1).stderr


def test_artifacts_on_s3_without_boto3(untrained, monkeypatch):
    for module in ("boto3", "botocore"):
        monkeypatch.setitem(sys.modules, module, None)
    untrained.client.create_experiment("churnflow", "s3://bucket/models")
    assert "pip install boto3" in untrained.error(RUN)


def test_a_champion_that_cannot_be_read(untrained):
    untrained.client.create_registered_model("churn")
    untrained.client.create_model_version("churn", str(untrained.folder))
    untrained.client.set_registered_model_alias("churn", "champion", "1")
    assert "only --force can replace it" in untrained.error(RUN)


def test_the_champion_changes_last_and_a_later_failure_says_that_it_did(workspace, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError("No space left on device")

    workspace.write("data.csv", churners(300))
    registry_uri = f"sqlite:///{workspace.folder}/registry.db"
    Path("registry.db").write_bytes(Path("mlflow.db").read_bytes())
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///registry.db")
    registry = Registry(MlflowClient(workspace.uri, registry_uri), "churn")

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_text", fail)
        assert "changed" not in workspace.invoke(f"{RUN} --force", status=1).stderr
    assert registry.client.search_model_versions() == []
    assert "as champion" not in Path("churnflow-run.html").read_text()

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "update_model_version", fail)
        error = workspace.invoke(f"{RUN} --force", status=1).stderr
    assert "No space left" in error
    assert "has changed: it is now version 1" in error
    workspace.json("promote churn --version 1 --force", status=3)
    assert [event["version"] for event in registry.history()] == [1]
    assert workspace.client.search_registered_models() == []


def test_an_interruption_after_the_change_says_so_too(workspace, monkeypatch, caplog):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    workspace.client.create_registered_model("churn")
    for version in (1, 2):
        workspace.client.create_model_version("churn", str(workspace.folder))
        Registry(workspace.client, "churn").record_decision(
            version, version - 1 or None, Decision(False, ""), "forced", "better"
        )
    monkeypatch.setattr(MlflowClient, "set_model_version_tag", interrupt)
    workspace.invoke("rollback churn", status=130)
    assert "has changed: it is now version 1" in caplog.text


@pytest.mark.parametrize("failure", [InputError("too few rows"), KeyboardInterrupt()], ids=repr)
def test_a_failed_run_removes_only_the_empty_model_that_it_made(untrained, monkeypatch, failure):
    def names_after_a_run(meanwhile=lambda: None):
        def fail(*_):
            meanwhile()
            raise failure

        monkeypatch.setattr("churnflow.commands.run.train_model", fail)
        untrained.invoke(RUN, status=2 if isinstance(failure, InputError) else 130)
        return [each.name for each in client.search_registered_models()]

    client = untrained.client
    assert names_after_a_run() == []
    assert names_after_a_run(lambda: client.create_model_version("churn", "theirs")) == ["churn"]
    client.delete_model_version("churn", "1")
    assert names_after_a_run() == ["churn"]
