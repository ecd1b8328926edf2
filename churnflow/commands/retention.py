"""`retention`: customers won and lost, revenue retention, cohorts and survival, with no model."""

from pathlib import Path

import yaml

from churnflow.cohorts.figures import PERIOD_COLUMNS
from churnflow.cohorts.measure import measure_retention
from churnflow.cohorts.report import retention_report
from churnflow.cohorts.summary import Summary
from churnflow.cohorts.tables import all_tables
from churnflow.commands.output import Output
from churnflow.commands.replacing import Contents
from churnflow.commands.reports import report_path, write_report
from churnflow.commands.result import CommandResult
from churnflow.io.existing import Existing
from churnflow.options.retention import RetentionOptions
from churnflow.options.source import Database, Place
from churnflow.progress import Progress
from churnflow.snapshots.drafting.draft import draft_recipe
from churnflow.snapshots.recipe.read import read_recipe
from churnflow.tracking.reports import log_options, log_report
from churnflow.tracking.runs import tracked_run


def retention_command(options: RetentionOptions, progress: Progress) -> CommandResult:
    report_path("retention", options)  # a report that could not be written stops it before any work
    draft, reading = None, options
    if options.drafting and isinstance(options.log, Place | Database):
        progress.begin("Drafting a recipe")
        draft = draft_recipe(options.log, options, Path())
        reading = options.model_copy(update={"recipe": yaml.load(draft, yaml.BaseLoader)})
    recipe = read_recipe(options.log, reading)
    destination = Output(options, "table of periods", _periods_in)
    destination.check(table.source for table in recipe.tables.values())

    # A recipe that is a dict may hold DataFrames, or a password.
    is_file = isinstance(options.recipe, Path)
    logged = options if is_file else options.model_copy(update={"recipe": None})
    subject = getattr(options.log or logged.recipe, "name", "") or recipe.label.table
    with tracked_run("retention", subject, options.experiment) as run:
        retention = measure_retention(recipe, options, progress)
        summary, tables = Summary(retention), all_tables(retention)
        source = f"From {subject}, by a drafted recipe." if draft else f"From {subject}."
        content = retention_report(retention, summary, source)
        report, path = write_report("retention", options, content)
        output = destination.write([tables["periods"]])
        log_options(run, logged)
        log_report(run, content, report, tables)
        run.log(summary.metrics)

    fields = {"verdict": summary.sentences, "trend": summary.trend.direction, **tables}
    fields |= {"recipe": draft, "output": output, "run_id": run.id, "report": str(path)}
    facts = [f"{name}: {text}" for name, text in summary.facts.items()]
    links = {"Report": str(path)} | ({"Table": output} if output else {})
    text = "\n".join([*summary.sentences, *facts])
    periods = tables["periods"]
    return CommandResult(fields, text, retention.warnings, periods, links=links, html=report.html)


def _periods_in(existing: Existing) -> Contents | None:
    """Return what an earlier table of periods holds, or None if it is something else."""
    own = [name for name in existing.columns if name in PERIOD_COLUMNS]
    if not {"period", "reactivated", "joined_and_left"} <= set(own):
        return None
    added = [f"the column {name!r}" for name in existing.columns if name not in own]
    return Contents(own, [*added, *existing.extras])
