"""The manual's script, month after month, on a company whose customers change."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from churnflow.datasets.company import DemoCompany
from tests.docs.guides import blocks
from tests.workspace import activated


class Changing(DemoCompany):
    """From July twice as many leave. From August, those who use it least become the safest."""

    def _log_odds(self, cutoff):
        usual = super()._log_odds(cutoff)
        if cutoff >= np.datetime64("2025-08-01"):
            usual -= np.maximum(3 - self._recent("visits", cutoff - 30, "minutes > 0"), 0) - 0.7
        return usual + 0.85 * (cutoff >= np.datetime64("2025-07-01"))


@pytest.mark.integration
def test_six_months_get_the_right_advice(workspace):
    Path("monthly.sh").write_text(*blocks("monthly.md", "sh"))
    Path("recipe.yaml").write_text(*blocks("database.md", "yaml"))
    barred = range(1001, 1201)
    workspace.write("do_not_call.csv", pd.DataFrame({"customer_id": barred}))
    said, lists = [], []
    for month in pd.period_range("2025-05", "2025-10", freq="M"):
        with closing(sqlite3.connect("crm.db")) as database:
            for name, table in Changing(6000, until=str(month)).tables.items():
                table.to_sql(name, database, index=False, if_exists="replace")
        today = f"{month + 1}-01"
        job = subprocess.run(
            ["bash", "monthly.sh", today], env=activated(), capture_output=True, text=True
        )
        assert job.returncode == 0, job.stderr
        said.append(" ".join((job.stdout + job.stderr).split()))
        lists.append(pd.read_excel(f"calls-{today}.xlsx", engine="calamine"))

    advice = [run.data.tags["advice"] for run in workspace.runs("tags.advice != ''")]
    assert advice[::-1] == ["keep", "recalibrate", "retrain"]
    assert "Version 2 of crm is the new champion. It ranks as the champion does" in said[4]
    assert "Version 3 of crm" in said[5]
    growing = r"'\w*(tenure_days|since_born|since_first|_count|_renewals)'"
    assert not re.search(growing, " ".join(said))
    risks = [each["probability"].mean() for each in lists]
    assert 1.5 < risks[4] / risks[3] < 2.5
    for calls in lists:
        assert 30 < calls["call"].sum() <= 2000 // 17
        assert not calls["customer_id"].isin(barred).any()
