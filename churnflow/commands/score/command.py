"""`score`: a ranked list from a raw file."""

from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd

from churnflow.commands.output import list_output, own_ids
from churnflow.commands.result import CommandResult
from churnflow.commands.score.call_decisions import CallDecisions, policy_for
from churnflow.commands.score.ranked_file import RankedFile, rank
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.errors import ChurnflowError, InputError, StorageError
from churnflow.inspection.reasons import CAUTION
from churnflow.lists import columns
from churnflow.lists.history import ContactHistory
from churnflow.lists.partitions import Partitions
from churnflow.model.deployable import Model
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.score import ScoreOptions
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.schema.label import CUTOFF
from churnflow.tracking.opening import open_model

MOST_TRIES = 5


def score_command(options: ScoreOptions, progress: Progress) -> CommandResult:
    progress.begin("Loading the model")
    logged = open_model(options.model)
    model = replace(logged.model, policy=policy_for(logged.model, options))
    options = options.model_copy(update={"id": options.id or model.schema.id})
    if (options.exclude or options.control) and not options.id:
        flag = "--exclude" if options.exclude else "--control"
        raise InputError(f"{flag} goes by id, and the model has none. Name the column in --id.")

    history = ContactHistory(options.contacts)
    carried = [*filter(None, [options.id, model.schema.time]), CUTOFF, *options.carry]
    destination = list_output(
        options, (options.data, options), options.exclude, carried, history.has_controls_of
    )

    file = ScoredFile(model, options, progress)
    groups = Partitions(file.scored(), bounded=bool(options.top))
    ranked, calls = _decided(file, groups, logged.uri)
    origin = {columns.MODEL: logged.uri, columns.SCORED_ON: date.today().isoformat()}
    try:
        listed = _completed(ranked, file, calls is not None and calls.has_controls).assign(**origin)
        table = listed.reset_index(drop=True)
        if options.id:
            table[table.columns[0]] = own_ids(table.iloc[:, 0], options.data, options.id)
        progress.begin("Writing the list")
        output = destination.write([table if isinstance(options.output, Database) else listed])
    except ChurnflowError:
        if calls:
            calls.take_back()
        raise

    fields: dict[str, Any] = {"rows": groups.rows, "excluded": ranked.excluded}
    fields |= {"customers": ranked.customers, "listed": len(listed), "output": output} | origin
    sentences = [f"Scored {ranked.customers:,} customers, and listed {len(listed):,}."]
    if calls:
        figures, said = calls.outlook(ranked)
        fields, sentences = fields | figures, [*sentences, *said]
    if reference := file.days and file.days.reference:
        fields["as_of"] = reference.latest
    summary = " ".join([*sentences, *_remarks(model, file, ranked)])
    warnings = [*model.caveats, *ranked.notices, *(calls.notices if calls else [])]
    return CommandResult(fields, summary, warnings, table, links={"List": output} if output else {})


def _decided(
    file: ScoredFile, groups: Partitions, uri: str
) -> tuple[RankedFile, CallDecisions | None]:
    """The draw is recorded before the list is written, so no list's controls are ever unknown.
    If another `score` records one first, the customers are ranked again in the light of that."""
    policy = file.model.policy
    if not isinstance(policy, CallPolicy):
        return rank(file, groups, policy), None
    for _ in range(MOST_TRIES):
        calls = CallDecisions.of(file, policy, ContactHistory(file.options.contacts))
        calls.require_the_same_customers(groups)
        ranked = calls.drawn(rank(file, groups, calls.policy, calls.standing))
        if recorded := calls.recorded(ranked, uri):
            return ranked, recorded
    raise StorageError(f"Other commands keep writing to {calls.history}. Try again later.")


def _completed(ranked: RankedFile, file: ScoredFile, has_controls: bool) -> pd.DataFrame:
    """With the reasons and the window, and without the columns that only ranking needed."""
    listed, options, window = ranked.listed, file.options, ranked.window
    if not options.id:
        listed.insert(0, columns.ROW, listed.index + 1)
    if options.reasons and len(listed):
        listed = listed.join(file.reasons(listed.index))
    unwritten = [columns.KEY, columns.PERIOD, columns.ARM, columns.BARRED]
    unwritten += [] if has_controls else [columns.VALUE]
    if not listed.get(columns.ALREADY_CHURNED, pd.Series()).any():
        unwritten.append(columns.ALREADY_CHURNED)
    if file.period_error and file.period_column not in options.carry:
        unwritten.append(file.period_column or "")
    listed = listed.drop(columns=unwritten, errors="ignore")
    listed = listed[sorted(listed, key=lambda name: name == columns.WHY_NOT)]
    if window.source == columns.AS_OF and columns.AS_OF not in listed:
        listed[columns.AS_OF] = str(window)
    if has_controls or file.model.schema.label.horizons:
        listed[columns.WINDOW_END] = window.spell(window.end)
    return listed


def _remarks(model: Model, file: ScoredFile, ranked: RankedFile) -> list[str]:
    said = []
    if model.schema.other_classes:
        said.append("The probabilities assume that one of the classes of --classes is bought.")
    if file.options.exclude:
        said.append(f"{ranked.excluded:,} more are left off by --exclude.")
    if reference := file.days and file.days.reference:
        said.append(f"Dates are counted from {reference.latest}, by {reference.source}.")
    if file.options.reasons:
        said.append(CAUTION)
    return said
