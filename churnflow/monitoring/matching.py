"""Whether a table of outcomes is that of a list: of its period, and by its model's label."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np

from churnflow.errors import InputError
from churnflow.lists.call_list import AS_WRITTEN, CallList
from churnflow.lists.columns import PROBABILITY
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.window import Window, day_number
from churnflow.model.deployable import Model
from churnflow.schema.columns import numbers_of
from churnflow.schema.label import LABEL_END, Label
from churnflow.schema.periods import stated_label

SAMPLE, FEWEST = 2000, 20

SAME_SCORES = 0.995
"""A correlation. It is not 1, as dates may have been counted from a slightly different day."""


def of_its_period(listed: CallList, table: CustomerTable, model: Model) -> CallList:
    """A list that states no period is of the one whose features give its probabilities again."""
    if table.times is None or (listed.window and listed.window.is_period):
        return listed
    if not (table.time and all(map(table.raw.find, model.schema.features))):
        return listed
    alike = {start: _likeness(listed, table, start, model) for start in np.unique(table.times)}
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


def _likeness(listed: CallList, table: CustomerTable, start: float, model: Model) -> float:
    """NaN where that cannot be told."""
    assert listed.raw is not None
    rows = np.flatnonzero((table.times == start) & table.keys.isin(listed.keys))[:SAMPLE]
    if len(rows) < FEWEST:
        return np.nan
    first = np.flatnonzero(~listed.keys.duplicated())
    places = first[listed.keys[first].get_indexer(table.keys[rows])]
    with suppress(InputError, KeyError):
        again = model.predict(table.raw.take(rows).cells)[PROBABILITY]
        stated = numbers_of(listed.raw.take(places), PROBABILITY, AS_WRITTEN)
        if np.ptp(stated) and np.ptp(again):
            return float(np.corrcoef(again, stated)[0, 1])
    return np.nan


def require_its_label(listed: CallList, table: CustomerTable, model: Model) -> None:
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
    """A table that says when its labels end is taken at its word. Of a list that has neither a
    period nor a horizon, nothing is known."""
    window = listed.window
    if not (window and window.is_date and (window.is_period or label.horizons)):
        return
    end = label.window_end(window.start)
    if window.start <= day_number(date.today()) < end and not table.raw.find(LABEL_END):
        raise InputError(
            f"The window of {listed.name} is open until {window.spell(end)}, so {table.name} cannot"
            " have all who leave in it. Wait until then."
        )
