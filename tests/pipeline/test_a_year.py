"""A year by the pipeline alone, with a season, a driver that reverses and an offer that works."""

import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import churnflow
from churnflow.commands import demo_year
from churnflow.commands.pipeline.journal import Journal
from churnflow.datasets.company import ChangingCompany
from tests.pipeline.gym import RUN, Gym


class Killed(BaseException):
    """As a signal would, it passes every `except Exception`."""


def killing_after_each_step(monkeypatch):
    """Return a `pipeline` that is killed whenever a step is done and not yet in the journal.

    Each run gets one step further than the last, so every step is done twice.
    """
    save, kills = Journal.save, []

    def dying(journal, record):
        state = record.model_dump()
        change = state["change"] or {}
        done = [state["follow_up"], change.get("outcome"), state["listing"], state["report"]]
        step = record.cutoff, *map(bool, done)
        if step not in kills:
            kills.append(step)
            raise Killed
        save(journal, record)

    def persistent(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "save", dying)
            while True:
                with suppress(Killed):
                    return churnflow.pipeline(*arguments, **options)

    persistent.kills = kills
    return persistent


def a_year(folder, pipeline=churnflow.pipeline):
    """Return the company, and each month's result. The files are those of the demo."""
    (folder / "tables").mkdir(parents=True)
    (folder / "recipe.yaml").write_text(demo_year.RECIPE)
    quick = demo_year.PIPELINE.replace("trials: 0", "trials: 0, families: LR, jobs: 1")
    (folder / "crm.yaml").write_text(quick.replace(" reasons: 3,", ""))
    company, results = ChangingCompany(6000, until="2024-12"), []
    for day in demo_year.MONTHS:
        demo_year.export_tables(company, folder / "tables")
        results.append(pipeline(folder / "crm.yaml", as_of=day))
        company.live(demo_year.called_in(results[-1].output))
    return company, results


def listed(result):
    """Without the model's id, which every store draws anew."""
    return pd.read_csv(result.output).drop(columns="model")


def true_faults(company, result):
    """Return by how much a list's churn rate and AUC were really off, among the uncalled."""
    risks = company.risks.astype({"cutoff": str})
    rows = listed(result).merge(risks.drop(columns="probability"), on=["customer_id", "cutoff"])
    rows = rows[~rows["call"] & ~rows["why_not_called"].fillna("").str.startswith("called in")]
    predicted, true = rows["probability"], rows["without_offer"]

    def auc_at(risk):
        outcomes, weights = np.repeat([1, 0], len(rows)), np.r_[risk, 1 - risk]
        return roc_auc_score(outcomes, np.tile(predicted, 2), sample_weight=weights)

    rate = abs(np.log(true.mean() / predicted.mean()))
    return {"rate": rate, "ranking": auc_at(predicted) - auc_at(true)}


@pytest.mark.integration
def test_each_month_has_a_list_and_the_right_advice(workspace):
    company, results = a_year(workspace.folder)
    months = pd.DataFrame([each.fields for each in results], index=range(1, 13))
    assert [listed(each)["call"].sum() for each in results] == months["calls"].tolist()
    assert (months["calls"] > 50).all()

    # A list's outcomes are known two months on, and January's only in April.
    assert months.loc[:3, "advice"].isna().all()
    faults = pd.DataFrame([true_faults(company, each) for each in results[1:10]], range(4, 13))
    months = months.join(faults)
    advice = months["advice"]
    assert (months.loc[advice == "recalibrate", "rate"] > 0.15).all()
    assert (months.loc[advice == "retrain", "ranking"] > 0.03).all()
    # A list says nothing of the champion if another model has taken over since it was written.
    is_current = months["champion"].shift(2) == months["champion"].shift(1)
    assert (months.loc[is_current & (advice == "keep"), "rate"] < 0.15).all()
    assert advice[6] == "recalibrate"  # for the season that began in April
    assert advice[10] == "retrain"  # for the reversal in August
    assert months.loc[12, "champion"] > months.loc[9, "champion"]

    pooled = results[-1].campaigns
    calls = pd.concat(listed(each).query("call") for each in results[:10])
    truth = company.risks.astype({"cutoff": str}).merge(calls[["customer_id", "cutoff"]])
    effect = (truth["without_offer"] - truth["probability"]).mean()
    assert pooled["treated"] == len(truth)
    assert 0 < pooled["effect_low"] < effect < pooled["effect_high"]
    assert not months["stop_offer"].any()
    assert months.loc[12, "measured_acceptance"] == pytest.approx(pooled["acceptance"], abs=0.001)


@pytest.mark.slow
def test_the_demo_plays_the_company_month_by_month(workspace, monkeypatch):
    monkeypatch.setattr(demo_year, "MONTHS", demo_year.MONTHS[:2])
    played = workspace.json("demo --year acme --customers 3000")
    assert [month["steps"] for month in played["periods"]] == ["run, score", "score"]
    assert pd.read_csv("acme/lists/2025-02-01.csv")["call"].sum() == played["calls"] > 0
    assert "in use" in workspace.error("demo --year acme")


@pytest.mark.slow
def test_killing_it_after_each_step_of_the_year_gives_the_same_lists(workspace, monkeypatch):
    killed = killing_after_each_step(monkeypatch)
    _, calm = a_year(workspace.folder / "calm")
    _, troubled = a_year(workspace.folder / "troubled", killed)
    assert len(killed.kills) > 45
    for one, other in zip(calm, troubled, strict=True):
        pd.testing.assert_frame_equal(listed(one), listed(other))
        assert one.advice == other.advice


@pytest.mark.integration
def test_killing_it_after_each_step_of_a_month_gives_the_same_list(gym, workspace, monkeypatch):
    """In this month a list is followed up, and a new champion is promoted."""
    gym.plan(run=RUN | {"drop": "visits_days_since_last", "policy": "not-worse", "margin": 0.2})
    twin = Gym(shutil.copytree(gym.folder, workspace.folder / "twin"))
    killed = killing_after_each_step(monkeypatch)
    calm, troubled = twin.on("2024-12-01"), killed(gym.file, as_of="2024-12-01")
    assert (calm.steps, len(killed.kills)) == (["monitor", "run", "score"], 5)
    assert (troubled.champion, troubled.advice) == (2, calm.advice)
    pd.testing.assert_frame_equal(listed(calm), listed(troubled))
    assert len(gym.contacts()) == 3
