import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import churnflow
from churnflow.datasets import demo_customers, demo_purchases
from churnflow.options.commands import COMMANDS
from scripts.run_notebook import NOTEBOOK, executed
from scripts.write_reference import reference
from tests.tables import offers
from tests.workspace import PROJECT

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.integration
def test_the_tutorial_runs_as_it_stands(workspace):
    generate, *lines = "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines()
    subprocess.run([sys.executable, *shlex.split(generate)[1:]], check=True)
    answers = [workspace.json(line.removeprefix("churnflow ")) for line in lines]
    assert [answer["promoted"] for answer in answers if "promoted" in answer] == [True, True]
    assert [answer["verdict"] for answer in answers if "realised" in answer] == ["keep"]

    calls = pd.read_excel("calls.xlsx", engine="calamine")
    assert 0 < calls["call"].sum() <= 5000 / 17
    assert "; " in calls["reason_1"][0]
    offers = pd.read_csv("offers.csv")
    assert (offers["prediction"] != offers["second"]).all()


@pytest.mark.integration
def test_the_database_tutorial_ends_with_a_call_list_in_the_database(workspace):
    for line in "".join(blocks("databases.md", "sh")).replace("\\\n", "").splitlines():
        workspace.json(line.removeprefix("churnflow "))
    assert Path("recipe.yaml").read_text().endswith(*blocks("databases.md", "yaml"))

    joined = "SELECT * FROM calls JOIN customers USING (customer_id) ORDER BY rank"
    with closing(sqlite3.connect("crm.db")) as database:
        calls = pd.read_sql(joined, database)
    assert calls["rank"].tolist() == list(range(1, 101))
    assert calls["probability"].mean() > 0.15
    assert calls["reason_1"].str.contains("term|subscription|ticket|payment|visit").all()


@pytest.mark.integration
def test_the_campaign_tutorial_goes_round_the_loop(workspace):
    lines = "".join(blocks("campaigns.md", "sh")).replace("\\\n", "").splitlines()
    answers = [workspace.json(line.removeprefix("churnflow ")) for line in lines]
    (measured,) = (answer["campaign"] for answer in answers if "campaign" in answer)
    assert measured["paid"] is False
    runs = [answer for answer in answers if "test" in answer]
    assert [run["promoted"] for run in runs[:2]] == [True, True]
    assert "and better than ranking by risk" in runs[1]["verdict"]
    assert runs[2]["test"]["auc"] > 0.72
    reasons = pd.read_csv("april.csv").query("call")["reason_1"]
    assert reasons.str.contains("visit|ticket|payment").mean() > 0.8


@pytest.mark.integration
def test_the_python_examples_run(workspace, capsys):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "AUC" in capsys.readouterr().out


@pytest.mark.integration
def test_the_examples_in_the_commands_docstrings_run(workspace):
    examples = re.findall(r">>> (.*)", (PROJECT / "churnflow" / "api.py").read_text())
    assert len(examples) == len(COMMANDS)
    names = {"customers": demo_customers(1000), "purchases": demo_purchases(300)}
    names["offers"] = offers(500)
    names["churnflow"] = churnflow
    churnflow.run(names["customers"], target="churn", id="customer_id", name="churn", force=True)
    for example in examples:
        if "churnflow.ui" not in example:
            exec(example.replace('name="churn"', 'name="churn", force=True'), names)
    assert names["version"] == 1


@pytest.mark.integration
def test_the_notebook_runs_and_is_stored_with_its_outputs(workspace):
    for text in NOTEBOOK.read_text(), executed():
        assert all(cell["outputs"] for cell in json.loads(text)["cells"] if "outputs" in cell)
        assert "<iframe" in text
        assert "Keep the model." in text


def test_the_reference_follows_the_docstrings():
    assert (PROJECT / "docs" / "reference.md").read_text() == reference(), "run `make docs`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
