"""Features of a table of contracts."""

from functools import partial

import numpy as np
import pyarrow as pa

from churnflow.arrays import Ints
from churnflow.feature_names import Feature
from churnflow.snapshots.cover import Contracts
from churnflow.snapshots.features.events import Features
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows, days_of, numbers_of, pick, ratio

EARLY_RENEWAL_DAYS = 31
"""A contract that starts longer than this before the previous one's end is a second one."""
OF_TERMS = ("days_to_term_end", "days_to_first_term_end", "term_days", "open_ended")
"""The aggregates that are made of `term_end`."""


def contract_features(table: Table, batch: pa.Table, rows: Rows) -> Features:
    contracts = Contracts(batch, rows)
    begun, positions = contracts.begun, np.arange(len(batch))
    current = contracts.current
    # The position of the contract before each, which is -1 for a customer's first.
    earlier = np.where(np.diff(begun.customers, prepend=-1) == 0, positions - 1, -1)
    previous = np.append(earlier, -1)[current]
    yield from _history(table, contracts, current, earlier)
    for field in table.of_kind("number"):
        values, of = numbers_of(batch, field.column), partial(Feature, table.name, field.name)
        known = ~np.isnan(values)
        filled = begun.where(known)
        yield of("current"), pick(values, current)
        yield of("change"), pick(values, current) - pick(values, previous)
        yield of("mean"), ratio(filled.total(values[known]), filled.count())
        yield of("sum_of_running"), contracts.sum_of_running(values)
    for field in table.of_kind("date"):
        days, of = days_of(batch, field.column), partial(Feature, table.name, field.name)
        has_come = contracts.over_running(np.fmax, np.nan_to_num(days, nan=np.inf)) < rows.cutoff
        yield of("days_since"), begun.postponed_to(days).since_last
        yield of("running_with"), has_come.astype(np.int64)
    for field in table.of_kind("category"):
        codes, of = batch[field.column], partial(Feature, table.name, field.name)
        now = field.texts.at(codes, current, keys=True).fillna("")
        before = field.texts.at(codes, previous, keys=True).fillna("")
        yield of("current"), field.texts.at(codes, current)
        yield of("changed"), np.where(previous < 0, np.nan, now != before)


def _history(table: Table, contracts: Contracts, current: Ints, earlier: Ints) -> Features:
    """The features that are made of the contracts' own dates."""
    begun, start, of = contracts.begun, contracts.start, partial(Feature, table.name, "")
    # When a contract starts, the previous one's cancellation is known only if it has come.
    cancelled = pick(contracts.cancelled, earlier)
    cancelled = np.where(cancelled <= start, cancelled, np.nan)
    gap = start - np.fmin(pick(contracts.term_end, earlier), cancelled)
    gap = np.where(gap >= -EARLY_RENEWAL_DAYS, gap, np.nan)
    yield of("tenure_days"), begun.since_first
    yield of("count"), begun.count()
    yield of("count", 365), begun.count(365)
    yield of("running"), contracts.running
    yield of("renewals"), begun.where(~np.isnan(gap)).count()
    yield of("days_since_start"), contracts.rows.cutoff - pick(start, current)
    yield of("days_late_in_renewing"), pick(gap, current)
    yield of("longest_break_days"), begun.reduce(np.fmax, gap)
    if table.recipe.term_end:
        term = np.where(np.isinf(contracts.term_end), np.nan, contracts.term_end - start + 1)
        yield of("days_to_term_end"), contracts.days_to_term_end()
        yield of("days_to_first_term_end"), contracts.days_to_term_end(np.fmin)
        yield of("term_days"), pick(term, current)
        yield of("open_ended"), contracts.sum_of_running(np.isnan(term))
    if table.recipe.cancelled:
        cancellations = begun.postponed_to(contracts.cancelled)
        yield of("cancellations"), cancellations.count()
        yield of("days_since_cancellation"), cancellations.since_last
