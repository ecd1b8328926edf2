"""A past list, the model that wrote it, and what its customers did."""

from churnflow.data.lists import deleted_from_arms
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.model.listing import MODEL, SCORED_ON
from churnflow.monitoring.followed import FollowedList
from churnflow.monitoring.outcomes import id_counts, without_repeat_purchases
from churnflow.options.files import FileOptions
from churnflow.options.registry import OutcomeOptions
from churnflow.tracking.folders import LoggedModel, open_model

NOTES = {
    "without_outcome": "customers of the list have no outcome",
    "not_listed": "outcomes are of customers who are not on the list",
    "offered": "customers got an offer, and were left out of the model's test",
}


def follow_list(options: OutcomeOptions) -> tuple[LoggedModel, FollowedList, list[str]]:
    """The third is the warnings."""
    listed = read_file(options.scores, FileOptions(), ["probability"])
    logged, warnings = _author(listed, options.model)
    schema = logged.model.schema
    id, target = options.id or schema.id, options.target or schema.target
    if id is None:
        raise InputError("The model was trained without an id: name the column to join on in --id.")
    labelled = read_file(options.outcomes, options, [id, target])
    followed = FollowedList.of(schema, listed, labelled, id, options)
    if schema.owned:
        followed = without_repeat_purchases(logged.model.task.untreated, followed)
    counts, notes = id_counts(followed), dict(NOTES)
    if schema.owned or schema.other_classes:
        notes["without_outcome"] += " that the model could have offered them"
    warnings += [f"{counts[key]:,} {note}." for key, note in notes.items() if counts[key]]
    if reached := int((followed.held_out & followed.offered).sum()):
        warnings.append(f"{reached:,} controls got an offer, so its effect is understated.")
    if deleted := deleted_from_arms(listed):
        warnings.append(
            f"The ranks show that {deleted:,} rows were deleted from the list. If that depended on"
            " the campaign, such as on who was reached, the effect is biased. Give the whole list."
        )
    return logged, followed, warnings


def _author(listed: RawTable, given: str | None) -> tuple[LoggedModel, list[str]]:
    """The model that wrote the list, and a warning if that has to be taken on trust."""
    named = _named_model(listed)
    if named is None:
        if given is None:
            raise InputError(
                f"{listed.name} has no {MODEL!r} column. Give the model that wrote it in --model."
            )
        logged = open_model(given)
        return logged, [
            f"{listed.name} does not name its model, so it is taken to be {given}'s. If the list is"
            " older than that version, give the version that wrote it, as models:/NAME/VERSION."
        ]
    try:
        logged = open_model(given or named)
    except InputError as error:
        if given:
            raise
        raise InputError(
            f"{listed.name} names the model that wrote it. {error} If it has moved, give --model."
        ) from error
    if named not in (logged.uri, f"models:/{logged.id}") and not named.endswith(
        f"#{logged.digest}"
    ):
        raise InputError(
            f"{listed.name} was written by {named}, and --model {given} is another model. Leave"
            " --model out to judge the one that wrote it."
        )
    return logged, []


def _named_model(listed: RawTable) -> str | None:
    """An older list may have a column of that name by chance, such as a phone's model."""
    if not listed.find(MODEL):
        return None
    cells = RawColumn(listed, MODEL)
    uris = set(cells.texts.filter(~cells.blank).to_pylist())
    if not listed.find(SCORED_ON) and not all(":/" in uri for uri in uris):
        return None
    if len(uris) > 1:
        raise InputError(
            f"{listed.name} has rows by {len(uris)} models. Monitor each model's list on its own."
        )
    return next(iter(uris), None)
