"""Labels from a table of events: who is a customer at a cutoff, and to whom the event happens."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.options.duration import Duration
from churnflow.snapshots.cover import DATES, Contracts, Spells, paid_contracts
from churnflow.snapshots.labels.base import CHURN, Cohort, Labeller, Plan
from churnflow.snapshots.labels.membership import Membership
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.coverage import deciding_span, span_until_today
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Store, Table
from churnflow.snapshots.timeline import ALWAYS, Rows, Timeline, pick

SIGNUP_NAME = re.compile(r"(?i)creat|sign(ed)?[\W_]?up|join|start|regist|open|enrol|since")
RARELY = 0.02


class EventLabeller(Labeller):
    """Makes the label `event`. The `others` among the tables show who is a customer.

    If one of them holds contracts, their cover does. Otherwise any row does.
    """

    def __init__(
        self, store: Store, table: Table, others: list[Table], recipe: Recipe, rows: int
    ) -> None:
        contracts = [each for each in others if each.recipe.is_contract]
        # Several tables of contracts would leave it open whose cover makes a customer.
        self._is_by_cover = len(contracts) == 1
        shown_by = contracts if self._is_by_cover else others
        self._seen = _sightings(store, shown_by) if others else table.relation
        customers = Customers(store, self._seen, rows)
        super().__init__(customers, table, recipe)
        counts = "counts" if recipe.label.where else "true AS counts"
        self._events_of = customers.arrange(table.relation, ["time", counts])
        if self._is_by_cover:
            self._sightings_of = customers.arrange(
                paid_contracts(store, contracts[0]), [*DATES, "false AS counts"]
            )
        else:
            self._sightings_of = customers.arrange(self._seen, ["time"])
        days, ids = store.row(
            f"SELECT count(DISTINCT (id, floor(time))), count(DISTINCT id) FROM {table.relation} "
            "WHERE id IS NOT NULL AND time IS NOT NULL"
        )
        self._repeats = days - ids > RARELY * ids
        # Where all that is known of customers is that they joined, nothing could show a return.
        self._shows_returns = store.count(self._seen) > len(customers.ids)

    def period(self, others: list[Span]) -> Period:
        days = self.store.days(self.table.relation)
        if days.empty or self.customers.ids.empty:
            raise InputError(
                f"Table {self.table.name!r} has no event with a customer and a date. Check `id`, "
                "`date` and `where`."
            )
        span = deciding_span(span_until_today(days), others)
        first = min([int(days.index[0]), *(each.first for each in others)])
        return Period.of_tables(first, span, "nothing happened")

    def lives(self, period: Period) -> Lives:
        query = (
            f"SELECT id, s.time, coalesce(e.last, 'infinity'::DOUBLE) AS last FROM {self._seen} s "
            f"LEFT JOIN (SELECT id, max(time) AS last FROM {self.table.unfiltered} GROUP BY id) e "
            "USING (id)"
        )
        return Lives.of(self.store, f"({query})", "last", period.last + 1)

    def unseen_endings(self) -> dict[str, int]:
        rows, filtered, usable = self.store.row(
            "SELECT count(*), count(*) FILTER (rejected), count(customer) FILTER "
            f"(NOT rejected AND time IS NOT NULL) FROM {self.table.unfiltered} "
            f"LEFT JOIN {self.customers.relation} USING (id)"
        )
        return {"filtered": filtered, "incomplete": rows - filtered - usable}

    def cohort(self, batch: range, plan: Plan) -> Cohort:
        rows, events = Rows.every(batch, plan.cutoffs), self._events_of(batch)
        rows = rows.take(self._are_customers(batch, Timeline.of(events, rows)))
        if not plan.labelled:
            return Cohort(rows)

        counts = np.asarray(events["counts"].to_numpy(), bool)
        until = self.recipe.horizon.after(rows.cutoff)
        if plan.followed_until:
            until = np.full(len(rows), plan.followed_until)
        ahead = Timeline.of(events, rows).between(rows.cutoff, until)
        churns = ahead.where(counts).count() > 0
        row, event = ahead.pairs()
        labelled_at = np.full(len(events), np.nan)
        np.fmin.at(labelled_at, event, rows.cutoff[row])
        plan.endings.add(ahead.days, counts, np.where(counts, labelled_at, np.nan))
        if plan.followed_until:
            ending = ahead.where(counts | (not self._repeats))
            last_days = np.nan_to_num(pick(ending.days, ending.first), nan=np.inf)
            return Cohort(rows, plan.durations(rows, last_days, churns))
        # An event that does not repeat is a customer's last, also if the label does not pick it.
        others = ~churns & (ahead.count() > 0) & (not self._repeats)
        self.count_left_out("other_leavers", others)
        return Cohort(rows.take(~others), {CHURN: churns[~others].astype(np.int64)})

    def membership(self, batch: range, days: list[int]) -> Membership:
        cells, rows = self._events_of(batch), Rows.every(batch, days)
        events, counts = Timeline.of(cells, rows), np.asarray(cells["counts"].to_numpy(), bool)
        members = Membership.of(self._spells(batch), batch, days)
        happened, picked = (
            each.count().reshape(len(days), -1) for each in (events, events.where(counts))
        )
        if self._is_by_cover:
            present = members.present & (self._repeats | (happened == 0))
        else:
            present = self._are_customers(batch, events).reshape(len(days), -1)
        churned = present[:-1] & (np.diff(picked, axis=0) > 0)
        left = churned | (present[:-1] & ~present[1:])

        # A life ends at its first event, unless the cover has ended before.
        joined = np.nan_to_num(members.joined, posinf=-ALWAYS).astype(np.int64)
        own = Timeline.of(cells, Rows(np.asarray(batch), joined))
        first = own.between(joined, np.full(len(batch), -ALWAYS)).first
        day = pick(events.days, first)
        return replace(
            members,
            present=present,
            left=left,
            left_otherwise=left & ~churned,
            last_day=np.fmin(day, members.last_day),
            churns=np.append(counts, False)[first] & (day <= members.last_day),
            is_seen_joining=members.is_seen_joining & (joined > self._last_unseen_joining),
        )

    @cached_property
    def _last_unseen_joining(self) -> float:
        """Without contracts, whoever shows up as the data begins may have joined long before."""
        if self._is_by_cover:
            return ALWAYS
        return float(self.recipe.horizon.after(self.store.days(self._seen).index[0] - 1))

    def _spells(self, batch: range) -> Spells:
        """The stretches in which the other tables show customers, whatever their events."""
        sightings, rows = self._sightings_of(batch), Rows.every(batch, [0])
        if self._is_by_cover:
            return Contracts(sightings, rows).spells(Duration())
        seen = Timeline.of(sightings, rows)
        customers, firsts = np.unique(seen.customers, return_index=True)
        never = np.full(len(firsts), np.inf)
        return Spells(customers, seen.days[firsts], never, np.zeros(len(firsts), bool))

    def _are_customers(self, batch: range, events: Timeline) -> Mask:
        """An event that happens once is final. After one that repeats, a customer may be back."""
        sightings, has_happened = self._sightings_of(batch), events.count() > 0
        if self._is_by_cover:
            present = back = Contracts(sightings, events.rows).is_undecided()
        else:
            seen = Timeline.of(sightings, events.rows)
            present = seen.since_last <= (self.recipe.label.active or np.inf)
            # A visit on the day of leaving is no return.
            back = (seen.since_last < events.since_last) | (not self._shows_returns)
        gone = present & has_happened & ~(back & self._repeats)
        self.count_left_out("already_happened", gone)
        return np.asarray(present & ~gone)


def _sightings(store: Store, tables: list[Table]) -> str:
    """A view of the `id` and `time` of every row that shows someone to be a customer."""
    dated = [f"SELECT id, time FROM {each.relation}" for each in tables if each.dated]
    dated += [
        f"SELECT id, {field.column} AS time FROM {each.relation}"
        for each in tables
        for field in each.of_kind("date")
        if not each.dated and SIGNUP_NAME.search(field.name)
    ]
    if not dated:  # then all are customers from the start, or they would join only by leaving
        listed = (f"SELECT id, {ALWAYS}::DOUBLE AS time FROM {each.relation}" for each in tables)
        return store.view(" UNION ALL ".join(listed))
    return store.view(
        f"FROM ({' UNION ALL '.join(dated)}) WHERE id IS NOT NULL AND time IS NOT NULL"
    )
