"""The same behaviour gets the same score, in whichever month it happens."""

import mlflow
import numpy as np
import pandas as pd
import pytest

from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.options.promote import GateOptions
from churnflow.tracking.opening import open_model
from churnflow.training.gate import evaluate_gate
from tests.tables import logins
from tests.workspace import QUICK

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def model(shared_workspace):
    shared_workspace.write("january.csv", logins("2025-01-31", 1500))
    answer = shared_workspace.json(f"run january.csv --target churn --id id {QUICK}")
    assert "2025-01-31, inferred from the latest date in 'last_login'" in " ".join(
        answer["warnings"]
    )
    return answer["model_uri"]


def score(workspace, model, frame, options=""):
    workspace.write("today.csv", frame)
    answer = workspace.json(f"score today.csv --model {model} --output list.csv {options}")
    return answer, pd.read_csv("list.csv", dtype={"id": str}).sort_values("id", ignore_index=True)


def test_a_later_month_scores_the_same_without_drift(shared_workspace, model):
    _, january = score(shared_workspace, model, logins("2025-01-31", seed=1), "--strict")
    answer, june = score(shared_workspace, model, logins("2025-06-30", seed=1), "--strict")
    assert answer["as_of"] == "2025-06-30"
    pd.testing.assert_frame_equal(june, january)


def test_a_few_lapsed_customers_need_the_day_and_are_told_so(shared_workspace, model):
    june = logins("2025-06-30", seed=1)
    lapsed = june[june["last_login"] < "2025-04-15"][:9]
    _, everyone = score(shared_workspace, model, june)
    shared_workspace.write("lapsed.csv", lapsed)
    refusal = shared_workspace.error(f"score lapsed.csv --model {model} --output lapsed_list.csv")
    _, told = score(shared_workspace, model, lapsed, "--as-of 2025-06-30 --reasons 1")
    assert "too few to go by" in refusal
    np.testing.assert_allclose(told["probability"], everyone["probability"][lapsed.index])
    dates = told["reason_1"].str.extract(r"^last login is (\S+); typically 2025-06-")[0]
    assert dates.tolist() == lapsed["last_login"].astype(str).tolist()


def test_a_served_model_counts_from_its_parameter_or_from_today(shared_workspace, model):
    _, listed = score(shared_workspace, model, logins("2025-06-30", seed=1))
    mlflow.set_tracking_uri(shared_workspace.uri)
    served = mlflow.pyfunc.load_model(model)
    for answer in (
        served.predict(logins("2025-06-30", seed=1)[:3], params={"as_of": "2025-06-30"}),
        served.predict(logins(pd.Timestamp.today().normalize(), seed=1)[:3]),
    ):
        np.testing.assert_allclose(answer["probability"], listed["probability"][:3])


def test_under_time_each_row_counts_from_its_period(shared_workspace):
    months = ["2025-01-01", "2025-04-01", "2025-07-01"]
    panel = pd.concat(logins(day, 500, seed).assign(month=day) for seed, day in enumerate(months))
    shared_workspace.write("panel.csv", panel)
    answer = shared_workspace.json(
        f"run panel.csv --target churn --id id --time month --horizon 90 --name panel {QUICK}"
    )
    assert answer["test"]["auc"] > 0.72
    assert (answer["test"]["rows"], answer["gate"]["rows"], answer["promoted"]) == (500, 500, True)

    scored, listed = score(shared_workspace, answer["model_uri"], panel)
    assert (scored["as_of"], scored["listed"]) == ("2025-07-01", 500)
    latest = open_model(answer["model_uri"]).model.predict(panel[-500:])
    np.testing.assert_allclose(listed["probability"], latest["probability"])


def months(*periods, rows=500):
    """Month-end states of new customers, marked with the month alone."""
    return pd.concat(
        logins(pd.Period(month).end_time.normalize(), rows, seed).assign(
            month=month, id=lambda frame, month=month: f"{month}/" + frame["id"]
        )
        for seed, month in enumerate(periods)
    )


@pytest.fixture(scope="module")
def monthly(shared_workspace):
    shared_workspace.write("months.csv", months("2025-01", "2025-02", "2025-03"))
    run = f"run months.csv --target churn --id id --time month {QUICK}"
    return shared_workspace.json(run)["model_uri"]


def test_a_day_that_is_not_counted_as_in_training_or_not_used_is_told(shared_workspace, monthly):
    def told(frame, day):
        answer, _ = score(shared_workspace, monthly, frame, f"--as-of {day}")
        return " ".join(warning for warning in answer["warnings"] if "--as-of" in warning)

    june = months("2025-06")
    shared_workspace.write("june.csv", june.drop(columns="month"))
    command = f"score june.csv --model {monthly} --output june_list.csv --as-of 2025-06-30"
    assert "ran to 30 days after" in shared_workspace.error(command)
    assert "--as-of is not used" in told(june, "2025-06-30")
    assert told(june.drop(columns="month"), "2025-06-01") == told(june, "2025-06-01") == ""


def test_a_champion_without_periods_counts_each_month_from_its_own_day(model, monthly):
    later = RawTable.from_frame(months("2025-05", "2025-08", "2025-11", rows=1000))
    champion, challenger = (open_model(uri).model for uri in (model, monthly))
    figures = evaluate_gate(challenger, champion, later, FileOptions(), GateOptions()).figures
    assert figures["champion_auc"] == pytest.approx(figures["auc"], abs=0.015)


def test_a_customer_who_is_gone_by_the_latest_period_is_not_listed(shared_workspace, monthly):
    may, june = (logins(day, 300).assign(month=day[:7]) for day in ("2025-05-31", "2025-06-30"))
    answer, listed = score(shared_workspace, monthly, pd.concat([may, june[:200]]))
    assert listed["id"].tolist() == sorted(june["id"][:200])
    assert "100 customers have no row in the latest period" in " ".join(answer["warnings"])
    assert "200 rows repeat an id" in " ".join(answer["warnings"])
