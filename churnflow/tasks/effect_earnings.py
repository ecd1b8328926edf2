"""Whom to call by the offer's effect on them, and what that earns on the holdout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.lists.columns import EFFECT
from churnflow.model.policies.calls import BREAK_EVEN, CallPolicy
from churnflow.model.terms_in_words import costs_sentence
from churnflow.report.content import Line, Section
from churnflow.stats.intervals import Estimate
from churnflow.stats.qini import effect_scores
from churnflow.tasks.earnings import CURVE_POINTS, Earnings
from churnflow.terms import Terms


@dataclass(frozen=True)
class EffectPolicy(CallPolicy):
    """Scores are the outcome's probability without the offer and with it. Acceptance is unused."""

    sign: int = -1

    order = ("expected_profit", EFFECT)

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

    @property
    def whom(self) -> str:
        return "They are those whose effect times their value covers the costs."

    def expected_profit(self, probability: Floats, columns: Mapping[str, Floats]) -> Floats:
        without, with_offer = probability.T
        return self.profit(with_offer - without, with_offer, columns)

    def profit(self, change: Floats, with_offer: Floats, columns: Mapping[str, Floats]) -> Floats:
        """The offer is paid for whoever has the wanted outcome with it."""
        wanted = with_offer if self.sign > 0 else 1 - with_offer
        return self.terms.for_rows(columns).profit(self.sign * change, wanted)

    def effects(self, listed: pd.DataFrame) -> Floats:
        return np.asarray(listed[EFFECT])

    def _scores(self, predictions: pd.DataFrame) -> Floats:
        without = predictions["probability"]
        return np.column_stack([without, without + self.sign * predictions[EFFECT]])


class EffectEarnings(Earnings):
    @property
    def section(self) -> Section:
        return Section(
            "Money",
            f"{costs_sentence(self.policy.terms)} The offer is paid for every called customer whose"
            " outcome is the wanted one."
            " A customer is called if their effect times their value covers the costs,"
            " so those whom the offer drives away are left alone. The profit is estimated from the"
            " outcomes of the holdout's treated and controls among those who would be called, and"
            f" scaled to {self.customers:,} customers. Its interval does not allow for any error"
            " in the costs.",
        )


def estimate_earnings(policy: EffectPolicy, split: HoldoutSplit, scores: Floats) -> Earnings:
    test, customers = split.test, split.customers
    treated, y = np.divmod(test.y, 2)
    with_offer = scores[:, 1] + treated * (y - scores[:, 1]) / treated.mean()
    earned = policy.profit(effect_scores(test.y, scores), with_offer, test.extra_columns)
    called = policy.called(test, scores, customers)

    # One more outcome in either arm, of a customer who counts as much as the called do.
    values = np.broadcast_to(policy.terms.for_rows(test.extra_columns).value, len(test))[called]
    worth = np.square(values).sum() / values.sum() if values.any() else 0.0
    moves = policy.sign * worth * np.array([-1, 1]) / np.bincount(treated)
    terms = earned * called
    steps = float(moves.min()), float(moves.max())
    estimate = Estimate(float(terms.mean()), (terms - terms.mean()) / len(terms), steps)
    profit = customers * np.array([estimate.value, *estimate.interval(test.groups)])
    figures = dict(zip(("profit", "profit_low", "profit_high"), profit.tolist(), strict=True))
    figures["calls"] = float(round(called.mean() * customers))

    expected = policy.expected_profit(scores, test.extra_columns)
    depths, order = np.linspace(0, 1, CURVE_POINTS), np.argsort(-expected, kind="stable")
    profits = np.r_[0, earned[order].cumsum()] * customers / len(test)
    curve = Line("profit", depths, np.interp(depths, np.linspace(0, 1, len(profits)), profits))
    beyond = expected[~called & (expected >= BREAK_EVEN)]
    shown = policy if (expected >= BREAK_EVEN).any() else policy.idle()
    return EffectEarnings(shown, customers, figures, curve, beyond.max() if len(beyond) else None)
