from pathlib import Path

import pandas as pd
import pytest

from tests.docs.guides import blocks, follow


@pytest.mark.integration
def test_the_guide_to_the_monthly_job_runs_on_the_demos_company(workspace):
    workspace.json("demo --company crm.db --customers 1500")
    Path("recipe.yaml").write_text(*blocks("database.md", "yaml"))
    (job,) = blocks("monthly.md", "yaml")
    Path("crm.yaml").write_text(job.replace("run: {", "run: {families: LR, trials: 0, jobs: 1, "))
    written, replayed = follow(workspace, "monthly.md", backtest="--periods 1")
    calls = pd.read_excel("lists/2026-01-01.xlsx", engine="calamine")
    assert 0 < calls["call"].sum() == written["calls"] <= 2000 // 17
    assert calls["reason_1"].notna().any()
    assert replayed["periods"][0]["auc"] > 0.6
