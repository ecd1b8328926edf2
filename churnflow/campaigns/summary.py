"""A measured campaign in the reader's order: what to do, what happened to whom, and how sure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from churnflow.campaigns import wording
from churnflow.campaigns.measured import Finding, MeasuredCampaign
from churnflow.campaigns.power import detectable_effect
from churnflow.campaigns.report import differences, effect_chart, groups_section, joined
from churnflow.model.terms_in_words import costs_sentence, placeholder_sentences
from churnflow.report.content import Headline, Section
from churnflow.text import points


@dataclass(frozen=True, eq=False)
class CampaignSummary:
    campaign: MeasuredCampaign

    @property
    def fields(self) -> dict[str, Any]:
        """The campaign's part of a command's JSON."""
        campaign, verdict = self.campaign, " ".join([self.decision, *self.evidence, *self.remarks])
        found: dict[str, Any] = {"verdict": verdict, "finding": campaign.finding.value}
        found |= {"paid": campaign.paid, "stop_offer": campaign.should_stop}
        tables = {"bands": campaign.band_tables, "segments": campaign.segment_tables}
        found |= {name: joined(each) for name, each in tables.items() if each}
        return campaign.figures | found

    @property
    def decision(self) -> str:
        campaign = self.campaign
        if campaign.flaw:
            return "No effect can be claimed, as the arms are not alike."
        if campaign.finding is Finding.HARMFUL:
            return "The offer did harm: stop making it to such customers."
        if campaign.should_stop:
            return "The campaign lost money: stop making this offer to such customers."
        if campaign.paid and not campaign.terms.assumed:
            return "The campaign paid: keep making this offer."
        if campaign.finding is Finding.INCONCLUSIVE:
            if self._differences:
                return "The offer is not shown to have an effect overall, but it does on some."
            if campaign.fell_short:
                return "The offer is not shown to have an effect, and did far less than expected."
            return "The offer is not shown to have an effect: test it on more customers."
        if campaign.terms.assumed:
            return "The offer worked. Whether it paid depends on your costs."
        return "The offer worked, but it is too early to tell whether it paid: keep measuring it."

    @property
    def evidence(self) -> list[str]:
        """The sentences that follow the decision."""
        campaign, figures = self.campaign, self.campaign.figures
        if campaign.flaw:
            return [f"What is wrong: {campaign.flaw}."]
        aim = "raise" if campaign.rows.sign > 0 else "lower"
        profit = f"The profit was {figures['profit']:z,.0f} ({self._profit_interval})."
        return [
            f"The offer was meant to {aim} {self._rate}, which was"
            f" {wording.comparison(campaign.rows)}.",
            " ".join([profit, *placeholder_sentences(campaign.terms)]),
            *self._differences[:1],
        ]

    @property
    def remarks(self) -> list[str]:
        """Lesser differences, what the campaign was too small to show, and its list's error."""
        if self.campaign.flaw:
            return []
        figures, rows, expected = self.campaign.figures, self.campaign.rows, self.campaign.expected
        said = self._differences[1:]
        if self.campaign.finding is Finding.INCONCLUSIVE:
            least = detectable_effect(float(rows.y.mean()), rows.sign, *rows.sizes)
            if least:
                said.append(f"Arms of this size may well miss a change of under {points(least)}.")
            else:
                said.append("Arms of this size may well miss any change.")
        if expected is not None and not figures["effect_low"] <= expected <= figures["effect_high"]:
            said.append(
                f"The list expected the rate to be {wording.change_in_words(rows.sign * expected)}."
                " To learn each customer's effect, train on this campaign with --treatment call."
            )
        return said

    @property
    def facts(self) -> dict[str, str]:
        """What was measured, on whom, and at which costs."""
        campaign, figures = self.campaign, self.campaign.figures
        wanted = "more" if campaign.rows.sign > 0 else "less"
        treated, controls = campaign.arm_names
        return {
            "Outcome": f"{campaign.outcome}. The offer should make it {wanted} common.",
            "Arms": f"{figures['treated']:,} with the offer ({treated}), and"
            f" {figures['controls']:,} controls ({controls}).",
            "Costs": costs_sentence(campaign.terms),
        }

    @property
    def headlines(self) -> list[Headline]:
        campaign, figures, rows = self.campaign, self.campaign.figures, self.campaign.rows
        if campaign.flaw:
            return []
        profit = "Profit, on placeholders" if campaign.terms.assumed else "Profit"
        change = f"{100 * rows.sign * figures['effect']:+z.{wording.decimals(rows)}f} points"
        gained, customers = "won" if rows.sign > 0 else "saved", round(figures["saved"])
        low, high = figures["saved_low"], figures["saved_high"]
        rate = self._rate.removeprefix("the ")
        headlines = [
            Headline(profit, f"{figures['profit']:z,.0f}", self._profit_interval),
            Headline(rate[0].upper() + rate[1:], change, wording.change_interval(rows)),
            Headline(
                f"Customers {'lost' if customers < 0 else gained}",
                f"{abs(customers):,}",
                f"95% interval {wording.limits_in_words(low, high, 'lost', gained, ',.0f')}",
            ),
        ]
        # The share who accepted means nothing unless some are shown to have.
        if campaign.finding is Finding.EFFECTIVE and figures["acceptance"] is not None:
            low, high = max(figures["acceptance_low"], 0), figures["acceptance_high"]
            interval = f"95% interval {low:.0%} to {high:.0%}"
            headlines.append(Headline("Acceptance", f"{figures['acceptance']:.0%}", interval))
        return headlines

    @cached_property
    def sections(self) -> list[Section]:
        """The effect by band and by segment, if there are any."""
        bands, segments = self.campaign.band_tables, self.campaign.segment_tables
        sign = self.campaign.rows.sign
        charts = [
            effect_chart(f"effect_by_{name.split()[-1]}", each.frame, name.capitalize(), sign=sign)
            for name, each in bands.items()
        ]
        tables = bands | segments
        return [replace(groups_section(tables), charts=charts)] if tables else []

    @property
    def method(self) -> Section:
        text = (
            "The arms are compared as they were assigned, whether or not a customer was reached."
            " Acceptance is the share of the unwanted outcomes that the offer prevented. The profit"
            " charges the call for everyone in the offer's arm, and the offer for each of them"
            " whose outcome was the wanted one."
        )
        if self.campaign.rows.weights is not None:
            text += " The share of controls differed between strata, so they are weighted."
        return Section("How the campaign was measured", text, folded=True)

    @property
    def _differences(self) -> list[str]:
        return differences(self.campaign.band_tables | self.campaign.segment_tables)

    @property
    def _rate(self) -> str:
        return wording.rate_name(self.campaign.outcome.target, self.campaign.outcome.classes)

    @property
    def _profit_interval(self) -> str:
        figures = self.campaign.figures
        return f"95% interval {figures['profit_low']:z,.0f} to {figures['profit_high']:z,.0f}"
