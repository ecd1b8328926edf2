"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from churnflow.commands.champion import champion_in, why_outdated
from churnflow.commands.past_list import PastList, load_past_list
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.monitoring.advice import CANNOT_TELL, Advice
from churnflow.monitoring.report import performance_table, report_content
from churnflow.monitoring.review import Review
from churnflow.notices import Notice
from churnflow.options.monitor import MonitorOptions
from churnflow.progress import Progress
from churnflow.tracking.failures import DENIED, ignoring
from churnflow.tracking.models import is_logged
from churnflow.tracking.registry import Registry, versions_of
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options, log_report

EXIT_STATUS = {Advice.KEEP: 0, Advice.RETRAIN: 4, Advice.RECALIBRATE: 5}
INCONCLUSIVE = 6


def monitor_command(options: MonitorOptions, progress: Progress) -> CommandResult:
    report_path("monitor", options)  # a report that could not be written stops it before any work
    progress.begin("Joining the list with the outcomes")
    past = load_past_list(options)
    review = Review(past.joined, options.by)
    # `verdict` has only these two values, and `advice` says more.
    verdict = "keep" if review.verdict.advice is Advice.KEEP else "retrain"
    groups = review.figures
    metrics = {f"{name}/{key}": each[key] for name, each in groups.items() for key in each}
    metrics |= review.campaign.metrics if review.campaign else {}
    with tracked_run("monitor", options.scores.name, options.experiment) as run:
        if review.verdict.advice is Advice.RECALIBRATE:
            _withdraw_outdated_advice(review, past, run)
        content = report_content(review, past.logged.uri, past.notices)
        report, path = write_report("monitor", options, content)
        log_options(run, options)
        log_report(run, content, report, {})
        _log_verdict(run, past, review, verdict, metrics)

    advice, conclusive = review.verdict.advice, review.verdict.is_conclusive
    fields: dict[str, Any] = {"run_id": run.id, "verdict": verdict, "conclusive": conclusive}
    fields |= {"reason": " ".join(content.verdict), "model": past.logged.uri, "report": str(path)}
    fields["advice"] = advice.value
    if review.segments:
        fields["segments"] = review.segments.table
    if review.campaign:
        fields["campaign"] = review.campaign.fields
    warnings = list(past.notices)
    if not conclusive:
        warnings.append(Notice("inconclusive", f"{CANNOT_TELL} {review.verdict.obstacle}"))
    table = performance_table(review.check) if review.check else pd.DataFrame()
    status = EXIT_STATUS[advice] if conclusive else INCONCLUSIVE
    return CommandResult(
        fields | groups,
        "\n".join(content.verdict),
        warnings,
        table,
        list(table),
        {"Report": str(path)},
        report.html,
        exit_status=status if options.exit_code else 0,
    )


def _withdraw_outdated_advice(review: Review, past: PastList, run: Run) -> None:
    """Do not advise what `recalibrate` would refuse, since the champion has changed."""
    name = past.registered_name(run)
    champion = champion_in(Registry(run.client, name)) if name else None
    if name and (reason := why_outdated(past.logged.model, past.joined.period, champion)):
        opening = f"Only the churn rate had moved, and there is nothing to do. {reason}"
        review.verdict = replace(review.verdict, advice=Advice.KEEP, opening=opening)


def _log_verdict(
    run: Run, past: PastList, review: Review, verdict: str, metrics: Mapping[str, float]
) -> None:
    conclusive, advice = review.verdict.is_conclusive, review.verdict.advice.value
    tags = {"verdict": verdict, "conclusive": str(conclusive).lower(), "advice": advice}
    window, model_id = past.joined.whole.window, past.logged.id
    tags["period"] = str(window or "")
    known = model_id if model_id and is_logged(run.client, model_id) else None
    run.log(metrics, tags=tags, model_id=known)
    auc = review.figures["realised"].get("auc")
    tags |= {"auc": "" if auc is None else f"{auc:.4f}", "run_id": run.id}
    for version in versions_of(run.client, known) if known else ():
        # A version's tags tell of its latest period. Numbers and ISO days both sort this way.
        tagged, own = version.tags.get("monitor.period", ""), tags["period"]
        if (len(tagged), tagged) <= (len(own), own):
            with ignoring(DENIED):
                registry = Registry(run.client, version.name)
                registry.tag(int(version.version), {f"monitor.{k}": v for k, v in tags.items()})
