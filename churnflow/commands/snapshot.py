"""`snapshot`: a transaction log to a customer table."""

from churnflow.commands.output import check_destination, with_own_ids, write_output
from churnflow.commands.result import CommandResult
from churnflow.features.snapshot import take_snapshot
from churnflow.options.snapshot import SnapshotCommandOptions
from churnflow.progress import Progress


def snapshot_command(options: SnapshotCommandOptions, progress: Progress) -> CommandResult:
    check_destination(options.output, options.log)
    progress.begin(f"Reading {options.log.name}")
    snapshot = take_snapshot(options.log, options)
    output = write_output(snapshot.table, options.output)
    rows, columns = snapshot.table.shape
    fields = {"rows": rows, "counts": snapshot.counts, "output": output}
    summary = f"Made {rows:,} rows of {columns} columns from {snapshot.counts['lines']:,} lines."
    if (churners := snapshot.counts.get("churners")) is not None:
        summary += f" The churn rate is {churners / rows:.1%}."
    links = {"Table": output} if output else {}
    table = with_own_ids(snapshot.table, options.log, options.id)
    return CommandResult(fields, summary, snapshot.warnings, table, links=links)
