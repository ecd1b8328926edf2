"""What a campaign earns. The cut is chosen on out-of-fold rows, and measured on the holdout."""

from dataclasses import dataclass, replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.data.arms import OFFERED_LEFT_OUT
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.inspection.outcomes import share_in_words
from churnflow.metrics.profit import empc, mpc
from churnflow.metrics.weights import class_weights
from churnflow.model.policies.calls import BREAK_EVEN, CallPolicy
from churnflow.model.terms_in_words import costs_sentence
from churnflow.notices import Notice
from churnflow.options.base import flag
from churnflow.options.money import ACCEPTANCE_CERTAINTY
from churnflow.options.run import RunOptions
from churnflow.report.content import Headline, Line, LineChart, Section
from churnflow.stats.estimates import top_share
from churnflow.stats.intervals import mean_of
from churnflow.tasks.at_risk import AtRisk
from churnflow.terms import Terms
from churnflow.text import listed, number, percent

CURVE_POINTS = 200

CURVE_REACH, SHORTEST_CURVE = 3, 0.02
"""The curve ends at this multiple of its peak's depth. With rare churn, the loss from calling
everyone would dwarf the peak."""


def expected_maximum_profit(
    rows: Dataset, scores: Floats, terms: Terms, base_rate: float | None
) -> float:
    terms = terms.for_rows(rows.extra_columns)
    return empc(
        rows.y,
        scores,
        clv=terms.value,
        d=terms.offer_cost,
        f=terms.contact_cost,
        alpha=ACCEPTANCE_CERTAINTY * terms.acceptance,
        beta=ACCEPTANCE_CERTAINTY * (1 - terms.acceptance),
        base_rate=base_rate,
    ).profit


def choose_policy(at_risk: AtRisk, terms: Terms, base_rate: float | None) -> CallPolicy:
    """Return the policy whose cut earned most on the training rows, by their out-of-fold risks."""
    train, out_of_fold = at_risk
    policy = CallPolicy(terms).with_typical_value(train.extra_columns)
    earned = policy.expected_profit(train.y.astype(float), train.extra_columns)
    earned *= class_weights(train.y, base_rate)
    policy = policy.with_best_cut(policy.expected_profit(out_of_fold, train.extra_columns), earned)
    could_pay = earned.max() >= BREAK_EVEN
    if policy.cut is None and could_pay and _lacks_the_offered(train):
        # All whom it pays to call may have been called, and so be missing here.
        return replace(policy, cut=BREAK_EVEN)
    return policy


def _lacks_the_offered(rows: Dataset) -> bool:
    return any(warning.code == OFFERED_LEFT_OUT for warning in rows.audit.warnings)


@dataclass(frozen=True, eq=False)
class Earnings:
    """Scaled from the test rows to a campaign over `customers`."""

    policy: CallPolicy
    customers: int
    figures: dict[str, float]
    curve: Line
    budget_cut: float | None
    """The expected profit at which the budget runs out, if it does above the policy's cut."""
    after_campaigns: bool = False
    """Whether those who got an offer were left out. They were the best to call."""

    @property
    def loses(self) -> bool:
        """Calls that lost money on the holdout are not made, whatever training said of them.

        After campaigns the holdout has few or none of the best calls, so the loss must be clear.
        Otherwise a campaign that works would end itself at the next training.
        """
        return self.figures["profit_high" if self.after_campaigns else "profit"] < 0

    @property
    def advised_figures(self) -> dict[str, float]:
        if not self.loses:
            return self.figures
        return self.figures | dict.fromkeys(("calls", "profit", "profit_low", "profit_high"), 0.0)

    @property
    def _has_calls(self) -> bool:
        affordable = self.policy.terms.affordable_calls >= 1
        return self.policy.cut is not None and affordable and not self.loses

    @property
    def advice(self) -> str:
        calls, profit = self.figures["calls"], self.figures["profit"]
        if self._has_calls:
            risk = ", though it may also lose money" if self.figures["profit_low"] < 0 else ""
            return (
                f"Call {share_in_words(calls / self.customers)} of customers, or {calls:,.0f} in a"
                f" base of {self.customers:,}, for an expected profit of {profit:z,.0f}{risk}."
            )
        if self.policy.cut is None:
            return "At these costs no call is expected to pay, so call nobody."
        if self.loses:
            return (
                f"Call nobody: the {calls:,.0f} calls that looked best would have lost"
                f" {-profit:,.0f} when tested."
            )
        return "The budget does not cover one call and its offer, so call nobody."

    @property
    def remarks(self) -> list[str]:
        """Who the called are, and how sure their profit is."""
        if not self._has_calls:
            return self._uncertainty
        whom = f"The calls go to those {self._worth_calling}."
        if self.budget_cut is not None:
            last = self.policy.cut_off(self.budget_cut)
            whom = f"The calls are the best that the budget covers, which ends near {last}."
        return [whom, *self._uncertainty]

    @property
    def _uncertainty(self) -> list[str]:
        if not (self._has_calls or self.loses):
            return []
        return [f"The profit of these calls has a 95% interval of {self._limits}."]

    @property
    def _worth_calling(self) -> str:
        if self.policy.cut == BREAK_EVEN:
            return "whom it should pay to call"
        return f"with {self.policy.cut_off(self.policy.cut or 0)} or more"

    @property
    def _limits(self) -> str:
        low, high = self.figures["profit_low"], self.figures["profit_high"]
        return f"{low:z,.0f} to {high:z,.0f}"

    @property
    def reservations(self) -> list[Notice]:
        if not self.policy.terms.assumed:
            return []
        flags = listed(map(flag, self.policy.terms.assumed))
        text = f"This advice rests on placeholders, and not on your own figures. Give {flags}."
        return [Notice("placeholders", text)]

    @property
    def costs(self) -> str:
        terms = self.policy.terms
        sentences = [costs_sentence(terms)]
        if not self.policy.predicts_effects:
            sentences.append(f"Of the leavers who are called, {percent(terms.acceptance)} stay.")
        if terms.budget is not None:
            sentences.append(f"The budget is {number(terms.budget)}.")
        return " ".join(sentences)

    @property
    def headlines(self) -> list[Headline]:
        if not self._has_calls:
            return [Headline("Customers to call", "0", f"of {self.customers:,}")]
        calls, profit = self.figures["calls"], self.figures["profit"]
        share = f"{share_in_words(calls / self.customers)} of {self.customers:,}"
        label = "Profit, on placeholders" if self.policy.terms.assumed else "Expected profit"
        return [
            Headline("Customers to call", f"{calls:,.0f}", share),
            Headline(label, f"{profit:z,.0f}", f"95% interval {self._limits}"),
        ]

    @property
    def section(self) -> Section:
        called = np.array([self.figures["calls"] / self.customers])
        profit = np.array([self.figures["profit"]])
        lines = [self.curve, Line("the calls chosen", called, profit, "dots", called >= 0)]
        title = "Profit by the length of the list"
        chart = LineChart("profit", title, "Customers called", "Profit", lines, "percent")
        text = " ".join([*self._uncertainty, self._method])
        return Section("What the calls earn", text, charts=[chart])

    @property
    def _method(self) -> str:
        method = (
            "Customers are called in order of expected profit. The offer is also paid for those who"
            " would have stayed anyway. Where the list ends was chosen in training. Its profit was"
            " then measured on outcomes that the model had not seen, and scaled to"
            f" {self.customers:,} customers. One campaign's own luck comes on top of the interval,"
            " and so does any error in the costs or in the share who stay."
        )
        if isinstance(self.policy.terms.value, str):
            # MPC ranks by risk alone, which a list that weighs each customer's value can beat.
            return method
        return (
            f"{method} With the best list in hindsight, the profit a customer is"
            f" {self.figures['mpc']:.2f} (MPC), or {self.figures['empc']:.2f} if that share is"
            " uncertain (EMPC)."
        )


def measure_earnings(
    policy: CallPolicy, split: HoldoutSplit, scores: Floats, options: RunOptions
) -> Earnings:
    test, real_rate = split.test, options.base_rate
    terms, scale = policy.terms.for_rows(test.extra_columns), split.customers / len(test)
    weights = class_weights(test.y, real_rate) * scale
    earned = terms.profit_at_risk(test.y.astype(float)) * weights
    expected = policy.expected_profit(scores, test.extra_columns)
    best = mpc(test.y, scores, terms, real_rate)
    figures = _campaign_figures(policy, split, scores, real_rate) | {"mpc": best.profit}
    figures["empc"] = expected_maximum_profit(test, scores, policy.terms, real_rate)

    order = np.argsort(-expected, kind="stable")
    reached = np.r_[0, weights[order].cumsum()] / split.customers
    profits = np.r_[0, earned[order].cumsum()]
    peak = max(reached[profits.argmax()], figures["calls"] / split.customers)
    depths = np.linspace(0, np.clip(CURVE_REACH * peak, SHORTEST_CURVE, 1), CURVE_POINTS)
    curve = Line("profit", depths, np.interp(depths, reached, profits))
    affordable = policy.terms.affordable_calls / split.customers
    beyond = expected[order][reached[1:] > affordable]
    binds = policy.cut is not None and len(beyond) and beyond[0] >= policy.cut
    budget_cut = float(beyond[0]) if binds else None
    return Earnings(policy, split.customers, figures, curve, budget_cut, _lacks_the_offered(test))


def _campaign_figures(
    policy: CallPolicy, split: HoldoutSplit, scores: Floats, real_rate: float | None
) -> dict[str, float]:
    """The calls and the profit to expect of `policy` among `split.customers` such customers."""
    test, affordable = split.test, policy.terms.affordable_calls / split.customers
    if policy.cut is None or not affordable:
        return dict.fromkeys(("calls", "profit", "profit_low", "profit_high"), 0.0)
    terms, weights = policy.terms.for_rows(test.extra_columns), class_weights(test.y, real_rate)
    earned, expected = terms.profit_at_risk(test.y.astype(float)), terms.profit_at_risk(scores)
    of_stayer = -terms.offer_cost - terms.contact_cost
    called, displaced, freed = (expected >= policy.cut).astype(float), 0.0, 0.0
    if np.average(called, weights=weights) > affordable:
        # The budget fixes the number of calls. One more row among them displaces one at the cut,
        # and one stayer fewer frees a place, which counts where each stands for many customers.
        called, displaced = top_share(expected, weights, affordable, earned)
        freed = displaced - of_stayer

    of_churner = _churner_profit(terms.profit_at_risk(np.ones(len(test))), scores * called)
    extremes = [[of_stayer - displaced, freed], [0, of_churner - displaced]]
    estimate = mean_of((earned - displaced) * called, extremes, test.y, real_rate)
    profit = float(np.average(earned * called, weights=weights))
    low, high = replace(estimate, value=profit).interval(test.groups)
    return {
        "calls": float(round(np.average(called, weights=weights) * split.customers)),
        "profit": profit * split.customers,
        "profit_low": low * split.customers,
        "profit_high": high * split.customers,
    }


def _churner_profit(profits: Floats, chances: Floats) -> float:
    """What one more called churner might bring, if the rows have these `chances` of being one.

    The few who are worth most decide a campaign, and may all have stayed by luck. So each row
    counts by its part in the variance of the profit.
    """
    parts = chances * np.square(profits)
    return float(np.average(profits, weights=parts) if parts.any() else profits.max())
