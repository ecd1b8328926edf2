"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from churnflow.commands.campaign import campaign_metrics
from churnflow.commands.followed import follow_list
from churnflow.commands.result import CommandResult
from churnflow.commands.study import report_path, write_report
from churnflow.monitoring.list_campaign import list_campaign
from churnflow.monitoring.outcomes import TooFewOutcomesError, id_counts, untreated_outcomes
from churnflow.monitoring.verdict import CANNOT_TELL, Monitoring, monitor, unjudged
from churnflow.options.registry import MonitorOptions
from churnflow.progress import Progress
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.models import is_logged
from churnflow.tracking.registry import tag_versions
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options, log_report

EXIT_STATUS = {"keep": 0, "retrain": 4, "recalibrate": 5}


def monitor_command(options: MonitorOptions, progress: Progress) -> CommandResult:
    report_path("monitor", options)
    progress.begin("Joining the list with the outcomes")
    logged, followed, warnings = follow_list(options)
    model, counts = logged.model, id_counts(followed)
    campaign = list_campaign(model, followed, options.by)
    customers = counts["matched"] + counts["offered"] * bool(campaign)
    subject = f"{customers:,} customers of {options.scores.name}, by {logged.uri}."
    try:
        outcomes = untreated_outcomes(model.task.untreated, followed, options.by)
        found = monitor(model, outcomes, subject, warnings)
    except TooFewOutcomesError as error:
        if campaign is None:
            raise
        found = unjudged(str(error), subject, warnings)
    groups: dict[str, Mapping[str, float]] = {"promised": found.promised}
    groups |= {"realised": found.realised, "ids": counts}
    metrics = {f"{name}/{key}": each[key] for name, each in groups.items() for key in each}
    if campaign:
        found = found.after(campaign, predicts_effects=model.schema.randomised)
        metrics |= campaign_metrics(campaign)
    verdict = "keep" if found.advice == "keep" else "retrain"
    with tracked_run("monitor", options.scores.name, options.experiment) as run:
        report, path = write_report("monitor", options, found.content)
        log_options(run, options)
        log_report(run, found.content, report, {})
        _log_verdict(run, logged, found, verdict, metrics)

    sentences = found.content.verdict
    fields: dict[str, Any] = {"run_id": run.id, "verdict": verdict, "conclusive": found.conclusive}
    fields |= {"reason": " ".join(sentences), "model": logged.uri, "report": str(path)}
    fields["advice"] = found.advice
    if found.segments:
        fields["segments"] = found.segments.table
    if campaign:
        fields["campaign"] = campaign.fields
    if not found.conclusive:
        warnings = [*warnings, f"{CANNOT_TELL} {found.doubt}"]
    tables = {t.key: t.frame for section in found.content.sections for t in section.tables}
    table = tables.get("monitoring", pd.DataFrame())
    return CommandResult(
        fields | groups,
        "\n".join(sentences),
        warnings,
        table,
        list(table),
        {"Report": str(path)},
        report.html,
        exit_status=EXIT_STATUS[found.advice] if options.exit_code else 0,
    )


def _log_verdict(
    run: Run, logged: LoggedModel, found: Monitoring, verdict: str, metrics: Mapping[str, float]
) -> None:
    tags = {"verdict": verdict, "conclusive": str(found.conclusive).lower(), "advice": found.advice}
    known = logged.id if logged.id and is_logged(run.client, logged.id) else None
    run.log(metrics, tags=tags, model_id=known)
    if known:
        auc = found.realised.get("auc")
        tags |= {"auc": "" if auc is None else f"{auc:.4f}", "run_id": run.id}
        tag_versions(run.client, known, {f"monitor.{key}": value for key, value in tags.items()})
