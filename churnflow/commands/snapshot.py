"""`snapshot`: a transaction log, or a company's tables, to a customer table."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from churnflow.commands.output import own_ids, snapshot_output
from churnflow.commands.result import CommandResult
from churnflow.data.undated import UNDATED
from churnflow.errors import InputError
from churnflow.evaluation.cluster import map_on
from churnflow.io.atomic import atomic, check_writable
from churnflow.io.checksum import with_checksum
from churnflow.io.formats import format_of, reporting_damage
from churnflow.io.headers import fold
from churnflow.io.read import NoRowsError
from churnflow.options.snapshot import SnapshotCommandOptions, TakeSnapshotOptions
from churnflow.options.source import Database, Place
from churnflow.progress import Progress
from churnflow.snapshots.drafting.draft import draft_recipe
from churnflow.snapshots.labels.base import SPEND
from churnflow.snapshots.labels.endings import describe_endings
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.recipe.read import read_recipe
from churnflow.snapshots.snapshot import WINDOW_OPEN, Snapshot, take_snapshot

LEFT_OUT = {
    "no_amount": "lines with a blank or zero amount",
    "lapsed": "rows of customers who had lapsed (see --active)",
    "given_notice": "rows of customers who had given notice",
    "already_happened": "rows of customers whose event had come",
    "other_leavers": "rows of leavers whom the label's `where` does not pick",
    "no_next_purchase": "rows without a purchase within the horizon",
    "rare_next_category": "rows whose next category is beyond --classes",
}


def snapshot_command(options: TakeSnapshotOptions, progress: Progress) -> CommandResult:
    if options.drafting and isinstance(options.log, Place | Database):
        return _draft(options.log, options, progress)
    if isinstance(options.log, Path) and options.log.is_file():
        with reporting_damage(options.log.name):
            format_of(options.log)  # A database's file needs its URL, and not a log's flags.
    recipe = read_recipe(options.log, options)
    tables = recipe.tables.values()
    made = [UNDATED, *(name for table in tables for name in table.columns)]
    inputs = [(table.source, table) for table in tables]
    destination = snapshot_output(options, recipe.id, inputs, made)
    with map_on(options.cluster) as spread:
        snapshot = take_snapshot(options.log, options, progress, spread)
    ids = _typed_ids(snapshot.ids, snapshot.rows.recipe)  # whose tables have been fetched
    progress.begin("Writing the table")
    written = ids if isinstance(options.output, Database) else snapshot.ids
    output = destination.write(with_checksum(partial(snapshot.rows.chunks, written)))
    fields = {"rows": snapshot.counts["rows"], "counts": snapshot.counts, "output": output}
    fields |= {"cutoffs": snapshot.cutoffs.reset_index(), "tables": pd.DataFrame(snapshot.tables)}
    fields["endings"] = snapshot.endings
    summary, warnings, whole = _summary(snapshot), snapshot.warnings, partial(snapshot.whole, ids)
    if output:  # the table may be larger than memory, so it is only loaded if someone asks for it
        return CommandResult(fields, summary, warnings, links={"Table": output}, load_table=whole)
    return CommandResult(fields, summary, warnings, whole())


def _typed_ids(ids: pd.Series, recipe: Recipe) -> pd.Series:
    """The ids in the type that their own table has, unless they are made in SQL."""
    owner = recipe.root_of(recipe.label.table)
    if fold(owner.id) in map(fold, owner.columns):
        return ids
    if recipe.label.kind != "event":
        return own_ids(ids, owner.source, owner.id)
    # An event's table has only those to whom it happened, so look for one that has everybody.
    for name, table in recipe.tables.items():
        if name != recipe.label.table and not (table.parent or table.describes):
            with suppress(KeyError, NoRowsError):
                return own_ids(ids, table.source, table.id)
    return ids


def _summary(snapshot: Snapshot) -> str:
    counts, tables = snapshot.counts, len(snapshot.tables)
    summary = f"Made {counts['rows']:,} rows of {snapshot.rows.columns} columns from "
    summary += f"{counts['lines']:,} lines" + (f" of {tables} tables." if tables > 1 else ".")
    if "churners" in counts:
        summary += f" The churn rate is {counts['churners'] / counts['rows']:.1%}."
    for at in snapshot.cutoffs.itertuples():
        summary += f"\n  {at.Index}: {at.customers:,} customers"
        if "churners" in counts and at.customers:
            summary += f", {at.churners:,} churn ({at.churn_rate:.1%})"
            summary += " so far" if getattr(at, WINDOW_OPEN, False) else ""
            summary += f", spend {at.spend:,.0f}" if SPEND in snapshot.cutoffs else ""
    if left_out := [f"{counts[key]:,} {what}" for key, what in LEFT_OUT.items() if counts.get(key)]:
        summary += f"\nLeft out: {'; '.join(left_out)}."
    if len(snapshot.endings):
        summary += f"\n{describe_endings(snapshot.endings)}"
    return summary


def _draft(
    place: Place | Database, options: SnapshotCommandOptions, progress: Progress
) -> CommandResult:
    output = options.output
    if output and not (isinstance(output, Path) and output.suffix.lower() in (".yaml", ".yml")):
        raise InputError(
            f"{place} needs a --recipe. To draft one, set --output recipe.yaml. For a single log, "
            "give --id, --date and --amount, and in a database --table."
        )
    if isinstance(output, Path):
        check_writable(output)
        if output.exists() and output.stat().st_size and not options.overwrite:
            raise InputError(
                f"{output} exists, and may have been corrected by hand. Name another file, or "
                "replace it with --overwrite."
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
