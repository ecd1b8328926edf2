"""A past list, the model that wrote it, and what its customers did."""

from dataclasses import dataclass

from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.call_list import AS_WRITTEN, CallList, named_models
from churnflow.lists.columns import MODEL, PROBABILITY
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.history import ContactHistory
from churnflow.model.deployable import Model
from churnflow.monitoring.joined_list import JoinedList
from churnflow.monitoring.matching import of_its_period, require_its_label
from churnflow.monitoring.outcomes import id_counts, without_repeat_purchases
from churnflow.notices import Notice
from churnflow.options.monitor import OutcomeOptions
from churnflow.tasks import monitoring_of
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.opening import open_model

COUNTS = {
    "without_outcome": "customers of the list have no outcome",
    "not_listed": "outcomes are of customers who are not on the list",
    "offered": "customers got an offer, and were left out of the model's test",
}


@dataclass(frozen=True, eq=False)
class PastList:
    logged: LoggedModel
    followed: JoinedList
    notices: list[Notice]


def load_past_list(options: OutcomeOptions) -> PastList:
    raw = read_file(options.scores, AS_WRITTEN, [PROBABILITY])
    logged, notices = author_of(raw, options.model), []
    model, schema = logged.model, logged.model.schema
    if not named_models(raw):
        text = (
            f"{raw.name} does not name its model, so it is taken to be {options.model}'s. If the"
            " list is older than that version, give the one that wrote it, as models:/NAME/VERSION."
        )
        notices.append(Notice("model_unnamed", text))
    id, target = options.id or schema.id, options.target or schema.target
    if id is None:
        raise InputError("The model was trained without an id: name the column to join on in --id.")
    labelled = read_file(options.outcomes, options, [id, target])
    table = CustomerTable.of(labelled, id, schema.time, options, schema.period)
    listed = of_its_period(_one_list(raw, id, model, options), table, model)
    require_its_label(listed, table, model)

    history = ContactHistory(options.contacts)
    ongoing = [
        history.list_of(entry).spelled_like(table)
        for entry in history.entries
        if listed.window and entry.has_begun_by(listed.window) and entry.is_open_at(listed.window)
    ]
    followed = JoinedList.of(model, listed, table, options, ongoing)
    if schema.owned:
        followed = without_repeat_purchases(monitoring_of(model), followed)
    if followed.offered_elsewhere.any():
        text = f"By {history}, {followed.offered_elsewhere.sum():,} got an offer from another list."
        notices.append(Notice("history_used", text))
    return PastList(logged, followed, [*labelled.notes, *notices, *_count_notices(followed)])


def _one_list(raw: RawTable, id: str, model: Model, options: OutcomeOptions) -> CallList:
    *earlier, listed = CallList.read(raw, id, model.schema.time, model.schema.period, options)
    has_controls = any(each.held_out.any() for each in (*earlier, listed))
    if has_controls and (earlier or listed.keys[listed.keys != ""].has_duplicates):
        raise InputError(
            f"{raw.name} repeats an id or has several periods, so it is more than one campaign."
            " Monitor each list on its own, or pool them with `campaign --lists`."
        )
    return listed


def _count_notices(followed: JoinedList) -> list[Notice]:
    counts, texts, schema = id_counts(followed), dict(COUNTS), followed.schema
    if schema.owned or schema.other_classes:
        texts["without_outcome"] += " that the model could have offered them"
    if followed.held_out.any() and not followed.offered_elsewhere.any():
        del texts["offered"]  # as every campaign's do
    return [Notice(key, f"{counts[key]:,} {text}.") for key, text in texts.items() if counts[key]]


def author_of(listed: RawTable, given: str | None) -> LoggedModel:
    """The model that wrote the list. `given` is where the user says that it is."""
    uris = named_models(listed)
    named = min(uris, default=None)
    if len(uris) > 1:
        raise InputError(
            f"{listed.name} has rows by {len(uris)} models. Give each one's list on its own."
        )
    if named is None:
        if given is None:
            raise InputError(
                f"{listed.name} has no {MODEL!r} column. Give the model that wrote it in --model."
            )
        return open_model(given)
    try:
        logged = open_model(given or named)
    except InputError as error:
        if given:
            raise
        raise InputError(
            f"{listed.name} names the model that wrote it. {error} If it has moved, give --model."
        ) from error
    is_named = named in (logged.uri, f"models:/{logged.id}") or named.endswith(f"#{logged.digest}")
    if not is_named:
        raise InputError(
            f"{listed.name} was written by {named}, and --model {given} is another model. Leave"
            " --model out to judge the one that wrote it."
        )
    return logged
