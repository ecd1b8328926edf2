"""A past list, joined with what its customers did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.campaigns.from_lists import OutcomeTable, measure_lists
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.data.hashing import checksum, hash_texts
from churnflow.data.seen_rows import seen_customers
from churnflow.data.segments import segments_of
from churnflow.io.table import RawTable
from churnflow.lists.call_list import AS_WRITTEN, CallList
from churnflow.lists.columns import ALREADY_CHURNED, CALL
from churnflow.lists.customer_table import CustomerTable
from churnflow.model.deployable import Model
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.monitor import OutcomeOptions
from churnflow.schema.schema import Schema
from churnflow.schema.treatment import marked

MOST_CONTROLS_REACHED = 0.05


@dataclass(frozen=True, eq=False)
class JoinedList:
    """The arrays have an entry for each listed customer."""

    model: Model
    whole: CallList
    outcomes: OutcomeTable
    listed: RawTable
    """A row for each customer."""
    found: Ints
    """Their row among the outcomes, or -1."""
    not_listed: int
    """How many others have an outcome in the list's period."""
    called: Mask
    held_out: Mask
    offered: Mask | None
    """Those whom --offered marks."""
    offered_elsewhere: Mask
    """Those who were called by another list, whose window was open."""
    trained_on: Mask
    """Those whose outcome the model had learned from."""

    @classmethod
    def of(
        cls,
        model: Model,
        whole: CallList,
        table: CustomerTable,
        options: OutcomeOptions,
        ongoing: Sequence[CallList] = (),
    ) -> Self:
        """`ongoing` are the recorded lists whose windows were open in this one's period."""
        schema, labels = model.schema, model.schema.labels_of(table.raw, options.target)
        outcome = Outcome(options.target or schema.target, schema.classes, model.sign)
        found = whole.join(table, labels)
        own = np.asarray(~whole.keys.duplicated() & (whole.keys != ""))
        in_period = table.keys[whole.period_in(table) & (labels >= 0)].difference([""])
        not_listed = len(in_period.difference(whole.keys))

        # Those who had left before the list was made say nothing of it, unless they are all who
        # ever did. Then a past period was scored, and none of its calls can have been made.
        left_before = _already_churned(whole)
        is_past = left_before.any() and not (labels[found[~left_before & (found >= 0)]] == 1).any()
        listed = whole.take(own if is_past else own & ~left_before)
        found, keys = found[own if is_past else own & ~left_before], listed.keys
        called, held_out = (keys.isin(whole.keys[arm]) for arm in (whole.called, whole.held_out))
        offered = keys.isin(_offered(whole, table, options.offered)) if options.offered else None
        elsewhere = keys.isin([key for each in ongoing for key in each.keys[each.called]])
        if is_past:
            called, held_out, elsewhere = np.zeros((3, len(keys)), bool)
            offered = None if options.offered == CALL else offered
        assert listed.raw is not None
        return cls(
            model,
            whole,
            OutcomeTable(table, labels, outcome, schema.group),
            listed.raw,
            found,
            not_listed,
            called,
            held_out,
            offered,
            elsewhere & ~(called & held_out.any()),
            _trained_on(model, listed, found, table, labels),
        )

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @property
    def matched(self) -> Mask:
        return self.found >= 0

    @property
    def got_offer(self) -> Mask:
        """A list with a control group was a campaign, so whoever was to be called counts."""
        known = self.offered_elsewhere | (self.called & self.held_out.any())
        return known if self.offered is None else known | self.offered

    @property
    def is_mostly_trained_on(self) -> bool:
        return bool(2 * (self.trained_on & self.matched).sum() > self.matched.sum())

    @property
    def period(self) -> float | None:
        """As the outcomes have it, if they do. Else as the list does."""
        times, window = self.outcomes.table.times, self.whole.window
        if times is not None and self.matched.any():
            return float(times[self.found[self.matched]].max())
        return window.start if window else None

    def y(self, rows: Mask) -> Ints:
        return self.outcomes.labels[self.found[rows]]

    def without_outcomes_of(self, rows: Mask) -> Self:
        return replace(self, found=np.where(rows, -1, self.found))

    def groups(self, rows: Mask) -> Ints | None:
        groups = self.outcomes.table.groups(self.schema.group)
        return None if groups is None else groups[self.found[rows]]

    def segments(self, rows: Mask, by: tuple[str, ...]) -> dict[str, pd.Categorical]:
        """The list has a column as it stood on the day of scoring."""
        table = self.outcomes.table
        return {
            name: segments_of(self.listed.take(rows), name, AS_WRITTEN)
            if self.listed.find(name)
            else segments_of(table.raw.take(self.found[rows]), name, table.options)
            for name in by
        }

    def campaign(self, by: tuple[str, ...]) -> MeasuredCampaign | None:
        """None if the list has no control group."""
        policy, flaw = self.model.policy, None
        if not (self.held_out.any() and isinstance(policy, CallPolicy)):
            return None
        reached = int((self.held_out & self.got_offer).sum())
        if reached > MOST_CONTROLS_REACHED * self.held_out.sum():
            flaw = f"{reached:,} of the {self.held_out.sum():,} controls got an offer too"
        return measure_lists([self.whole], self.outcomes, default=policy.terms, by=by, flaw=flaw)


def _already_churned(listed: CallList) -> Mask:
    if listed.raw is None or not listed.raw.find(ALREADY_CHURNED):
        return np.zeros(len(listed.rows), bool)
    return marked(listed.raw, ALREADY_CHURNED)


def _offered(listed: CallList, table: CustomerTable, column: str) -> pd.Index:
    """Those with a yes in any of their rows. The outcomes' column goes before the list's."""
    if listed.raw is not None and listed.raw.find(column) and not table.raw.find(column):
        return listed.keys[marked(listed.raw, column)]
    return table.keys[marked(table.raw, column) & listed.period_in(table)]


def _trained_on(
    model: Model, listed: CallList, found: Ints, table: CustomerTable, labels: Ints
) -> Mask:
    """Without periods, a customer's later outcome is told from the learned one by the checksum."""
    keys, window = listed.keys, listed.window
    if model.schema.time and table.times is not None and (found >= 0).any():
        return seen_customers(model.fingerprints, keys, table.times[found[found >= 0]].max())
    if model.schema.time and window and window.is_period:
        return seen_customers(model.fingerprints, keys, window.start)
    if checksum(hash_texts(table.keys[labels == 1])) == model.schema.label.checksum:
        return seen_customers(model.fingerprints, keys, None)
    return np.zeros(len(keys), bool)
