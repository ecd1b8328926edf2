"""The steps of `score`: load the model, score and rank the file, decide the calls, and write."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd

from churnflow.commands.output import list_output, own_ids
from churnflow.commands.result import CommandResult
from churnflow.commands.score.call_decisions import CallDecisions, policy_for
from churnflow.commands.score.ranked_file import RankedFile
from churnflow.commands.score.reasons import reasons_for
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.commands.unread_columns import refuse_unread_columns
from churnflow.curves import Curves
from churnflow.errors import ChurnflowError, InputError, StorageError, UnconfirmedWriteError
from churnflow.evaluation.workers import scoring_threads
from churnflow.inspection.reasons import CAUTION
from churnflow.io.headers import find
from churnflow.lists import columns
from churnflow.lists.history import ContactHistory
from churnflow.lists.partitions import Partitions
from churnflow.lists.window import horizon_in_words
from churnflow.model.deployable import Model
from churnflow.model.lifetimes import lifetime_limit
from churnflow.model.profile import typical_rows
from churnflow.options.score import ScoreOptions
from churnflow.options.source import Database
from churnflow.progress import Progress
from churnflow.schema.label import CUTOFF
from churnflow.tracking.opening import open_model

MOST_TRIES = 5

STILL_TO_COME = (
    *(columns.EXPECTED_LIFETIME, columns.LIFETIME_VALUE, columns.VALUE_AT_RISK),
    *(columns.EXPECTED_SPEND, columns.VALUE_IF_RETAINED),
)
"""What a model predicts of a customer on the assumption that they still are one."""


def score_command(
    options: ScoreOptions,
    progress: Progress,
    *,
    always_record: bool = False,
    gone: Collection[str] = (),
) -> CommandResult:
    """Write the list.

    With `always_record` it enters the contact history even without controls. `gone` are the keys
    of customers who have left since the table was taken, and so are not to be called.
    """
    progress.begin("Loading the model")
    logged = open_model(options.model)
    model = _as_asked(logged.model, options)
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
    parts = Partitions(file.scored(), bounded=bool(options.top))
    calls = _recorded_calls(file, parts, logged.uri, always_record)
    if calls and len(gone):
        calls.cancel(gone)
    if calls:
        ranked = calls.ranked
    else:
        ranked = RankedFile(file, parts, model.policy, None)
        _check_unread_columns(file, ranked)
    origin = {columns.MODEL: logged.uri, columns.SCORED_ON: date.today().isoformat()}
    is_writing = False
    try:
        ranked.listed = _without_leavers_values(ranked.listed, file)
        listed = _as_written(ranked, file).assign(**origin)
        table = listed.reset_index(drop=True)
        if options.id:  # a DataFrame or a database gets its ids back in their own type
            table[table.columns[0]] = own_ids(table.iloc[:, 0], options.data, options.id)
        progress.begin("Writing the list")
        written = table if isinstance(options.output, Database) else listed
        is_writing = True
        output = destination.write([written], scoring_threads(options))
    except BaseException as error:
        # An interruption of the writing does not say how far that got.
        if calls and calls.number and (isinstance(error, ChurnflowError) or not is_writing):
            _take_back_unless_sent(calls, error)
        raise

    customers = ranked.shortlist.customers
    fields: dict[str, Any] = {"rows": parts.rows, "excluded": ranked.excluded}
    fields |= {"customers": customers, "listed": len(listed), "output": output} | origin
    sentences = [f"Scored {customers:,} customers, and listed {len(listed):,}."]
    fields["horizon_days"] = file.horizon_days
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


def _as_asked(model: Model, options: ScoreOptions) -> Model:
    """Return the model on the terms, and over the horizon, that `score` was given."""
    ensemble = replace(model.ensemble, schema=model.schema.looking_ahead(options.horizon))
    if ensemble.schema.durations != model.schema.durations and options.horizon:
        # The cut was chosen for the risks within another horizon.
        model = replace(model, policy=model.policy.recalibrated())
    return replace(model, ensemble=ensemble, policy=policy_for(model, options))


def _recorded_calls(
    file: ScoredFile, parts: Partitions, model_uri: str, always_record: bool
) -> CallDecisions | None:
    """Decide the calls, if the list has any, and record its controls.

    That comes before the list is written, so no list's controls are ever unknown. If another
    `score` records a list first, all is decided again in the light of that one.
    """
    if file.model.call_policy is None:
        return None
    for attempt in range(MOST_TRIES):
        calls = CallDecisions(file, parts, file.model.call_policy, always_record)
        if attempt == 0:
            _check_unread_columns(file, calls.ranked)
        if calls.record(model_uri):
            return calls
    raise StorageError(f"Other commands keep writing to {calls.history}. Try again later.")


def _take_back_unless_sent(calls: CallDecisions, error: BaseException) -> None:
    """Take a failed list out of the history, or else stop and say why it is still there."""
    failure, forget = str(error).rstrip("."), f"`churnflow contacts --forget {calls.number}`"
    if isinstance(error, UnconfirmedWriteError):
        raise UnconfirmedWriteError(
            f"{failure}. The list may have arrived, so its controls stay protected. Run the command"
            f" again, or if the list is not there and not wanted, take it out with {forget}."
        ) from None
    try:
        calls.take_back()
    except StorageError:  # the history may be on the server that failed
        raise StorageError(
            f"{failure or 'Interrupted'}. The list was not written, but is still in"
            f" {calls.history}. Run the command again, or take it out with {forget}."
        ) from None


def _check_unread_columns(file: ScoredFile, ranked: RankedFile) -> None:
    """It follows the scoring, so that a database, whose rows are kept by then, is asked once."""
    has_repeats = any(notice.code == "repeated_ids" for notice in ranked.notices)
    repeated_id = file.options.id if has_repeats and not file.window.is_period else None
    refuse_unread_columns(file.model, file.options, ranked.listed.index, repeated_id)


def _without_leavers_values(listed: pd.DataFrame, file: ScoredFile) -> pd.DataFrame:
    """Blank what those who have left would be worth had they stayed, and so rank them last."""
    predicted = [name for name in STILL_TO_COME if name in listed]
    predicted = [name for name in predicted if not find(name, file.options.carry)]
    if not (predicted and listed.get(columns.ALREADY_CHURNED, pd.Series()).any()):
        return listed
    listed = listed.sort_values(columns.ALREADY_CHURNED, kind="stable")
    listed.loc[listed[columns.ALREADY_CHURNED], [*predicted, columns.EXPECTED_PROFIT]] = None
    return listed.assign(**{columns.RANK: range(1, len(listed) + 1)})


def _as_written(ranked: RankedFile, file: ScoredFile) -> pd.DataFrame:
    """Add the reasons and the window, and drop the columns that only ranking needed."""
    listed, options, window = ranked.listed, file.options, ranked.window
    has_controls = ranked.shortlist.policy.holds_out
    if not options.id:
        listed.insert(0, columns.ROW, listed.index + 1)
    if options.reasons and len(listed):
        listed = listed.join(reasons_for(file, listed))
    unwritten = [columns.KEY, columns.PERIOD, columns.ARM, columns.BARRED]
    if not has_controls:  # readers take the value for the mark of an arm
        unwritten.append(columns.VALUE)
    if not listed.get(columns.ALREADY_CHURNED, pd.Series()).any():
        unwritten.append(columns.ALREADY_CHURNED)
    if file.period_error and file.period_column not in options.carry:
        unwritten.append(file.period_column or "")
    listed = listed.drop(columns=unwritten, errors="ignore")
    if columns.WHY_NOT in listed:
        listed[columns.WHY_NOT] = listed.pop(columns.WHY_NOT)
    if window.source == columns.AS_OF and columns.AS_OF not in listed:
        listed[columns.AS_OF] = str(window)
    if file.horizon_days:
        listed[columns.HORIZON_DAYS] = file.horizon_days
    if has_controls or file.model.schema.label.horizons:
        listed[columns.WINDOW_END] = window.until
    return listed


def _remarks(file: ScoredFile, ranked: RankedFile) -> list[str]:
    remarks = [_meaning(file, ranked)]
    if file.model.schema.other_classes:
        remarks.append("The probabilities assume that one of the classes of --classes is bought.")
    listed = ranked.listed
    if columns.DURATION_SO_FAR in listed and not ranked.shortlist.barred:
        remarks.append(
            f"No row says that {file.model.schema.target} = {file.model.schema.labels[1]}, so all"
            " are taken to be customers still."
        )
    if file.options.exclude:
        remarks.append(f"{ranked.excluded:,} more are left off by --exclude.")
    if file.days:
        reference = file.days.reference
        remarks.append(f"Dates are counted from {reference.latest}, by {reference.source}.")
    if file.options.reasons:
        remarks.append(CAUTION)
    return remarks


def _meaning(file: ScoredFile, ranked: RankedFile) -> str:
    """Say what the list predicts, and for when."""
    schema, policy = file.model.schema, file.model.call_policy
    outcome = f"{schema.target} = {schema.labels[1]}" if policy else schema.target
    if durations := schema.durations:
        limit = lifetime_limit(
            Curves.of(file.model.ensemble.scores(typical_rows(file.model.profiles, 1)))
        )
        return (
            f"The list predicts {outcome} within {durations.spell(durations.span)}, and the"
            f" lifetime still to come within {durations.spell(limit)}."
        )
    if file.horizon_days:
        return f"The list predicts {outcome} within {file.horizon_days} days of {ranked.window}."
    if periods := horizon_in_words(schema.label, schema.period):
        return f"The list predicts {outcome} within {periods}."
    return f"The list predicts {outcome}, as far ahead as the training table's outcomes looked."
