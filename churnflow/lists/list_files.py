"""Reading a list that `score` wrote, and that agents or a spreadsheet may have changed since."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.lists import columns, formats
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ARM, CALL, CONTROL, EFFECT, KEY, PROBABILITY, VALUE
from churnflow.lists.window import Window
from churnflow.options.files import FileOptions
from churnflow.schema.classes import class_position
from churnflow.schema.columns import Column, numbers_of, times_of
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.label import CUTOFF
from churnflow.schema.treatment import HELD_OUT, NO_YES, OUTSIDE, TREATED, marked
from churnflow.terms import COSTS, TERMS, Terms

AS_WRITTEN = FileOptions()
"""A command's options about separators and sheets are for its other file, not for a list."""

MOST_SCORED_TWICE = 0.1


def lists_in(
    raw: RawTable, id: str, period: Column | None, options: FileOptions = AS_WRITTEN
) -> list[CallList]:
    """Return a list for each period that `raw` has, the latest last.

    `period` is the period column as a model or another table reads it. Of the `options`, only the
    order of day and month counts, since a spreadsheet may have saved the list.
    """
    options, time = FileOptions(date_order=options.date_order), period.name if period else None
    source = next((name for name in (time, CUTOFF, *columns.DAYS) if name and raw.find(name)), None)
    if source is None or RawColumn(raw, source).blank.all():
        return [_one_list(raw, id, None)]
    if source in columns.DAYS:
        day, end = (_latest_day(raw, name, options) for name in (source, columns.WINDOW_END))
        return [_one_list(raw, id, None if np.isnan(day) else Window(day, end, source))]
    column, times = times_of(raw, source, options, period if source == time else None)
    # `score` lists a row without a period among those of the latest.
    times = np.nan_to_num(times, nan=float(np.nanmax(times)))
    lists = []
    for start in np.unique(times).tolist():
        part = raw.take(times == start)
        end = _latest_day(part, columns.WINDOW_END, options)
        lists.append(_one_list(part, id, Window(start, end, source, column.kind == "date")))
    return lists


def deleted_rows(listed: CallList) -> int:
    """Count the ranks that are missing above the last customer in an arm."""
    if listed.raw is None or not listed.raw.find(columns.RANK):
        return 0
    ranks = np.nan_to_num(numbers_of(listed.raw, columns.RANK, AS_WRITTEN))
    last = ranks[listed.in_an_arm].max()
    return max(int(last - (ranks <= last).sum()), 0)


def _one_list(raw: RawTable, id: str, window: Window | None) -> CallList:
    rows = pd.DataFrame({KEY: id_keys(ids_of(raw, id))})
    _refuse_stacked(raw, rows[KEY])
    if not formats.has_controls(raw):
        rows[ARM] = np.where(_maybe_called(raw), TREATED, OUTSIDE)
        return CallList(raw.name, rows, window, None, raw)
    held_out = marked(raw, CONTROL)
    # Agents may untick those whom they did not reach, which would spoil the comparison. So the
    # arms are told by the value, which only the rows of the two arms state.
    if raw.find(VALUE):
        is_drawn = ~np.isnan(numbers_of(raw, VALUE, AS_WRITTEN))
    else:
        is_drawn = held_out | marked(raw, CALL)
    rows[ARM] = np.select([is_drawn & held_out, is_drawn], [HELD_OUT, TREATED], OUTSIDE)
    drawn = raw.take(is_drawn)
    for name in filter(raw.find, (VALUE, PROBABILITY, EFFECT)):
        rows.loc[is_drawn, name] = _required_numbers(drawn, name)
    return CallList(raw.name, rows, window, _stated_terms(drawn), raw)


def _refuse_stacked(raw: RawTable, keys: pd.Series) -> None:
    """`score` lists a customer once, so whoever has two probabilities is from two lists."""
    if not (raw.find(PROBABILITY) and raw.find(columns.RANK)):
        return
    scores = pd.Series(RawColumn(raw, PROBABILITY).codes)[keys != ""].groupby(keys).nunique()
    if (scores > 1).mean() > MOST_SCORED_TWICE:
        raise InputError(
            f"{raw.name} holds several lists, as {(scores > 1).sum():,} customers have more than"
            " one probability in it, and no period tells them apart. Give one list."
        )


def _maybe_called(raw: RawTable) -> Mask:
    """Mark all but a plain no or a blank, since agents write their notes over the column."""
    if not raw.find(CALL):
        return np.zeros(len(raw), bool)
    cells = RawColumn(raw, CALL)
    is_no = [class_position(text, NO_YES) in (0, -1) for text in cells.texts.to_pylist()]
    return np.asarray(~np.array(is_no)[cells.codes])


def _stated_terms(drawn: RawTable) -> Terms | None:
    if not len(drawn) or not drawn.find(VALUE):
        return None
    stated: dict[str, Any] = {
        name: float(np.median(_required_numbers(drawn, column)))
        for name, column in columns.TERM_COLUMNS.items()
        if drawn.find(column)
    }
    if np.ptp(_required_numbers(drawn, VALUE)):  # each customer has a value of their own
        stated["value"] = VALUE
    terms = Terms(assumed=COSTS).overridden(stated)
    if "acceptance" not in stated:
        terms = terms.overridden({"acceptance": formats.implied_acceptance(drawn, terms)})
    if not drawn.find(columns.PLACEHOLDERS):
        return terms
    assumed = RawColumn(drawn, columns.PLACEHOLDERS).texts[0].as_py().split()
    return replace(terms, assumed=tuple(name for name in TERMS if name in assumed))


def _latest_day(raw: RawTable, name: str, options: FileOptions) -> float:
    """Return NaN if the column is absent or unclear, as a list is of use without its days."""
    try:
        return float(pd.Series(times_of(raw, name, options)[1]).max())
    except InputError:
        return np.nan


def _required_numbers(raw: RawTable, name: str) -> Floats:
    numbers = numbers_of(raw, name, AS_WRITTEN)
    blank = np.isnan(numbers)
    if blank.any():
        raise InputError(
            f"{raw.name}, {raw.place(int(blank.argmax()))}: {name!r} is blank. Give the list as"
            " `score` wrote it."
        )
    return numbers
