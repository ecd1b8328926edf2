"""`snapshot`: a transaction log to a customer table."""

from churnflow.data.snapshot import take_snapshot
from churnflow.data.writing import check_output, write_table
from churnflow.errors import InputError
from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.options.commands import SnapshotJobOptions


def snapshot_job(options: SnapshotJobOptions, progress: Progress) -> Answer:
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
    return Answer(fields, summary, snapshot.warnings, pointers={"Table": output})
