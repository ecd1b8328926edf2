"""The steps of `score`: load the model, score and rank the file, decide the calls, and write."""

from dataclasses import replace
from datetime import date
from typing import Any

from churnflow.commands.output import list_output, own_ids
from churnflow.commands.result import CommandResult
from churnflow.commands.score.call_decisions import decide_calls, policy_for
from churnflow.commands.score.layout import as_written
from churnflow.commands.score.ranked_file import RankedFile, rank
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.errors import ChurnflowError, InputError
from churnflow.inspection.reasons import CAUTION
from churnflow.lists import columns
from churnflow.lists.history import ContactHistory
from churnflow.lists.partitions import Partitions
from churnflow.options.score import ScoreOptions
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.schema.label import CUTOFF
from churnflow.tracking.opening import open_model


def score_command(options: ScoreOptions, progress: Progress) -> CommandResult:
    progress.begin("Loading the model")
    logged = open_model(options.model)
    model = replace(logged.model, policy=policy_for(logged.model, options))
    options = options.model_copy(update={"id": options.id or model.schema.id})
    if (options.exclude or options.control) and not options.id:
        flag = "--exclude" if options.exclude else "--control"
        raise InputError(f"{flag} goes by id, and the model has none. Name the column in --id.")

    # The output is checked before any work, as it must not replace a list that is still needed.
    history = ContactHistory(options.contacts)
    carried = [*filter(None, [options.id, model.schema.time]), CUTOFF, *options.carry]
    destination = list_output(
        options, (options.data, options), options.exclude, carried, history.has_controls_of
    )

    file = ScoredFile(model, options, progress)
    partitions, policy = Partitions(file.scored(), bounded=bool(options.top)), model.call_policy
    calls = decide_calls(file, partitions, policy, logged.uri) if policy else None
    ranked = calls.ranked if calls else rank(file, partitions, model.policy)
    origin = {columns.MODEL: logged.uri, columns.SCORED_ON: date.today().isoformat()}
    try:
        listed = as_written(ranked, file).assign(**origin)
        table = listed.reset_index(drop=True)
        if options.id:  # a DataFrame or a database gets its ids back in their own type
            table[table.columns[0]] = own_ids(table.iloc[:, 0], options.data, options.id)
        progress.begin("Writing the list")
        output = destination.write([table if isinstance(options.output, Database) else listed])
    except ChurnflowError:
        if calls:
            calls.take_back()
        raise

    fields: dict[str, Any] = {"rows": partitions.rows, "excluded": ranked.excluded}
    fields |= {"customers": ranked.customers, "listed": len(listed), "output": output} | origin
    sentences = [f"Scored {ranked.customers:,} customers, and listed {len(listed):,}."]
    warnings = [*model.caveats, *ranked.notices]
    if calls:
        outlook = calls.outlook()
        fields |= outlook.figures
        sentences += outlook.sentences
        warnings += calls.notices
    if file.days:
        fields["as_of"] = file.days.reference.latest
    summary = " ".join([*sentences, *_remarks(file, ranked)])
    return CommandResult(fields, summary, warnings, table, links={"List": output} if output else {})


def _remarks(file: ScoredFile, ranked: RankedFile) -> list[str]:
    remarks = []
    if file.model.schema.other_classes:
        remarks.append("The probabilities assume that one of the classes of --classes is bought.")
    if file.options.exclude:
        remarks.append(f"{ranked.excluded:,} more are left off by --exclude.")
    if file.days:
        reference = file.days.reference
        remarks.append(f"Dates are counted from {reference.latest}, by {reference.source}.")
    if file.options.reasons:
        remarks.append(CAUTION)
    return remarks
