"""`retention` as a user runs it."""

import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from tests.docs.guides import follow
from tests.snapshots.billing import recipe_of, subscriptions

pytestmark = pytest.mark.integration


def test_the_guide(workspace):
    _, billing, shop = follow(workspace, "retention.md", demo="--customers 500")
    assert len(billing["verdict"]) == len(shop["verdict"]) == 3
    assert {each["segment"] for each in billing["segments"]} >= {"North", "Annual"}
    assert [each["period"] for each in shop["periods"]][:2] == ["2024-04-01", "2024-07-01"]
    logged = pd.read_csv(workspace.artifact(billing["run_id"], "tables/periods.csv"))
    assert logged["churned"].tolist() == [each["churned"] for each in billing["periods"]]


def test_no_id_is_kept_and_only_its_own_table_is_replaced(workspace):
    rows = subscriptions()
    rows["who"] = "person-" + rows["who"].astype(str)
    rows["plan"] = ["<b>Gold</b>", "=1+1"] * 300
    recipe = recipe_of(rows, {"revenue": "cents", "where": "who <> 'person-7'"})
    result = churnflow.retention(recipe=recipe, by="plan", output="months.csv")
    assert pd.read_csv("months.csv")["new"].tolist() == result.periods["new"].tolist()
    assert "<b>Gold" not in result.html
    kept = [path for path in workspace.artifact(result.run_id, "").rglob("*") if path.is_file()]
    assert "segment_cohorts.csv" in [path.name for path in kept]
    assert not any(b"person-" in path.read_bytes() for path in kept)

    pd.read_csv("months.csv").assign(note="ours").to_csv("months.csv", index=False)
    with pytest.raises(InputError, match="the column 'note'"):
        churnflow.retention(recipe=recipe, output="months.csv")


def test_a_few_customers_in_one_period_still_get_a_report(workspace):
    recipe = recipe_of(subscriptions(12)) | {"until": "2024-12-31"}
    result = churnflow.retention(recipe=recipe, cutoffs="latest", by="cents")
    assert (len(result.periods), len(result.survival), result.trend) == (1, 0, None)
