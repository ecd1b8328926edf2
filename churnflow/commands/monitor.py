"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from churnflow.campaigns.summary import CampaignSummary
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
from churnflow.tracking.follow_ups import log_follow_up
from churnflow.tracking.registry import Registry
from churnflow.tracking.reports import log_options, log_report
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.trends import save_trend
from churnflow.tracking.ui import labelled_links
from churnflow.tracking.views import run_link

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
        views = _log_verdict(run, past, review, verdict, metrics)

    advice, conclusive = review.verdict.advice, review.verdict.is_conclusive
    fields: dict[str, Any] = {"run_id": run.id, "verdict": verdict, "conclusive": conclusive}
    fields |= {"reason": " ".join(content.sentences), "model": past.logged.uri, "report": str(path)}
    fields |= {"advice": advice.value, "link": next(iter(views.values())), "views": views}
    if review.segments:
        fields["segments"] = review.segments.table
    if review.campaign:
        fields["campaign"] = CampaignSummary(review.campaign).fields
    warnings = list(past.notices)
    if not conclusive:
        warnings.append(Notice("inconclusive", f"{CANNOT_TELL} {review.verdict.obstacle}"))
    table = performance_table(review.check) if review.check else pd.DataFrame()
    status = EXIT_STATUS[advice] if conclusive else INCONCLUSIVE
    return CommandResult(
        fields | groups,
        "\n".join([*content.sentences, *map(": ".join, content.facts.items())]),
        warnings,
        table,
        list(table),
        {"Report": str(path)} | labelled_links(views),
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
) -> dict[str, str]:
    """Log the follow-up, and return links to the champion's trend and to this run."""
    conclusive, advice = review.verdict.is_conclusive, review.verdict.advice.value
    tags = {"verdict": verdict, "conclusive": str(conclusive).lower(), "advice": advice}
    tags["period"] = str(past.joined.whole.window or "")
    name = log_follow_up(run, past.logged.id, metrics, tags)
    return (save_trend(run, name) if name else {}) | {"run": run_link(run)}
