import mlflow
import numpy as np
import pandas as pd
import pytest

from churnflow.data import reading
from tests.tables import churners, shoppers
from tests.workspace import QUICK

TODAY = churners(600, seed=1, first_id=5000)


@pytest.fixture(scope="module")
def model(shared_workspace):
    shared_workspace.write("train.csv", churners(2000))
    run = f"run train.csv --target churn --id id --value spend --offer-cost 2 {QUICK}"
    return shared_workspace.json(run)["model_uri"]


@pytest.fixture
def score(shared_workspace, model):
    def score(frame=TODAY, options="", output="list.csv"):
        shared_workspace.write("today.csv", frame.drop(columns="churn"))
        answer = shared_workspace.json(
            f"score today.csv --model {model} --output {output} {options}"
        )
        read = {
            "csv": pd.read_csv,
            "xlsx": lambda path, **how: pd.read_excel(path, engine="calamine", **how),
        }
        suffix = output.rpartition(".")[2]
        table = (
            read[suffix](output, dtype={"id": str}) if suffix in read else pd.read_parquet(output)
        )
        return answer, table

    return score


@pytest.mark.parametrize("output", ["list.csv", "list.xlsx", "list.parquet"])
def test_the_list_is_ranked_and_keeps_ids_as_they_came(score, output):
    answer, table = score(output=output)
    assert list(table) == ["id", "probability", "rank", "expected_profit", "call"]
    assert sorted(table["id"]) == TODAY["id"].tolist()
    assert table["probability"].is_monotonic_decreasing
    assert table["rank"].tolist() == list(range(1, 601))
    assert answer["calls"] == table["call"].sum() > 0
    assert (
        table.query("call")["expected_profit"].min() > table.query("~call")["expected_profit"].max()
    )
    assert not [warning for warning in answer["warnings"] if "Column" in warning]


def test_chunks_change_nothing(score, monkeypatch):
    big = pd.concat([TODAY] * 120, ignore_index=True).assign(id=lambda f: f.index.astype(str))
    _, whole = score(big, "--top 150 --reasons 2")
    monkeypatch.setattr(reading, "CHUNK_CELLS", 1000)
    _, chunked = score(big, "--top 150 --reasons 2")
    pd.testing.assert_frame_equal(chunked, whole)


def test_reasons_name_the_planted_drivers_and_a_budget_caps_the_calls(score):
    answer, table = score(options="--top 50 --reasons 3 --budget 30")
    assert (len(table), answer["rows"]) == (50, 600)
    assert 0 < table["call"].sum() <= 10
    assert set(table["reason_1"].str.partition(" = ")[0]) <= {"complaints", "tenure", "contract"}
    assert (table.filter(like="reason") == "contract = monthly").any(axis=None)


def test_a_renamed_level_warns_and_under_strict_spares_the_old_list(shared_workspace, model, score):
    answer, _ = score(TODAY.replace({"monthly": "month-to-month"}))
    assert "Column 'contract' has levels that training did not" in answer["warnings"][0]
    before = (shared_workspace.folder / "list.csv").read_bytes()
    error = shared_workspace.error(f"score today.csv --model {model} --output list.csv --strict")
    assert "'month-to-month'" in error
    assert (shared_workspace.folder / "list.csv").read_bytes() == before


def test_a_file_saved_another_way_scores_the_same(shared_workspace, model, score):
    _, clean = score()
    TODAY.iloc[:, ::-1].to_csv("european.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    shared_workspace.json(f"score european.csv --model {model} --output list.csv")
    pd.testing.assert_frame_equal(pd.read_csv("list.csv", dtype={"id": str}), clean)


def test_a_missing_column_is_named(shared_workspace, model):
    shared_workspace.write("today.csv", TODAY.drop(columns="tenure"))
    assert "'tenure'" in shared_workspace.error(f"score today.csv --model {model} --output x.csv")


def test_the_pyfunc_takes_the_raw_export(shared_workspace, model, score):
    _, listed = score()
    mlflow.set_tracking_uri(shared_workspace.uri)
    pyfunc = mlflow.pyfunc.load_model(model)
    raw = TODAY.iloc[:, ::-1].assign(extra=1).astype({"contract": "category", "tenure": "Int64"})
    predicted = pyfunc.predict(raw)
    assert list(predicted) == ["id", "probability", "rank"]
    np.testing.assert_allclose(predicted.sort_values("rank")["probability"], listed["probability"])

    odd = TODAY[:2].assign(tenure=[np.nan, 3], contract=["weekly", None], spend=[None, None])
    assert pyfunc.predict(odd)["probability"].between(0, 1, "neither").all()
    with pytest.raises(mlflow.MlflowException, match="tenure"):
        pyfunc.predict(TODAY.drop(columns="tenure"))


def monitored(workspace, model, outcomes, options=""):
    workspace.write("outcomes.csv", outcomes)
    return workspace.json(f"monitor list.csv outcomes.csv --model {model} {options}")


def test_monitor_keeps_a_model_that_holds_and_counts_unmatched_ids(shared_workspace, model, score):
    score()
    strangers = churners(7, first_id=9000)
    answer = monitored(shared_workspace, model, pd.concat([TODAY[10:], strangers])[["id", "churn"]])
    assert answer["verdict"] == "keep"
    assert answer["ids"] == {"matched": 590, "without_outcome": 10, "not_listed": 7, "offered": 0}
    logged = shared_workspace.client.get_logged_model(model.removeprefix("models:/"))
    assert {"test/auc", "realised/auc", "promised/auc"} <= {metric.key for metric in logged.metrics}


@pytest.mark.parametrize(
    "changed",
    [
        churners(600, 2, first_id=5000),
        TODAY.assign(churn=TODAY["churn"].where(TODAY.index % 2 == 0, "No")),
    ],
)
def test_monitor_retrains_on_a_lost_ranking_or_a_halved_rate(
    shared_workspace, model, score, changed
):
    score()
    assert monitored(shared_workspace, model, changed)["verdict"] == "retrain"


def test_monitor_does_not_blame_the_model_for_a_campaign_that_worked(
    shared_workspace, model, score
):
    today = churners(4000, seed=3, first_id=5000)
    _, listed = score(today)
    saved = today["id"].isin(listed.query("call")["id"])
    outcomes = today.assign(churn=today["churn"].mask(saved, "No"))
    assert monitored(shared_workspace, model, outcomes)["verdict"] == "retrain"
    answer = monitored(shared_workspace, model, outcomes, "--offered call")
    assert (answer["verdict"], answer["ids"]["offered"]) == ("keep", saved.sum())


def test_next_product_lists_the_top_three_whatever_the_labels(shared_workspace):
    labels = {"fridge": "=1+1", "oven": "a/b: <c>", "tv": "télé"}
    shared_workspace.write("shoppers.csv", shoppers(500).replace({"bought": labels}))
    uri = shared_workspace.json(f"run shoppers.csv --target bought --id id {QUICK}")["model_uri"]
    shared_workspace.json(f"score shoppers.csv --model {uri} --output next.xlsx --reasons 1")
    table = pd.read_excel("next.xlsx", engine="calamine")
    assert {frozenset(row) for row in table[["prediction", "second", "third"]].to_numpy()} == {
        frozenset(labels.values())
    }
    assert (table["probability"] == table.filter(like="probability_").max(axis=1)).all()
    assert table["reason_1"].str.startswith("age").mean() > 0.3
    answer = shared_workspace.json(f"monitor next.xlsx shoppers.csv --model {uri}")
    assert answer["realised"]["wpcc"] > 0.6


def test_tune_logs_every_trial_without_a_run_for_each(shared_workspace, model):
    answer = shared_workspace.json("tune train.csv --target churn --id id --trees 15 --trials 4")
    trials = pd.read_csv(shared_workspace.artifact(answer["run_id"], "tables/trials.csv"))
    folds = pd.read_csv(shared_workspace.artifact(answer["run_id"], "tables/trial_folds.csv"))
    assert set(folds["trial"]) == set(trials["trial"])
    assert {"auc", "lift", "error"} <= set(folds)
    assert len(shared_workspace.children(answer["run_id"])) < len(trials) / 2
    for figure in ("search_history", "parameter_importance"):
        assert shared_workspace.artifact(answer["run_id"], f"figures/{figure}.png").exists()
