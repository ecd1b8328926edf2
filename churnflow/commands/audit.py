"""`audit`: how each column is read, and what looks wrong. It trains and logs nothing."""

from dataclasses import asdict

import pandas as pd

from churnflow.commands.result import CommandResult
from churnflow.data.loading import audit_file
from churnflow.options.studies import AuditOptions
from churnflow.progress import Progress


def audit_command(options: AuditOptions, progress: Progress) -> CommandResult:
    progress.begin(f"Reading {options.data.name}")
    audit = audit_file(options.data, options)
    columns = pd.DataFrame(asdict(column) for column in audit.columns)
    summary = f"{options.data.name} has {audit.rows:,} rows and {len(columns)} columns."
    if audit.positives is not None:
        summary += f" {audit.positives:,} rows ({audit.positives / audit.rows:.1%}) are churners."
    if audit.leaks:
        summary += " A study would stop until each leak is named in --drop or --keep."
    fields = {"rows": audit.rows, "columns": columns, "positives": audit.positives}
    fields["leaks"] = list(audit.leaks)
    return CommandResult(fields, summary, audit.warnings, columns, list(columns))
