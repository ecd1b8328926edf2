import re

import pandas as pd
import pytest

from tests.tables import churners
from tests.workspace import PROJECT, QUICK

PAGES = [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_tutorial_goes_from_logs_to_lists(workspace, shared_data, whole):
    """Unless `whole`, with a fifth of Ta-Feng's customers, few trees and no further trials."""
    (workspace.folder / "online_retail.csv.gz").symlink_to(shared_data / "online_retail.csv.gz")
    log = pd.read_csv(shared_data / "ta_feng.csv.gz", dtype=str)
    log = log if whole else log[log["CUSTOMER_ID"].str.endswith(("0", "1"))]
    log.to_csv("ta_feng.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1})

    for line in "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines():
        command = line.removeprefix("churnflow ")
        trains = command.startswith("run")
        answer = workspace.json(f"{command} {QUICK}" if trains and not whole else command)
        if trains:
            assert answer["promoted"]
            assert 0.57 < answer["test"]["auc"] < 0.85

    calls = pd.read_excel("calls.xlsx", engine="calamine")
    assert 0 < calls["call"].sum() <= 10_000 / 17
    assert " = " in calls["reason_1"][0]
    offers = pd.read_csv("offers.csv", dtype=str)
    assert offers["CUSTOMER_ID"].str.fullmatch(r"\d{8}").all()
    assert (offers["prediction"] != offers["second"]).all()


def test_the_python_examples_run(capsys):
    exec("\n".join(blocks("python.md", "python")), {"frame": churners(300)})
    assert "AUC" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
