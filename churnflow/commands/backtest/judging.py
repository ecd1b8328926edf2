"""A replayed period's lists, set against what its customers then did."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from churnflow.arrays import Floats
from churnflow.commands.backtest.earnings import stakes
from churnflow.commands.backtest.replay import Lists, Replayed
from churnflow.commands.pipeline.job import Job
from churnflow.data.arms import OFFERED_LEFT_OUT
from churnflow.data.dataset import Dataset
from churnflow.data.later_tables import dataset_like, read_labelled
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.metrics import auc
from churnflow.model.deployable import Model
from churnflow.options.source import Frame
from churnflow.tasks import task_of

PREFIXES = {"pipeline": "", "baseline": "baseline_", "frozen": "frozen_"}
"""Of each contender's figures in a period's row."""


@dataclass(frozen=True, eq=False)
class Judged:
    row: dict[str, Any]
    """The period's figures."""
    calls: pd.DataFrame | None = None
    """For each `customer` whom anyone called: the `stakes`, and who did."""


def judged(job: Job, replayed: Replayed, outcomes: pd.DataFrame) -> Judged:
    """`outcomes` has the period's ids and labels, as they are known today."""
    lists, id = replayed.lists, job.recipe.id
    row: dict[str, Any] = {"cutoff": str(replayed.cutoff), "version": None}
    row["steps"] = ", ".join(replayed.steps)
    if lists is None:
        return Judged(row)
    row |= {"version": lists.champion.version, "customers": len(lists.customers)}

    model = lists.champion.model
    policy = model.call_policy and model.call_policy.with_terms(dict(job.score))
    table = Frame(lists.customers.merge(outcomes, on=id), f"the outcomes of {replayed.cutoff}")
    # Where a real campaign ran, this leaves out its called, and its controls stand in for them.
    raw = read_labelled(table, model.schema, job.run)
    values = policy.value_columns if policy else ()
    dataset = dataset_like(raw, model.schema, job.run, values).whole()
    task, scores = task_of(model), model.ensemble.scores(dataset.X)
    at_risk = task.at_risk(dataset, scores).rows
    ids = raw.at(at_risk.lines).cells[id].astype(str)
    places = pd.Index(lists.customers[id].astype(str)).get_indexer(ids)

    if at_risk.target.scarcest().rows:
        row |= _metrics(model, dataset)
        frozen = lists.frozen.model
        its_rows = dataset_like(raw, frozen.schema, job.run).whole()
        row["frozen_auc"] = _metrics(frozen, its_rows).get("auc")
        if lists.rule:
            row["baseline_auc"] = auc(at_risk.y, lists.rule.scores(lists.customers)[places])
    if policy is None:
        return Judged(row)

    terms = policy.terms.for_rows(at_risk.extra_columns)
    calls = stakes(terms, at_risk.y).assign(customer=ids.to_numpy())
    calls = calls.join(lists.calls.iloc[places].reset_index(drop=True))
    row["churn_rate"] = at_risk.y.mean()
    row["had_campaign"] = any(each.code == OFFERED_LEFT_OUT for each in dataset.audit.warnings)
    return Judged(row | _money(lists, calls), calls[calls[list(PREFIXES)].any(axis="columns")])


def _metrics(model: Model, rows: Dataset) -> dict[str, float]:
    """Return the task's own metrics, and those by which `monitor` would judge the list."""
    task, scores = task_of(model), model.ensemble.scores(rows.X)
    at_risk = task.at_risk(rows, scores)
    of_list = _measured(task.monitoring or task, *at_risk)
    return of_list | _measured(task, rows, scores)


def _measured(scoring: Scoring, rows: Dataset, scores: Floats) -> dict[str, float]:
    return scoring.measure(ScoredRows(rows.target, scores, float(rows.y.mean())))


def _money(lists: Lists, calls: pd.DataFrame) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, prefix in PREFIXES.items():
        figures[f"{prefix}calls"] = int(lists.calls[name].sum())
        figures[f"{prefix}profit"] = float(calls["earned"][calls[name]].sum())
    return figures | {"rule": str(lists.rule)}
