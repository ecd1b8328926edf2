"""Each guide's commands run, and do what the guide says that they do."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.guides import GUIDES, blocks, follow
from tests.workspace import PROJECT, QUICK


def test_every_guide_has_a_test():
    tests = "".join(path.read_text() for path in (PROJECT / "tests").rglob("test_*.py"))
    assert [guide.name for guide in GUIDES.glob("*.md") if f'"{guide.name}"' not in tests] == []


def words_and_figures(text):
    figure = r"\d[\d,]*(?:\.\d+)?"
    figures = [float(each.replace(",", "")) for each in re.findall(figure, text)]
    return re.sub(figure, "#", text).split(), figures


def test_the_readme_quotes_the_first_guide():
    readme, guide = (PROJECT / "README.md").read_text(), (GUIDES / "first-model.md").read_text()
    (verdict,) = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    rows = re.findall(r"^\| C\d+ .*", readme, re.MULTILINE)
    assert rows
    assert [quote for quote in (verdict, *rows) if quote not in guide] == []


@pytest.mark.integration
def test_the_first_guide_prints_what_it_quotes_and_keeps_to_the_budget(workspace):
    audit, run, score = follow(workspace, "first-model.md")
    assert audit["leaks"] == []
    assert run["promoted"]
    assert [*audit["warnings"], *run["warnings"], *score["warnings"]] == []
    assert "Why it became champion" in Path("churnflow-run.html").read_text()

    # Another version of a library may move the figures a little.
    quoted_words, quoted_figures = words_and_figures(*blocks("first-model.md", "text"))
    words, figures = words_and_figures(run["verdict"])
    assert words[: len(quoted_words)] == quoted_words
    assert figures[: len(quoted_figures)] == pytest.approx(quoted_figures, rel=0.1)

    calls = pd.read_csv("calls.csv", index_col="customer_id")
    assert calls["call"].sum() == 294
    guide = (GUIDES / "first-model.md").read_text()
    reasons = dict(re.findall(r"^\| (C\d+) .*\| (.*) \|$", guide, re.MULTILINE))
    assert len(reasons) == 3
    assert calls["reason_1"][list(reasons)].to_dict() == reasons


@pytest.mark.integration
def test_the_guide_to_logs_keeps_its_model_and_offers_products(workspace):
    answers = follow(workspace, "transaction-log.md", run=QUICK)
    assert [answer["promoted"] for answer in answers if "promoted" in answer] == [True, True]
    assert [answer["verdict"] for answer in answers if "realised" in answer] == ["keep"]

    calls = pd.read_excel("calls.xlsx", engine="calamine")
    assert 0 < calls["call"].sum() <= 5000 / 17
    assert calls["reason_1"][:10].str.contains("visit|spend").all()
    offers = pd.read_csv("offers.csv")
    assert (offers["prediction"] != offers["second"]).all()


@pytest.mark.integration
def test_the_guide_to_value_calls_where_most_is_at_stake(workspace):
    answers = follow(workspace, "customer-value.md", run="--families LR --trials 0")
    assert all(answer["promoted"] for answer in answers if "promoted" in answer)
    assert [warning for answer in answers for warning in answer["warnings"]] == []

    for listed in map(pd.read_csv, ["shoppers-to-call.csv", "subscribers-to-call.csv"]):
        at_risk = listed.groupby("call")["value_at_risk"].mean()
        assert at_risk[True] > 2 * at_risk[False]
    left = pd.read_csv("subscribers.csv").query("churn == 1")
    assert not listed.merge(left, on="customer_id")["call"].any()


@pytest.mark.integration
def test_the_guide_to_databases_ends_with_a_call_list_in_the_database(workspace):
    follow(workspace, "database.md", run=f"{QUICK} --families LR,GBM")
    assert Path("recipe.yaml").read_text().endswith(*blocks("database.md", "yaml"))

    joined = "SELECT * FROM calls JOIN customers USING (customer_id) ORDER BY rank"
    with closing(sqlite3.connect("crm.db")) as database:
        calls = pd.read_sql(joined, database)
    assert calls["rank"].tolist() == list(range(1, 101))
    assert calls["probability"].mean() > 0.15
    assert calls["reason_1"].str.contains("term|subscription|ticket|payment|visit").all()


@pytest.mark.integration
def test_the_guide_to_campaigns_goes_round_the_loop(workspace):
    answers = follow(workspace, "campaigns.md")
    (measured,) = (answer["campaign"] for answer in answers if "campaign" in answer)
    assert measured["paid"] is False
    risk, uplift, retrained = (answer for answer in answers if "test" in answer)
    assert risk["promoted"]
    assert uplift["promoted"]
    assert "and better than ranking by risk" in uplift["verdict"]
    harmed = [group["rule"] for group in uplift["groups"] if group["effect_high"] < 0]
    assert all("visit" in rule for rule in harmed)
    assert harmed
    assert all(f"Driven away by the offer: {rule}." in uplift["verdict"] for rule in harmed)
    assert retrained["test"]["auc"] > 0.72
    reasons = pd.read_csv("april.csv").query("call")["reason_1"]
    assert reasons.str.contains("visit|ticket|payment").mean() > 0.8


@pytest.mark.integration
def test_the_guide_to_comparing_ranks_every_candidate(workspace):
    quick = "--trees 10 --validation one-shot"
    quicker = dict.fromkeys(["learners", "undersampling", "cube"], quick)
    quicker["multiclass"] = f"{quick} --trials 0 --members 10 --svm-rows 100"
    learners, *others = follow(workspace, "comparing.md", **quicker)
    assert len(learners["leaderboard"]) == 6
    assert not any(answer["failed"] for answer in (learners, *others))


@pytest.mark.integration
def test_the_python_examples_run(workspace, capsys):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "AUC" in capsys.readouterr().out
