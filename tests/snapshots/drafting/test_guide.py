"""The manual's page on raw exports, as it stands."""

from pathlib import Path

import pandas as pd
import pytest

from churnflow.datasets.export import DemoExport
from tests.docs.guides import blocks


@pytest.mark.integration
def test_the_guide_runs_with_no_warning_but_that_on_costs(workspace):
    lines = "".join(blocks("billing-export.md", "sh")).splitlines()
    lines[-1] += " --families LR"
    *earlier, run = [workspace.json(line.removeprefix("churnflow ")) for line in lines]
    assert Path("recipe.yaml").read_text().endswith(*blocks("billing-export.md", "yaml"))
    assert [warning for answer in earlier for warning in answer["warnings"]] == []
    (warning,) = run["warnings"]
    assert "placeholder" in warning
    assert 0.65 < run["test"]["auc"] < 0.9

    history = pd.read_parquet("history.parquet")
    forms = DemoExport().tables["cancellations"]
    forms["cutoff"] = forms["day"].dt.strftime("%Y-%m-01")
    noticed = history.astype({"cutoff": str}).merge(
        forms, how="left", left_on=["customer", "cutoff"], right_on=["customer_id", "cutoff"]
    )
    assert (noticed["churn"] == noticed["day"].notna()).all()
    assert "is in use" in workspace.error("demo --export billing")
