"""A past list, the model that wrote it, and what its customers did."""

from dataclasses import dataclass

from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import MODEL, PROBABILITY
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.formats import named_models
from churnflow.lists.history import ContactHistory
from churnflow.lists.list_files import AS_WRITTEN, lists_in
from churnflow.model.deployable import Model
from churnflow.monitoring.joined_list import JoinedList
from churnflow.monitoring.matching import of_its_period, require_its_label
from churnflow.notices import Notice
from churnflow.options.monitor import OutcomeOptions
from churnflow.tasks import monitoring_of
from churnflow.tracking.folders import LoggedModel
from churnflow.tracking.opening import open_model
from churnflow.tracking.registry import versions_of
from churnflow.tracking.runs import Run

COUNTS = {
    "without_outcome": "customers of the list have no outcome",
    "not_listed": "outcomes are of customers who are not on the list",
    "offered": "customers got an offer, and were left out of the model's test",
}


@dataclass(frozen=True, eq=False)
class PastList:
    logged: LoggedModel
    joined: JoinedList
    notices: list[Notice]

    def registered_name(self, run: Run) -> str | None:
        """Return the registered model of which the list's is a version, if there is just one."""
        versions = versions_of(run.client, self.logged.id) if self.logged.id else []
        names = {version.name for version in versions}
        return str(names.pop()) if len(names) == 1 else None


def load_past_list(options: OutcomeOptions) -> PastList:
    """Read the list and the outcomes, check that they belong together, and join them."""
    raw = _read_list(options)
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
    joined = JoinedList(model, listed, table, options, ongoing)
    if joined.offered_elsewhere.any():
        text = f"By {history}, {joined.offered_elsewhere.sum():,} got an offer from another list."
        notices.append(Notice("history_used", text))
    return PastList(logged, joined, [*labelled.notes, *notices, *_count_notices(joined)])


def _read_list(options: OutcomeOptions) -> RawTable:
    try:
        return read_file(options.scores, AS_WRITTEN, [PROBABILITY])
    except InputError:
        # The list may have no probabilities because its task has none. Then that is the cause.
        raw = read_file(options.scores, AS_WRITTEN, [])
        if named_models(raw):
            monitoring_of(author_of(raw, options.model).model)
        raise


def _one_list(raw: RawTable, id: str, model: Model, options: OutcomeOptions) -> CallList:
    *earlier, listed = lists_in(raw, id, model.schema.period, options)
    has_controls = any(each.held_out.any() for each in (*earlier, listed))
    if has_controls and (earlier or listed.keys[listed.keys != ""].has_duplicates):
        raise InputError(
            f"{raw.name} repeats an id or has several periods, so it is more than one campaign."
            " Monitor each list on its own, or pool them with `campaign --lists`."
        )
    return listed


def _count_notices(joined: JoinedList) -> list[Notice]:
    counts, texts, schema = joined.counts, dict(COUNTS), joined.model.schema
    if schema.owned or schema.other_classes:
        texts["without_outcome"] += " that the model could have offered them"
    if joined.held_out.any() and not joined.offered_elsewhere.any():
        del texts["offered"]  # that the called of a campaign are left out is no news
    return [Notice(key, f"{counts[key]:,} {text}.") for key, text in texts.items() if counts[key]]


def author_of(listed: RawTable, given: str | None) -> LoggedModel:
    """Open the model that wrote the list. `given` is where the user says that it is."""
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
    # A folder's URI ends in its digest, by which it is known wherever it has moved.
    is_named = named in (logged.uri, f"models:/{logged.id}") or named.endswith(f"#{logged.digest}")
    if not is_named:
        raise InputError(
            f"{listed.name} was written by {named}, and --model {given} is another model. Leave"
            " --model out to judge the one that wrote it."
        )
    return logged
