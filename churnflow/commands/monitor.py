"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping

from churnflow.commands.followed import follow_list
from churnflow.commands.result import CommandResult
from churnflow.commands.study import report_path, write_report
from churnflow.monitoring.verdict import Monitoring, monitor
from churnflow.options.registry import MonitorOptions
from churnflow.progress import Progress
from churnflow.tracking.models import LoggedModel, is_logged
from churnflow.tracking.registry import tag_versions
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options, log_report

EXIT_STATUS = {"keep": 0, "retrain": 4, "recalibrate": 5}


def monitor_command(options: MonitorOptions, progress: Progress) -> CommandResult:
    report_path("monitor", options)
    progress.begin("Joining the list with the outcomes")
    logged, outcomes, warnings = follow_list(options, options.by)
    counts = outcomes.counts
    subject = f"{counts['matched']:,} customers of {options.scores.name}, by {logged.uri}."
    found = monitor(logged.model, outcomes, subject, warnings)
    groups: dict[str, Mapping[str, float]] = {
        "promised": found.promised,
        "realised": found.realised,
        "ids": counts,
    }
    verdict = "retrain" if found.verdict.retrain else "keep"
    with tracked_run("monitor", options.scores.name, options.experiment) as run:
        report, path = write_report("monitor", options, found.content)
        log_options(run, options)
        log_report(run, found.content, report, {})
        _log_verdict(run, logged, found, verdict, groups)

    sentences = found.content.verdict
    fields = {"run_id": run.id, "verdict": verdict, "conclusive": found.verdict.conclusive}
    fields |= {"reason": " ".join(sentences), "model": logged.uri, "report": str(path)}
    fields["advice"] = found.verdict.advice
    if found.segments:
        fields["segments"] = found.segments.table
    if not found.verdict.conclusive:
        warnings = [*warnings, f"{sentences[0]} {found.verdict.sentences[-1]}"]
    table = found.content.sections[0].tables[0].frame
    return CommandResult(
        fields | groups,
        "\n".join(sentences),
        warnings,
        table,
        list(table),
        {"Report": str(path)},
        report.html,
        exit_status=EXIT_STATUS[found.verdict.advice] if options.exit_code else 0,
    )


def _log_verdict(
    run: Run,
    logged: LoggedModel,
    found: Monitoring,
    verdict: str,
    groups: Mapping[str, Mapping[str, float]],
) -> None:
    metrics = {f"{name}/{key}": each[key] for name, each in groups.items() for key in each}
    tags = {"verdict": verdict, "conclusive": str(found.verdict.conclusive).lower()}
    tags["advice"] = found.verdict.advice
    known = logged.id if logged.id and is_logged(run.client, logged.id) else None
    run.log(metrics, tags=tags, model_id=known)
    if known:
        tags |= {"auc": f"{found.realised['auc']:.4f}", "run_id": run.id}
        tag_versions(run.client, known, {f"monitor.{key}": value for key, value in tags.items()})
