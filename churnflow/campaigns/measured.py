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
from churnflow.campaigns.report import (
    EffectTable,
    effect_table,
    segment_effects,
)
from churnflow.evaluation.comparison import ALPHA
from churnflow.notices import Notice
from churnflow.terms import Terms

RISK_SCORE = "risk"
"""The name of the score that is the outcome's probability without the offer."""

ESTIMATES = ("effect", "saved", "acceptance", "profit")
CLAIMS = [*(name + end for name in ESTIMATES for end in ("", "_low", "_high")), "p_value"]


class Finding(StrEnum):
    """What a campaign shows of its offer."""

    EFFECTIVE = "effective"
    HARMFUL = "harmful"
    INCONCLUSIVE = "inconclusive"
    NOT_RANDOM = "not random"


@dataclass(frozen=True)
class Outcome:
    """What a campaign is judged by."""

    target: str
    classes: tuple[str, ...]
    sign: int
    """-1 if the offer should prevent the second class, and 1 if it should raise it."""
    horizon: str | None = None
    """The time over which it was observed, such as "28 days", if that is known."""

    def __str__(self) -> str:
        when = f"within {self.horizon}" if self.horizon else "over a time that is not stated"
        return f"{self.target} = {self.classes[1]}, {when}"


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
    arm_names: tuple[str, str] = ("to be called", "held out at random")
    """How the user knows the treated, and the controls."""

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

    @cached_property
    def band_tables(self) -> dict[str, EffectTable]:
        if self.flaw:
            return {}
        bands = {
            name: self.rows.bands(scores, with_ranges=name == RISK_SCORE)
            for name, scores in self.ranked.items()
        }
        return {
            name: effect_table(self.rows, each, self.ranked[name], self._money)
            for name, each in bands.items()
            if len(each.categories) > 1
        }

    @cached_property
    def segment_tables(self) -> dict[str, EffectTable]:
        return {} if self.flaw else segment_effects(self.rows, self.segments, more=self._money)

    def _money(self, own: Mask) -> dict[str, float]:
        rows = self.rows.take(own)
        return rows.acceptance | rows.profit(self.terms, self.values[own])
