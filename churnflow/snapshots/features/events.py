"""Features of a table of events, and of a table with one row a customer."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Array, Floats
from churnflow.feature_names import Feature
from churnflow.snapshots.features.levels import Level
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows, Timeline, change, days_of, numbers_of, pick, ratio

COUNT_WINDOWS = (7, 30, 90, 365)
SHORT_WINDOWS = (30, 90)
AMOUNT_NAME = re.compile(r"(?i)amount|value|sales|revenue|spend|total|paid|price|charge")

Features: TypeAlias = Iterator[tuple[Feature, Array | pd.Series]]
"""Each feature with its value in each row: an array if computed, and a Series if copied."""


def customer_features(table: Table, batch: pa.Table, rows: Rows) -> Features:
    """The columns as they stand, under their own names. A date is blank until it has come."""
    found = pc.index_in(pa.array(rows.customer, pa.int32()), batch["customer"].combine_chunks())
    positions = found.fill_null(-1).to_numpy()
    for field in table.of_kind("category"):
        yield Feature("", field.name), field.texts.at(batch[field.column], positions)
    for field in table.of_kind("number"):
        yield Feature("", field.name), pd.Series(pick(numbers_of(batch, field.column), positions))
    for field in table.of_kind("date"):
        since = rows.cutoff - pick(days_of(batch, field.column), positions)
        yield Feature("", field.name, "days_since"), np.where(since > 0, since, np.nan)


def event_features(table: Table, levels: list[Level], batch: pa.Table, rows: Rows) -> Features:
    events, of = Timeline.of(batch, rows), partial(Feature, table.name)
    yield of("", "days_since_last"), events.since_last
    yield of("", "days_since_first"), events.since_first
    for days in (None, *COUNT_WINDOWS):
        yield of("", "count", days), events.count(days)
    for days in SHORT_WINDOWS:
        yield of("", "count_trend", days), _trend(events, events.count(days), events.count(), days)
    for field in table.of_kind("number"):
        yield from _amounts(partial(of, field.name), events, numbers_of(batch, field.column))
    for field in table.of_kind("date"):
        # A row's other date, such as the day a ticket was closed, is hidden until it has come.
        come = events.postponed_to(days_of(batch, field.column))
        yield of(field.name, "days_since"), come.since_last
        yield of(field.name, "count_without"), events.count() - come.count()
    for field in table.of_kind("category"):
        yield of(field.name, "latest"), field.texts.at(batch[field.column], events.last)
    yield from _by_level(table, levels, batch, events)
    for field in (*table.of_kind("category"), *table.of_kind("id")):
        codes = batch[field.column]
        known = events.where(codes.is_valid().to_numpy())
        days_to_repeat = known.days_to_repeat(codes.drop_null().to_numpy())
        for days in SHORT_WINDOWS:
            yield of(field.name, "distinct", days), known.distinct(days_to_repeat, days)


def _amounts(of: partial[Feature], events: Timeline, values: Floats) -> Features:
    known = ~np.isnan(values)
    if not known.all():
        events, values = events.where(known), values[known]
    total = events.total(values)
    yield of("latest"), pick(values, events.last)
    yield of("max"), events.reduce(np.maximum, values)
    yield of("mean"), ratio(total, events.count())
    yield of("sum", 365), events.total(values, 365)
    for days in SHORT_WINDOWS:
        recent = events.total(values, days)
        yield of("sum", days), recent
        yield of("mean", days), ratio(recent, events.count(days))
        yield of("sum_trend", days), _trend(events, recent, total, days)


def _trend(events: Timeline, recent: Array, total: Array, days: int) -> Floats:
    """The last `days` against as many of the customer's own earlier days, if there are any."""
    age = events.since_first
    earlier_days = np.where(age > days, np.maximum(age - days, days), np.nan)
    # Rounding keeps the error of a subtraction from passing for an earlier amount.
    return change(recent, np.round(total - recent, 8) * days / earlier_days)


def _by_level(table: Table, levels: list[Level], batch: pa.Table, events: Timeline) -> Features:
    """The recency, count and amount of the events that have each level."""
    # Only the number that looks most like an amount is added up, to keep the columns few.
    numbers = sorted(table.of_kind("number"), key=lambda field: not AMOUNT_NAME.search(field.name))
    amounts = {field.name: np.nan_to_num(numbers_of(batch, field.column)) for field in numbers[:1]}
    fields = {level.field for level in levels}
    codes = {field: batch[field.column].fill_null(0).to_numpy() for field in fields}
    for field, key in levels:
        spellings = field.texts.keys.index[field.texts.keys == key]
        positions = np.flatnonzero(np.isin(codes[field], spellings))
        word = re.sub(r"[\W_]+", "_", key).strip("_")[:20] or "other"
        own, of = events.where(positions), partial(Feature, table.name, field.name, level=word)
        yield of("days_since_last"), own.since_last
        for days in COUNT_WINDOWS[1:]:
            yield of("count", days), own.count(days)
        for name, values in amounts.items():
            yield of(window=90, level=f"{word}_{name}"), own.total(values[positions], 90)
