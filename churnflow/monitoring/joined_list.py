"""A past list, joined with what its customers did."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.campaigns.from_lists import OutcomeTable, measure_lists
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.data.hashing import checksum, hash_texts
from churnflow.data.seen_rows import seen_customers
from churnflow.errors import InputError
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ALREADY_CHURNED, CALL, HORIZON
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.lists.window import horizon_in_words
from churnflow.model.deployable import Model
from churnflow.monitoring.durations import within_the_window
from churnflow.options.monitor import OutcomeOptions
from churnflow.schema.columns import numbers_of
from churnflow.schema.treatment import marked
from churnflow.tasks import monitoring_of

MOST_CONTROLS_REACHED = 0.05
"""If a larger share of the controls got an offer, they are no control group."""


class JoinedList:
    """The arrays have an entry for each customer of the `whole` list who can have an outcome.

    `listed` has their rows of the list, and `found` their rows among the outcomes, or -1. `offered`
    are those whom --offered marks, and `offered_elsewhere` those whom one of the `ongoing` lists
    called, whose windows were open in this one's period.
    """

    def __init__(
        self,
        model: Model,
        whole: CallList,
        table: CustomerTable,
        options: OutcomeOptions,
        ongoing: Sequence[CallList],
    ) -> None:
        self.model, self.task, self.whole = model, monitoring_of(model), whole
        assert whole.raw is not None
        schema, labels = model.schema, model.schema.labels_of(table.raw, options.target, options)
        horizon = horizon_in_words(schema.label, schema.period)
        outcome = Outcome(options.target or schema.target, schema.labels, model.sign, horizon)
        self.doubt = None  # about the outcomes, which would explain another churn rate
        if schema.durations and whole.raw.find(HORIZON):
            labels, horizon, self.doubt = within_the_window(whole, table, schema, outcome.target)
            outcome = replace(outcome, horizon=horizon)
        self.outcomes = OutcomeTable(table, labels, outcome, schema.group)
        found = whole.join(table, labels)
        kept = np.asarray(~whole.keys.duplicated() & (whole.keys != ""))

        # Those who had left before the list was made say nothing of it, unless they are all who
        # ever did. Then a past period was scored, and none of its calls can have been made.
        is_past = False
        if whole.raw.find(ALREADY_CHURNED):
            had_left = marked(whole.raw, ALREADY_CHURNED)
            is_past = bool(had_left.any()) and 1 not in labels[found[~had_left & (found >= 0)]]
            kept = kept if is_past else kept & ~had_left
        self.listed, self.keys, self.found = whole.raw.take(kept), whole.keys[kept], found[kept]

        def among(keys: Collection[str]) -> Mask:
            return np.asarray(self.keys.isin([] if is_past else keys))

        self.called = among(whole.keys[whole.called])
        self.held_out = among(whole.keys[whole.held_out])
        self.offered_elsewhere = among([key for each in ongoing for key in each.keys[each.called]])
        if self.held_out.any():  # the history has this very list too
            self.offered_elsewhere &= ~self.called
        self.offered = None
        if options.offered and not (is_past and options.offered == CALL):
            self.offered = self.keys.isin(_offered(whole, table, options.offered))

        self.scores = self.task.output.read_scores(self._probabilities, schema.labels)
        if schema.owned:
            # What is owned has a probability of 0. As in the test, buying it again is no outcome.
            self.found[self.scores[np.arange(len(self.found)), labels[self.found]] == 0] = -1

    @property
    def matched(self) -> Mask:
        return np.asarray(self.found >= 0)

    @property
    def got_offer(self) -> Mask:
        """A list with a control group was a campaign, so whoever was to be called counts."""
        known = self.offered_elsewhere | (self.called & self.held_out.any())
        return known if self.offered is None else known | self.offered

    @cached_property
    def counts(self) -> dict[str, int]:
        """Every customer of either file, in one of four kinds."""
        table, labels = self.outcomes.table, self.outcomes.labels
        with_outcome = table.keys[self.whole.period_in(table) & (labels >= 0)].difference([""])
        return {
            "matched": int((self.matched & ~self.got_offer).sum()),
            "without_outcome": int((~self.matched).sum()),
            "not_listed": len(with_outcome.difference(self.whole.keys)),
            "offered": int((self.matched & self.got_offer).sum()),
        }

    @property
    def period(self) -> float | None:
        """The period as the outcomes have it, if they do, and else as the list does."""
        times, window = self.outcomes.table.times, self.whole.window
        if times is not None and self.matched.any():
            return float(times[self.found[self.matched]].max())
        return window.start if window else None

    @cached_property
    def trained_on(self) -> Mask:
        """Those whose outcome the model had learned from."""
        table, window, schema = self.outcomes.table, self.whole.window, self.model.schema
        in_outcomes = table.times is not None and self.matched.any()
        if schema.time and (in_outcomes or (window and window.is_period)):
            return seen_customers(self.model.fingerprints, self.keys, self.period)
        # Without periods, only who churned tells the training table from a later one.
        if checksum(hash_texts(table.keys[self.outcomes.labels == 1])) == schema.label.checksum:
            return seen_customers(self.model.fingerprints, self.keys, None)
        return np.zeros(len(self.keys), bool)

    @property
    def untreated(self) -> Mask:
        """Those with an outcome that no offer changed, and that the model has not learned from."""
        return self.matched & ~self.got_offer & ~self.trained_on

    @property
    def is_mostly_trained_on(self) -> bool:
        return bool(2 * (self.trained_on & self.matched).sum() > self.matched.sum())

    def campaign(self, by: Sequence[str]) -> MeasuredCampaign | None:
        """Measure the list's campaign, if it has a control group."""
        policy, flaw = self.model.call_policy, None
        if not (policy and self.held_out.any()):
            return None
        reached = int((self.held_out & self.got_offer).sum())
        if reached > MOST_CONTROLS_REACHED * self.held_out.sum():
            flaw = f"{reached:,} of the {self.held_out.sum():,} controls got an offer too"
        return measure_lists([self.whole], self.outcomes, default=policy.terms, by=by, flaw=flaw)

    def _probabilities(self, column: str) -> Floats:
        scores = numbers_of(self.listed, column, AS_WRITTEN)
        wrong = ~((scores >= 0) & (scores <= 1))
        if wrong.any():
            raise InputError(
                f"{self.listed.name}, {self.listed.place(int(wrong.argmax()))}: a probability is"
                " blank, or is not from 0 to 1. Give the list as `score` wrote it."
            )
        return scores


def _offered(listed: CallList, table: CustomerTable, column: str) -> pd.Index:
    """Return those with a yes in any of their rows. The outcomes' column goes before the list's."""
    if listed.raw is not None and listed.raw.find(column) and not table.raw.find(column):
        return listed.keys[marked(listed.raw, column)]
    return table.keys[marked(table.raw, column) & listed.period_in(table)]
