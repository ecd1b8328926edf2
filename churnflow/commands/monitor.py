"""`monitor`: join a past list with what happened, and judge the model that wrote it."""

from collections.abc import Mapping

from churnflow.commands.result import CommandResult
from churnflow.commands.study import report_path, write_report
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.model.listing import MODEL, SCORED_ON
from churnflow.monitoring.outcomes import join_outcomes
from churnflow.monitoring.verdict import Monitoring, monitor
from churnflow.options.files import FileOptions
from churnflow.options.registry import MonitorOptions
from churnflow.progress import Progress
from churnflow.tracking.models import LoggedModel, is_logged, open_model
from churnflow.tracking.registry import tag_versions
from churnflow.tracking.runs import Run, tracked_run
from churnflow.tracking.studies import log_options, log_report

NOTES = {
    "without_outcome": "customers of the list have no outcome",
    "not_listed": "outcomes are of customers who are not on the list",
    "offered": "customers got an offer, and were left out",
}


def monitor_command(options: MonitorOptions, progress: Progress) -> CommandResult:
    report_path("monitor", options)
    progress.begin("Joining the list with the outcomes")
    listed = read_file(options.scores, FileOptions(), ["probability"])
    logged, warnings = _author(listed, options.model)
    model = logged.model
    id, target = options.id or model.schema.id, options.target or model.schema.target
    if id is None:
        raise InputError("The model was trained without an id: name the column to join on in --id.")
    labelled = read_file(options.outcomes, options, [id, target])
    outcomes = join_outcomes(model, listed, labelled, id, target, options.offered)

    counts = outcomes.counts
    warnings += [f"{counts[key]:,} {note}." for key, note in NOTES.items() if counts[key]]
    subject = f"{counts['matched']:,} customers of {listed.name}, by {logged.uri}."
    found = monitor(model, outcomes, subject, warnings)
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
    if not found.verdict.conclusive:
        warnings = [*warnings, f"{sentences[0]} {sentences[-1]}"]
    table = found.content.sections[0].tables[0].frame
    return CommandResult(
        fields | groups,
        "\n".join(sentences),
        warnings,
        table,
        list(table),
        {"Report": str(path)},
        report.html,
    )


def _author(listed: RawTable, given: str | None) -> tuple[LoggedModel, list[str]]:
    """The model that wrote the list, and a warning if that has to be taken on trust."""
    named = _named_model(listed)
    if named is None:
        if given is None:
            raise InputError(
                f"{listed.name} has no {MODEL!r} column. Give the model that wrote it in --model."
            )
        logged = open_model(given)
        return logged, [
            f"{listed.name} does not name its model, so it is taken to be {given}'s. If the list is"
            " older than that version, give the version that wrote it, as models:/NAME/VERSION."
        ]
    try:
        logged = open_model(given or named)
    except InputError as error:
        if given:
            raise
        raise InputError(
            f"{listed.name} names the model that wrote it. {error} If it has moved, give --model."
        ) from error
    if named not in (logged.uri, f"models:/{logged.id}") and not named.endswith(
        f"#{logged.digest}"
    ):
        raise InputError(
            f"{listed.name} was written by {named}, and --model {given} is another model. Leave"
            " --model out to judge the one that wrote it."
        )
    return logged, []


def _named_model(listed: RawTable) -> str | None:
    """An older list may have a column of that name by chance, such as a phone's model."""
    if not listed.find(MODEL):
        return None
    cells = RawColumn(listed, MODEL)
    uris = set(cells.texts.filter(~cells.blank).to_pylist())
    if not listed.find(SCORED_ON) and not all(":/" in uri for uri in uris):
        return None
    if len(uris) > 1:
        raise InputError(
            f"{listed.name} has rows by {len(uris)} models. Monitor each model's list on its own."
        )
    return next(iter(uris), None)


def _log_verdict(
    run: Run,
    logged: LoggedModel,
    found: Monitoring,
    verdict: str,
    groups: Mapping[str, Mapping[str, float]],
) -> None:
    metrics = {f"{name}/{key}": each[key] for name, each in groups.items() for key in each}
    tags = {"verdict": verdict, "conclusive": str(found.verdict.conclusive).lower()}
    known = logged.id if logged.id and is_logged(run.client, logged.id) else None
    run.log(metrics, tags=tags, model_id=known)
    if known:
        tags |= {"auc": f"{found.realised['auc']:.4f}", "run_id": run.id}
        tag_versions(run.client, known, {f"monitor.{key}": value for key, value in tags.items()})
