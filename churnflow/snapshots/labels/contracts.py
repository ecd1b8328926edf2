"""Contracts as the label's table: who has cover at a cutoff, and whose cover ends."""

from collections import Counter

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.snapshots.features.contracts import DATES, Contracts, Spells, past_trials
from churnflow.snapshots.labels.base import Plan, Subject
from churnflow.snapshots.labels.checks import FEWEST_CUSTOMERS, contract_rate_warnings
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.labels.purchases import CHURN
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.coverage import deciding_span, span_until_today
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows

SOON_DAYS = 30
SOME, MANY, MOST = 0.05, 0.2, 0.5
HAS_ENDED = "coalesce(term_end, cancelled, notice) IS NOT NULL"


class Subscribers(Subject):
    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        super().__init__(customers, table, recipe)
        self._seen: Counter[str] = Counter()
        self._paid = past_trials(self.store, table)
        counts = "counts" if recipe.label.where else "true AS counts"
        self._rows_of = customers.arrange(self._paid, [*DATES, counts], "time IS NOT NULL")

    def period(self, others: list[Span]) -> Period:
        """An end may be agreed or scheduled in advance, and so is no sign of how far data goes."""
        starts, ends, notices = (
            self.store.days(self.table.relation, column)
            for column in ("time", "cancelled", "notice")
        )
        if starts.empty or self.customers.ids.empty:
            raise InputError(
                f"Table {self.table.name!r} has no contract with a customer and a start. Check "
                "`id`, `date` and `where`."
            )
        # Rows that a filter removes still show how far the export goes.
        every_start = self.store.days(self.table.unfiltered)
        happened = span_until_today(every_start.add(notices, fill_value=0).astype(np.int64))
        span = deciding_span(happened, others, span_until_today(ends) if len(ends) else None)
        if not self.recipe.until:
            self._check_end(span.last, starts, ends, is_confirmed=span is not happened)
        first = int(starts.index[0])
        text = f"The tables run from {spell_date(first)} to {spell_date(span.last)}"
        nothing = "no contract had started"
        return Period(first, span.last, span.longest_gap, text, nothing, "the data")

    def lives(self, period: Period) -> Lives:
        last = "coalesce(least(term_end, cancelled), 'infinity'::DOUBLE)"
        return Lives.of(self.store, self.table.unfiltered, last, period.last + 1)

    def open_account(self, endings: Endings) -> None:
        removed, incomplete, complete = self.store.row(
            "SELECT count(*) FILTER (rejected), "
            "count(*) FILTER (NOT rejected AND (id IS NULL OR time IS NULL)), "
            "count(*) FILTER (NOT rejected AND id IS NOT NULL AND time IS NOT NULL) "
            f"FROM {self.table.unfiltered} WHERE {HAS_ENDED}"
        )
        (paid,) = self.store.row(
            f"SELECT count(*) FROM {self._paid} WHERE {HAS_ENDED} AND id IS NOT NULL "
            "AND time IS NOT NULL"
        )
        endings.fates.update(filtered=removed, incomplete=incomplete, never_covered=complete - paid)
        super().open_account(endings)

    def cohort(self, batch: range, plan: Plan) -> pd.DataFrame:
        """Those who have cover and have not given notice, by cutoff and customer."""
        label, rows = self.recipe.label, Rows.every(batch, plan.cutoffs)
        contracts = Contracts(self._rows_of(batch), rows)
        covered, kept = contracts.running > 0, contracts.is_undecided()
        eve = contracts.begun.at(contracts.term_end).since_last == 1
        self._seen.update(covered=covered.sum(), on_the_eve=(eve & ~covered).sum())
        self.count("given_notice", covered & ~kept)
        if label.due:
            kept &= contracts.days_to_term_end() < label.due
        if not plan.labelled:
            return pd.DataFrame(index=rows.index(kept))
        spells = contracts.spells(label.grace)
        leaves = kept.copy()
        leaves[kept] = spells.decided[spells.of_row[kept]] < self.recipe.horizon.after(
            rows.cutoff[kept]
        )
        churns = leaves.copy()
        churns[leaves] = spells.counts[spells.of_row[leaves]]
        # Those who leave in another way did not stay, and are no example of either class.
        self.count("other_leavers", leaves & ~churns)
        kept &= churns | ~leaves
        self._account(contracts, spells, rows.cutoff, churns)
        return pd.DataFrame({CHURN: churns[kept].astype(np.int64)}, rows.index(kept))

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> list[Notice]:
        seen, found = self._seen, list[Notice]()
        on_the_eve = (
            f"{seen['on_the_eve']:,} rows are missing because the customer's term ended on the day "
            "before the cutoff, when no renewal had started yet. Choose --cutoffs a few days "
            "before terms end, such as the 25th."
        )
        if seen["on_the_eve"] > max(FEWEST_CUSTOMERS, MOST * seen["covered"]):
            raise InputError(on_the_eve)
        if seen["on_the_eve"] > max(FEWEST_CUSTOMERS, SOME * seen["covered"]):
            found.append(Notice("terms_end_on_the_eve", on_the_eve))
        if seen["back"] > max(FEWEST_CUSTOMERS, MANY * seen["left"]):
            text = (
                f"{seen['back'] / seen['left']:.0%} of the churners came back within {SOON_DAYS} "
                "days after the grace. If they are late renewals, lengthen the label's `grace`."
            )
            found.append(Notice("churners_return", text))
        return found + ([] if rates is None else contract_rate_warnings(rates))

    def _account(self, contracts: Contracts, spells: Spells, cutoffs: Ints, churns: Mask) -> None:
        churned = spells.of_row[churns]
        soon = self.recipe.label.grace.mean_days + SOON_DAYS
        self._seen.update(left=len(churned), back=(spells.next_gap[churned] <= soon).sum())
        labelled_at = np.full(len(spells.decided), np.nan)
        np.fmin.at(labelled_at, churned, cutoffs[churns])
        over = np.isfinite(spells.decided)
        has_ended = np.isfinite(contracts.decided)
        empty = (has_ended & ~contracts.covers).sum()
        if self.endings:
            self.endings.add(spells.decided[over], spells.counts[over], labelled_at[over])
            continued = has_ended.sum() - empty - over.sum()
            self.endings.fates.update(never_covered=int(empty), continued=int(continued))

    def _check_end(self, last: int, starts: pd.Series, ends: pd.Series, is_confirmed: bool) -> None:
        """Starts that cease look like an export's day, which only another table can confirm."""
        taken = f"The data is taken to end on {spell_date(last)}"
        cure = "If it is whole to another day, give that as `until` in the recipe."
        later_ends, some_are_open = ends[ends.index > last].sum(), ends.sum() < starts.sum()
        if later_ends > MOST * ends.sum() and some_are_open and not is_confirmed:
            raise InputError(
                f"The contracts of {self.table.name!r} start until {spell_date(last)}, but "
                f"{later_ends:,} of their {ends.sum():,} cancellations come later, and may be "
                "scheduled. Give the last day of the data as `until` in the recipe."
            )
        if ahead := starts[starts.index > last].sum():
            self._check_newcomers(last)
            text = (
                f"{taken}, and the {ahead:,} contracts of {self.table.name!r} that start after it "
                f"to be dated in advance. {cure}"
            )
            self.store.warnings.append(Notice("dated_in_advance", text))

    def _check_newcomers(self, last: int) -> None:
        """Renewals are dated in advance, but new customers at the usual pace show a stale feed."""
        firsts = f"(SELECT min(time) AS time FROM {self.table.relation} GROUP BY id)"
        joined = self.store.days(firsts)
        before, after = (
            joined[(joined.index > day) & (joined.index <= day + SOON_DAYS)].sum()
            for day in (last - SOON_DAYS, last)
        )
        if after >= max(FEWEST_CUSTOMERS, MOST * before):
            raise InputError(
                f"The busiest table of events ends on {spell_date(last)}, but customers go on "
                f"joining in {self.table.name!r} until {spell_date(joined.index[-1])}. Bring it up "
                "to date, or give the last day of the data as `until` in the recipe."
            )
