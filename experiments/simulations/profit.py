"""The profit's interval, against what the same policy earns in the whole population."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator

from churnflow.arrays import Floats
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.options.search import RunOptions
from churnflow.policy.profit import measure_earnings
from churnflow.policy.targeting import CallPolicy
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
        if policy.budget is not None:
            called &= expected >= np.quantile(expected, 1 - policy.budget / 11 / CUSTOMERS)
        value = values.get(policy.value, policy.value)
        gains = np.where(everyone.y, 0.3 * (value - 10) - 1, -11)
        return float(np.mean(gains * called) * CUSTOMERS)

    plain = CallPolicy(200.0, 10.0, 1.0, 0.3, [], cut=0.0)
    worth_calling = CUSTOMERS * np.mean(plain.expected_profit(risks, values) >= 0)
    each = {
        "Profit": plain,
        "Profit, everyone called": replace(plain, cut=-11.0),
        "Profit, budget for half": replace(plain, budget=11 * round(worth_calling / 2)),
        "Profit, skewed `--value`": replace(plain, value="value"),
    }
    return {name: (policy, earned(policy)) for name, policy in each.items()}


TRIALS = [profit]
