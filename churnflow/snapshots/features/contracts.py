"""What is known of a customer's contracts on the morning of a cutoff, and whether they end.

A contract covers the days from its start to its end, both included. It runs at a cutoff if it
started before that day and had not ended before it, so a later cancellation changes nothing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Floats, Ints, Mask
from churnflow.options.duration import Duration
from churnflow.snapshots.features.events import (
    Chosen,
    Named,
    days_of,
    numbers_of,
    prefixed,
    timeline_of,
)
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.timeline import Rows, pick, ratio

EARLY_RENEWAL_DAYS = 31
"""A contract that starts longer than this before the previous one's end is a second one."""
DATES = ["time", "term_end", "cancelled", "notice", "superseded"]
"""What `Contracts` needs of `past_trials`."""


def past_trials(store: Store, table: Table) -> str:
    """The contracts from the end of their trials, without those that ended in one.

    One is `superseded` on the day that a later term of its key starts, if it is open-ended or that
    term brings its end forward.
    """
    superseded = "NULL::DOUBLE"
    if table.recipe.key:
        superseded = (
            f"(SELECT min(later.time) FROM {table.relation} later WHERE later.key = own.key "
            "AND later.id = own.id AND later.time > own.time "
            "AND (own.term_end IS NULL OR later.term_end < own.term_end))"
        )
    start = "if(time IS NULL, NULL, greatest(time, trial_end))"
    return store.create(
        "VIEW",
        f"SELECT * REPLACE ({start} AS time), {superseded} AS superseded "
        f"FROM {table.relation} own WHERE (floor(least(term_end, cancelled)) <= floor(trial_end)) "
        "IS NOT TRUE",
    )


@dataclass(frozen=True, eq=False)
class Spells:
    """Stretches of unbroken cover. All but `of_row` have one entry a spell."""

    of_row: Ints
    """For each row that has cover, its spell."""
    decided: Floats
    """Its last day, or the earlier one on which that became known. Infinite while it goes on."""
    counts: Mask
    """Whether the label's `where` picks the contract that ends it."""
    next_gap: Floats
    """The days until cover starts again."""


class Contracts:
    """Some customers' contracts, in order of customer and start, as some rows see them."""

    def __init__(self, batch: pa.Table, rows: Rows) -> None:
        self.batch, self.rows, self.begun = batch, rows, timeline_of(batch, rows)
        self.start = self.begun.days
        self.term_end = np.nan_to_num(days_of(batch, "term_end"), nan=np.inf)
        self.cancelled = days_of(batch, "cancelled")
        self.end = np.fmin(np.fmin(self.term_end, self.cancelled), days_of(batch, "superseded"))
        self.decided = np.fmin(self.end, np.maximum(days_of(batch, "notice"), self.start))
        self.covers = self.end >= self.start
        row, contract = self.begun.pairs()
        runs = self.end[contract] >= rows.cutoff[row]
        self._row, self._contract = row[runs], contract[runs]
        self.running: Ints = np.bincount(self._row, minlength=len(rows))

    def over_running(self, by: np.ufunc, values: Floats) -> Floats:
        """`np.fmax` or `np.fmin` of each row's running contracts, and NaN if there is none."""
        found = np.full(len(self.rows), np.nan)
        by.at(found, self._row, values[self._contract])
        return found

    def sum_of_running(self, values: Floats | Mask) -> Floats:
        weights = np.nan_to_num(values[self._contract])
        return np.bincount(self._row, weights, len(self.rows)).astype(np.float64)

    def is_undecided(self) -> Mask:
        """Which rows have a running contract on which no notice has been given."""
        return np.asarray(self.over_running(np.fmax, self.decided) >= self.rows.cutoff)

    def days_to_term_end(self, by: np.ufunc = np.fmax) -> Floats:
        """Blank for a contract that is open-ended."""
        days = self.over_running(by, self.term_end) - self.rows.cutoff
        return np.where(np.isinf(days), np.nan, days)

    def spells(self, grace: Duration) -> Spells:
        """Contracts that overlap, or that follow within `grace`, make one spell of cover."""
        begun, decided = self.begun.where(self.covers), self.decided[self.covers]
        reach = pd.Series(self.end[self.covers]).groupby(begun.customers).cummax()
        before = reach.groupby(begun.customers).shift().to_numpy()
        gap = begun.days - before
        opens = ~((gap <= 1) | (begun.days < grace.after(before + 1)))
        spell, firsts = opens.cumsum() - 1, np.flatnonzero(opens)
        last_day = np.maximum.reduceat(decided, firsts)
        picked = np.asarray(self.batch["counts"].to_numpy(), bool)[self.covers]
        return Spells(
            of_row=np.append(spell, -1)[begun.last],
            decided=last_day,
            counts=np.logical_or.reduceat(picked & (decided == last_day[spell]), firsts),
            next_gap=np.append(gap[firsts], np.nan)[1:],
        )


def contract_features(table: Table, chosen: Chosen, batch: pa.Table, rows: Rows) -> Named:
    """The current contract is the latest to start of those that run, or of all if none does."""
    contracts = Contracts(batch, rows)
    begun, positions = contracts.begun, np.arange(len(batch))
    latest = contracts.over_running(np.fmax, positions.astype(np.float64))
    current = np.where(np.isnan(latest), begun.last, latest).astype(np.int64)
    earlier = np.where(np.diff(begun.customers, prepend=-1) == 0, positions - 1, -1)
    previous = np.append(earlier, -1)[current]
    yield from prefixed(chosen.name, _history(table, contracts, current, earlier))
    for field in chosen.numbers:
        values, prefix = numbers_of(batch, field.column), f"{chosen.name}_{field.name}"
        known = ~np.isnan(values)
        filled = begun.where(known)
        yield f"{prefix}_current", pick(values, current)
        yield f"{prefix}_change", pick(values, current) - pick(values, previous)
        yield f"{prefix}_mean", ratio(filled.total(values[known]), filled.count())
        yield f"{prefix}_sum_of_running", contracts.sum_of_running(values)
    for field in chosen.dates:
        days = days_of(batch, field.column)
        yield f"{chosen.name}_days_since_{field.name}", begun.at(days).since_last
        come = contracts.over_running(np.fmax, np.nan_to_num(days, nan=np.inf)) < rows.cutoff
        yield f"{chosen.name}_running_with_{field.name}", come.astype(np.int64)
    for field in chosen.categories:
        codes, prefix = batch[field.column], f"{chosen.name}_{field.name}"
        now, before = (
            field.texts.at(codes, at, keys=True).fillna("") for at in (current, previous)
        )
        yield f"{prefix}_current", field.texts.at(codes, current)
        yield f"{prefix}_changed", np.where(previous < 0, np.nan, now != before)


def _history(table: Table, contracts: Contracts, current: Ints, earlier: Ints) -> Named:
    begun, start, cutoffs = contracts.begun, contracts.start, contracts.rows.cutoff
    # When a contract starts, the previous one's cancellation is known only if it has come.
    cancelled = pick(contracts.cancelled, earlier)
    ended = np.fmin(
        pick(contracts.term_end, earlier), np.where(cancelled <= start, cancelled, np.nan)
    )
    gap = np.where(start - ended >= -EARLY_RENEWAL_DAYS, start - ended, np.nan)
    yield "tenure_days", begun.since_first
    yield "count", begun.count()
    yield "count_last_365_days", begun.count(365)
    yield "running", contracts.running
    yield "renewals", begun.where(~np.isnan(gap)).count()
    yield "days_since_start", cutoffs - pick(start, current)
    yield "days_late_in_renewing", pick(gap, current)
    yield "longest_break_days", begun.reduce(np.fmax, gap, None, np.nan)
    if table.recipe.term_end:
        term = np.where(np.isinf(contracts.term_end), np.nan, contracts.term_end - start + 1)
        yield "days_to_term_end", contracts.days_to_term_end()
        yield "days_to_first_term_end", contracts.days_to_term_end(np.fmin)
        yield "term_days", pick(term, current)
        yield "open_ended", contracts.sum_of_running(np.isnan(term))
    if table.recipe.cancelled:
        cancellations = begun.at(contracts.cancelled)
        yield "cancellations", cancellations.count()
        yield "days_since_cancellation", cancellations.since_last
