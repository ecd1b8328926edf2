"""Features of a table of events, and of a table with one row a customer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Array, Floats
from churnflow.snapshots.tables.store import Field
from churnflow.snapshots.timeline import Rows, Timeline, change, pick, ratio

COUNT_WINDOWS = (7, 30, 90, 365)
SHORT_WINDOWS = (30, 90)
AMOUNT_NAME = re.compile(r"(?i)amount|value|sales|revenue|spend|total|paid|price|charge")

Named = Iterator[tuple[str, Array | pd.Series]]


@dataclass(frozen=True)
class Chosen:
    """The columns of one table that features are made of."""

    name: str
    numbers: Sequence[Field]
    dates: Sequence[Field]
    categories: Sequence[Field]
    levels: Sequence[tuple[Field, str]] = ()
    ids: Sequence[Field] = ()


def numbers_of(batch: pa.Table, column: str) -> Floats:
    return np.asarray(batch[column].to_numpy(), dtype=np.float64)


def days_of(batch: pa.Table, column: str) -> Floats:
    return np.floor(numbers_of(batch, column))


def timeline_of(batch: pa.Table, rows: Rows) -> Timeline:
    return Timeline(
        batch["customer"].to_numpy().astype(np.int64), days_of(batch, "time").astype(np.int64), rows
    )


def customer_features(chosen: Chosen, batch: pa.Table, rows: Rows) -> Named:
    """The columns as they stand, under their own names. A date is blank until it has come."""
    found = pc.index_in(pa.array(rows.customer, pa.int32()), batch["customer"].combine_chunks())
    positions = found.fill_null(-1).to_numpy()
    for field in chosen.categories:
        yield field.name, field.texts.at(batch[field.column], positions)
    for field in chosen.numbers:
        yield field.name, pd.Series(pick(numbers_of(batch, field.column), positions))
    for field in chosen.dates:
        since = rows.cutoff - pick(days_of(batch, field.column), positions)
        yield f"days_since_{field.name}", np.where(since > 0, since, np.nan)


def event_features(chosen: Chosen, batch: pa.Table, rows: Rows) -> Named:
    events = timeline_of(batch, rows)
    yield from prefixed(chosen.name, _activity(events))
    for field in chosen.numbers:
        values = numbers_of(batch, field.column)
        yield from prefixed(f"{chosen.name}_{field.name}", _amounts(events, values))
    for field in chosen.dates:
        come = events.at(days_of(batch, field.column))
        yield f"{chosen.name}_days_since_{field.name}", come.since_last
        yield f"{chosen.name}_count_without_{field.name}", events.count() - come.count()
    for field in chosen.categories:
        yield f"{chosen.name}_{field.name}_latest", field.texts.at(batch[field.column], events.last)
    yield from _by_level(chosen, batch, events)
    for field in (*chosen.categories, *chosen.ids):
        yield from prefixed(f"{chosen.name}_{field.name}", _variety(events, batch[field.column]))


def prefixed(prefix: str, features: Named) -> Named:
    return ((f"{prefix}_{name}", values) for name, values in features)


def _activity(events: Timeline) -> Named:
    yield "days_since_last", events.since_last
    yield "days_since_first", events.since_first
    yield "count", events.count()
    for days in COUNT_WINDOWS:
        yield f"count_last_{days}_days", events.count(days)
    for days in SHORT_WINDOWS:
        yield f"count_trend_{days}_days", _trend(events, events.count(days), events.count(), days)


def _amounts(events: Timeline, values: Floats) -> Named:
    known = ~np.isnan(values)
    if not known.all():
        events, values = events.where(known), values[known]
    total = events.total(values)
    yield "latest", pick(values, events.last)
    yield "max", events.reduce(np.maximum, values, None, np.nan)
    yield "mean", ratio(total, events.count())
    yield "sum_last_365_days", events.total(values, 365)
    for days in SHORT_WINDOWS:
        recent = events.total(values, days)
        yield f"sum_last_{days}_days", recent
        yield f"mean_last_{days}_days", ratio(recent, events.count(days))
        yield f"sum_trend_{days}_days", _trend(events, recent, total, days)


def _variety(events: Timeline, codes: pa.ChunkedArray) -> Named:
    """Such as an account's active users."""
    if codes.null_count:
        events, codes = events.where(codes.is_valid().to_numpy()), codes.drop_null()
    days_to_repeat = events.days_to_repeat(codes.to_numpy())
    for days in SHORT_WINDOWS:
        yield f"distinct_last_{days}_days", events.distinct(days_to_repeat, days)


def _trend(events: Timeline, recent: Array, total: Array, days: int) -> Floats:
    """The last days against as many of the customer's own earlier days, if there are any."""
    earlier = np.where(
        events.since_first > days, np.maximum(events.since_first - days, days), np.nan
    )
    return change(recent, np.round(total - recent, 8) * days / earlier)


def _by_level(chosen: Chosen, batch: pa.Table, events: Timeline) -> Named:
    amounts = sorted(chosen.numbers, key=lambda field: not AMOUNT_NAME.search(field.name))[:1]
    summed = {field.name: np.nan_to_num(numbers_of(batch, field.column)) for field in amounts}
    codes = {field: batch[field.column].fill_null(0).to_numpy() for field in dict(chosen.levels)}
    for field, key in chosen.levels:
        spellings = field.texts.keys.index[field.texts.keys == key]
        own = np.flatnonzero(np.isin(codes[field], spellings))
        level, prefix = events.where(own), f"{chosen.name}_{field.name}_{_word(key)}"
        yield f"{prefix}_days_since_last", level.since_last
        for days in COUNT_WINDOWS[1:]:
            yield f"{prefix}_count_last_{days}_days", level.count(days)
        for name, values in summed.items():
            yield f"{prefix}_{name}_last_90_days", level.total(values[own], 90)


def _word(level: str) -> str:
    return re.sub(r"[\W_]+", "_", level).strip("_")[:20] or "other"
