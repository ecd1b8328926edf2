import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

import churnflow
from churnflow.datasets.company import DemoCompany

SHOP = """
CREATE TABLE people (id INTEGER PRIMARY KEY, signed_up TEXT, is_active INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer INT REFERENCES people, placed TEXT, total REAL);
CREATE TABLE items (order_id INTEGER, product_id INTEGER);
CREATE TABLE products (id INTEGER PRIMARY KEY, colour TEXT);
CREATE TABLE weather (day TEXT, rain REAL);
INSERT INTO people VALUES (1, '2023-01-05', 1), (2, '2023-02-05', 0);
INSERT INTO orders VALUES (1, 1, '2023-03-01', 9.5), (2, 1, '2024-06-01', 3.5),
    (3, 2, '2023-04-01', 7);
INSERT INTO items VALUES (1, 1), (1, 2), (2, 1), (3, 2);
INSERT INTO products VALUES (1, 'red'), (2, 'blue');
INSERT INTO weather VALUES ('2023-03-01', 0.5);
"""


def test_a_folder_is_drafted_and_the_draft_runs_from_its_own_folder(workspace):
    for folder in "export", "jobs":
        Path(folder).mkdir()
    for name, table in DemoCompany(200).tables.items():
        workspace.write(f"export/{name}.csv", table)
    recipe = yaml.safe_load(workspace.json("snapshot export --output jobs/recipe.yaml")["recipe"])
    assert recipe["label"] == {"table": "subscriptions", "kind": "contract", "grace": 30}
    assert recipe["horizon"] == "1 month"
    contract = {"date": "starts", "term_end": "ends", "cancelled": "cancelled_on"}
    assert recipe["tables"] == {
        "customers": {"drop": ["status"]},
        "subscriptions": {"key": "subscription_id"} | contract,
        "tickets": {"date": "day"},
        "visits": {"date": "day"},
        "payments": {"date": "day", "parent": "subscriptions"},
        "plans": {"key": "plan_id", "describes": ["subscriptions"]},
    }
    made = workspace.json("snapshot --recipe jobs/recipe.yaml --output history.csv")
    assert made["cutoffs"][-1]["cutoff"] == "2025-11-01"
    assert "exists" in workspace.error("snapshot export --output jobs/recipe.yaml")
    assert "needs a --recipe" in workspace.error("snapshot export --output history.csv")


def test_a_databases_declared_keys_are_followed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(SHOP)
    text = churnflow.snapshot(f"sqlite:///{tmp_path}/shop.db").recipe
    recipe = yaml.safe_load(text)
    assert recipe["id"] == "buyer"
    assert recipe["label"] == {"table": "orders", "kind": "churn", "amount": "total"}
    assert recipe["tables"] == {
        "people": {"id": "id", "drop": ["is_active"]},
        "orders": {"key": "id", "date": "placed"},
        "items": {"parent": "orders", "foreign_key": "order_id"},
        "products": {"key": "id", "describes": ["items"], "foreign_key": "product_id"},
    }
    assert "'weather' is left out: no column links it" in text
    table = churnflow.snapshot(recipe=recipe, cutoffs="2023-05-01").table
    assert table[["buyer", "items_count"]].to_numpy().tolist() == [[1, 2], [2, 1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "cutoff", "customers", "churners"),
    [("newspaper", "2009-05-01", 1145, 7), ("complete_journey", "2017-07-01", 2300, 98)],
)
def test_the_public_folders(folder, cutoff, customers, churners, shared_data):
    recipe = yaml.safe_load(churnflow.snapshot(shared_data / folder).recipe)
    assert len(recipe["tables"]) == 6
    counts = churnflow.snapshot(recipe=recipe, cutoffs=cutoff).counts
    assert (counts["rows"], counts["churners"]) == (customers, churners)


def test_the_draft_chooses_among_dates_and_drops_those_that_move_on(workspace):
    contracts = DemoCompany(100).tables["subscriptions"]
    for name in "trial_ends_at", "created_at", "updated_at":
        contracts.insert(0, name, contracts["starts"])
    workspace.write("subscriptions.csv", contracts.rename(columns={"cancelled_on": "LapseDate"}))
    text = churnflow.snapshot(".").recipe
    keys = {"key": "subscription_id", "date": "starts", "trial_end": "trial_ends_at"}
    keys |= {"term_end": "ends", "cancelled": "LapseDate", "drop": ["updated_at"]}
    assert yaml.safe_load(text)["tables"]["subscriptions"] == keys
    assert "# other dates: 'created_at'" in text
