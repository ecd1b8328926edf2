"""Which past lists bear on a table, and its rows' arms in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.call_list import AS_WRITTEN, CallList
from churnflow.lists.columns import CALL
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.notices import Notice
from churnflow.options.source import Sources
from churnflow.options.table_spec import TableSpec
from churnflow.schema.treatment import HELD_OUT, LISTED_ARM, OUTSIDE, TREATED, Treatment

LEAST_FOUND = 0.8


def with_lists(
    raw: RawTable,
    options: TableSpec,
    *,
    id: str | None,
    time: str | None,
    target: str,
    offers: Treatment | None,
) -> RawTable:
    """The table with each row's arm in LISTED_ARM, if any list bears on it.

    `offers` is what the user or a model says of who got one. A column of the table's own that
    says so goes before the contact history.
    """
    randomised, has_column = bool(offers and offers.randomised), offers and raw.find(offers.column)
    if options.lists and not (id and raw.find(id)):
        raise InputError("--lists are joined by id. Name the column in --id.")
    if options.lists and has_column and randomised:
        raise InputError(
            f"{raw.name} says in {has_column!r} who got the offer, and so do --lists. Give one."
        )
    history = ContactHistory(options.contacts)
    if not options.lists and (has_column or not (id and raw.find(id) and history.entries)):
        return raw
    assert id is not None
    table = CustomerTable.of(raw, id, time, options)
    lists = given_lists(options.lists, table)
    if not (randomised and lists):
        lists += recorded_lists(history, table, target, ongoing=not randomised)
    return _with_arms(table, lists, randomised) if lists else raw


def given_lists(sources: Sources, table: CustomerTable) -> list[CallList]:
    files = (read_file(source, AS_WRITTEN, [table.id, CALL]) for source in sources)
    lists = [
        each
        for raw in files
        for each in CallList.read(raw, table.id, table.time, table.period, table.options)
    ]
    for listed in lists:
        table.refuse_retyped(listed.keys[listed.called | listed.held_out], listed.name)
        own = listed.period_in(table)
        if own.any() and not table.keys[own].isin(listed.keys).any():
            raise InputError(
                f"{listed.name} and {table.name} share no {table.id!r}. Give a list of these"
                " customers, with the ids written alike."
            )
    return lists


def recorded_lists(
    history: ContactHistory, table: CustomerTable, target: str, *, ongoing: bool = False
) -> list[CallList]:
    """Those of the table's periods. If `ongoing`, also those whose window was open in one."""
    entries = history.entries
    if table.times is not None:
        periods = np.unique(table.times)
        entries = [
            entry
            for entry in entries
            if entry.window.is_date == table.is_dated
            and (
                entry.window.among(periods) is not None
                or (ongoing and entry.window.holds(periods).any())
            )
        ]
    own = [entry for entry in entries if entry.target == target]
    # Any offer bears on a period's outcomes, but without periods only the target is a link.
    entries = own if own or table.times is None else entries
    lists = {entry: history.list_of(entry).spelled_like(table) for entry in entries}
    if table.times is None:
        return _campaign_before(table, target, lists)
    return [each for each in lists.values() if table.keys.isin(each.keys).any()]


def _campaign_before(
    table: CustomerTable, target: str, lists: Mapping[Entry, CallList]
) -> list[CallList]:
    """The one that a table without periods has the outcomes of, if any.

    A table from before a campaign has all who were to be in it as stayers, and one from a later
    month lacks those who left. Where that does not tell, it is the last to have had its time.
    """
    labels, found = RawColumn(table.raw, target).codes, {}
    for entry, listed in lists.items():
        share = listed.keys.isin(table.keys).mean()
        if share >= LEAST_FOUND and len(np.unique(labels[table.keys.isin(listed.keys)])) > 1:
            found[entry] = round(share, 2), not entry.is_recent, entry.number
    if not found:
        return []
    best = max(found, key=found.__getitem__)
    return [listed for entry, listed in lists.items() if entry.is_of(best.window)]


def _with_arms(table: CustomerTable, lists: Sequence[CallList], randomised: bool) -> RawTable:
    """An offer bears on every period in its window, but was drawn at random only in the first."""
    called, held_out = np.zeros((2, len(table.keys)), bool)
    notes = []
    for listed in lists:
        own = listed.period_in(table)
        absent = listed.keys[listed.called | listed.held_out].difference(table.keys[own])
        if own.any() and len(absent):
            text = f"{table.name} lacks {len(absent):,} customers of {listed.name}."
            notes.append(Notice("customers_absent", text))
        if not randomised:
            own |= listed.during(table)
        own &= table.keys != ""
        called |= own & table.keys.isin(listed.keys[listed.called])
        held_out |= own & table.keys.isin(listed.keys[listed.held_out])
    if randomised and (both := int((called & held_out).sum())):
        raise InputError(
            f"{both:,} customers are controls in one list and called in another, so the arms cannot"
            " be compared. Give only the list that was used."
        )
    if recorded := [listed.name for listed in lists if listed.raw is None]:
        last, more = recorded[-1], f" and {len(recorded) - 1} before it" if recorded[1:] else ""
        text = f"Who got an offer is taken from {last}{more}. `--contacts none` does without."
        notes.append(Notice("history_used", text))
    arms = np.select([called, held_out], [TREATED, HELD_OUT], OUTSIDE)
    cells = table.raw.cells.assign(**{LISTED_ARM: arms})
    return replace(table.raw, cells=cells, notes=(*table.raw.notes, *notes))
