"""From two public transaction logs to lists."""

import pandas as pd
import pytest

from tests.workspace import QUICK

pytestmark = pytest.mark.integration


def test_online_retail_goes_to_a_call_list_and_its_outcomes(workspace, shared_data):
    log = f"snapshot {shared_data}/online_retail.csv.gz --id CustomerID --date InvoiceDate"
    log += " --amount UnitPrice --quantity Quantity --active 120 --horizon 60"
    workspace.json(f"{log} --cutoffs 2011-04-01,2011-06-01,2011-08-01 --output history.csv")
    workspace.json(f"{log} --cutoffs 2011-10-01 --output later.csv")
    roles = "--target churn --id CustomerID --time cutoff"
    trained = workspace.json(f"run history.csv {roles} --name retail --budget 10000 {QUICK}")
    assert trained["promoted"]
    assert 0.57 < trained["test"]["auc"] < 0.85
    scored = workspace.json("score later.csv --model models:/retail@champion --output calls.xlsx")
    assert 0 < scored["calls"] <= 10_000 / 11
    assert workspace.json("monitor calls.xlsx later.csv")["realised"]["auc"] > 0.57


@pytest.mark.slow
def test_a_fifth_of_ta_feng_goes_to_offers(workspace, shared_data):
    lines = pd.read_csv(shared_data / "ta_feng.csv.gz", dtype=str)
    workspace.write("log.csv", lines[lines["CUSTOMER_ID"].str.endswith(("0", "1"))])
    log = "snapshot log.csv --id CUSTOMER_ID --date TRANSACTION_DT --amount SALES_PRICE"
    log += " --category PRODUCT_SUBCLASS --category-digits 2"
    workspace.json(f"{log} --label next --cutoffs 2001-02-01 --horizon 28 --output baskets.csv")
    workspace.json(f"{log} --label none --output shoppers.csv")
    roles = "--target next_category --id CUSTOMER_ID"
    trained = workspace.json(f"run baskets.csv {roles} --name next {QUICK}")
    assert trained["promoted"]
    assert 0.57 < trained["test"]["auc"] < 0.85
    workspace.json("score shoppers.csv --model models:/next@champion --output offers.csv")
    assert pd.read_csv("offers.csv", dtype=str)["CUSTOMER_ID"].str.fullmatch(r"\d{8}").all()
