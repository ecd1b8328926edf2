"""A study in MLflow: a parent run with the evidence, and a child for each candidate and trial."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd
from mlflow.entities import Dataset as LoggedDataset
from mlflow.entities import DatasetInput, InputTag

from churnflow.data.dataset import Dataset
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.trials import TrialRecord
from churnflow.families.remedies import SAMPLING_RATE, own_rate
from churnflow.report.page import Report
from churnflow.studies.result import StudyResult
from churnflow.text import p_value
from churnflow.tracking.reports import log_report
from churnflow.tracking.runs import Run

SETTINGS = (SAMPLING_RATE, "churner_weight", "balancing", "mtry", "m")
"""The papers' hyperparameters, which the views of a search show."""


def log_dataset(run: Run, dataset: Dataset, context: str) -> Run:
    """Log the table's lineage, and return the run that links a model's metrics to that table."""
    types = {"number": "double", "category": "string", "date": "datetime"}
    columns = [{"type": types[kind], "name": name} for name, kind in dataset.schema.kinds.items()]
    size = {"num_rows": len(dataset), "num_elements": len(dataset) * len(columns)}
    logged = LoggedDataset(
        name=dataset.name,
        digest=dataset.digest,  # MLflow's own would cover only 10,000 rows
        source_type="local",
        source=json.dumps({"uri": dataset.source or dataset.name}),
        schema=json.dumps({"mlflow_colspec": columns}),
        profile=json.dumps(size),
    )
    tags = [InputTag("mlflow.data.context", context)]
    run.client.log_inputs(run.id, [DatasetInput(logged, tags)])
    return replace(run, dataset=logged)


def log_study(run: Run, result: StudyResult, report: Report, *, fold_runs: bool) -> None:
    """Log a finished study: its evidence on `run`, and each candidate as a child."""
    comparison = result.comparison
    more = {"delong_folds": comparison.fold_tests} if comparison.has_paper_rule else {}
    log_report(run, result.content, report, more)
    run.describe_models(result.verdict)
    # The best is the one that the verdict names. A search may go by another metric than the first.
    best = result.winner or comparison.ranked()[0]
    metrics = comparison.means.loc[best].add_prefix("best/").to_dict()
    run.log(metrics | dict(result.figures), tags={"best": best})

    # The UI lists the newest run first, so the best is made last.
    for name, reason in comparison.failures.items():
        child = run.child(name, {"level": "config"})
        child.log(params=_candidate_params(comparison, name))
        _end_failed(child, reason)
    for row in reversed(result.leaderboard.to_dict("records")):
        _log_candidate(run, result, row, fold_runs)


@contextmanager
def trial_log(run: Run, objective: str) -> Iterator[Callable[[TrialRecord], None]]:
    """Yield a function that logs trials in order, while the search goes on.

    A store's failure is raised at a later trial, or at the end of the block.
    """
    pending: deque[Future[None]] = deque()

    def log(trial: TrialRecord) -> None:
        while pending and pending[0].done():
            pending.popleft().result()
        pending.append(writer.submit(log_trial, run, objective, trial))

    writer = ThreadPoolExecutor(1)
    try:
        yield log
        for each in pending:
            each.result()
    finally:
        writer.shutdown(cancel_futures=True)


def log_trial(run: Run, objective: str, trial: TrialRecord) -> None:
    """Log a trial of a search that maximises the metric `objective`."""
    child = run.child(trial.name, {"level": "trial", "state": trial.state})
    # The UI sorts parameters as text, with 10 before 2, and metrics as numbers.
    metrics: dict[str, Any] = {
        name: trial.params[name] for name in SETTINGS if name in trial.params
    }
    if trial.failure:
        child.log(params=trial.params)
        _end_failed(child, trial.failure)
        return
    metric = f"search_{objective}"
    metrics[family_metric(trial.params["family"], metric)] = trial.figures[metric]
    child.log(metrics | _fold_metrics(trial.folds) | dict(trial.figures), trial.params)
    child.end()


def family_metric(family: str, metric: str) -> str:
    """Name a metric that only one family's trials have. A chart can pick runs in no other way."""
    return re.sub(r"[^\w -]", "_", family) + f"/{metric}"


def _candidate_params(comparison: Comparison, name: str) -> dict[str, Any]:
    params = dict(comparison.predictions[name].params)
    if "sampling" in params:
        # A chart leaves out a run that lacks its axis, so no sampling is the table's own rate.
        params.setdefault(SAMPLING_RATE, own_rate(comparison.dataset.y))
    return params


def _end_failed(run: Run, reason: str) -> None:
    run.log(tags={"failure": reason})
    run.describe(f"Failed: {reason}")
    run.end("FAILED")


def _fold_metrics(folds: pd.DataFrame) -> dict[str, Any]:
    """Return each metric by fold, and its mean: the UI would sort a series on its last step."""
    series = {f"fold/{metric}": values.tolist() for metric, values in folds.items()}
    return series | {f"{metric}_mean": values.mean() for metric, values in folds.items()}


def _log_candidate(run: Run, result: StudyResult, row: dict[str, Any], fold_runs: bool) -> None:
    name, comparison = row["name"], result.comparison
    predictions, folds = comparison.predictions[name], comparison.scored[name].folds
    spread = (f"{comparison.ranking_metric}_{end}" for end in ("std", "low", "high"))
    metrics = _fold_metrics(folds)
    metrics |= {key: row[key] for key in (*spread, "p_value", "as_good_as_best")}
    best = comparison.leaderboard["name"].iloc[0]
    if comparison.error_metric:
        metrics["error_p_value"] = comparison.error_pvalue(best, name)
    if comparison.has_paper_rule:
        metrics["as_good_by_paper_rule"] = comparison.paper_rule(best, name) <= 0
    metrics["fit_seconds"] = sum(fit.seconds for fit in predictions.results)

    # The UI cuts a number from the right, which turns 8.03e-07 into 8.03. So p is text as well.
    tags = {"as_good_as_best": str(row["as_good_as_best"]).lower(), "p": p_value(row["p_value"])}
    if name == result.winner:
        tags["chosen"] = "true"
    child = run.child(name, {"level": "config"} | tags)
    child.log(metrics, _candidate_params(comparison, name))
    if fold_runs:
        for fold, figures in zip(comparison.folds, folds.to_dict("records"), strict=True):
            fold_run = child.child(f"{name}, fold {fold.repeat}.{fold.number}", {"level": "fold"})
            fold_run.log(figures, {"candidate": name, "repeat": fold.repeat, "fold": fold.number})
            fold_run.end()
    child.end()
