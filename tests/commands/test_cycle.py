"""From a raw file to a served request, on SQLite and on a real server backed by PostgreSQL."""

import json
import os
from urllib.request import Request, urlopen

import pandas as pd
import pytest

from tests.services import free_port, mlflow_server, postgres, running, stop, wait_until
from tests.tables import churners
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

RUN = f"run customers.csv --target churn --id id --name churn {QUICK}"
WEAK, FAIR = "--drop complaints,contract", "--drop complaints"


@pytest.fixture(scope="module")
def database():
    with postgres() as uri:
        yield uri


@pytest.fixture
def server(database, workspace, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with mlflow_server(database, workspace.folder / "proxied", port) as process:
        yield process


def champion(workspace):
    return int(workspace.client.get_model_version_by_alias("churn", "champion").version)


def whole_cycle(workspace):
    workspace.write("customers.csv", churners(2500, strength=1.5))
    first, rerun, weaker, better = (
        workspace.json(f"{RUN} {how}") for how in (FAIR, FAIR, WEAK, "")
    )
    assert [each["version"] for each in (first, rerun, weaker, better)] == [1, 2, 3, 4]
    assert [each["promoted"] for each in (first, rerun, weaker, better)] == [
        True,
        False,
        False,
        True,
    ]
    assert better["gate"]["auc"] == pytest.approx(better["test"]["auc"])
    tags = workspace.client.get_model_version("churn", "3").tags
    assert (tags["gate.decision"], tags["gate.against"]) == ("refused", "1")
    assert float(tags["gate.p_value"]) > 0.05
    assert "does not show that it is better" in tags["gate.reason"]

    assert champion(workspace) == 4
    assert workspace.json("rollback churn")["champion"] == champion(workspace) == 1

    workspace.write("trained.csv", churners(60, strength=1.5))
    too_few = workspace.json("promote churn --version 4 --data trained.csv", status=3)
    assert too_few["gate"]["reason"].startswith("Too few fresh rows")
    assert workspace.json("promote churn --version 3 --force")["gate"]["decision"] == "forced"
    assert workspace.client.get_model_version("churn", "3").tags["gate.decision"] == "forced"

    later = churners(1500, seed=1, strength=1.5, first_id=5000)
    workspace.write("later.csv", later)
    rivals = [workspace.start(f"promote churn --version {v} --data later.csv") for v in (2, 4)]
    assert [rival.communicate() and rival.returncode for rival in rivals] in ([0, 0], [3, 0])
    assert champion(workspace) == 4
    tags = workspace.client.get_registered_model("churn").tags
    history = [json.loads(tags[key]) for key in sorted(tags)]
    assert [event["previous"] for event in history] == [None] + [e["version"] for e in history[:-1]]

    workspace.json("score later.csv --model models:/churn@champion --output list.csv")
    watched = workspace.json("monitor list.csv later.csv --model models:/churn@champion")
    assert watched["verdict"] == "keep"
    assert workspace.client.get_model_version("churn", "4").tags["monitor.verdict"] == "keep"
    assert {run.info.status for run in workspace.runs()} == {"FINISHED"}
    return later, pd.read_csv("list.csv", dtype={"id": str}).set_index("id")


def test_the_cycle_on_sqlite_ends_in_a_served_request(workspace):
    later, listed = whole_cycle(workspace)
    port = free_port()
    serve = ["mlflow", "models", "serve", "-m", "models:/churn@champion", "--env-manager", "local"]
    records = later[:3].to_dict("records")
    records[2] |= {"tenure": None, "contract": "weekly"}
    body = json.dumps({"dataframe_records": records}).encode()
    address = f"http://127.0.0.1:{port}"
    with running(
        [*serve, "--port", str(port)], f"{address}/ping", MLFLOW_TRACKING_URI=workspace.uri
    ):
        request = Request(f"{address}/invocations", body, {"Content-Type": "application/json"})
        with urlopen(request) as response:
            served = json.load(response)["predictions"]
    assert [row["id"] for row in served] == ["005000", "005001", "005002"]
    assert served[0]["probability"] == pytest.approx(listed.loc["005000", "probability"])
    assert 0 < served[2]["probability"] < 1


@pytest.mark.services
@pytest.mark.slow
def test_the_cycle_on_a_postgresql_server(workspace, server):
    whole_cycle(workspace)
    assert list((workspace.folder / "proxied").rglob("report.html"))
    assert not (workspace.folder / "mlruns").exists()


@pytest.mark.services
def test_a_server_that_goes_away_costs_no_finished_fold(workspace, database, server):
    workspace.write("data.csv", churners(2000))
    study = "learners data.csv --target churn --learners RF --trees 300 --experiment outage"
    process, cache = (
        workspace.start(study, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"),
        workspace.folder / "cache",
    )
    wait_until(lambda: list(cache.glob("*.outcome")), "the first fold")
    stop(server)
    _, errors = process.communicate()
    assert process.returncode == 1
    assert "Could not use the MLflow store" in errors
    assert "Traceback" not in errors
    assert len(list(cache.glob("*.outcome"))) == 20

    port = int(os.environ["MLFLOW_TRACKING_URI"].rpartition(":")[2])
    with mlflow_server(database, workspace.folder / "proxied", port):
        workspace.json(study)
        runs = workspace.runs("tags.study = 'learners'")
    assert [run.info.status for run in runs] == ["FINISHED", "KILLED"]
