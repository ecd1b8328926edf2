"""The commands as Python functions."""

import html
import inspect
import logging
import os
import signal
from datetime import date
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from churnflow.options.commands import COMMANDS
from tests.released.session import purchases
from tests.services import answers, free_port, wait_until
from tests.tables import churners
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

CUSTOMERS = churners(600, strength=1.5).astype({"id": int})
TODAY = churners(600, seed=1, strength=1.5, first_id=5000).astype({"id": int})
RUN = {"target": "churn", "id": "id", "trees": 15, "trials": 0}


@pytest.fixture(scope="module")
def result(shared_workspace):
    return churnflow.run(CUSTOMERS, name="churn", **RUN)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_a_function_with_its_options(name):
    assert callable(getattr(churnflow, name))
    function, options = getattr(churnflow.api, name), COMMANDS[name].options.model_fields
    assert set(inspect.signature(function).parameters) == {*options, "config", "directory"}
    assert all(f"\n{option}\n    " in function.__doc__ for option in options)


def test_a_frame_gives_what_its_file_gives_on_the_command_line(shared_workspace, result):
    shared_workspace.write("customers.csv", CUSTOMERS)
    printed = shared_workspace.json(f"run customers.csv --target churn --id id {QUICK} --name file")
    assert all(hasattr(result, key) for key in printed)
    assert (result.test, result.gate) == (printed["test"], printed["gate"])
    assert result.leaderboard.to_dict("records") == printed["leaderboard"]
    with pytest.raises(AttributeError, match=r"no 'auc'.*model_uri"):
        _ = result.auc


def test_a_notebook_shows_the_report_and_a_terminal_the_verdict(result):
    assert "is the new champion" in html.unescape(result._repr_html_())
    assert "<img" in html.unescape(result._repr_html_())
    assert repr(result).startswith(result.verdict[:40])
    assert "Task: churn" in repr(result)


def test_a_list_needs_no_file_and_joins_back_on_its_ids(result, capsys):
    files, today = set(Path().iterdir()), TODAY.drop(columns="churn").set_index("id")
    scored = churnflow.score(today, model=result.model_uri, top=50)
    assert (scored.output, set(Path().iterdir())) == (None, files)
    assert scored.table["rank"].tolist() == list(range(1, 51))
    assert len(scored.table.merge(TODAY, on="id")) == 50
    assert capsys.readouterr().out == ""


def test_a_list_in_memory_is_monitored_as_its_file_is(shared_workspace, result):
    calls = churnflow.score(TODAY, model="models:/churn@champion", output="calls.csv").table
    shared_workspace.write("outcomes.csv", TODAY)
    printed = shared_workspace.json("monitor calls.csv outcomes.csv")
    monitored = churnflow.monitor(calls, TODAY)
    assert monitored.realised == pytest.approx(printed["realised"])
    assert (monitored.verdict, monitored.ids) == (printed["verdict"], printed["ids"])


def test_a_refused_promotion_is_a_result(result):
    assert not churnflow.promote("churn", version=1, data=TODAY).promoted


def test_options_may_be_numpy_values_indexes_and_days():
    frame = CUSTOMERS.assign(churn=CUSTOMERS["churn"] == "No")
    audit = churnflow.audit(frame, target="churn", positive=np.False_, drop=frame.columns[1:3])
    assert audit.positives == (~frame["churn"]).sum()
    roles = {"id": "who", "date": "day", "amount": "paid", "horizon": np.int64(20)}
    made = churnflow.snapshot(
        purchases(), cutoffs=[date(2024, 3, 1), pd.Timestamp(2024, 4, 1)], **roles
    )
    assert made.table["cutoff"].nunique() == 2


@pytest.mark.parametrize(
    "cutoffs", [{date(2024, 3, 1)}, np.array(["2024-03-01"], "datetime64[ns]")]
)
def test_a_snapshot_keeps_the_logs_own_ids_and_calendar(cutoffs):
    log, roles = purchases(), {"id": "who", "date": "day", "amount": "paid", "horizon": 20}
    plain = churnflow.snapshot(log, cutoffs="2024-03-01", **roles).table
    assert set(plain["who"]) == set(log["who"][log["day"].between("2024-02-10", "2024-02-29")])
    zoned = log.assign(day=log["day"].dt.tz_localize("Europe/Paris"))
    pd.testing.assert_frame_equal(churnflow.snapshot(zoned, cutoffs=cutoffs, **roles).table, plain)


def test_categories_that_are_read_as_numbers_are_pointed_out():
    frame = CUSTOMERS.astype({"complaints": "category", "contract": "category"})
    (warning,) = churnflow.audit(frame, target="churn", id="id").warnings
    assert "'complaints' is stored as categories" in warning


def test_the_learners_package_is_also_the_command(shared_workspace):
    compared = churnflow.learners(
        CUSTOMERS, target="churn", learners=["RNB"], validation="one-shot"
    )
    assert set(compared.leaderboard["name"]) == {"LR", "RNB"}
    assert churnflow.learners.RandomNB


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CUSTOMERS, {"traget": "churn"}, "no option 'traget'. Did you mean 'target'"),
        (CUSTOMERS.to_numpy(), {}, "must be a pandas DataFrame or a path, not ndarray"),
        (CUSTOMERS, {"target": "left"}, "'left'"),
        (CUSTOMERS, {"directory": "nowhere"}, "no folder nowhere"),
        (None, {}, "'data' is required"),
    ],
)
def test_bad_input_raises_an_input_error(data, options, message):
    with pytest.raises(InputError, match=message):
        churnflow.audit(data, **options)


def process_state():
    return {
        "folder": Path.cwd(),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "stores": (mlflow.get_tracking_uri(), mlflow.get_registry_uri()),
        "run": (run := mlflow.active_run()) and mlflow.get_run(run.info.run_id).to_dictionary(),
        "logs": [logging.getLogger(name).level for name in ("mlflow", "optuna", "urllib3")],
        "random": np.random.get_state()[1].tolist(),  # noqa: NPY002
    }


def test_the_callers_folder_store_and_run_are_left_alone(workspace, monkeypatch):
    Path("elsewhere").mkdir()
    mlflow.set_tracking_uri(workspace.uri)
    mlflow.lightgbm.autolog()
    try:
        with mlflow.start_run(experiment_id="0") as own:
            monkeypatch.setenv("MLFLOW_RUN_ID", own.info.run_id)
            before = process_state()
            result = churnflow.run(CUSTOMERS, directory="elsewhere", **RUN)
            with pytest.raises(InputError):
                churnflow.rollback("absent", directory="elsewhere")
            assert process_state() == before
    finally:
        mlflow.lightgbm.autolog(disable=True)
        mlflow.set_tracking_uri(None)
    assert Path(result.report).parts[-3:-1] == ("elsewhere", "churnflow-reports")
    unnested = [run for run in workspace.runs() if "mlflow.parentRunId" not in run.data.tags]
    assert {run.info.run_id for run in unnested} == {own.info.run_id, result.run_id}


@pytest.mark.services
def test_the_ui_runs_in_the_background(result):
    port = free_port()
    started = churnflow.ui(port=port)
    try:
        wait_until(lambda: answers(started.link), "the UI")
    finally:
        started.process.terminate()
        started.process.wait()
    wait_until(lambda: not answers(started.link), "the UI to stop", 20)
