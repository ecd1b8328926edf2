"""Labels from contracts: who has cover at a cutoff, and whose cover ends."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.snapshots.cover import DATES, Contracts, Spells, paid_contracts
from churnflow.snapshots.labels.base import CHURN, Cohort, Labeller, Plan
from churnflow.snapshots.labels.membership import Membership
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.coverage import deciding_span, span_until_today
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows, numbers_of, pick

SOON_DAYS = 30
FEWEST_CUSTOMERS = 20
SOME, MANY, MOST, NEARLY_ALL = 0.05, 0.2, 0.5, 0.8
SPIKE = 4
"""A churn rate so many times the usual is more likely a fault of the data."""


class ContractLabeller(Labeller):
    """Makes the label `contract`. A row is a customer who has cover, and has not given notice."""

    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        super().__init__(customers, table, recipe)
        self._tally: Counter[str] = Counter()
        self._paid = paid_contracts(self.store, table)
        counts = "counts" if recipe.label.where else "true AS counts"
        columns = [*DATES, counts]
        if recipe.label.revenue:
            columns.append(f"{table.column_for('revenue', recipe.label.revenue)} AS revenue")
        self._contracts_of = lru_cache(maxsize=1)(customers.arrange(self._paid, columns))

    def period(self, others: list[Span]) -> Period:
        table, days = self.table, self.store.days
        starts, ends = days(table.relation), days(table.relation, "cancelled")
        if starts.empty or self.customers.ids.empty:
            raise InputError(
                f"Table {table.name!r} has no contract with a customer and a start. Check `id`, "
                "`date` and `where`."
            )
        # Starts and notices show how far the export goes, also in rows that a filter removes.
        # An end may be scheduled in advance, and so does not.
        happened = days(table.unfiltered).add(days(table.relation, "notice"), fill_value=0)
        own = span_until_today(happened.astype(np.int64))
        span = deciding_span(own, others, span_until_today(ends) if len(ends) else None)
        if not self.recipe.until:
            self._check_end(span.last, starts, ends, is_confirmed=span is not own)
        return Period.of_tables(int(starts.index[0]), span, "no contract had started")

    def lives(self, period: Period) -> Lives:
        last = "coalesce(least(term_end, cancelled), 'infinity'::DOUBLE)"
        return Lives.of(self.store, self.table.unfiltered, last, period.last + 1)

    def unseen_endings(self) -> dict[str, int]:
        has_ended = "coalesce(term_end, cancelled, notice) IS NOT NULL"
        is_usable = f"{has_ended} AND NOT rejected AND id IS NOT NULL AND time IS NOT NULL"
        ended, filtered, usable = self.store.row(
            f"SELECT count(*), count(*) FILTER (rejected), count(*) FILTER ({is_usable}) "
            f"FROM {self.table.unfiltered} WHERE {has_ended}"
        )
        incomplete, paid = ended - filtered - usable, self.store.count(self._paid, is_usable)
        return {"filtered": filtered, "incomplete": incomplete, "never_covered": usable - paid}

    def cohort(self, batch: range, plan: Plan) -> Cohort:
        label, rows = self.recipe.label, Rows.every(batch, plan.cutoffs)
        contracts = Contracts(self._contracts_of(batch), rows)
        covered, kept = contracts.running > 0, contracts.is_undecided()
        ended_on_the_eve = contracts.begun.postponed_to(contracts.term_end).since_last == 1
        self._tally.update(covered=covered.sum(), on_the_eve=(ended_on_the_eve & ~covered).sum())
        self.count_left_out("given_notice", covered & ~kept)
        if label.due:
            kept &= contracts.days_to_term_end() < label.due
        if not plan.labelled:
            return Cohort(rows.take(kept))

        spells = contracts.spells(label.grace)
        rows, spell = rows.take(kept), spells.of_row[kept]
        until = plan.followed_until or self.recipe.horizon.after(rows.cutoff)
        leaves = spells.decided[spell] < until
        churns = leaves & spells.counts[spell]
        labelled_at = np.full(len(spells.decided), np.nan)
        np.fmin.at(labelled_at, spell[churns], rows.cutoff[churns])
        self._enter_endings(plan, contracts, spells, labelled_at)
        is_back = spells.next_gap[spell[churns]] <= label.grace.mean_days + SOON_DAYS
        self._tally.update(left=churns.sum(), back=is_back.sum())
        if plan.followed_until:
            return Cohort(rows, plan.durations(rows, spells.decided[spell], churns))
        # Those who leave in another way did not stay, and are no example of either class.
        others = leaves & ~churns
        self.count_left_out("other_leavers", others)
        return Cohort(rows.take(~others), {CHURN: churns[~others].astype(np.int64)})

    def membership(self, batch: range, days: list[int]) -> Membership:
        contracts = Contracts(self._contracts_of(batch), Rows.every(batch, days[:1]))
        return Membership.of(contracts.spells(self.recipe.label.grace), batch, days)

    def revenue(self, batch: range, rows: Rows) -> Floats | None:
        if not self.recipe.label.revenue:
            return None
        cells = self._contracts_of(batch)
        contracts = Contracts(cells, rows)
        spells = contracts.spells(self.recipe.label.grace)
        # Revenue goes when its customer does, which is on the day of their notice.
        is_customer = pick(spells.decided, spells.of_row) >= rows.cutoff
        amounts = contracts.recurring(numbers_of(cells, "revenue"))
        return np.where(is_customer, np.maximum(amounts, 0), 0)

    @property
    def terms_end_on_the_eve(self) -> bool:
        return self._tally["on_the_eve"] > max(FEWEST_CUSTOMERS, MOST * self._tally["covered"])

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> Iterator[Notice]:
        tally = self._tally
        if tally["on_the_eve"] > max(FEWEST_CUSTOMERS, SOME * tally["covered"]):
            text = (
                f"{tally['on_the_eve']:,} rows are missing because the customer's term ended on "
                "the day before the cutoff, when no renewal had started yet. Choose --cutoffs a "
                "few days before terms end, such as the 25th."
            )
            if self.terms_end_on_the_eve:
                raise InputError(text)
            yield Notice("terms_end_on_the_eve", text)
        if tally["back"] > max(FEWEST_CUSTOMERS, MANY * tally["left"]):
            text = (
                f"{tally['back'] / tally['left']:.0%} of the churners came back within {SOON_DAYS} "
                "days after the grace. If they are late renewals, lengthen the label's `grace`."
            )
            yield Notice("churners_return", text)
        if rates is not None:
            yield from _rate_warnings(rates)

    def _enter_endings(
        self, plan: Plan, contracts: Contracts, spells: Spells, labelled_at: Floats
    ) -> None:
        """An ending ends a spell, unless its contract covered no day or another one went on."""
        is_over, has_ended = np.isfinite(spells.decided), np.isfinite(contracts.decided)
        plan.endings.add(spells.decided[is_over], spells.counts[is_over], labelled_at[is_over])
        plan.endings.fates.update(
            never_covered=int((has_ended & ~contracts.covers_a_day).sum()),
            continued=int((has_ended & contracts.covers_a_day).sum() - is_over.sum()),
        )

    def _check_end(self, last: int, starts: pd.Series, ends: pd.Series, is_confirmed: bool) -> None:
        """Starts that cease look like an export's day, which only another table can confirm."""
        name = self.table.name
        later_ends, some_are_open = ends[ends.index > last].sum(), ends.sum() < starts.sum()
        if later_ends > MOST * ends.sum() and some_are_open and not is_confirmed:
            raise InputError(
                f"The contracts of {name!r} start until {spell_date(last)}, but {later_ends:,} of "
                f"their {ends.sum():,} cancellations come later, and may be scheduled. Give the "
                "last day of the data as `until` in the recipe."
            )
        if ahead := starts[starts.index > last].sum():
            self._check_newcomers(last)
            text = (
                f"The data is taken to end on {spell_date(last)}, and the {ahead:,} contracts of "
                f"{name!r} that start after it to be dated in advance. If it is whole to another "
                "day, give that as `until` in the recipe."
            )
            self.store.warn("dated_in_advance", text)

    def _check_newcomers(self, last: int) -> None:
        """Renewals are dated in advance, but new customers at the usual pace show a stale feed."""
        firsts = f"(SELECT min(time) AS time FROM {self.table.relation} GROUP BY id)"
        joined = self.store.days(firsts)
        before = joined.loc[last - SOON_DAYS + 1 : last].sum()
        if joined.loc[last + 1 : last + SOON_DAYS].sum() >= max(FEWEST_CUSTOMERS, MOST * before):
            raise InputError(
                f"The busiest table of events ends on {spell_date(last)}, but customers go on "
                f"joining in {self.table.name!r} until {spell_date(joined.index[-1])}. Bring it up "
                "to date, or give the last day of the data as `until` in the recipe."
            )


def _rate_warnings(cutoffs: pd.DataFrame) -> Iterator[Notice]:
    """Churn rates that are more likely made by missing rows or wrong keys than by customers."""
    churners, usual = cutoffs["churners"], cutoffs["churn_rate"].median()
    rates = cutoffs.loc[churners >= FEWEST_CUSTOMERS, "churn_rate"]
    if not churners.any():
        text = (
            "Nobody churns. Check that the contracts include those of customers who have left, "
            "and that `term_end` and `cancelled` name their ends."
        )
        yield Notice("nobody_churns", text)
    elif usual > NEARLY_ALL and churners.sum() >= FEWEST_CUSTOMERS:
        text = (
            f"The usual churn rate is {usual:.1%}. Check that `term_end` and `cancelled` name the "
            "contracts' ends, and that renewals are in the table."
        )
        yield Notice("high_churn_rate", text)
    elif rates.max() > min(NEARLY_ALL, SPIKE * usual):
        beside = f", against a usual {usual:.1%}" if len(cutoffs) > 2 else ""
        text = (
            f"The churn rate is {rates.max():.1%} at the cutoff {rates.idxmax()}{beside}. Check "
            "that the renewals after it are in the table, and that `grace` allows for late ones."
        )
        yield Notice("churn_spike", text)
