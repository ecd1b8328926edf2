"""The contact history: controls stay controls, whatever is scored next."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError, StorageError
from churnflow.lists.history_tables import HistoryTables
from churnflow.options.source import Database
from churnflow.tracking.opening import open_model
from churnflow.tracking.pyfunc import save_pyfunc
from tests.services import mariadb, postgres
from tests.tables import called, controls, month, unlabelled
from tests.workspace import PLAIN, TERMS

MAY, JUNE, AUGUST = (unlabelled(month(number, 1500)) for number in (5, 6, 8))


@pytest.fixture(scope="module")
def model(shared_workspace):
    """Its labels look 90 days ahead."""
    uri = churnflow.run(month(1, days=90), **PLAIN, **TERMS).model_uri
    save_pyfunc(open_model(uri).model, shared_workspace.folder / "model")
    return str(shared_workspace.folder / "model")


@pytest.fixture
def score(model):
    for name in "churnflow-contacts", "elsewhere":
        shutil.rmtree(name, ignore_errors=True)
    Path("calls.csv").unlink(missing_ok=True)
    return lambda table=MAY, **options: churnflow.score(table, model=model, jobs=1, **options).table


@pytest.mark.parametrize(
    "again",
    [
        {},
        {"control": 0.5, "seed": 7},
        {"value": 100},
        {"table": MAY.assign(a=MAY["b"], b=MAY["a"])},
        {"table": MAY.assign(id=MAY["id"].str.lstrip("0"))},
    ],
    ids=["no control", "another draw", "other terms", "other risks", "zeros dropped"],
)
def test_within_a_period_everyone_keeps_their_arm(score, again):
    first = score(control=0.2)
    second = score(**again).assign(id=lambda listed: listed["id"].str.zfill(6))
    assert controls(first) <= controls(second)
    assert called(first) <= called(second)


def test_latecomers_are_drawn_at_the_periods_share_and_within_the_budget(score):
    first = score(control=0.25, budget=17 * 90)
    assert (len(called(first)), len(controls(first))) == (90, 30)
    assert called(score(budget=17 * 90)) == called(first)
    assert len(churnflow.contacts().lists) == 1, "the same list is recorded once"

    barred = pd.DataFrame({"id": sorted(controls(first))[:3]})
    assert len(called(score(budget=17 * 90, exclude=barred))) == 90
    wider = score(budget=17 * 300, control=0.5)
    assert len(controls(wider)) / len(called(wider)) == pytest.approx(1 / 3, abs=0.02)
    narrow = score(budget=17 * 30)
    assert len(called(narrow)) == 30
    assert controls(narrow) == controls(wider)
    assert narrow["value_if_saved"].notna().sum() == pytest.approx(40, abs=2), "both arms end"


def test_nobody_is_called_while_their_window_is_open(score):
    may = score(control=0.2)
    campaign = called(may) | controls(may)
    assert set(may["window_end"]) == {"2025-07-30"}
    june = score(JUNE, control=0.2)
    assert not campaign & (called(june) | controls(june))
    why = june.set_index("id")["why_not_called"]
    assert why[list(campaign)].str.contains("open until 2025-07-30").all()
    top = score(JUNE, top=50)
    assert len(top) == 50
    assert not campaign & set(top["id"])
    assert not campaign & called(score(unlabelled(month(4, 1500)))), "a stale file"
    assert controls(may) & called(score(AUGUST))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (MAY, "over by list 2"),
        (JUNE, "over by list 2"),
        (month(9, 1500), "has the outcomes of 2025-09-01"),
        (
            AUGUST.assign(cutoff=AUGUST["cutoff"].mask(AUGUST.index == 7, "2052-08-01")),
            "only 1 row",
        ),
        (AUGUST.assign(churn=["gone", "here"] * 750), "none of the model's labels"),
    ],
    ids=["scored before", "never scored", "labelled", "mistyped", "other labels"],
)
def test_arms_are_drawn_only_for_the_present(score, table, cause):
    score(control=0.2, top=100)
    score(AUGUST, control=0.2, top=100)
    with pytest.raises(InputError, match=cause):
        score(table, control=0.2)
    assert len(churnflow.contacts().lists) == 2


def test_a_table_whose_window_has_passed_since_it_was_scored_is_stale(score):
    score(control=0.2)
    with closing(sqlite3.connect("churnflow-contacts/contacts.db")) as history, history:
        history.execute("UPDATE churnflow_lists SET scored_on = date(scored_on, '-90 days')")
    with pytest.raises(InputError, match="Score today's table"):
        score()


def test_a_trial_can_be_forgotten_and_the_history_moved_or_turned_off(score):
    trial = score(control=0.2)
    assert stat.S_IMODE(Path("churnflow-contacts").stat().st_mode) == 0o700
    assert "control" not in score(contacts="none")
    assert "control" not in score(contacts="elsewhere")
    (shown,) = churnflow.contacts().lists.to_dict("records")
    assert (shown["period"], shown["controls"]) == ("2025-05-01", len(controls(trial)))
    assert churnflow.contacts(forget=1).lists.empty
    assert controls(trial) <= called(score())


def test_a_table_without_a_period_is_known_again_by_its_scores(score):
    table = MAY.drop(columns="cutoff")
    first = score(table, control=0.2, as_of="2025-05-01")
    assert called(score(table)) == called(first)
    other = score(JUNE.drop(columns="cutoff"), as_of="2025-06-01")
    assert not called(other) & (called(first) | controls(first))
    assert controls(first) <= called(score(table, as_of="2026-05-01"))


def test_a_list_with_controls_is_replaced_only_once_they_are_recorded(score):
    first = score(control=0.2, output="calls.csv", contacts="none")
    with pytest.raises(InputError, match="only record"):
        score(JUNE, output="calls.csv")
    churnflow.contacts(add="calls.csv")
    assert not controls(first) & called(score(JUNE, output="calls.csv"))


def test_whoever_has_churned_keeps_a_probability_and_takes_no_place(score):
    table = month(5, 1500)
    gone, whole, top = set(table["id"][table["churn"] == 1]), score(table), score(table, top=100)
    assert set(whole["id"][whole["already_churned"]]) == gone
    assert whole["probability"].notna().all()
    assert not gone & called(whole)
    assert top["id"].tolist() == whole["id"][~whole["already_churned"]][:100].tolist()


def scored_twice_at_once(score, contacts):
    with ThreadPoolExecutor(2) as pool:
        lists = list(
            pool.map(lambda seed: score(control=0.2, seed=seed, contacts=contacts), [1, 2])
        )
    assert controls(lists[0]) == controls(lists[1])
    assert not controls(lists[0]) & called(score(JUNE, contacts=contacts))
    assert churnflow.contacts(contacts=contacts, forget=1).lists.empty


@pytest.mark.parametrize("contacts", ["elsewhere/50% #1?", "sqlite:///contacts.db"])
def test_two_scores_at_once_make_one_draw(score, contacts):
    scored_twice_at_once(score, contacts)


def test_the_history_may_be_in_a_duckdb_file_but_not_in_a_warehouse(score):
    drawn = score(contacts="duckdb:///contacts.duckdb", control=0.2)
    again = score(contacts="duckdb:///contacts.duckdb", control=0.2, seed=9)
    assert controls(again) == controls(drawn) != set()
    with pytest.raises(InputError, match="enforces no primary key"):
        HistoryTables(Database("snowflake://ann@crm"))


@pytest.mark.services
@pytest.mark.parametrize("server", [postgres, mariadb])
def test_the_history_may_be_on_a_server(score, server):
    with server() as url:
        scored_twice_at_once(score, url)


def test_a_list_that_a_database_refuses_is_taken_back(score):
    with closing(sqlite3.connect("strict.db")) as connection:
        connection.execute("CREATE TABLE calls (rank INTEGER CHECK (rank < 9))")
    with pytest.raises(StorageError, match="CHECK constraint"):
        score(control=0.2, output="sqlite:///strict.db", output_table="calls")
    assert churnflow.contacts().lists.empty


def test_a_list_that_is_interrupted_before_it_is_written_is_taken_back(score, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("churnflow.commands.score.command.reasons_for", interrupt)
    with pytest.raises(KeyboardInterrupt):
        score(control=0.2, reasons=1)
    assert churnflow.contacts().lists.empty


@pytest.mark.parametrize("key", ["month", "dt", "export"])
def test_several_periods_that_the_model_cannot_tell_apart_are_refused(score, key, tmp_path):
    both = pd.concat([MAY, JUNE[100:]])
    both[key] = both.pop("cutoff").dt.strftime("%Y-%m")
    both.to_parquet(tmp_path, partition_cols=[key], index=False)
    for table in tmp_path, both:
        with pytest.raises(InputError, match=f"several periods in '{key}'"):
            score(table, control=0.2)
    assert not Path("churnflow-contacts").exists()
    assert len(score(tmp_path / f"{key}=2025-06")) == 1400


def test_a_partition_is_of_the_period_in_its_name(score, tmp_path):
    both = pd.concat([MAY, JUNE[100:]]).astype({"cutoff": "str"})
    both.to_parquet(tmp_path, partition_cols=["cutoff"], index=False)
    pd.testing.assert_frame_equal(score(tmp_path / "cutoff=2025-06-01"), score(tmp_path))


def test_contracts_that_began_in_different_years_are_no_periods(score):
    contracts = pd.concat([MAY, JUNE]).drop(columns="cutoff")
    years = pd.Series([2022, 2023, 2024]).sample(len(contracts), replace=True, random_state=0)
    assert len(score(contracts.assign(start_year=years.to_numpy()))) == len(MAY)


@pytest.mark.parametrize(
    ("name", "stayed", "left"),
    [
        ("Churned", 0, 1),
        ("Churned", "", "Y"),
        ("status", "Active", "Cancelled"),
        ("Attrition_Flag", "Existing Customer", "Attrited Customer"),
        ("cancel_date", "", "2025-03-31"),
    ],
)
def test_leavers_under_another_name_are_refused_before_anything_is_recorded(
    score, name, stayed, left
):
    table = MAY.assign(**{name: [stayed, left] * 750})
    with pytest.raises(InputError, match=f"no column 'churn', but '{name}'"):
        score(table, control=0.2)
    with pytest.raises(InputError, match=f"no labels in 'churn', but '{name}'"):
        score(table.assign(churn=""), control=0.2)
    assert not Path("churnflow-contacts").exists()
    assert called(score(table.assign(churn=[0, 1] * 750))) <= set(MAY["id"][::2])


def test_new_columns_of_those_who_are_still_customers_change_nothing(score, tmp_path):
    status = ["Active", "Dormant", "Pending cancellation", "Unpaid", "Not cancelled"] * 300
    table = MAY.assign(autopay=[0, 1] * 750, status=status, cancel_date="2099-12-31", churned=0)
    table.to_parquet(tmp_path / "export.parquet")
    assert called(score(tmp_path / "export.parquet")) == called(score(MAY))


def test_leavers_who_are_excluded_need_no_target(score, monkeypatch):
    monkeypatch.setattr("churnflow.io.read.CHUNK_CELLS", 1000)
    table = MAY.assign(churned=(MAY.index >= 1400).astype(int))
    assert len(score(table, exclude=table[["id"]][1400:], control=0.2)) == 1400
    with pytest.raises(InputError, match="but 'churned'"):
        score(table, exclude=table[["id"]][1401:])


def test_a_snapshot_has_only_customers_whatever_its_columns_say(score):
    table = MAY.assign(label_definition="contract; horizon 90 days", status="Cancelled")
    assert called(score(table)) == called(score(MAY))


def test_leavers_are_looked_for_on_the_sheet_that_is_scored(score, tmp_path):
    with pd.ExcelWriter(tmp_path / "export.xlsx") as workbook:
        pd.DataFrame({"id": range(20_000), "churned": 0}).to_excel(workbook, sheet_name="log")
        MAY.assign(churned=[0, 1] * 750).to_excel(workbook, sheet_name="customers", index=False)
    with pytest.raises(InputError, match="'customers' has no column 'churn', but 'churned'"):
        score(tmp_path / "export.xlsx")
