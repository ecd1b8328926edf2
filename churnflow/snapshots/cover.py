"""The days on which contracts make someone a customer. Labels and features both go by them.

A contract covers the days from its start to its end, both included. It runs at a cutoff if it
started before that day and had not ended before it, so a later cancellation changes nothing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Floats, Ints, Mask
from churnflow.options.duration import Duration
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.timeline import Rows, Timeline, days_of

DATES = ["time", "term_end", "cancelled", "notice", "superseded"]
"""The columns of `paid_contracts` that `Contracts` needs."""


def paid_contracts(store: Store, table: Table) -> str:
    """A view of the contracts from the end of their trials, without those that ended in one.

    A contract is `superseded` on the day that a later term of its key starts, if it is open-ended
    or that term brings its end forward.
    """
    superseded = "NULL::DOUBLE"
    if table.recipe.key:
        superseded = (
            f"(SELECT min(later.time) FROM {table.relation} later WHERE later.key = own.key "
            "AND later.id = own.id AND later.time > own.time "
            "AND (own.term_end IS NULL OR later.term_end < own.term_end))"
        )
    start = "if(time IS NULL, NULL, greatest(time, trial_end))"
    return store.view(
        f"SELECT * REPLACE ({start} AS time), {superseded} AS superseded FROM {table.relation} own "
        "WHERE (floor(least(term_end, cancelled)) <= floor(trial_end)) IS NOT TRUE"
    )


@dataclass(frozen=True, eq=False)
class Spells:
    """Stretches of unbroken cover, in order of customer and day. An array has an entry a spell."""

    customer: Ints
    start: Ints
    decided: Floats
    """Its last day, or the earlier one on which that became known. Infinite while it goes on."""
    counts: Mask
    """Whether the label's `where` picks the contract that ends it."""


@dataclass(frozen=True, eq=False)
class ContractSpells(Spells):
    """Spells of contracts, as some rows see them."""

    next_gap: Floats
    """The days until the customer's cover starts again, or NaN."""
    of_row: Ints
    """Unlike the others, this has an entry a row: the latest spell to have started, or -1."""


class Contracts:
    """Some customers' contracts, in order of customer and start, and those that run in each row."""

    def __init__(self, batch: pa.Table, rows: Rows) -> None:
        self.batch, self.rows, self.begun = batch, rows, Timeline.of(batch, rows)
        self.start = self.begun.days
        self.term_end = np.nan_to_num(days_of(batch, "term_end"), nan=np.inf)
        self.cancelled = days_of(batch, "cancelled")
        self.end = np.fmin(np.fmin(self.term_end, self.cancelled), days_of(batch, "superseded"))
        # Whoever has given notice has churned, though their contract runs on.
        self.decided = np.fmin(self.end, np.maximum(days_of(batch, "notice"), self.start))
        self.covers_a_day = self.end >= self.start
        row, contract = self.begun.pairs()
        runs = self.end[contract] >= rows.cutoff[row]
        self._row, self._contract = row[runs], contract[runs]
        self.running: Ints = np.bincount(self._row, minlength=len(rows))

    def over_running(self, by: np.ufunc, values: Floats) -> Floats:
        """The `np.fmax` or `np.fmin` of each row's running contracts, or NaN if there is none."""
        found = np.full(len(self.rows), np.nan)
        by.at(found, self._row, values[self._contract])
        return found

    def sum_of_running(self, values: Floats | Mask) -> Floats:
        weights = np.nan_to_num(values[self._contract])
        return np.bincount(self._row, weights, len(self.rows)).astype(np.float64)

    @property
    def current(self) -> Ints:
        """Each row's latest contract to start of those that run, or of all if none does, or -1."""
        latest = self.over_running(np.fmax, np.arange(len(self.batch), dtype=np.float64))
        return np.where(np.isnan(latest), self.begun.last, latest).astype(np.int64)

    def recurring(self, amounts: Floats) -> Floats:
        """The sum of each row's contracts that run or await their renewal. A blank makes it NaN.

        The contracts that ended last await one if nothing else runs, or if they ended on the eve
        and another starts on the day. Otherwise each gap would look like revenue lost and won.
        """
        row, contract = self.begun.pairs()
        real = self.covers_a_day[contract]
        row, contract = row[real], contract[real]
        end, cutoffs = self.end[contract], self.rows.cutoff
        has_ended = end < cutoffs[row]
        last_end = np.full(len(cutoffs), -np.inf)
        np.maximum.at(last_end, row[has_ended], end[has_ended])
        starts_today = self.begun.between(cutoffs, cutoffs + 1).count() > 0
        awaits = (self.running == 0) | (starts_today & (last_end == cutoffs - 1))
        counted = ~has_ended | (awaits[row] & (end == last_end[row]))
        sums = np.bincount(row[counted], amounts[contract[counted]], len(cutoffs))
        return sums.astype(np.float64)

    def is_undecided(self) -> Mask:
        """Which rows have a running contract on which no notice has been given."""
        return np.asarray(self.over_running(np.fmax, self.decided) >= self.rows.cutoff)

    def days_to_term_end(self, by: np.ufunc = np.fmax) -> Floats:
        """The days until the last running term ends, or the first. NaN if it is open-ended."""
        days = self.over_running(by, self.term_end) - self.rows.cutoff
        return np.where(np.isinf(days), np.nan, days)

    def spells(self, grace: Duration) -> ContractSpells:
        """Contracts that overlap, or that follow within `grace`, make one spell of cover."""
        real = self.covers_a_day
        begun, decided = self.begun.where(real), self.decided[real]
        # A long contract may outlast later ones, so a gap is measured from the furthest end so far.
        reach = pd.Series(self.end[real]).groupby(begun.customers).cummax()
        before = reach.groupby(begun.customers).shift().to_numpy()
        gap = begun.days - before
        opens = ~((gap <= 1) | (begun.days < grace.after(before + 1)))
        spell, firsts = opens.cumsum() - 1, np.flatnonzero(opens)
        last_day = np.maximum.reduceat(decided, firsts)
        picked = np.asarray(self.batch["counts"].to_numpy(), bool)[real]
        return ContractSpells(
            customer=begun.customers[firsts],
            start=begun.days[firsts],
            decided=last_day,
            counts=np.logical_or.reduceat(picked & (decided == last_day[spell]), firsts),
            next_gap=np.append(gap[firsts], np.nan)[1:],
            of_row=np.append(spell, -1)[begun.last],
        )
