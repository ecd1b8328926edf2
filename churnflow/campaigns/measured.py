"""Whether a campaign with a control group worked, and whether it paid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.power import detectable_effect
from churnflow.campaigns.report import (
    EffectTable,
    effect_chart,
    effect_sentence,
    effect_table,
    groups_section,
    joined,
    segment_effects,
)
from churnflow.evaluation.comparison import ALPHA
from churnflow.model.terms_in_words import costs_sentence, placeholder_sentences
from churnflow.notices import Notice
from churnflow.report.content import Headline, Section
from churnflow.terms import Terms
from churnflow.text import points

ESTIMATES = ("effect", "saved", "acceptance", "profit")
CLAIMS = [*(name + end for name in ESTIMATES for end in ("", "_low", "_high")), "p_value"]


class Finding(StrEnum):
    """What a campaign shows of its offer."""

    EFFECTIVE = "effective"
    HARMFUL = "harmful"
    INCONCLUSIVE = "inconclusive"
    NOT_RANDOM = "not random"


WORKED = {
    Finding.EFFECTIVE: "The offer worked.",
    Finding.HARMFUL: "The offer did harm.",
    Finding.INCONCLUSIVE: "The offer is not shown to have an effect.",
}

PAID = {
    True: "The campaign paid",
    False: "The campaign lost money",
    None: "It is too early to tell whether the campaign paid",
}


STOP = "Stop making this offer to such customers."


@dataclass(frozen=True)
class Outcome:
    """What a campaign is judged by."""

    target: str
    classes: tuple[str, ...]
    sign: int
    """-1 if the offer should prevent the second class, and 1 if it should raise it."""


@dataclass(frozen=True, eq=False)
class MeasuredCampaign:
    rows: CampaignRows
    outcome: Outcome
    terms: Terms
    values: Floats
    """What each row is worth."""
    flaw: str | None = None
    """Why the arms cannot be compared, if so."""
    ranked: Mapping[str, Floats] = field(default_factory=dict)
    """Scores by which to band the rows, by their names."""
    segments: Mapping[str, pd.Categorical] = field(default_factory=dict)
    expected: float | None = None
    """The effect that a list expected."""
    notices: Sequence[Notice] = ()

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The arms' sizes and rates, and the estimates. What cannot be claimed is None."""
        everyone = np.ones(len(self.values), bool)
        claims = {} if self.flaw else self.rows.effect | self._money(everyone)
        return self.rows.counts | dict.fromkeys(CLAIMS) | claims

    @property
    def metrics(self) -> dict[str, float]:
        """The figures as they are tracked."""
        return {f"campaign/{key}": each for key, each in self.figures.items() if each is not None}

    @property
    def finding(self) -> Finding:
        if self.flaw:
            return Finding.NOT_RANDOM
        if self.figures["p_value"] >= ALPHA:
            return Finding.INCONCLUSIVE
        return Finding.EFFECTIVE if self.figures["effect"] > 0 else Finding.HARMFUL

    @property
    def paid(self) -> bool | None:
        """Whether it made a profit. None if the interval has both gains and losses."""
        if self.flaw or self.figures["profit_low"] <= 0 <= self.figures["profit_high"]:
            return None
        return bool(self.figures["profit"] > 0)

    @property
    def should_stop(self) -> bool:
        """Whether the offer did harm, or lost money at costs that somebody gave."""
        return self.finding is Finding.HARMFUL or (self.paid is False and not self.terms.assumed)

    @property
    def fell_short(self) -> bool:
        """Whether the effect is significantly below the expected one, and under half of it."""
        if self.flaw or self.expected is None:
            return False
        return bool(max(self.figures["effect_high"], 2 * self.figures["effect"]) < self.expected)

    @property
    def fields(self) -> dict[str, Any]:
        """The campaign's part of a command's JSON."""
        found: dict[str, Any] = {"verdict": " ".join(self.sentences), "finding": self.finding.value}
        found |= {"paid": self.paid, "stop_offer": self.should_stop}
        tables = {"bands": self._bands, "segments": self._segments}
        return self.figures | found | {name: joined(each) for name, each in tables.items() if each}

    @cached_property
    def sentences(self) -> list[str]:
        if self.flaw:
            return [f"No effect can be claimed, as the arms are not alike: {self.flaw}."]
        figures, terms, outcome = self.figures, self.terms, self.outcome
        money = (
            f"{PAID[self.paid]}: its profit was {figures['profit']:,.0f} (95% interval"
            f" {figures['profit_low']:,.0f} to {figures['profit_high']:,.0f})."
        )
        effect = [
            WORKED[self.finding],
            f"It was meant to {'raise' if outcome.sign > 0 else 'lower'} the share of customers"
            f" with {outcome.target} = {outcome.classes[1]}.",
            f"As they were assigned, {effect_sentence(self.rows, outcome.target, outcome.classes)}",
            *self._reach,
        ]
        said = (
            [*effect, money, *placeholder_sentences(terms)] if terms.assumed else [money, *effect]
        )
        if self.should_stop:
            said.insert(1, STOP)
        return [*said, *(each.text for each in self.sections)]

    @property
    def headlines(self) -> list[Headline]:
        figures = self.figures
        shown = {
            "profit": ("Profit, on placeholders" if self.terms.assumed else "Profit", "{:,.0f}"),
            "effect": ("Effect", "{:.1%}"),
            "saved": ("Customers saved" if self.rows.sign < 0 else "Customers won", "{:,.0f}"),
            "acceptance": ("Acceptance", "{:.0%}"),
        }
        return [
            Headline(
                label,
                text.format(figures[key]),
                f"95% interval {text} to {text}".format(
                    figures[f"{key}_low"], figures[f"{key}_high"]
                ),
            )
            for key, (label, text) in shown.items()
            if figures[key] is not None
        ]

    @cached_property
    def sections(self) -> list[Section]:
        if not (tables := self._bands | self._segments):
            return []
        section = groups_section(tables)
        charts = [
            effect_chart(f"effect_by_{name.split()[-1]}", table.frame, name.capitalize())
            for name, table in self._bands.items()
        ]
        return [Section(section.title, section.text, section.tables, charts)]

    @property
    def method(self) -> Section:
        rows, weighted = self.rows.counts, ""
        if self.rows.weights is not None:
            weighted = " The share of controls differed, so each stands for the treated beside it."
        return Section(
            "How the campaign was measured",
            f"{rows['treated']:,} customers were assigned the offer, and {rows['controls']:,} were"
            " held out. They are compared as they were assigned, whether or not they were reached."
            " The effect is the change in the wanted direction, and acceptance is its share of the"
            f" controls' unwanted outcomes. {costs_sentence(self.terms)} The profit charges the"
            " call for each of the treated, and the offer for each of them whose outcome was the"
            f" wanted one.{weighted}",
        )

    @property
    def _reach(self) -> list[str]:
        figures, rows, said = self.figures, self.rows, []
        if self.finding is Finding.EFFECTIVE:
            said.append(f"That is {figures['saved']:,.0f} of the {figures['treated']:,} treated.")
        elif self.finding is Finding.INCONCLUSIVE:
            least = detectable_effect(float(rows.y.mean()), rows.sign, *rows.sizes)
            reach = f"only an effect of {points(least)} or more" if least else "no effect"
            said.append(f"Groups of this size show {reach} four times in five.")
        expected = self.expected
        if expected is not None and not figures["effect_low"] <= expected <= figures["effect_high"]:
            said.append(
                f"The list expected {points(expected)}. `run --treatment call` learns each"
                " customer's effect from this campaign."
            )
        return said

    @cached_property
    def _bands(self) -> dict[str, EffectTable]:
        bands = {name: self.rows.bands(each) for name, each in self.ranked.items() if not self.flaw}
        return {
            name: effect_table(self.rows, each, self.ranked[name], self._money)
            for name, each in bands.items()
            if len(each.categories) > 1
        }

    @cached_property
    def _segments(self) -> dict[str, EffectTable]:
        return {} if self.flaw else segment_effects(self.rows, self.segments, more=self._money)

    def _money(self, own: Mask) -> dict[str, float]:
        rows = self.rows.take(own)
        return rows.acceptance | rows.profit(self.terms, self.values[own])
