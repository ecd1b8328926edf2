"""`contacts`: show the contact history, take a trial list out of it, or add an older list."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from churnflow.commands.past_list import author_of
from churnflow.commands.result import CommandResult
from churnflow.errors import InputError, StorageError
from churnflow.io.read import read_file
from churnflow.lists.columns import CALL, KEY
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.lists.list_files import AS_WRITTEN, lists_in
from churnflow.options.campaigns import ContactsOptions
from churnflow.options.source import Source
from churnflow.progress import Progress

COLUMNS = ["list", "period", "window_end", "called", "controls", "scored_on", "model"]


def contacts_command(options: ContactsOptions, progress: Progress) -> CommandResult:
    history, said = ContactHistory(options.contacts), []
    if history.is_off:
        raise InputError("`--contacts none` has no history to show. Name a folder or a URL.")
    if options.forget is not None:
        history.forget(options.forget)
        said.append(f"List {options.forget} is forgotten, so its customers may be called again.")
    for source in options.add:
        said.append(f"{source.name} is list {_add(source, history)}.")
    lists = pd.DataFrame([_described(entry, history) for entry in history.entries], columns=COLUMNS)
    said.append(f"Lists in {history}: {len(lists):,}.")
    shown = COLUMNS[:-1] if len(lists) else []
    return CommandResult({"lists": lists}, " ".join(said), [], lists, shown)


def _described(entry: Entry, history: ContactHistory) -> list[object]:
    listed, window = history.list_of(entry), entry.window
    arms = int(listed.called.sum()), int(listed.held_out.sum())
    return [
        entry.number,
        str(window),
        window.until,
        *arms,
        entry.scored_on.isoformat(),
        entry.model,
    ]


def _add(source: Source, history: ContactHistory) -> int:
    """Record a list that was written elsewhere or before the history. Return its number."""
    raw = read_file(source, AS_WRITTEN, [CALL])
    logged = author_of(raw, None)
    schema = logged.model.schema
    listed, *others = lists_in(raw, schema.id or raw.cells.columns[0], schema.period)
    if others or not (listed.held_out.any() and listed.terms and listed.window):
        raise InputError(f"{raw.name} is not one list with controls, as `score --control` writes.")
    window = listed.window
    if np.isnan(window.end):  # an older list does not state it
        window = replace(window, end=schema.label.window_end(window.start, is_date=window.is_date))
    drawn = listed.take(listed.in_an_arm & (listed.keys != ""))
    number, share = history.next_number, float(drawn.held_out.mean())
    entry = Entry(number, logged.uri, schema.target, date.today(), window, listed.terms, share, "")
    if not history.record(entry, drawn.rows.drop_duplicates(KEY)):
        raise StorageError(f"Another command has just written to {history}. Try again.")
    return number
