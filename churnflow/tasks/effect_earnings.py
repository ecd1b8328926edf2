"""What calling by the offer's effect earns, as estimated from the holdout's two arms."""

import numpy as np

from churnflow.arrays import Floats
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.model.policies.calls import BREAK_EVEN
from churnflow.model.policies.effects import EffectPolicy
from churnflow.report.content import Line
from churnflow.stats.intervals import Estimate
from churnflow.stats.qini import effect_scores
from churnflow.tasks.earnings import CURVE_POINTS, Earnings


class EffectEarnings(Earnings):
    @property
    def _worth_calling(self) -> str:
        return "on whom the offer works well enough to cover its costs"

    @property
    def _method(self) -> str:
        return (
            "A customer is called if the offer's effect on them, times their value, covers the"
            " costs. So those whom it drives away are left alone. The offer is paid for every"
            " called customer whose outcome is the wanted one. The profit is estimated from"
            " outcomes that the model had not seen, with the offer and without, among those who"
            f" would be called. It is scaled to {self.customers:,} customers, and its interval does"
            " not allow for any error in the costs."
        )


def estimate_earnings(policy: EffectPolicy, split: HoldoutSplit, scores: Floats) -> Earnings:
    test, customers = split.test, split.customers
    treated, y = test.target.treated, test.y
    # Doubly robust: the prediction, corrected by the misses of those who did get the offer.
    with_offer = scores[:, 1] + treated * (y - scores[:, 1]) / treated.mean()
    earned = policy.profit(effect_scores(test.target, scores), with_offer, test.extra_columns)
    called = policy.called(test.extra_columns, scores, customers)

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
