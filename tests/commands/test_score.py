import json
import re
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest

from churnflow.errors import InputError
from churnflow.io import delimited
from churnflow.io import read as reading
from churnflow.lists import partitions
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.files import FileOptions
from churnflow.terms import Terms
from tests.tables import churners, shoppers
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

ORIGIN = ["why_not_called", "model", "scored_on"]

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
        Path(output).unlink(missing_ok=True)
        answer = shared_workspace.json(
            f"score today.csv --model {model} --output {output} --contacts none {options}"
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
    assert list(table) == ["id", "probability", "rank", "expected_profit", "call", *ORIGIN]
    assert sorted(table["id"]) == TODAY["id"].tolist()
    assert table["expected_profit"].is_monotonic_decreasing
    assert table["rank"].tolist() == list(range(1, 601))
    assert answer["calls"] == table["call"].sum() > 0
    assert (
        table.query("call")["expected_profit"].min() > table.query("~call")["expected_profit"].max()
    )
    assert not [warning for warning in answer["warnings"] if "Column" in warning]


def test_chunks_change_nothing(score, monkeypatch):
    repeating = pd.concat([TODAY, churners(100, seed=2, first_id=5000)])
    _, whole = score(repeating, "--top 150 --reasons 2")
    monkeypatch.setattr(reading, "CHUNK_CELLS", 1000)
    monkeypatch.setattr(delimited, "BLOCK", 2000)
    _, chunked = score(repeating, "--top 150 --reasons 2")
    assert len(list(reading.read_chunks("today.csv", FileOptions(), ["id"]))) > 3
    pd.testing.assert_frame_equal(chunked, whole)


@pytest.mark.parametrize("more", ["", "--budget 400", "--exclude gone.csv", "--control 0.2"])
def test_nor_do_workers_or_the_groups_that_bound_memory(score, shared_workspace, monkeypatch, more):
    shared_workspace.write("gone.csv", TODAY[::3][["id"]])
    repeating = pd.concat([TODAY, churners(100, seed=2, first_id=5000)])
    whole, expected = score(repeating, f"--top 60 --jobs 1 {more}")
    monkeypatch.setattr(reading, "CHUNK_CELLS", 1000)
    monkeypatch.setattr(delimited, "BLOCK", 2000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 90)
    monkeypatch.setattr(partitions, "IN_MEMORY", 5000)
    answer, table = score(repeating, f"--top 60 --jobs 3 {more}")
    pd.testing.assert_frame_equal(table, expected)
    assert answer == {k: pytest.approx(v) if type(v) is float else v for k, v in whole.items()}


def test_a_models_folder_is_scored_without_mlflow_or_what_only_trains(shared_workspace, model):
    folder = shared_workspace.client.get_logged_model(model.split("/")[1]).artifact_location
    shared_workspace.write("few.csv", TODAY)
    command = f"score few.csv --model {folder} --reasons 1 --output few.parquet"
    process = shared_workspace.start(command, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"(?m)\| +([\w.]+)$", process.communicate()[1]))
    assert process.returncode == 0
    assert "numba" in imported
    assert not imported & {"mlflow", "lightgbm", "optuna", "matplotlib", "sqlalchemy", "duckdb"}
    assert not [name for name in imported if name.startswith(("scipy.stats", "scipy.optimize"))]


def test_top_keeps_the_calls_worth_most_and_tells_of_the_rest(score):
    risky = TODAY["complaints"] > 1
    today = TODAY.assign(spend=TODAY["spend"].mask(risky, 1.0) * 3)
    everyone, whole = score(today)
    answer, top = score(today, "--top 40")
    assert whole.nlargest(40, "probability")["call"].mean() < 0.5
    assert top["id"].tolist() == whole.nlargest(40, "expected_profit")["id"].tolist()
    assert (answer["calls"], answer["calls_beyond_top"]) == (40, everyone["calls"] - 40)


def test_a_repeated_customer_is_listed_and_called_once(score):
    once, expected = score()
    answer, table = score(pd.concat([TODAY, TODAY.assign(id=" " + TODAY["id"], spend=0.0)]))
    assert (answer["rows"], answer["customers"], answer["calls"]) == (1200, 600, once["calls"])
    pd.testing.assert_frame_equal(table.query("call"), expected.query("call"))
    assert any("600 rows repeat an id" in warning for warning in answer["warnings"])


def test_costs_given_to_score_replace_those_of_training(score):
    costs = "--offer-cost 20 --contact-cost 4 --acceptance 0.5"
    answer, table = score(options=f"--value 100 {costs}")
    worth = table["probability"] * (0.5 * 80 - 4) - (1 - table["probability"]) * 24
    np.testing.assert_allclose(table["expected_profit"], worth, atol=1e-9)
    assert table["call"].tolist() == (worth > 0).tolist()
    assert 0 < answer["calls"] < 300
    assert answer["warnings"] == []
    _, by_column = score(TODAY.assign(margin=100), f"--value margin {costs}")
    pd.testing.assert_frame_equal(by_column, table)


def test_reasons_name_the_planted_drivers_and_a_budget_caps_the_calls(score):
    answer, table = score(options="--top 50 --reasons 3 --budget 30")
    assert (len(table), answer["rows"]) == (50, 600)
    assert 0 < table["call"].sum() <= 10
    named = set(table["reason_1"].str.partition(" is ")[0])
    assert named - {"complaints", "tenure", "contract"} == {"worth more than most: spend"}
    assert table["reason_2"].eq("contract is monthly").any()


def test_a_renamed_level_stops_and_spares_the_old_list(shared_workspace, model, score):
    score()
    before = Path("list.csv").read_bytes()
    shared_workspace.write("today.csv", TODAY.replace({"monthly": "month-to-month"}))
    error = shared_workspace.error(f"score today.csv --model {model} --output list.csv")
    assert "'month-to-month'" in error
    assert Path("list.csv").read_bytes() == before


def test_a_file_saved_another_way_scores_the_same(shared_workspace, model, score):
    _, clean = score()
    TODAY.iloc[:, -2::-1].to_csv(
        "european.csv", sep=";", decimal=",", index=False, encoding="utf-16"
    )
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
    np.testing.assert_allclose(predicted["probability"], listed.sort_values("id")["probability"])
    assert list(pyfunc.predict(TODAY[:0])) == ["id", "probability", "rank"]

    odd = TODAY[:2].assign(tenure=[np.nan, 3], contract=["weekly", None], spend=[None, None])
    assert pyfunc.predict(odd)["probability"].between(0, 1, "neither").all()
    with pytest.raises(mlflow.MlflowException, match="tenure"):
        pyfunc.predict(TODAY.drop(columns="tenure"))

    with_a_null = pyfunc.predict(TODAY[:2].assign(id=[17, None])).to_dict("list")["id"]
    assert json.dumps(with_a_null) == "[17, null]"
    with pytest.raises(InputError, match="Send the ids as text"):
        pyfunc.predict(TODAY[:2].assign(id=[9223372036854770001, None]))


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
    answer = shared_workspace.json("monitor next.xlsx shoppers.csv")
    assert answer["realised"]["wpcc"] > 0.6


def test_blank_values_are_counted(score):
    answer, _ = score(TODAY.assign(margin=np.where(TODAY.index < 70, np.nan, 90)), "--value margin")
    assert "70 rows have no 'margin'" in " ".join(answer["warnings"])


def test_no_call_is_expected_to_lose_money_however_lucky_it_was_in_training():
    expected, earned = np.array([9.0, 2.0, -1.0, -5.0]), np.array([56.0, 56.0, -11.0, 56.0])
    policy = CallPolicy(Terms())
    assert (expected >= policy.with_best_cut(expected, earned).cut).tolist() == [1, 1, 0, 0]
    assert policy.with_best_cut(expected - 10, earned).cut is None


def test_carried_columns_come_as_they_were_written(score):
    today = TODAY.assign(Phone="0" + TODAY["id"], name="=1+1")
    _, table = score(today, "--carry phone,name,id --top 5", "list.parquet")
    assert list(table)[:4] == ["id", "Phone", "name", "probability"]
    assert (table["Phone"] == "0" + table["id"]).all()
    with pytest.raises(AssertionError, match="of its own"):
        score(today.assign(rank=1), "--carry rank")


def test_excluded_customers_give_their_places_to_others(score, shared_workspace):
    _, everyone = score()
    first, second, third = everyone["id"][:3]
    shared_workspace.write("a.csv", pd.DataFrame({"why": "asked", "ID": [int(first)]}))
    Path("b.txt").write_text(f"{second}\n{third}\n")
    Path("c.csv").write_text("id\n")
    answer, table = score(options="--exclude a.csv --exclude b.txt --exclude c.csv --budget 30")
    assert (answer["excluded"], answer["calls"]) == (3, 10)
    assert table["id"].tolist() == everyone["id"][3:].tolist()
    assert table["rank"][0] == 1
    Path("c.csv").write_text("id\n009999\n")
    assert "no 'id' of c.csv is among" in " ".join(score(options="--exclude c.csv")[0]["warnings"])


def test_a_call_that_would_pay_and_is_not_made_says_why(score):
    _, table = score(options="--budget 30")
    forgone = (table["expected_profit"] > 0) & ~table["call"]
    assert (table["why_not_called"].notna() == forgone).all()
    assert table["why_not_called"][10] == "the budget is spent"


def test_a_column_may_be_allowed_to_drift(score):
    dearer = TODAY.assign(spend=TODAY["spend"] * 3)
    with pytest.raises(AssertionError, match="no list was written"):
        score(dearer, "--strict")
    assert score(dearer, "--strict --allow-drift Spend")[0]["listed"] == 600


def test_the_workbook_opens_ready_to_use(score):
    score(options="--top 20 --reasons 1", output="list.xlsx")
    with ZipFile("list.xlsx") as workbook:
        sheet, styles = (workbook.read(f"xl/{n}.xml") for n in ("worksheets/sheet1", "styles"))
    assert b'<autoFilter ref="A1:I21"/>' in sheet
    assert b'formatCode="0.0%"' in styles
    assert float(re.search(rb'<col min="6" max="6" width="([\d.]+)', sheet)[1]) > 30


def test_long_numbers_and_bytes_are_carried_as_people_read_them(shared_workspace, model):
    phones, tokens = [4915112345685.0, np.nan, 1.5e-7], [b"\xff" * 16, None, b"ab"]
    TODAY[:3].assign(phone=phones, token=tokens).to_parquet("typed.parquet")
    shared_workspace.json(f"score typed.parquet --model {model} --carry phone,token --output l.csv")
    table = pd.read_csv("l.csv", dtype=str, keep_default_na=False).sort_values("id")
    assert table["phone"].tolist() == ["4915112345685", "", "1.5e-7"]
    assert table["token"].tolist() == ["ffffffff-ffff-ffff-ffff-ffffffffffff", "", "ab"]


def test_an_id_cannot_have_the_name_of_a_reason(score):
    with pytest.raises(AssertionError, match="of its own"):
        score(TODAY.rename(columns={"id": "reason_1"}), "--id reason_1 --reasons 1")
