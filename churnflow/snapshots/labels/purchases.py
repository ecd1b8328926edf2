"""Labels from a log of purchases: who bought lately, and what they bought next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.snapshots.cover import Spells
from churnflow.snapshots.labels.base import CHURN, NEXT_CATEGORY, SPEND, Cohort, Labeller, Plan
from churnflow.snapshots.labels.membership import Membership
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.purchases import HEADINGS, NO_CATEGORY, Lines, Purchases
from churnflow.snapshots.tables.store import Table
from churnflow.snapshots.timeline import Rows, Timeline, numbers_of

LONG_GAP_DAYS = 31
FEWEST_CUSTOMERS = 20
HIGHEST_RATE = 0.8
SHARED_ID_SHARE = 0.1


def _net_spend(lines: Lines, rows: Rows, first: Ints, end: Array) -> Floats:
    """What was bought from the day `first` until before `end`, less returns, and at least 0."""
    bought, refunded = (
        Timeline.of(each, rows).between(first, end).total(numbers_of(each, "amount"))
        for each in (lines.visits, lines.returns)
    )
    return np.asarray(np.maximum(bought - refunded, 0))


class PurchaseLabeller(Labeller):
    """Makes the labels `churn`, `partial`, `spend` and `next`."""

    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        super().__init__(customers, table, recipe)
        self.purchases = Purchases(customers, table, recipe.label)
        daily = self.store.frame(
            "SELECT floor(time) AS day, heading, count(*) AS n "
            f"FROM {self.purchases.relation} GROUP BY ALL"
        )
        for heading in HEADINGS:
            self.counts[heading] = int(daily["n"][daily["heading"] == heading].sum())
        if not self.counts["purchases"]:
            raise InputError(
                f"{table.name} has no line with a customer, a date and a positive amount. "
                "Check --id, --date and --amount."
            )
        self._span = Span.of(daily.groupby("day")["n"].sum())
        self._days = np.sort(daily["day"][daily["heading"] == "purchases"].to_numpy(np.int64))
        self._habits: list[pd.DataFrame] = []
        self._warn_of_strays("start", self._span.first, "before", f"time < {self._span.first}")
        self._warn_of_strays("end", self._span.last, "after", f"time >= {self._span.last + 1}")

    def period(self, others: list[Span]) -> Period:
        first, last = max(self._span.first, self._days[0]), self._span.last
        aside = ", stray lines aside" if self._days[-1] > last else ""
        text = f"{self.table.name} runs from {spell_date(first)} to {spell_date(last)}{aside}"
        return Period(first, last, self._span.longest_gap, text, "nothing was bought", "the log")

    def lives(self, period: Period) -> Lives:
        lapse = float(self.recipe.horizon.after(period.last + 1, -1))
        return Lives.of(self.store, self.table.unfiltered, "time", lapse)

    def cohort(self, batch: range, plan: Plan) -> Cohort:
        lines, rows = self.purchases.of(batch), Rows.every(batch, plan.cutoffs)
        self._habits.append(lines.visits.groupby("customer").agg({"lines": "sum", "gap": "median"}))
        # It is NaN before a customer's first purchase, so they are neither lapsed nor kept.
        idle, longest = Timeline.of(lines.visits, rows).since_last, self._longest_idle(rows.cutoff)
        self.count_left_out("lapsed", idle > longest)
        rows = rows.take(idle <= longest)
        return Cohort(rows, self._labels(lines, rows) if plan.labelled else {})

    def membership(self, batch: range, days: list[int]) -> Membership:
        members = Membership.of(self._spells(batch), batch, days)
        return replace(
            members,
            # As in the label, one purchase in a period keeps a customer, however late it comes.
            left=members.left & ~members.present[1:],
            # Whoever buys as the log begins may have done so for years.
            is_seen_joining=members.is_seen_joining
            & (members.joined > self._lapses(np.array(self._span.first - 1))),
        )

    def revenue(self, batch: range, rows: Rows) -> Floats | None:
        if not self.recipe.label.amount:
            return None
        since = self.recipe.horizon.after(rows.cutoff, -1)
        spend = _net_spend(self.purchases.of(batch), rows, since.astype(np.int64), rows.cutoff)
        # A window that starts before the log has only a part of the spend.
        is_whole = since >= self._span.first - self._span.longest_gap
        return np.where(is_whole, spend, np.nan)

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> Iterator[Notice]:
        habits = pd.concat(self._habits)
        yield from self._gap_warnings([] if rates is None else plan.cutoffs)
        yield from self._shared_id_warnings(habits["lines"])
        if rates is not None:
            yield from self._horizon_warnings(habits["gap"].dropna(), rates)

    def _longest_idle(self, cutoffs: Ints) -> Floats | float:
        """Whoever bought nothing for a horizon has churned already, unless the label is `next`."""
        label = self.recipe.label
        if label.active or label.kind == "next":
            return label.active or np.inf
        return cutoffs - self.recipe.horizon.after(cutoffs, -1)

    def _lapses(self, visits: Array) -> Floats:
        """The last cutoff at which each visit keeps its customer within `_longest_idle`."""
        label, horizon = self.recipe.label, self.recipe.horizon
        if label.active:
            return np.asarray(visits + label.active, np.float64)
        # A month before 31 March is 28 February, so a visit on a month's last day reaches further.
        return np.maximum(horizon.after(visits), horizon.after(visits + 1) - 1)

    def _spells(self, batch: range) -> Spells:
        """The stretches in which customers never lapse."""
        visits = Timeline.of(self.purchases.of(batch).visits, Rows.every(batch, [0]))
        lapses = self._lapses(visits.days)
        is_new = np.diff(visits.customers, prepend=-1) != 0
        firsts = np.flatnonzero(is_new | (visits.days > np.roll(lapses, 1)))
        last_days, counts = np.maximum.reduceat(lapses, firsts), np.ones(len(firsts), bool)
        return Spells(visits.customers[firsts], visits.days[firsts], last_days, counts)

    def _labels(self, lines: Lines, rows: Rows) -> dict[str, Array | pd.Series]:
        label, ends = self.recipe.label, self.recipe.horizon.after(rows.cutoff)
        if label.kind == "next":
            named = lines.purchases[lines.purchases["category"] != NO_CATEGORY]
            first = Timeline.of(named, rows).between(rows.cutoff, ends).first
            return {NEXT_CATEGORY: lines.category_at(named, first)}
        if label.kind == "spend":
            # Rounding makes exactly nothing of purchases that were all returned.
            return {SPEND: _net_spend(lines, rows, rows.cutoff, ends).round(4)}
        visits, amounts = Timeline.of(lines.visits, rows), numbers_of(lines.visits, "amount")
        spend = visits.between(rows.cutoff, ends).total(amounts)
        churns = spend == 0
        if label.kind == "partial":
            # A newcomer's spend is spread over a whole horizon, or one visit would set the rate.
            spent, horizon = visits.total(amounts).round(4), ends - rows.cutoff
            usual = spent * (horizon / np.maximum(visits.since_first, horizon))
            churns |= spend.round(4) < (label.share * usual).round(4)
        return {CHURN: churns.astype(np.int64)}

    def _warn_of_strays(self, end: str, day: int, side: str, is_stray: str) -> None:
        table = self.table
        lines, first = self.store.row(
            f"SELECT count(*), min(line) FROM {table.relation} WHERE {is_stray}"
        )
        if lines:
            text = (
                f"The log is taken to {end} on {spell_date(day)}. Lines with stray dates {side} "
                f"that: {lines:,}, the first on {table.unit} {first}. Check their dates."
            )
            self.store.warn("stray_dates", text)

    def _gap_warnings(self, cutoffs: list[int]) -> Iterator[Notice]:
        """A missing stretch makes everyone look lapsed. Stop if it takes most of a window."""
        span, horizon = self._span, self.recipe.horizon
        days = np.union1d(self._days, [span.last])
        days = days[(days >= span.first) & (days <= span.last)]
        gaps = np.diff(days)
        if not len(gaps) or gaps.max() <= max(LONG_GAP_DAYS, 5 * np.median(gaps)):
            return
        start, end = days[gaps.argmax() :][:2]
        found = f"Nobody bought between {spell_date(start)} and {spell_date(end)}"
        missing = np.minimum(horizon.after(cutoffs), end) - np.maximum(cutoffs, start + 1)
        spoiled = missing > horizon.mean_days / 2
        if span.has_rhythm and spoiled.any():
            raise InputError(
                f"{found}, so customers who stayed would count as churners at the cutoff "
                f"{spell_date(cutoffs[spoiled.argmax()])}. Add the missing lines, or choose "
                "--cutoffs whose windows lie outside that stretch."
            )
        yield Notice("gap_in_log", f"{found}. Check the log for stray dates or a missing stretch.")

    def _shared_id_warnings(self, purchases: pd.Series) -> Iterator[Notice]:
        """An id with far more purchases than any other hides many customers."""
        shares = (purchases.nlargest(2) / purchases.sum()).to_numpy()
        if len(purchases) >= FEWEST_CUSTOMERS and shares[0] > max(SHARED_ID_SHARE, 5 * shares[1]):
            text = (
                f"One id in {self.recipe.id!r} has {shares[0]:.0%} of all purchases. If it stands "
                "for guests or unknown customers, blank it."
            )
            yield Notice("shared_id", text)

    def _horizon_warnings(self, usual_gaps: pd.Series, cutoffs: pd.DataFrame) -> Iterator[Notice]:
        """A horizon shorter than the rhythm of buying labels loyal customers as churners."""
        usual, horizon = usual_gaps.median(), self.recipe.horizon
        if len(usual_gaps) >= FEWEST_CUSTOMERS and usual > horizon.mean_days:
            text = (
                f"Customers usually buy every {usual:,.0f} days, so in {horizon} many who have not "
                "left buy nothing, and count as churners. Lengthen --horizon."
            )
            yield Notice("short_horizon", text)
        rates = cutoffs.loc[cutoffs["customers"] >= FEWEST_CUSTOMERS, "churn_rate"]
        if rates.max() > HIGHEST_RATE:
            text = (
                f"A churn rate of {rates.max():.1%} at the cutoff {rates.idxmax()} is implausible. "
                "Lengthen --horizon, and check that the log is complete."
            )
            yield Notice("high_churn_rate", text)
        if rates.min() == 0:
            text = (
                f"Nobody churns at the cutoff {rates.idxmin()}. Shorten --horizon, and check that "
                "the log includes customers who have left."
            )
            yield Notice("nobody_churns", text)
