"""What is said of a randomised campaign, and of a model that learned from one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from churnflow.arrays import Floats, Ints, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.campaigns.randomisation import predictable_assignment, risk_imbalance
from churnflow.campaigns.report import differences
from churnflow.data.arms import control_weights
from churnflow.evaluation.holdout import HoldoutSplit, with_stand_ins
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.metrics import auc, qini
from churnflow.model.policies.effects import EffectPolicy
from churnflow.options.promote import GateOptions
from churnflow.options.run import RunOptions
from churnflow.schema.treatment import HELD_OUT, OUTSIDE, TREATED
from churnflow.target import Target, minority_rows
from churnflow.tasks import CHURN, UPLIFT
from churnflow.tasks.earnings import measure_earnings
from churnflow.tasks.effect_earnings import estimate_earnings
from churnflow.tasks.uplift import FEWEST_IN_STRATUM
from churnflow.terms import Terms
from churnflow.training.decisions import against_champion, against_chance
from experiments.simulations import profit
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval, Trial

SHARES = (0.5, 0.05)
SAVED, DRIVEN_AWAY = 0.6, 0.5
TERMS = Terms(200.0, 1.0, 0.2, 1.0)
OUTCOME = Outcome("churn", ("no", "yes"), -1)
TASK = UPLIFT[-1]
ENDS = ("", "_low", "_high")


@dataclass(frozen=True, eq=False)
class Customers:
    """The offer saves most churners who have a trait. Where that is very low, it adds churners."""

    sample: Sample
    risk: Floats
    trait: Floats
    values: Floats
    treated: Mask

    @classmethod
    def of(cls, sample: Sample, share: float) -> Self:
        customer, rng = sample.customer, sample.rng
        count = customer[-1] + 1
        treated = rng.permutation(count) >= round(share * count)
        trait, value = rng.normal(size=(2, count))[:, customer]
        risk = sample.risks(sample.noise())
        return cls(sample, risk, trait, 200 * np.exp(value - 0.5), treated[customer])

    def luck(self) -> Floats:
        return self.sample.rng.random(self.sample.customer[-1] + 1)[self.sample.customer]

    def with_offer(self, without: Floats, trait: Floats) -> Floats:
        added = DRIVEN_AWAY * self.sample.setting.rate * (trait < -1)
        return without * (1 - SAVED * (trait > 0)) + (1 - without) * added

    def outcomes(self) -> Ints:
        y = self.sample.y
        return np.where(self.treated, self.luck() < self.with_offer(y, self.trait), y)

    def scores(self, signal: float = 1) -> Floats:
        """Of a model that measures the trait with an error of its own."""
        seen = signal * self.trait + self.sample.noise() / 2
        return np.column_stack([self.risk, self.with_offer(self.risk, seen)])

    def measured(self, y: Ints) -> MeasuredCampaign:
        rows = CampaignRows(y, self.treated, -1, self.sample.groups)
        segments = {"segment": pd.Categorical((self.sample.customer % 5).astype(str))}
        return MeasuredCampaign(
            rows, OUTCOME, TERMS, self.values, None, {"risk": self.risk}, segments
        )


def at_each_share(trial: Callable[[Customers, float], Claims]) -> Trial:
    """A campaign is never over-sampled."""

    @wraps(trial)
    def both(setting: Setting, rng: Generator) -> Claims:
        return {
            f"{name}, {share:.0%} controls": claim
            for share in SHARES * (setting.base_rate is None)
            for name, claim in trial(Customers.of(Sample.of(setting, rng), share), share).items()
        }

    return both


@at_each_share
def campaign(customers: Customers, share: float) -> Claims:
    sample, treated = customers.sample, customers.treated
    figures, truth = customers.measured(customers.outcomes()).figures, _truth(sample.setting)
    truth = truth | {"profit": truth["profit"] * treated.sum()}
    placebo, gap = customers.measured(sample.y), sample.setting.rate / 2
    # This share of all customers do as they were assigned, whatever their risk.
    equal = np.where(customers.luck() < gap, ~treated, sample.y)
    even = customers.measured(equal)
    return {
        f"A campaign's {key}": Interval(*(figures[key + end] for end in ENDS), truth[key])
        for key in ("effect", "acceptance", "profit")
        if figures[key] is not None
    } | {
        "A placebo works or harms": placebo.finding != "inconclusive",
        "A placebo paid": placebo.paid is True,
        "Equal effects differ": bool(differences(even.band_tables | even.segment_tables)),
    }


@at_each_share
def assignment(customers: Customers, share: float) -> Claims:
    sample, treated = customers.sample, customers.treated
    if len(treated) > 1000:
        return {}
    X = pd.DataFrame({"risk": customers.risk, "trait": customers.trait, "value": customers.values})
    flaw = predictable_assignment(X, treated, sample.groups, 0)
    return {
        "A random draw is not random": bool(flaw or risk_imbalance(X.risk, treated, sample.groups))
    }


@at_each_share
def uplift(customers: Customers, share: float) -> Claims:
    """The holdout is the setting's, and its whole campaign five times that."""
    sample, setting = customers.sample, customers.sample.setting
    target = Target(customers.outcomes(), arm=customers.treated.astype(int))
    expected = 5 * share * setting.rows * setting.rate
    if expected < FEWEST_IN_STRATUM or target.scarcest().rows < 2:
        return {}
    truth, scores = _truth(setting), customers.scores()
    rows = ScoredRows(target, scores, setting.rate, sample.groups)
    tested = HoldoutEvaluation(TASK, rows)
    test = replace(sample.dataset(extra_columns={"value": customers.values}), target=target)
    split = HoldoutSplit(test, test, "", np.empty(0), 1)
    claims: dict[str, Interval | bool] = {
        "Qini": Interval(tested.metrics["qini"], *tested.intervals["qini"], truth["qini"])
    }
    for name, value in ("Uplift's profit", 200.0), ("The same, skewed `--value`", "value"):
        figures = estimate_earnings(
            EffectPolicy(replace(TERMS, value=value), cut=0.0), split, scores
        ).figures
        claims[name] = Interval(*(figures[f"profit{end}"] for end in ENDS), truth[str(value)])
    placebo = replace(rows, target=replace(target, values=sample.y))
    return claims | {
        "A placebo has customers who stand out": against_chance(TASK, placebo).passed,
        "A placebo's model is better or worse than risk": TASK.against_risk(placebo)[1].pvalue
        < 0.05,
        "Gate, Qini: an equal passes": against_champion(
            TASK, rows, customers.scores(), GateOptions()
        ).passed,
    }


@cache
def _truth(setting: Setting) -> dict[str, float]:
    """For each customer."""
    everyone = Customers.of(Sample.population(setting), 0)
    y, scores = everyone.sample.y, everyone.scores()
    with_offer = everyone.with_offer(y, everyone.trait)
    effects, columns = y - with_offer, {"value": everyone.values}
    truth = {"effect": effects.mean(), "acceptance": effects.mean() / y.mean()}
    truth["qini"] = qini(effects, (scores[:, 0] - scores[:, 1]).round(12))
    for value in 200.0, "value":
        earned = effects * columns.get(value, value) - (1 - with_offer) - 0.2
        called = (
            EffectPolicy(replace(TERMS, value=value), cut=0.0).expected_profit(scores, columns) >= 0
        )
        truth |= {str(value): np.mean(earned * called), "profit": earned.mean()}
    return truth


@at_each_share
def after_a_campaign(customers: Customers, share: float) -> Claims:
    """A churn model is tested on a month in which the riskiest quarter were on a list."""
    setting, arms = customers.sample.setting, _arms(customers)
    columns = {"risk": customers.risk, "value": customers.values}
    X, weights = pd.DataFrame(index=range(len(arms))), control_weights(arms, np.zeros_like(arms))
    everyone = customers.sample.dataset(
        X=X, extra_columns=columns, target=Target(customers.sample.y, weight=weights)
    )
    test = everyone.take(arms != TREATED)
    if minority_rows(test.y) < 2 or test.target.weight.max() == 1:
        return {}
    train = Sample.of(replace(setting, rows=4 * setting.rows), customers.sample.rng).dataset()
    train = replace(train, X=pd.DataFrame(index=range(len(train))))
    split = with_stand_ins(HoldoutSplit(train, test, "", np.empty(0), profit.CUSTOMERS))
    risks = split.test.extra_columns["risk"]
    rows = ScoredRows(split.test.target, risks, setting.rate, split.test.groups)
    tested = HoldoutEvaluation(CHURN, rows)
    policy, _ = profit.policies(setting)["Profit"]
    figures = measure_earnings(policy, split, risks, RunOptions(data="")).figures
    # Where the controls are too few, the figures are said to be of those who got no offer.
    true_auc, earned = _without_offers(setting, share if len(split.test) == len(test) else 1)
    return {
        "AUC after a campaign": Interval(tested.metrics["auc"], *tested.intervals["auc"], true_auc),
        "Profit after a campaign": Interval(
            *(figures[f"profit{end}"] for end in ENDS), earned * split.customers
        ),
    }


def _arms(customers: Customers) -> Ints:
    listed = customers.risk > np.quantile(customers.risk, 0.75)
    return np.select([~listed, customers.treated], [OUTSIDE, TREATED], HELD_OUT)


@cache
def _without_offers(setting: Setting, share: float) -> tuple[float, float]:
    """The AUC, and the profit a customer, of all but those who got an offer."""
    everyone = Customers.of(Sample.population(setting), share)
    kept = _arms(everyone) != TREATED
    y, risk = everyone.sample.y[kept], everyone.risk[kept]
    policy, _ = profit.policies(setting)["Profit"]
    called = policy.expected_profit(risk, {}) >= policy.cut
    return auc(y, risk), float(np.mean(profit.gains(y, policy.terms.value) * called))


TRIALS = [campaign, assignment, uplift, after_a_campaign]
