import json
import re

import pytest

import churnflow
from churnflow.datasets import demo_customers, demo_purchases
from churnflow.options.base import flag
from churnflow.options.commands import COMMANDS
from churnflow.options.config import describe
from scripts.run_notebook import NOTEBOOK, executed
from scripts.write_reference import pages
from tests.tables import offers
from tests.workspace import PROJECT

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")]


@pytest.mark.integration
def test_the_examples_in_the_commands_docstrings_run(workspace):
    examples = re.findall(r">>> (.*)", (PROJECT / "churnflow" / "api.py").read_text())
    assert len(examples) == len(COMMANDS)
    names = {"customers": demo_customers(1000), "purchases": demo_purchases(300)}
    names["offers"] = offers(500)
    names["churnflow"] = churnflow
    churnflow.run(names["customers"], target="churn", id="customer_id", name="churn", force=True)
    for example in examples:
        # The one needs a port, and the others a company's tables, as in their guide's test.
        if not re.search(r"churnflow\.(ui|pipeline|backtest)\(", example):
            exec(example.replace('name="churn"', 'name="churn", force=True'), names)
    assert names["version"] == 1


@pytest.mark.integration
def test_the_notebook_runs_and_is_stored_with_its_outputs(workspace):
    for text in NOTEBOOK.read_text(), executed():
        assert all(cell["outputs"] for cell in json.loads(text)["cells"] if "outputs" in cell)
        assert "<iframe" in text
        assert "Keep the model." in text


def test_the_reference_follows_the_docstrings():
    for path, text in pages().items():
        assert path.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_describes_each_option_once(name):
    page = (PROJECT / "docs" / "reference" / "commands.md").read_text()
    command = COMMANDS[name]
    for option in command.fields.keys() - command.arguments:
        described = re.escape(describe(command.fields[option]))
        assert len(re.findall(rf"`{flag(option)}[ A-Z]*` \| {described} \|", page)) == 1, option


def test_the_index_leads_to_every_page():
    manual = PROJECT / "docs"
    linked = re.findall(r"\]\(([^)#]*)", (manual / "README.md").read_text())
    others = {str(page.relative_to(manual)) for page in manual.rglob("*.md")} - {"README.md"}
    assert others - set(linked) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
