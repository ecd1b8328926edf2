"""The team's page for a period: the decision, what was done and why, and the campaigns so far.

It is made from the journal, which holds no customer's data. Errors and most warnings may quote
some, so they stay in the job's log.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import PurePath
from typing import Self

import pandas as pd

from churnflow.commands.pipeline.journal import Figures, FollowUp, Journal, Listing, Record
from churnflow.commands.pipeline.period import Period
from churnflow.commands.pipeline.report_campaigns import (
    campaign_headlines,
    campaigns_section,
    earnings_sentence,
)
from churnflow.monitoring.advice import Advice
from churnflow.notices import Notice
from churnflow.options.source import is_url
from churnflow.report.content import Headline, Line, LineChart, ReportContent, Section, Table
from churnflow.text import listed

FAILED = {
    "snapshot": "The history of past periods could not be built",
    "monitor": "An earlier list could not be followed up",
    "campaign": "The campaigns could not be measured",
    "recalibrate": "Recalibrating failed",
    "run": "Training failed",
}

FINDINGS = {
    Advice.KEEP: "The model held",
    Advice.RECALIBRATE: "The churn rate moved",
    Advice.RETRAIN: "The model fell short",
}


@dataclass(frozen=True, eq=False)
class PeriodReport:
    name: str
    journal: Journal
    record: Record
    failed: list[str]
    warnings: list[Notice]

    @classmethod
    def of(cls, period: Period) -> Self:
        warnings = list(dict.fromkeys(period.warnings))
        return cls(period.job.name, period.journal, period.record, [*period.failures], warnings)

    @cached_property
    def follow_ups(self) -> dict[date, FollowUp]:
        """Those that had been made by this period."""
        made = self.journal.follow_ups.items()
        return {day: each for day, each in made if each.made_in <= self.record.cutoff}

    @property
    def fresh(self) -> dict[date, FollowUp]:
        """Those that were made in this period."""
        made = self.follow_ups.items()
        return {day: each for day, each in made if each.made_in == self.record.cutoff}

    @property
    def advice(self) -> Advice | None:
        """That of the latest list which could tell. None if no list was due."""
        conclusive = [each.advice for each in self.fresh.values() if each.conclusive]
        if conclusive:
            return conclusive[-1]
        return Advice.KEEP if self.fresh else None

    @property
    def should_stop(self) -> bool:
        """Whether the offer is shown to lose or to harm, or pays for nobody as it was measured."""
        listing = self.record.listing
        if not (listing and listing.campaigns.this_offer):
            return False
        pays_for_nobody = bool(listing.measured_acceptance) and not listing.calls
        return listing.campaigns.this_offer.should_stop or pays_for_nobody

    @property
    def metrics(self) -> dict[str, float]:
        listing = self.record.listing
        if listing is None:
            return {}
        shown = {"customers", "calls", "controls", "expected_profit", "measured_acceptance"}
        own = as_metrics("list", listing.model_dump(include=shown))
        pooled = listing.campaigns.all_offers
        return own | as_metrics("pooled", pooled.figures if pooled else {})

    @cached_property
    def content(self) -> ReportContent:
        listing, sections = self.record.listing, [self._done()]
        if listing:
            sections.append(self._list(listing))
        if listing and listing.calls is not None:
            sections.append(campaigns_section(listing, self.follow_ups))
        if self.follow_ups:
            sections.append(self._trend())
        return ReportContent(
            f"The list of {self.record.cutoff}",
            f"By the pipeline of {self.name}, from the tables as they stood on that day.",
            self._verdict(),
            sections,
            pointer_to_log(self.warnings),
            self._headlines(listing) if listing else [],
            caveats=caveats_among(self.warnings),
            facts=listing.facts if listing else {},
        )

    def _verdict(self) -> list[str]:
        listing, change = self.record.listing, self.record.change
        if listing is None:
            outcome = [change.outcome] if change and change.outcome else []
            return ["There is no list, since no model has passed the gate.", *outcome]
        sentences = [*self._stop(listing), self._decision(listing), self._model(listing)]
        if listing.campaigns.all_offers:
            sentences.append(earnings_sentence(listing.campaigns.all_offers))
        sentences += _new_acceptance(listing)
        for step in self.failed:
            sentences.append(f"{FAILED[step]}, and will be tried again. The job's log says why.")
        return sentences

    def _stop(self, listing: Listing) -> list[str]:
        if not self.should_stop:
            return []
        if listing.calls:
            return [
                "Stop making the offer so widely: it has lost money. This list calls only those"
                " for whom it pays at the acceptance that was measured."
            ]
        return ["Stop the offer: as far as it was measured, no call would earn what it costs."]

    def _decision(self, listing: Listing) -> str:
        if listing.calls is None:
            return f"The list ranks {listing.customers:,} customers."
        if not listing.calls:
            why = next(iter(listing.why_not_called), "at these costs, no call is expected to pay")
            return f"Call none of the {listing.customers:,} customers ({why})."
        held_out = f" Leave the {listing.controls:,} controls alone." if listing.controls else ""
        return (
            f"Call {listing.calls:,} of {listing.customers:,} customers, for an expected profit of"
            f" {listing.expected_profit:,.0f}.{held_out}"
        )

    def _model(self, listing: Listing) -> str:
        change, by = self.record.change, f"The list is by version {listing.version}"
        if change is None or change.outcome is None:
            return f"{by} of the model."
        if listing.version == change.against:
            return f"{by} of the model, which a challenger did not replace."
        done = "trained" if change.step == "run" else "recalibrated"
        return f"{by} of the model, which has just been {done}."

    def _headlines(self, listing: Listing) -> list[Headline]:
        headlines = []
        if listing.calls is not None:
            headlines += [
                Headline("To call", f"{listing.calls:,}", f"of {listing.customers:,} customers"),
                Headline("Expected profit", f"{listing.expected_profit:,.0f}", "of this list"),
            ]
        return [*headlines, *campaign_headlines(listing.campaigns.all_offers)]

    def _done(self) -> Section:
        rows = [
            (f"Followed up the list of {day}", "Its outcomes are now known.", _finding(each))
            for day, each in self.fresh.items()
        ]
        change, listing = self.record.change, self.record.listing
        if change:
            step = "Trained a model" if change.step == "run" else "Recalibrated the model"
            rows.append((step, change.why, change.outcome or f"{FAILED[change.step]}."))
        elif self.advice is Advice.RETRAIN:
            why = "The fall is slight, and training was tried in the last half-year."
            rows.append(("Did not train", why, "The model stays."))
        if listing:
            rows.append(("Wrote the list", "A new period began.", self._model(listing)))
        table = Table(
            "steps", "In this order", pd.DataFrame(rows, columns=["Step", "Why", "Result"])
        )
        waiting = [
            str(day)
            for day, record in self.journal.records.items()
            if record.listing and day < self.record.cutoff and day not in self.follow_ups
        ]
        text = f"The outcomes of {listed(waiting)} were not all known yet." if waiting else ""
        return Section("What was done, and why", text, [table])

    def _list(self, listing: Listing) -> Section:
        place = listing.output if is_url(listing.output) else PurePath(listing.output).name
        sentences = [f"It is in {place}."]
        if listing.calls:
            sentences.append("Call the customers who are marked in its call column.")
        if listing.controls:
            sentences.append(
                "The controls would be as worth calling, but were held out at random. If they"
                " were called too, nobody could tell what the offer did."
            )
        elif listing.calls:
            sentences.append("It has no control group, so what its calls earn cannot be measured.")
        reasons = pd.DataFrame(listing.why_not_called.items(), columns=["Why", "Customers"])
        tables = [Table("not_called", "At risk, but not called", reasons)] if len(reasons) else []
        return Section("This period's list", " ".join(sentences), tables)

    def _trend(self) -> Section:
        realised, expected = (
            pd.DataFrame([getattr(each, name) for each in self.follow_ups.values()], dtype=float)
            for name in ("realised", "expected")
        )
        realised = realised.reindex(columns=["auc", "churn_rate", "predicted_rate"])
        expected = expected.reindex(columns=["auc"])
        shown = {
            "AUC": realised["auc"].map("{:.3f}".format, "ignore"),
            "Churned": realised["churn_rate"].map("{:.1%}".format, "ignore"),
            "Predicted": realised["predicted_rate"].map("{:.1%}".format, "ignore"),
        }
        frame = pd.DataFrame(
            {"List": list(map(str, self.follow_ups))}
            | {heading: cells for heading, cells in shown.items() if cells.notna().any()}
            | {"Finding": list(map(_short_finding, self.follow_ups.values()))}
        )
        days = pd.to_datetime(list(self.follow_ups)).to_numpy()
        lines = [
            Line("measured", days, realised["auc"].to_numpy(), "points"),
            Line("expected", days, expected["auc"].to_numpy(), "guide"),
        ]
        chart = LineChart("auc_by_period", "How well each list ranked", "", "AUC", lines, "date")
        text = "A model is judged on the customers who got no offer."
        if self.record.link:
            text += f" The trend is also in the MLflow UI: {self.record.link}"
        table = Table("follow_ups", "Each list, the latest first", frame[::-1])
        charts = [chart] if realised["auc"].count() > 1 else []
        return Section("How the lists held", text, [table], charts)


def as_metrics(group: str, figures: Figures) -> dict[str, float]:
    return {f"{group}/{key}": value for key, value in figures.items() if value is not None}


def caveats_among(warnings: Sequence[Notice]) -> list[Notice]:
    """Return the warnings that qualify a verdict. None of them can quote a customer."""
    return [each for each in warnings if each.lasting or each.code == "placeholders"]


def pointer_to_log(warnings: Sequence[Notice]) -> list[Notice]:
    """Return a notice of the other warnings, if there are any."""
    others = len(warnings) - len(caveats_among(warnings))
    text = f"For the analyst: see the job's log for warnings about the data ({others})."
    return [Notice("see_log", text)] if others else []


def _new_acceptance(listing: Listing) -> list[str]:
    """Say so if the list no longer rests on the guess, since that changes how many are called."""
    offer, used = listing.campaigns.this_offer, listing.measured_acceptance
    if not (offer and used):
        return []
    value, high = offer.figures["acceptance"] or 0, offer.figures["acceptance_high"] or 0
    sentence = f"The offer has kept {max(value, 0):.0%} of the churners"
    if offer.should_stop or value >= high / 2:
        return [f"{sentence}, and the list assumes that in place of the guess."]
    return [
        f"{sentence}, and at most {high:.0%}. The list assumes half of that in place of the guess,"
        " so that bad luck alone does not end the calls."
    ]


def _short_finding(follow_up: FollowUp) -> str:
    if not follow_up.conclusive:
        return "Cannot tell"
    return FINDINGS[Advice.RECALIBRATE if follow_up.is_outdated else follow_up.advice]


def _finding(follow_up: FollowUp) -> str:
    realised, expected = follow_up.realised, follow_up.expected
    if not follow_up.conclusive:
        return "It cannot tell whether the model held, so nothing follows from it."
    figures = f"its AUC was {realised['auc']:.3f}, against an expected {expected['auc']:.3f}."
    if follow_up.advice is Advice.RECALIBRATE or follow_up.is_outdated:
        figures = (
            f"{realised['churn_rate']:.1%} churned, against a predicted"
            f" {realised['predicted_rate']:.1%}."
        )
    if follow_up.is_outdated:
        figures += " But the model has changed since."
    return f"{_short_finding(follow_up)}: {figures}"
