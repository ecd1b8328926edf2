"""A database is asked for only what is used, and gives what local files give."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import churnflow
from churnflow.datasets.company import DemoCompany
from churnflow.errors import InputError, StorageError
from churnflow.io import read
from churnflow.io.sql import read as sql_read
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Database
from churnflow.snapshots.drafting import profiles
from churnflow.snapshots.recipe.read import read_recipe
from churnflow.snapshots.tables.selections import selection_of
from tests.io.databases import cells, upload
from tests.snapshots.companies import TABLES, day, random_company

RANDOM = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "who": RANDOM.integers(60, size=2000),
        "at": day(RANDOM.uniform(0, 600, 2000)).round("s"),
        "paid": RANDOM.integers(1, 90, 2000),
        "shop": RANDOM.choice(["web", " web ", "WEB", "webinar", "store", None], 2000),
        "notes": "never used",
    }
)
WHERE = "shop IN ('web', 'app') AND \"at\" >= DATE '2023-04-01'"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fetches(monkeypatch):
    """Each fetch's table, the columns that came filled, and its rows."""
    found, fetch = [], sql_read._fetch

    def watched(database, selection):
        blocks = list(fetch(database, selection))
        filled = {n for each in blocks for n in each.column_names if each[n].null_count < len(each)}
        found.append((database.table, filled, sum(map(len, blocks))))
        return iter(blocks)

    monkeypatch.setattr(sql_read, "_fetch", watched)
    return found


def as_files(frames):
    Path("files").mkdir()
    for name, frame in frames.items():
        frame.to_csv(f"files/{name}.csv", index=False)
    return "files"


def assert_same_snapshot(url, folder, **options):
    ours, theirs = (churnflow.snapshot(source, **options).table for source in (url, folder))
    assert ours["who"].dtype.kind == "i"  # as in its table
    pd.testing.assert_frame_equal(ours.astype({"who": str}), theirs)


def sales_recipe(sales=None, **others):
    table = {"date": "at", "where": WHERE, "keep": ["shop"], "drop": ["notes", "shop"]}
    label = {"table": "sales", "amount": "paid"}
    tables = {"sales": table | (sales or {}), **others}
    return {"id": "who", "horizon": 30, "cutoffs": ["2023-09-01"], "label": label, "tables": tables}


@pytest.mark.integration
def test_each_table_is_fetched_once_without_unused_columns_or_later_rows(url, fetches):
    frames = random_company(1)
    frames["calls"]["notes"] = "never used"
    upload(url, frames)
    tables = TABLES | {
        "calls": {"date": "at", "drop": ["notes", "topic"], "where": "topic <> 'topic 1'"},
        "long": {"table": "calls", "date": "at", "drop": ["notes"], "where": "minutes > 9"},
    }
    recipe = {"id": "who", "horizon": 30, "tables": tables, "cutoffs": ["2023-08-01"]}
    assert_same_snapshot(url, as_files(frames), recipe=recipe, until="2024-01-01")
    assert sorted(name for name, *_ in fetches) == sorted(frames)
    [(columns, rows)] = [found for name, *found in fetches if name == "calls"]
    assert columns == set(frames["calls"]) - {"notes"}
    if not url.startswith("sqlite"):  # whose dates are text
        assert rows == (frames["calls"]["at"] < "2024-01-03").sum()


@pytest.mark.integration
def test_a_filter_on_purchases_goes_into_the_query(url, fetches):
    upload(url, {"sales": SALES})
    assert_same_snapshot(url, as_files({"sales": SALES}), recipe=sales_recipe())
    [(_, columns, rows)] = fetches
    assert columns == {"who", "at", "paid", "shop"}
    is_recent = (SALES["at"] >= "2023-03-31") | url.startswith("sqlite")
    assert rows <= (SALES["shop"].str.contains("web", case=False) & is_recent).sum()


@pytest.mark.parametrize(
    "recipe",
    [
        sales_recipe({"keep": []}),  # so it may pick customers by their outcome
        sales_recipe({"key": "sale"}),
        sales_recipe({"where": "shop = 'web' OR \"at\" > '2023-04-01'"}),
        sales_recipe({"where": "NOT (shop = 'web' AND \"at\" > '2023-04-01')"}),
        sales_recipe({"where": "shop = 'web' COLLATE NOCASE AND shop = '7' AND shop = 't'"}),
        sales_recipe({"columns": {"shop": "lower(shop)", "at": '"at" + 1'}}),
        sales_recipe(people={}),
    ],
)
def test_but_not_where_the_rejected_rows_could_matter(recipe):
    checked = read_recipe(Database("sqlite:///crm.db"), SnapshotOptions(recipe=recipe))
    selection = selection_of(checked, "sales", np.inf, None)
    assert (selection.days, selection.filters) == (None, ())


@pytest.mark.integration
def test_a_log_is_asked_for_its_three_columns(url, fetches):
    upload(url, {"sales": SALES})
    roles = {"table": "sales", "id": "WHO", "date": "at", "amount": "paid"}
    churnflow.snapshot(url, **roles)
    assert fetches == [("sales", {"who", "at", "paid"}, len(SALES))]
    with pytest.raises(InputError, match="No row is dated before --until"):
        churnflow.snapshot(url, **roles, until="2020-01-01")
    with pytest.raises(InputError, match=r"no column 'pad'.*'paid'"):
        churnflow.snapshot(url, **roles | {"amount": "pad"})


@pytest.mark.integration
def test_a_draft_samples_and_still_knows_when_the_data_ends(url, fetches, monkeypatch):
    frames = DemoCompany(300).tables
    frames["visits"] = frames["visits"].sort_values("day")
    upload(url, frames)
    whole = yaml.safe_load(churnflow.snapshot(as_files(frames)).recipe)
    for module in read, profiles:
        monkeypatch.setattr(module, "CHUNK_CELLS", 20_000)
    assert frames["visits"].size > 40_000
    assert yaml.safe_load(churnflow.snapshot(url).recipe) == whole | {"source": url}
    # SQLite cannot count by day, and gives the column of dates.
    assert all(len(columns) == 1 or len(columns) * rows < 20_100 for _, columns, rows in fetches)
    assert url.startswith("sqlite") or len(fetches) == len(frames)


@pytest.mark.integration
def test_the_list_is_that_of_a_file(url):
    with zipfile.ZipFile(Path(__file__).parents[1] / "model/stored/format_4.zip") as stored:
        names = [name for name in stored.namelist() if name.startswith("churn/")]
        stored.extractall(members=[name for name in names if "/code/" not in name])
    rows = pd.read_csv("churn/rows.csv", dtype={"id": str}, keep_default_na=False, na_values="")
    upload(url, {"customers": rows.drop(columns="churn")})
    options = {
        "model": "churn/model",
        "reasons": 2,
        "as_of": "2020-03-01",
        "allow_drift": "contract",
    }
    rows.drop(columns="churn").to_parquet("customers.parquet")
    churnflow.score("customers.parquet", output="calls.parquet", **options)
    for _ in range(2):  # The second replaces the first.
        churnflow.score(url, table="customers", output=url, output_table="calls", **options)
    expected = pd.read_parquet("calls.parquet")
    assert cells(url, "calls") == expected.astype(object).where(expected.notna(), None).to_dict(
        "list"
    )


def test_too_little_memory_is_not_called_a_full_disk(monkeypatch):
    monkeypatch.setenv("CHURNFLOW_SNAPSHOT_GB", "0.0001")
    with pytest.raises(StorageError, match=r"0\.0001 GB of memory.*CHURNFLOW_SNAPSHOT_GB=0\.0002"):
        churnflow.snapshot(SALES, id="who", date="at", amount="paid")
