"""Whom to call by the offer's effect on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.lists.columns import CALL, EFFECT, EXPECTED_PROFIT, PROBABILITY, WHY_NOT
from churnflow.model.policies.calls import BREAK_EVEN, CallPolicy
from churnflow.terms import Terms

HARMED = "the offer is expected to do harm"


@dataclass(frozen=True)
class EffectPolicy(CallPolicy):
    """Scores are the outcome's probability without the offer and with it. Acceptance is unused."""

    sign: int = -1

    order = (EXPECTED_PROFIT, EFFECT)
    predicts_effects = True

    @classmethod
    def of(cls, terms: Terms, sign: int) -> Self:
        return cls(terms.overridden({"acceptance": 1.0}), BREAK_EVEN, sign=sign)

    @property
    def given_terms(self) -> dict[str, Any]:
        return {name: given for name, given in self.terms.given.items() if name != "acceptance"}

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        if given.get("acceptance") is not None:
            raise InputError("This model has learned each customer's effect. Omit --acceptance.")
        return super().with_terms(given)

    def cut_off(self, profit: float) -> str:
        return f"an expected profit of {profit:,.2f}"

    def expected_profit(self, probability: Floats, columns: Mapping[str, Floats]) -> Floats:
        without, with_offer = probability.T
        return self.profit(with_offer - without, with_offer, columns)

    def profit(self, change: Floats, with_offer: Floats, columns: Mapping[str, Floats]) -> Floats:
        """The offer is paid for whoever has the wanted outcome with it."""
        wanted = with_offer if self.sign > 0 else 1 - with_offer
        return self.terms.for_rows(columns).profit(self.sign * change, wanted)

    def decide(self, ranked: pd.DataFrame) -> pd.DataFrame:
        decided = super().decide(ranked)
        is_harmed = (decided[EFFECT] < 0) & ~decided[CALL]
        return decided.assign(**{WHY_NOT: decided[WHY_NOT].mask(is_harmed, HARMED)})

    def effects(self, listed: pd.DataFrame) -> Floats:
        return np.asarray(listed[EFFECT])

    def _scores(self, predictions: pd.DataFrame) -> Floats:
        without = predictions[PROBABILITY]
        return np.column_stack([without, without + self.sign * predictions[EFFECT]])
