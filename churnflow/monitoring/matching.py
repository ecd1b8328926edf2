"""Whether a table of outcomes is that of a list: of its period, and by its model's label."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np

from churnflow.errors import InputError
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import PROBABILITY
from churnflow.lists.customer_table import CustomerTable, positions_among
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.lists.window import Window
from churnflow.model.deployable import Model
from churnflow.schema.calendar import label_ends, stated_label
from churnflow.schema.columns import numbers_of
from churnflow.schema.dates import day_number
from churnflow.schema.label import LABEL_END, LONGEST_MONTH, SHORTEST_MONTH, Label

SAMPLE, FEWEST = 2000, 20
"""The most and the fewest rows of a period that are scored again."""

SAME_SCORES = 0.995
"""A correlation. It is not 1, as dates may have been counted from a slightly different day."""


def of_its_period(listed: CallList, table: CustomerTable, model: Model) -> CallList:
    """Give a list without a period the one whose features give its probabilities again."""
    if table.times is None or (listed.window and listed.window.is_period):
        return listed
    if not (table.time and all(map(table.raw.find, model.schema.features))):
        return listed
    alike = {start: _correlation(listed, table, start, model) for start in np.unique(table.times)}
    known = {start: figure for start, figure in alike.items() if not np.isnan(figure)}
    if not known:
        return listed
    start = max(known, key=lambda start: (round(known[start], 9), start))
    if known[start] >= SAME_SCORES:
        return replace(listed, window=Window(float(start), np.nan, table.time, table.is_dated))
    if listed.window and listed.window.among(np.unique(table.times)) is not None:
        return listed
    raise InputError(
        f"{listed.name} states no {table.time!r}, and no period of {table.name} has the customers"
        " as they were scored. Give the list's own period, or add that column to the list."
    )


def _correlation(listed: CallList, table: CustomerTable, start: float, model: Model) -> float:
    """Correlate the listed probabilities with those of the period's rows. NaN if unknown."""
    assert listed.raw is not None
    rows = np.flatnonzero((table.times == start) & table.keys.isin(listed.keys))[:SAMPLE]
    if len(rows) < FEWEST:
        return np.nan
    first = np.flatnonzero(~listed.keys.duplicated())
    places = first[positions_among(table.keys[rows], listed.keys[first])]
    with suppress(InputError, KeyError):
        again = model.predict(table.raw.take(rows).cells)[PROBABILITY]
        stated = numbers_of(listed.raw.take(places), PROBABILITY, AS_WRITTEN)
        if np.ptp(stated) and np.ptp(again):
            return float(np.corrcoef(again, stated)[0, 1])
    return np.nan


def require_its_label(listed: CallList, table: CustomerTable, model: Model) -> None:
    """Stop if the outcomes have another horizon or definition than the model's label."""
    own = listed.period_in(table)
    if not own.any():
        return  # joining says so
    raw, window, period, times = table.raw.take(own), listed.window, table.period, None
    if table.times is not None:
        times = table.times[own]
    elif window and window.is_period:
        period, times = model.schema.period, np.full(len(raw), window.start)
    label, stated = model.schema.label, stated_label(raw, period, times, table.options)
    if difference := label.difference(stated):
        raise InputError(
            f"The outcome in {table.name} {difference} as the model's is. Give outcomes by the"
            " model's own label, or train a model on this one."
        )
    require_a_closed_window(listed, table, label)


def require_a_closed_window(listed: CallList, table: CustomerTable, label: Label) -> None:
    """Stop if it is too early for the outcomes, unless the table says when its labels end."""
    window = listed.window
    # Of a list that has neither a period nor a horizon, the window is only a guess.
    if not (window and window.is_date and (window.is_period or label.horizons)):
        return
    end = label.window_end(window.start)
    if window.start <= day_number(date.today()) < end and not table.raw.find(LABEL_END):
        raise InputError(
            f"The window of {listed.name} is open until {window.spell(end)}, so {table.name} cannot"
            " have all who leave in it. Wait until then."
        )


def require_the_same_window(listed: CallList, table: CustomerTable) -> None:
    """Stop if the outcomes end on another day than the list's window.

    The controls were left alone for just that long, and the terms are for that window.
    """
    window, own = listed.window, listed.period_in(table)
    ends = label_ends(table.raw, table.times, table.options)
    if ends is None or window is None or not (window.is_period and own.any()):
        return
    slack = LONGEST_MONTH - SHORTEST_MONTH if window.is_date else 0
    if np.abs(ends[own] - window.end).min() > slack:
        raise InputError(
            f"The window of {listed.name} ends on {window.until}, and the outcomes in {table.name}"
            f" on {window.spell(ends[own].max())}. Give outcomes of the list's horizon, or state"
            " theirs in --horizon if you mean to measure over it."
        )
