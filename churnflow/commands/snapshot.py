"""`snapshot`: a transaction log to a customer table."""

from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.features.snapshot import take_snapshot
from churnflow.io.write import check_output, write_table
from churnflow.options.commands import SnapshotJobOptions
from churnflow.progress import Progress


def snapshot_job(options: SnapshotJobOptions, progress: Progress) -> CommandResult:
    check_output(options.output)
    if options.output.resolve() == options.log.resolve():
        raise InputError(f"--output would overwrite {options.log}. Name another file.")
    progress.begin(f"Reading {options.log.name}")
    snapshot = take_snapshot(options.log, options)
    write_table([snapshot.table], options.output)
    rows, columns = snapshot.table.shape
    output = str(options.output.absolute())
    fields = {"rows": rows, "counts": snapshot.counts, "output": output}
    summary = f"Made {rows:,} rows of {columns} columns from {snapshot.counts['lines']:,} lines."
    if (churners := snapshot.counts.get("churners")) is not None:
        summary += f" The churn rate is {churners / rows:.1%}."
    return CommandResult(fields, summary, snapshot.warnings, links={"Table": output})
