"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from churnflow.campaigns.measured import MeasuredCampaign
from churnflow.commands.campaign import campaign_metrics
from churnflow.commands.champion import champion_in, why_outdated
from churnflow.commands.past_list import PastList, load_past_list
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.monitoring.outcomes import (
    TRAINING_ROWS,
    TooFewOutcomesError,
    id_counts,
    untreated_outcomes,
)
from churnflow.monitoring.verdict import CANNOT_TELL, Monitoring, monitor, unjudged
from churnflow.notices import Notice
from churnflow.options.monitor import MonitorOptions
from churnflow.progress import Progress
from churnflow.tasks import monitoring_of
from churnflow.tracking.failures import DENIED, ignoring
from churnflow.tracking.models import is_logged
from churnflow.tracking.registry import Registry, versions_of
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options, log_report

EXIT_STATUS = {"keep": 0, "retrain": 4, "recalibrate": 5}
INCONCLUSIVE = 6


def monitor_command(options: MonitorOptions, progress: Progress) -> CommandResult:
    report_path("monitor", options)
    progress.begin("Joining the list with the outcomes")
    past = load_past_list(options)
    campaign = past.followed.campaign(options.by)
    found = _judged(past, campaign, options)
    verdict = "keep" if found.advice == "keep" else "retrain"
    groups: dict[str, Mapping[str, float]] = {"promised": found.promised}
    groups |= {"realised": found.realised, "ids": id_counts(past.followed)}
    metrics = {f"{name}/{key}": each[key] for name, each in groups.items() for key in each}
    metrics |= campaign_metrics(campaign) if campaign else {}
    with tracked_run("monitor", options.scores.name, options.experiment) as run:
        if found.advice == "recalibrate" and (reason := _why_outdated(run, past)):
            found = found.outdated(reason)
        report, path = write_report("monitor", options, found.content)
        log_options(run, options)
        log_report(run, found.content, report, {})
        _log_verdict(run, past, found, verdict, metrics)

    sentences, warnings = found.content.verdict, past.notices
    fields: dict[str, Any] = {"run_id": run.id, "verdict": verdict, "conclusive": found.conclusive}
    fields |= {"reason": " ".join(sentences), "model": past.logged.uri, "report": str(path)}
    fields["advice"] = found.advice
    if found.segments:
        fields["segments"] = found.segments.table
    if campaign:
        fields["campaign"] = campaign.fields
    if not found.conclusive:
        warnings = [*warnings, Notice("inconclusive", f"{CANNOT_TELL} {found.doubt}")]
    tables = {t.key: t.frame for section in found.content.sections for t in section.tables}
    table = tables.get("monitoring", pd.DataFrame())
    status = EXIT_STATUS[found.advice] if found.conclusive else INCONCLUSIVE
    return CommandResult(
        fields | groups,
        "\n".join(sentences),
        warnings,
        table,
        list(table),
        {"Report": str(path)},
        report.html,
        exit_status=status if options.exit_code else 0,
    )


def _judged(
    past: PastList, campaign: MeasuredCampaign | None, options: MonitorOptions
) -> Monitoring:
    model, followed = past.logged.model, past.followed
    customers = followed.matched if campaign else followed.matched & ~followed.got_offer
    window = followed.whole.window
    period = f" ({window})" if window and window.is_period else ""
    subject = (
        f"{customers.sum():,} customers of {options.scores.name}{period}, by {past.logged.uri}."
    )
    try:
        outcomes = untreated_outcomes(monitoring_of(model), followed, options.by)
        found = monitor(model, outcomes, subject, past.notices)
    except TooFewOutcomesError as error:
        if not (campaign or followed.is_mostly_trained_on):
            raise
        cause = TRAINING_ROWS if followed.is_mostly_trained_on else str(error)
        found = unjudged(cause, subject, past.notices)
    return (
        found.after(
            campaign,
            predicts_effects=bool(model.call_policy and model.call_policy.predicts_effects),
        )
        if campaign
        else found
    )


def _why_outdated(run: Run, past: PastList) -> str | None:
    """Advice that `recalibrate` would refuse is none. An unregistered model has no champion."""
    names = (
        {each.name for each in versions_of(run.client, past.logged.id)} if past.logged.id else set()
    )
    if len(names) != 1:
        return None
    champion = champion_in(Registry(run.client, names.pop()))
    return why_outdated(past.logged.model, past.followed.period, champion)


def _log_verdict(
    run: Run, past: PastList, found: Monitoring, verdict: str, metrics: Mapping[str, float]
) -> None:
    tags = {"verdict": verdict, "conclusive": str(found.conclusive).lower(), "advice": found.advice}
    window, model_id = past.followed.whole.window, past.logged.id
    tags["period"] = str(window or "")
    known = model_id if model_id and is_logged(run.client, model_id) else None
    run.log(metrics, tags=tags, model_id=known)
    auc = found.realised.get("auc")
    tags |= {"auc": "" if auc is None else f"{auc:.4f}", "run_id": run.id}
    for version in versions_of(run.client, known) if known else ():
        # A version's tags tell of its latest period. Numbers and ISO days both sort this way.
        tagged, own = version.tags.get("monitor.period", ""), tags["period"]
        if (len(tagged), tagged) <= (len(own), own):
            with ignoring(DENIED):
                registry = Registry(run.client, version.name)
                registry.tag(int(version.version), {f"monitor.{k}": v for k, v in tags.items()})
