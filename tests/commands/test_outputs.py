"""A monthly job writes over its own outputs whatever its options were, and over nothing else."""

from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.datasets import demo_customers, demo_purchases
from churnflow.datasets.company import DemoCompany
from churnflow.errors import InputError

pytestmark = pytest.mark.integration

PLACES = [
    {"output": "calls.csv"},
    {"output": "calls.xlsx"},
    {"output": "sqlite:///crm.db", "output_table": "calls"},
]


@pytest.fixture(scope="module")
def model(shared_workspace):
    settings = {"families": ["LR"], "trials": 0, "jobs": 1}
    return churnflow.run(
        demo_customers(1500), target="churn", id="customer_id", **settings
    ).model_uri


@pytest.mark.parametrize("place", PLACES)
def test_a_list_replaces_one_that_had_other_options(model, place, tmp_path):
    today = demo_customers(300, seed=1)
    months = [
        {"carry": [today.columns[1]], "reasons": 2, "control": 0.2, "as_of": "2026-01-01"},
        {"top": 50, "as_of": "2026-01-02"},
        {"value": 900, "as_of": "2027-01-01"},
        {"reasons": 1, "as_of": "2028-01-01"},
    ]
    for month in months:
        found = churnflow.score(today, model=model, contacts=str(tmp_path), **month, **place)
        if "output_table" in place:
            assert set(pd.read_sql("calls", place["output"])) == set(found.table)


def test_a_list_stays_if_it_alone_records_its_controls(model):
    today = demo_customers(300, seed=1).drop(columns="churn")
    settings = {"model": model, "control": 0.2, "contacts": "none", "output": "only.csv"}
    churnflow.score(today, **settings)
    before = Path("only.csv").read_bytes()
    with pytest.raises(InputError, match="only record"):
        churnflow.score(today[1:], **settings)
    assert Path("only.csv").read_bytes() == before
    assert churnflow.score(today[1:], overwrite=True, **settings).listed == 299


def test_a_snapshot_replaces_one_of_another_label_or_recipe(workspace):
    log = demo_purchases(150)
    roles = {"id": "customer_id", "date": "day", "amount": "paid", "output": "history.csv"}
    for more in ({"category": "category", "label": "next"}, {"label": "none"}, {}, {}):
        churnflow.snapshot(log, **roles, **more)
    for name, table in DemoCompany(200).tables.items():
        table.assign(**{"ü" * 40: table.index % 2, "Churn": table.index % 3}).to_parquet(
            f"{name}.parquet"
        )
    tables = {"customers": {}, "tickets": {"date": "day"}}
    tables["subscriptions"] = {"date": "starts", "term_end": "ends", "cancelled": "cancelled_on"}
    recipe = {"source": ".", "id": "customer_id", "horizon": 30, "tables": tables}
    recipe["label"] = {"table": "subscriptions", "kind": "contract"}
    churnflow.snapshot(recipe=recipe, output="history.csv")
    tables["customers"] = {"drop": ["region"]}
    del tables["tickets"]
    for _ in range(2):
        churnflow.snapshot(recipe=recipe, output="history.csv")
    assert "region" not in pd.read_csv("history.csv")


def test_another_page_stops_a_study_before_it_trains(workspace):
    Path("index.html").write_text("My site")
    with pytest.raises(InputError, match="--overwrite"):
        churnflow.run("not_even_read.csv", target="churn", report="index.html")
    assert Path("index.html").read_text() == "My site"
