"""Events as the label's table: who is a customer at a cutoff, and to whom the event happens."""

import re

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.snapshots.features.contracts import DATES, Contracts, past_trials
from churnflow.snapshots.features.events import timeline_of
from churnflow.snapshots.labels.base import Plan, Subject
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.labels.purchases import CHURN
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.coverage import deciding_span, span_until_today
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.timeline import Rows, Timeline

SIGNUP_NAME = re.compile(r"(?i)creat|sign(ed)?[\W_]?up|join|start|regist|open|enrol|since")
RARELY = 0.02
ALWAYS = -719_162
"""The first day of the year 1."""


def sightings(store: Store, labelled: Table, others: list[Table]) -> str:
    """The `id` and `time` of every row that shows someone to be a customer.

    Someone whom nothing dates is a customer from the start, or they would join only by leaving.
    """
    dated = [f"SELECT id, time FROM {each.relation}" for each in others if each.dated]
    dated += [
        f"SELECT id, {field.column} FROM {each.relation}"
        for each in others
        for field in each.of_kind("date")
        if not each.dated and SIGNUP_NAME.search(field.name)
    ]
    known = " UNION ALL ".join(["SELECT NULL::VARCHAR AS id, NULL::DOUBLE AS time", *dated])
    seen = store.create("VIEW", f"FROM ({known}) WHERE id IS NOT NULL AND time IS NOT NULL")
    if not others:
        return labelled.relation
    listed = [f"SELECT id, {ALWAYS} FROM {each.relation}" for each in others if not each.dated]
    return store.create("VIEW", " UNION ALL ".join([f"FROM {seen}", *([] if dated else listed)]))


class Occurrences(Subject):
    """With `contracts`, cover makes a customer. Otherwise a row among the `seen` does."""

    def __init__(
        self, customers: Customers, table: Table, recipe: Recipe, seen: str, contracts: Table | None
    ) -> None:
        super().__init__(customers, table, recipe)
        self._seen, self._is_by_cover = seen, contracts is not None
        self._counts = "counts" if recipe.label.where else "true"
        dated = "time IS NOT NULL"
        self._events_of = customers.arrange(table.relation, ["time", f"{self._counts} AS c"], dated)
        self._sightings_of = (
            customers.arrange(past_trials(self.store, contracts), DATES, dated)
            if contracts
            else customers.arrange(seen, ["time"], dated)
        )
        days, ids = self.store.row(
            f"SELECT count(DISTINCT (id, floor(time))), count(DISTINCT id) FROM {table.relation} "
            f"WHERE id IS NOT NULL AND {dated}"
        )
        self._repeats = days - ids > RARELY * ids
        # Where all that is known of customers is that they joined, nothing could show a return.
        rows, ids = self.store.row(f"SELECT count(*), count(DISTINCT id) FROM {seen}")
        self._shows_returns = rows > ids

    def period(self, others: list[Span]) -> Period:
        days = self.store.days(self.table.relation)
        if days.empty or self.customers.ids.empty:
            raise InputError(
                f"Table {self.table.name!r} has no event with a customer and a date. Check `id`, "
                "`date` and `where`."
            )
        span = deciding_span(span_until_today(days), others)
        first = min([int(days.index[0]), *(each.first for each in others)])
        text = f"The tables run from {spell_date(first)} to {spell_date(span.last)}"
        return Period(first, span.last, span.longest_gap, text, "nothing happened", "the data")

    def lives(self, period: Period) -> Lives:
        query = (
            f"SELECT id, s.time, coalesce(e.last, 'infinity'::DOUBLE) AS last FROM {self._seen} s "
            f"LEFT JOIN (SELECT id, max(time) AS last FROM {self.table.unfiltered} GROUP BY id) e "
            "USING (id)"
        )
        return Lives.of(self.store, f"({query})", "last", period.last + 1)

    def open_account(self, endings: Endings) -> None:
        removed, rows, entered = self.store.row(
            "SELECT count(*) FILTER (rejected), count(*), count(customer) FILTER "
            f"(NOT rejected AND time IS NOT NULL) FROM {self.table.unfiltered} "
            f"LEFT JOIN {self.customers.relation} USING (id)"
        )
        endings.fates.update(filtered=removed, incomplete=rows - removed - entered)
        super().open_account(endings)

    def cohort(self, batch: range, plan: Plan) -> pd.DataFrame:
        rows, found = Rows.every(batch, plan.cutoffs), self._events_of(batch)
        events, counts = timeline_of(found, rows), np.asarray(found["c"].to_numpy(), bool)
        kept = self._are_customers(batch, events)
        if not plan.labelled:
            return pd.DataFrame(index=rows.index(kept))
        later = Rows(rows.customer, self.recipe.horizon.after(rows.cutoff).astype(np.int64))
        by_the_end = timeline_of(found, later)
        churns = by_the_end.where(counts).count() > events.where(counts).count()
        if not self._repeats:  # then any such event is a customer's last
            others = kept & ~churns & (by_the_end.count() > events.count())
            self.count("other_leavers", others)
            kept &= ~others
        if self.endings:
            labelled_at = np.full(len(found), np.nan)
            row, event = by_the_end.pairs()
            labels = kept[row] & counts[event] & (events.days[event] >= rows.cutoff[row])
            np.fmin.at(labelled_at, event[labels], rows.cutoff[row[labels]])
            self.endings.add(events.days.astype(np.float64), counts, labelled_at)
        return pd.DataFrame({CHURN: churns[kept].astype(np.int64)}, rows.index(kept))

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> list[Notice]:
        return []

    def _are_customers(self, batch: range, events: Timeline) -> Mask:
        """An event that happens once is final. After one that repeats, a customer may be back."""
        sightings, has_happened = self._sightings_of(batch), events.count() > 0
        if self._is_by_cover:
            present = back = Contracts(sightings, events.rows).is_undecided()
        else:
            seen = timeline_of(sightings, events.rows)
            present = seen.since_last <= (self.recipe.label.active or np.inf)
            # A visit on the day of leaving is no return.
            back = (seen.since_last < events.since_last) | (not self._shows_returns)
        gone = present & has_happened & ~(back & self._repeats)
        self.count("already_happened", gone)
        return np.asarray(present & ~gone)
