"""The profit's interval, against what the same policy earns in the whole population."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.ensemble import shifted
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.run import RunOptions
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.tasks.earnings import measure_earnings
from churnflow.terms import Terms
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval

CUSTOMERS = 50_000


def profit(setting: Setting, rng: Generator) -> Claims:
    sample = Sample.of(setting, rng)
    risks, test = sample.risks(sample.noise()), sample.dataset(extra_columns=_values(sample))
    split = HoldoutSplit(test, test, "", np.empty(0), CUSTOMERS)
    options = RunOptions(data="", base_rate=setting.base_rate)
    claims = {}
    for name, (policy, truth) in policies(setting).items():
        figures = measure_earnings(policy, split, risks, options).figures
        claims[name] = Interval(*(figures[f"profit{end}"] for end in ("", "_low", "_high")), truth)
    return claims


def moved_rate(setting: Setting, rng: Generator) -> Claims:
    """The odds have doubled since training, and the model takes its level from the holdout."""
    if setting.base_rate:
        return {}
    setting = replace(setting, earlier_rate=float(shifted(setting.rate, -np.log(2))))
    sample = Sample.of(setting, rng)
    risks, test = sample.risks(sample.noise()), sample.dataset(extra_columns=_values(sample))
    split = HoldoutSplit(test, test, "", np.empty(0), CUSTOMERS)
    found = CHURN.shift_to_holdout(
        split, ScoredRows(Target(sample.y), risks, setting.rate, sample.groups)
    )
    shift = found.log_odds if found else 0.0
    policy, _ = policies(setting)["Profit"]
    figures = measure_earnings(policy, split, shifted(risks, shift), RunOptions(data="")).figures
    rising, earned_from = _earned_by_risk(setting)
    stayer, churner = gains(np.array([0, 1]), policy.terms.value)
    first_called = np.searchsorted(rising, shifted(stayer / (stayer - churner), -shift))
    limits = (figures[f"profit{end}"] for end in ("", "_low", "_high"))
    return {"Profit, after the rate moved": Interval(*limits, earned_from[first_called])}


@cache
def _earned_by_risk(setting: Setting) -> tuple[Floats, Floats]:
    """The population's risks in order, and the profit of calling all from each one up."""
    everyone = Sample.population(setting)
    risks = everyone.risks(everyone.noise())
    earned = gains(everyone.y[np.argsort(-risks)], 200.0).cumsum() * CUSTOMERS / len(risks)
    return np.sort(risks), np.r_[earned[::-1], 0]


def gains(y: Ints, value: Floats | float) -> Floats:
    """What calling each customer earns."""
    return np.where(y, 0.3 * (value - 10) - 1, -11)


def _values(sample: Sample) -> dict[str, Floats]:
    """Lognormal with a mean of 200: the top hundredth is worth ten times the median."""
    return {"value": 200 * np.exp(sample.noise() - 0.5)}


@cache
def policies(setting: Setting) -> dict[str, tuple[CallPolicy, float]]:
    """Each policy with its true profit."""
    everyone = Sample.population(replace(setting, rate=setting.real_rate, base_rate=None))
    risks, values = everyone.risks(everyone.noise()), _values(everyone)

    def earned(policy: CallPolicy) -> float:
        expected = policy.expected_profit(risks, values)
        called = expected >= policy.cut
        if policy.terms.budget is not None:
            called &= expected >= np.quantile(expected, 1 - policy.terms.budget / 11 / CUSTOMERS)
        value = values.get(policy.terms.value, policy.terms.value)
        return float(np.mean(gains(everyone.y, value) * called) * CUSTOMERS)

    plain = CallPolicy(Terms(), cut=0.0)
    worth_calling = CUSTOMERS * np.mean(plain.expected_profit(risks, values) >= 0)
    each = {
        "Profit": plain,
        "Profit, everyone called": replace(plain, cut=-11.0),
        "Profit, budget for half": replace(
            plain, terms=Terms(budget=11 * round(worth_calling / 2))
        ),
        "Profit, skewed `--value`": replace(plain, terms=Terms("value")),
    }
    return {name: (policy, earned(policy)) for name, policy in each.items()}


TRIALS = [profit, moved_rate]
