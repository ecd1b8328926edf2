"""What a pipeline's campaigns have done so far, and what follows for its next list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from churnflow.campaigns.from_lists import OutcomeTable, measure_lists
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.commands.past_campaigns import LEAST_ACCEPTANCE
from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.journal import Campaigns, Figures, Journal, Pooled
from churnflow.commands.pipeline.snapshots import SnapshotFile
from churnflow.io.table import RawTable
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.entry import Entry
from churnflow.lists.history import ContactHistory
from churnflow.model.deployable import Model
from churnflow.options.files import FileOptions
from churnflow.options.money import OFFER_COST
from churnflow.schema.label import CUTOFF

WIDENING = 2.7 / 1.96
"""The campaigns are looked at every period, and a 95% interval would sooner or later mislead.
2.7 standard errors is Pocock's boundary for two years of monthly looks."""

NARROW = 0.2
"""An acceptance whose interval is no wider than this is known well enough to replace any guess."""


@dataclass(frozen=True, eq=False)
class PastCampaigns:
    """A job's lists that had controls, and whose outcomes the history has.

    They come from the contact history, so it does not matter what became of the files.
    """

    job: Job
    model: Model
    history: SnapshotFile

    @cached_property
    def entries(self) -> list[Entry]:
        known = set(map(str, self.history.cutoffs))
        return [
            entry
            for entry in self._contacts.with_controls
            if entry.name == self.job.name and str(entry.window) in known
        ]

    def author_of(self, cutoff: date) -> str | None:
        """Return the model that wrote a period's list, whether or not that had controls."""
        entries = reversed(self._contacts.entries)
        own = (each for each in entries if each.name == self.job.name)
        return next((each.model for each in own if str(each.window) == str(cutoff)), None)

    def so_far(self, journal: Journal) -> Campaigns:
        everything, present = self._pooled(self.entries), self._with_present_offer(journal)
        is_same = len(present) == len(self.entries)
        this_offer = everything if is_same else self._pooled(present)
        return Campaigns(all_offers=everything, this_offer=this_offer)

    def _with_present_offer(self, journal: Journal) -> list[Entry]:
        """Return the entries of this very offer. Another cost or guess means another offer."""
        score, policy = self.job.score, self.model.policy
        cost = policy.with_terms(dict(score)).given_terms.get("offer_cost", OFFER_COST)
        other_guess = {
            str(cutoff)
            for cutoff, record in journal.records.items()
            if record.listing and record.listing.guess != score.acceptance
        }
        return [
            entry
            for entry in self.entries
            if entry.terms.offer_cost == cost and str(entry.window) not in other_guess
        ]

    def of_period(self, cutoff: date) -> MeasuredCampaign | None:
        return self._measured([each for each in self.entries if str(each.window) == str(cutoff)])

    def _pooled(self, entries: Sequence[Entry]) -> Pooled | None:
        campaign = self._measured(entries)
        periods = {str(entry.window) for entry in entries}
        return pooled(campaign, len(periods)) if campaign else None

    def _measured(self, entries: Sequence[Entry]) -> MeasuredCampaign | None:
        lists = [self._contacts.list_of(entry) for entry in entries]
        return measure_lists(lists, self._outcomes) if lists else None

    @cached_property
    def _contacts(self) -> ContactHistory:
        return ContactHistory(self.job.score.contacts)

    @cached_property
    def _outcomes(self) -> OutcomeTable:
        schema, id = self.model.schema, self.job.recipe.id
        needed = {id, CUTOFF, *self.history.label_columns, schema.group}
        frame = self.history.read([name for name in self.history.columns if name in needed])
        raw = RawTable.from_frame(frame, self.history.path.name)
        table = CustomerTable.of(raw, id, CUTOFF, FileOptions())
        outcome = Outcome(schema.target, schema.labels, self.model.sign)
        return OutcomeTable(table, schema.labels_of(raw), outcome, schema.group)


def pooled(campaign: MeasuredCampaign, campaigns: int) -> Pooled:
    """Return the figures of several campaigns, with intervals that allow for a look each period."""
    figures: Figures = {key: value for key, value in campaign.figures.items() if key != "p_value"}
    for name in "effect", "saved", "profit", "acceptance":
        if figures[name] is not None:
            figures |= _widened(campaign.figures, name)
    is_harmful = (figures["effect_high"] or 0) < 0
    # A loss at costs that nobody gave is no reason to stop.
    on_placeholders = bool(campaign.terms.assumed)
    loses = (figures["profit_high"] or 0) < 0 and not on_placeholders
    return Pooled(
        campaigns=campaigns,
        figures=figures,
        should_stop=is_harmful or loses,
        on_placeholders=on_placeholders,
    )


def _widened(figures: Mapping[str, float], name: str) -> Figures:
    value = figures[name]
    limits = {end: value + WIDENING * (figures[end] - value) for end in _ends(name)}
    if name == "acceptance" and value < 1:
        # It is one less a ratio of two rates, whose error is even on the log scale.
        ratios = {end: (1 - figures[end]) / (1 - value) for end in _ends(name)}
        limits = {end: 1 - (1 - value) * ratio**WIDENING for end, ratio in ratios.items()}
    return dict(limits)


def _ends(name: str) -> tuple[str, str]:
    return f"{name}_low", f"{name}_high"


def measured_acceptance(offer: Pooled | None, guess: float) -> float | None:
    """Return the acceptance to plan with in place of the guess, once it is known well enough."""
    if offer is None:
        return None
    value, low, high = (offer.figures[key] for key in ("acceptance", *_ends("acceptance")))
    if value is None or low is None or high is None:
        return None
    if not offer.should_stop:
        if low <= guess <= high and high - low > NARROW:
            return None
        # Without calls nothing more is measured, so one unlucky look must not end them.
        value = max(value, high / 2)
    return round(float(np.clip(value, LEAST_ACCEPTANCE, 1 - LEAST_ACCEPTANCE)), 3)
