"""What the pipeline says of its campaigns month after month, and a backtest of its lists."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.commands.backtest.earnings import profit_of, stakes
from churnflow.commands.pipeline.journal import Pooled
from churnflow.commands.pipeline.offers import pooled
from churnflow.terms import Terms
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval, Trial

LOOKS, CONTROLS, ACCEPTANCE, VALUE = 24, 0.2, 0.3, 200.0
OUTCOME = Outcome("churn", ("no", "yes"), -1)
CALLED = 0.1


def monthly_looks(setting: Setting, rng: Generator) -> Claims:
    """Two years of campaigns, each among a quarter of the setting's rows, at an offer that just
    breaks even. An interval counts as a miss if it misses at any look."""
    if setting.base_rate or setting.earlier_rate:
        return {}
    month = setting.rows // 4 // setting.copies * setting.copies
    sample = Sample.of(replace(setting, rows=LOOKS * month), rng)
    assigned, accepts = rng.random((2, sample.customer[-1] + 1))[:, sample.customer]
    treated = assigned >= CONTROLS
    y = np.where(treated & (accepts < ACCEPTANCE), 0, sample.y)
    effect = ACCEPTANCE * setting.rate
    terms = Terms(VALUE, 0.0, VALUE * effect, ACCEPTANCE)

    looks: list[Pooled] = []
    for count in range(1, LOOKS + 1):
        so_far = np.arange(len(y)) < count * month
        rows = CampaignRows(y, treated, -1, sample.groups).take(so_far)
        if rows.has_both_arms:
            campaign = MeasuredCampaign(rows, OUTCOME, terms, np.full(so_far.sum(), VALUE))
            looks.append(pooled(campaign, count))
    truths = {"effect": effect, "acceptance": ACCEPTANCE, "profit": 0.0}
    claims = {
        f"The pooled {key} misses at any of {LOOKS} looks": any(
            _misses(each, key, truth) for each in looks
        )
        for key, truth in truths.items()
    }
    return claims | {
        "An offer that breaks even is stopped": any(each.should_stop for each in looks)
    }


def _misses(look: Pooled, key: str, truth: float) -> bool:
    low, high = look.figures[f"{key}_low"], look.figures[f"{key}_high"]
    return low is not None and high is not None and not low <= truth <= high


def backtest(setting: Setting, rng: Generator) -> Claims:
    """The rows are a year's, and two rivals each call a tenth of them. Customers' worth varies."""
    if setting.base_rate or setting.earlier_rate:
        return {}
    sample = Sample.of(setting, rng)
    noises = sample.rival_noises(2)
    ours, its = (sample.risks(noise) for noise in noises)
    own, rival = (np.asarray(each > np.quantile(each, 1 - CALLED), int) for each in (ours, its))
    # Outcomes are drawn again from known risks, so that each call has a true worth.
    count, risk = sample.customer[-1] + 1, (ours + its) / 2
    y = np.asarray(rng.random(count)[sample.customer] < risk, int)
    terms = Terms(VALUE * np.exp(rng.normal(size=count) - 0.5)[sample.customer], 5.0, 1.0)
    rows, worth = stakes(terms, y), terms.profit_at_risk(risk)

    def claim(calls: np.ndarray) -> Interval:
        found = profit_of(rows, calls, sample.customer)
        return Interval(found.value, found.low, found.high, float(calls @ worth))

    return {"A backtest's profit": claim(own), "A backtest's lead": claim(own - rival)}


TRIALS: list[Trial] = [monthly_looks, backtest]
