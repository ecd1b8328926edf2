"""`snapshot`: a transaction log, or a company's tables, to a customer table."""

from pathlib import Path

import pandas as pd

from churnflow.commands.output import check_destination, own_ids, write_output
from churnflow.commands.result import CommandResult
from churnflow.drafting.draft import draft_recipe
from churnflow.errors import InputError
from churnflow.features.snapshot import Snapshot, take_snapshot
from churnflow.io.write import atomic
from churnflow.options.recipe import Recipe
from churnflow.options.snapshot import SnapshotCommandOptions
from churnflow.options.source import Database
from churnflow.progress import Progress


def snapshot_command(options: SnapshotCommandOptions, progress: Progress) -> CommandResult:
    if options.drafting and isinstance(options.log, Path | Database):
        return _draft(options.log, options, progress)
    recipe = Recipe.of(options.log, options)
    check_destination(options.output, *(table.source for table in recipe.tables.values()))
    snapshot = take_snapshot(options.log, options, progress)
    owner = recipe.root_of(recipe.label.table)
    ids = own_ids(snapshot.ids, owner.source, owner.id)
    progress.begin("Writing the table")
    written = ids if isinstance(options.output, Database) else snapshot.ids
    output = write_output(snapshot.parts.chunks(written), options.output)
    fields = {"rows": snapshot.counts["rows"], "counts": snapshot.counts, "output": output}
    fields |= {"cutoffs": snapshot.cutoffs.reset_index(), "tables": pd.DataFrame(snapshot.tables)}
    result = fields, _summary(snapshot), snapshot.warnings
    if output:
        return CommandResult(
            *result, links={"Table": output}, load_table=lambda: snapshot.whole(ids)
        )
    return CommandResult(*result, snapshot.whole(ids))


def _summary(snapshot: Snapshot) -> str:
    counts, tables = snapshot.counts, len(snapshot.tables)
    summary = f"Made {counts['rows']:,} rows of {snapshot.parts.columns} columns from "
    summary += f"{counts['lines']:,} lines" + (f" of {tables} tables." if tables > 1 else ".")
    if "churners" in counts:
        summary += f" The churn rate is {counts['churners'] / counts['rows']:.1%}."
    for at in snapshot.cutoffs.itertuples():
        summary += f"\n  {at.Index}: {at.customers:,} customers"
        if "churners" in counts and at.customers:
            summary += f", {at.churners:,} churn ({at.churn_rate:.1%})"
    return summary


def _draft(
    place: Path | Database, options: SnapshotCommandOptions, progress: Progress
) -> CommandResult:
    output = options.output
    if output and not (isinstance(output, Path) and output.suffix.lower() in (".yaml", ".yml")):
        raise InputError(
            f"{place} holds several tables, so it needs a --recipe. To draft one, set --output "
            "recipe.yaml. For a single log, give its file or --table, --id, --date and --amount."
        )
    if isinstance(output, Path) and output.exists():
        raise InputError(
            f"{output} exists, and may have been corrected by hand. Name another file."
        )
    progress.begin("Drafting a recipe")
    text = draft_recipe(place, options, output.parent if isinstance(output, Path) else Path())
    if not isinstance(output, Path):
        return CommandResult({"recipe": text, "output": None}, text)
    with atomic(output) as temporary:
        temporary.write_text(text, encoding="utf-8")
    summary = f"Drafted a recipe. Correct it, and then give it to --recipe.\n{text}"
    written = str(output.absolute())
    return CommandResult({"recipe": text, "output": written}, summary, links={"Recipe": written})
