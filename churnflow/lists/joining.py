"""Which past lists bear on a table, and its rows' arms in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import CALL
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.lists.list_files import AS_WRITTEN, lists_in
from churnflow.notices import Notice
from churnflow.options.source import Sources
from churnflow.options.table_spec import TableSpec
from churnflow.schema.treatment import HELD_OUT, LISTED_ARM, OUTSIDE, TREATED, Treatment

LEAST_FOUND = 0.8
"""The share of a campaign's customers that a table of its outcomes has at least."""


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
    """Read the files of --lists, which must be about the table's customers."""
    lists = []
    for source in sources:
        raw = read_file(source, AS_WRITTEN, [table.id, CALL])
        lists += lists_in(raw, table.id, table.period, table.options)
    for listed in lists:
        _refuse_retyped_ids(listed, table)
        in_period = listed.period_in(table)
        if in_period.any() and not table.keys[in_period].isin(listed.keys).any():
            raise InputError(
                f"{listed.name} and {table.name} share no {table.id!r}. Give a list of these"
                " customers, with the ids written alike."
            )
    return lists


def _refuse_retyped_ids(listed: CallList, table: CustomerTable) -> None:
    """Stop if ids have lost their leading zeros, as those would count as having had no offer."""
    absent = listed.keys[listed.in_an_arm].difference(table.keys).difference([""])
    retyped = absent[absent.str.lstrip("0").isin(table.keys.str.lstrip("0"))]
    if len(retyped):
        raise InputError(
            f"{listed.name}: {len(retyped):,} ids, such as {retyped[0]!r}, differ from those of"
            f" {table.name} only in leading zeros. Give both as they were written, and not as a"
            " spreadsheet saved them."
        )


def recorded_lists(
    history: ContactHistory, table: CustomerTable, target: str, *, ongoing: bool = False
) -> list[CallList]:
    """Return the history's lists of the table's periods and customers.

    With `ongoing` they are all that made offers, also those whose window was still open when one of
    its periods began. Otherwise they are those that drew controls in it.
    """
    entries = history.entries if ongoing else history.with_controls
    if table.times is None:
        own = [entry for entry in entries if entry.target == target]
        by_entry = {entry: history.list_of(entry).spelled_like(table) for entry in own}
        return _last_campaign(by_entry, table, target)
    periods = np.unique(table.times)
    entries = [
        entry
        for entry in entries
        if entry.window.is_date == table.is_dated
        if entry.window.among(periods) is not None or (ongoing and any(entry.window.holds(periods)))
    ]
    # The target may have been renamed, and any offer bears on a period's outcomes.
    entries = [entry for entry in entries if entry.target == target] or entries
    lists = [history.list_of(entry).spelled_like(table) for entry in entries]
    return [listed for listed in lists if table.keys.isin(listed.keys).any()]


def _last_campaign(
    lists: Mapping[Entry, CallList], table: CustomerTable, target: str
) -> list[CallList]:
    """Return the lists of the campaign whose outcomes a table without periods has, if any.

    A table from before a campaign has all who were to be in it as stayers, and one from a later
    month lacks those who left. Where that does not tell, it is the last whose window has closed.
    """
    labels, fit = RawColumn(table.raw, target).codes, {}
    for entry, listed in lists.items():
        share = listed.keys.isin(table.keys).mean()
        if share >= LEAST_FOUND and len(np.unique(labels[table.keys.isin(listed.keys)])) > 1:
            fit[entry] = round(share, 2), not entry.is_recent, entry.number
    best = max(fit, key=fit.__getitem__, default=None)
    return [listed for entry, listed in lists.items() if best and entry.is_of(best.window)]


def _with_arms(table: CustomerTable, lists: Sequence[CallList], randomised: bool) -> RawTable:
    called, held_out = np.zeros((2, len(table.keys)), bool)
    notes = []
    for listed in lists:
        own = listed.period_in(table)
        absent = listed.keys[listed.in_an_arm].difference(table.keys[own])
        if own.any() and len(absent):
            text = f"{table.name} lacks {len(absent):,} customers of {listed.name}."
            notes.append(Notice("customers_absent", text))
        # An offer bears on every period in its window, but was drawn at random only in the first.
        window, times = listed.window, table.times
        if not randomised and times is not None and window and window.is_date == table.is_dated:
            own |= window.holds(times)
        own &= table.keys != ""
        called |= own & table.keys.isin(listed.keys[listed.called])
        held_out |= own & table.keys.isin(listed.keys[listed.held_out])
    both = (called & held_out).sum()
    if randomised and both:
        raise InputError(
            f"{both:,} customers are controls in one list and called in another, so the arms cannot"
            " be compared. Give only the list that was used."
        )
    if recorded := [listed.name for listed in lists if listed.raw is None]:
        *earlier, last = recorded
        more = f" and {len(earlier)} before it" if earlier else ""
        text = f"Who got an offer is taken from {last}{more}. `--contacts none` does without."
        notes.append(Notice("history_used", text))
    arms = np.select([called, held_out], [TREATED, HELD_OUT], OUTSIDE)
    cells = table.raw.cells.assign(**{LISTED_ARM: arms})
    return replace(table.raw, cells=cells, notes=(*table.raw.notes, *notes))
