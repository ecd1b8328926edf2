"""`score`: a ranked list from a raw file."""

from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd

from churnflow.commands.customer_groups import CustomerGroups
from churnflow.commands.exclusions import Exclusions
from churnflow.commands.output import check_destination, own_ids, write_output
from churnflow.commands.result import CommandResult
from churnflow.commands.scored_file import ScoredFile
from churnflow.errors import InputError
from churnflow.inspection.reasons import CAUTION
from churnflow.model.listing import (
    KEY,
    MODEL,
    PERIOD,
    ROW,
    SCORED_ON,
    Shortlist,
    once_each,
    repeats_in,
)
from churnflow.options.registry import ScoreOptions
from churnflow.options.source import Database
from churnflow.policy.control import control_outlook, with_controls
from churnflow.policy.targeting import WHY_NOT, CallPolicy
from churnflow.progress import Progress
from churnflow.tracking.folders import open_model


def score_command(options: ScoreOptions, progress: Progress) -> CommandResult:
    check_destination(options.output, options.data, *options.exclude)
    progress.begin("Loading the model")
    logged = open_model(options.model)
    policy = logged.model.policy.with_terms(dict(options))
    policy = policy.holding_out(options.control) if options.control else policy
    model = replace(logged.model, policy=policy)
    options = options.model_copy(update={"id": options.id or model.schema.id})
    if (options.exclude or options.control) and not options.id:
        flag = "--exclude" if options.exclude else "--control"
        raise InputError(f"{flag} goes by id, and the model has none. Name the column in --id.")

    file, shortlist = ScoredFile(model, options, progress), Shortlist(policy, options.top)
    counts, warnings = _rank(file, shortlist)
    listed, unlisted = shortlist.finish()
    listed = _completed(listed, file)
    progress.begin("Writing the list")
    origin = {MODEL: logged.uri, SCORED_ON: date.today().isoformat()}
    listed = listed.assign(**origin)
    table = listed.reset_index(drop=True)
    if options.id:
        table[table.columns[0]] = own_ids(table.iloc[:, 0], options.data, options.id)
    output = write_output(
        [table if isinstance(options.output, Database) else listed], options.output
    )

    fields: dict[str, Any] = counts | {"customers": shortlist.customers, "listed": len(listed)}
    fields |= {"output": output} | origin
    figures, sentences = model.policy.outlook(listed, unlisted)
    fields |= figures
    if options.control and isinstance(policy, CallPolicy):
        sizes, said = control_outlook(policy, listed, model.sign)
        fields, sentences = fields | sizes, [*sentences[:2], *said, *sentences[2:]]
    summary = " ".join(
        [f"Scored {shortlist.customers:,} customers, and listed {len(listed):,}.", *sentences]
    )
    if model.schema.other_classes:
        summary += " The probabilities assume that one of the classes of --classes is bought."
    if options.exclude:
        summary += f" {counts['excluded']:,} more are left off by --exclude."
    warnings += model.policy.warnings
    if reference := file.days and file.days.reference:
        fields["as_of"] = reference.latest
        summary += f" Dates are counted from {reference.latest}, by {reference.source}."
    if options.reasons:
        summary += f" {CAUTION}"
    links = {"List": output} if output else {}
    return CommandResult(fields, summary, [*model.doubts, *warnings], table, links=links)


def _rank(file: ScoredFile, shortlist: Shortlist) -> tuple[dict[str, int], list[str]]:
    """Fill the shortlist. Returns the numbers of rows and of excluded customers, and warnings."""
    options, policy = file.options, shortlist.policy
    exclusions = Exclusions(options.exclude, options.id or "")
    groups = CustomerGroups(file.scored(), bounded=bool(options.top))
    file.progress.begin("Ranking")
    repeats = blanks = customers = 0
    latest_periods = []
    for rows in groups if options.id else ():
        repeats, blanks = repeats + repeats_in(rows), blanks + int((rows[KEY] == "").sum())
        latest_periods += [rows[PERIOD].max()] if PERIOD in rows else []
    if repeats and file.period_error:
        raise file.period_error
    latest = pd.Series(latest_periods).max() if repeats and latest_periods else None
    for rows in groups:
        own = once_each(rows, latest, policy) if repeats else rows
        customers += len(own)
        own = own[~exclusions.among(own[KEY])] if options.exclude else own
        shortlist.add(own.drop(columns=[KEY, PERIOD], errors="ignore"))

    warnings = [*file.notes, *policy.blank_warnings(file.blanks)]
    warnings += _id_warnings(repeats, groups.rows - repeats - customers, blanks, latest is not None)
    warnings += [*exclusions.warnings, *_day_warnings(file)]
    drift = file.drift.warnings(groups.rows / customers)
    if drift and options.strict:
        heading = f"{options.data.name} has drifted, so no list was written:"
        advice = "Columns that may move can be named in --allow-drift."
        raise InputError("\n".join([heading, *drift, *_day_warnings(file), advice]))
    return {"rows": groups.rows, "excluded": customers - shortlist.customers}, [*warnings, *drift]


def _completed(listed: pd.DataFrame, file: ScoredFile) -> pd.DataFrame:
    options = file.options
    if not options.id:
        listed.insert(0, ROW, listed.index + 1)
    if options.control:
        listed = with_controls(listed, options.control, f"{options.seed} {options.as_of}")
    if options.reasons and len(listed):
        listed = listed.join(file.reasons(listed.index))
    return listed[sorted(listed, key=lambda name: name == WHY_NOT)]


def _id_warnings(repeats: int, gone: int, blanks: int, by_period: bool) -> list[str]:
    warnings = []
    if repeats:
        which = "their latest period" if by_period else "the row that is worth most"
        warnings.append(f"{repeats:,} rows repeat an id. Each customer is listed once, by {which}.")
    if gone:
        warnings.append(
            f"{gone:,} customers have no row in the latest period, and are left off the list. To"
            " list them, score the rows of their own period."
        )
    if blanks:
        warnings.append(f"{blanks:,} rows have no id. Each is listed as a customer of its own.")
    return warnings


def _day_warnings(file: ScoredFile) -> list[str]:
    if file.days:
        return list(file.days.reference.warnings)
    if dates := [name for name, kind in file.model.schema.kinds.items() if kind == "date"]:
        return [
            f"This model takes {dates[0]!r} as an absolute date, so it decays as time passes, and"
            " --as-of has no effect. Train it again to count dates from the day of scoring."
        ]
    return []
