"""Campaigns that are more than one plain draw, measured as `campaign` and `monitor` do."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from churnflow.arrays import Floats, Ints, Mask
from churnflow.campaigns.measured import MeasuredCampaign
from churnflow.campaigns.measuring import Assigned, measure
from churnflow.campaigns.randomisation import (
    cross_fitted,
    predictable_assignment,
    sample_ratio_mismatch,
)
from churnflow.evaluation.comparison import ALPHA
from churnflow.terms import Terms
from experiments.simulations.campaigns import ENDS, OUTCOME
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval

SETTINGS = ("1,000, 2%", "200, 30%", "Repeated ids")

TERMS = Terms(200.0, 1.0, 0.2, 1.0)
SAVED = 0.3


def strata(setting: Setting, rng: Generator) -> Claims:
    """One region holds out 10%, and another 50%. The first has three times the churn."""
    if setting.name not in SETTINGS:
        return {}
    customer = np.arange(setting.rows) // setting.copies
    region = customer % 2
    luck, draw, response = rng.random((3, customer[-1] + 1))[:, customer]
    risk = setting.rate * np.where(region, 0.5, 1.5)
    treated = draw >= np.where(region, 0.5, 0.1)
    groups = customer if setting.copies > 1 else None
    design = _assigned(luck < risk, treated, risk, groups=groups, strata=region)
    return _named("Strata", _claims(design, risk, response < SAVED))


def pooled_lists(setting: Setting, rng: Generator) -> Claims:
    """Three lists of the same customers, drawn anew with 10%, 15% and 30% controls. Churn falls
    from one to the next, and whoever churns in one period mostly does so in the others."""
    if setting.name not in SETTINGS:
        return {}
    customer, period = np.divmod(np.arange(setting.rows), 3)
    lasting, fresh, recurs, draw, response = rng.random((5, setting.rows))
    luck = np.where(recurs < 0.8, lasting[customer], fresh)
    risk = setting.rate * np.array([1.5, 1, 0.5])[period]
    treated = draw >= np.array([0.1, 0.15, 0.3])[period]
    design = _assigned(luck < risk, treated, risk, groups=customer, draws=period)
    return _named("Pooled lists", _claims(design, risk, response < SAVED))


def _assigned(churned: Mask, treated: Mask, risk: Floats, **design: Ints | None) -> Assigned:
    values = np.full(len(treated), TERMS.value)
    return Assigned(churned.astype(int), treated, values, ranked={"risk": risk}, **design)


def _claims(placebo: Assigned, risk: Floats, saved: Mask) -> Claims:
    treated = placebo.treated
    nothing = _measured(placebo)
    worked = _measured(replace(placebo, y=placebo.y * ~(treated & saved), ranked={}))
    rate, figures = risk[treated].mean(), worked.figures
    stayed = 1 - (1 - SAVED) * rate
    earned = SAVED * rate * TERMS.value - stayed * TERMS.offer_cost - TERMS.contact_cost
    truth = {"effect": SAVED * rate, "acceptance": SAVED, "profit": earned * treated.sum()}
    # A call that costs all that it brings in is the likeliest to be stopped wrongly.
    break_even = replace(worked, terms=replace(TERMS, contact_cost=TERMS.contact_cost + earned))
    return {
        key: Interval(*(figures[key + end] for end in ENDS), value)
        for key, value in truth.items()
        if figures[key] is not None
    } | {
        "a placebo works or harms": nothing.finding in ("effective", "harmful"),
        "a random draw is not random": nothing.finding == "not random",
        "an offer that breaks even is stopped": break_even.should_stop,
    }


def _measured(assigned: Assigned) -> MeasuredCampaign:
    return measure(assigned, TERMS, OUTCOME, "the outcomes")


def _named(design: str, claims: Claims) -> Claims:
    return {f"{design}: {name}": claim for name, claim in claims.items()}


def planned_share(setting: Setting, rng: Generator) -> Claims:
    customer = np.arange(setting.rows) // setting.copies
    draw, groups = rng.random(customer[-1] + 1)[customer], customer if setting.copies > 1 else None
    return {
        f"A sound draw is off `--share {share}`": bool(
            sample_ratio_mismatch(draw < share, groups, share)
        )
        for share in (0.5, 0.95)
    }


def learned_risk(setting: Setting, rng: Generator) -> Claims:
    """`campaign` learns its bands of risk from the controls, here on columns that are noise."""
    if setting.name != "--time":
        return {}
    sample, treated = Sample.of(setting, rng), rng.random(setting.rows) >= 0.2
    X = pd.DataFrame(sample.noise(3)).add_prefix("x")
    risk = cross_fitted(X, sample.y, None, 0, learn_from=~treated)
    if risk is None:
        return {}
    rows = _measured(_assigned(sample.y, treated, risk)).rows
    return {"Equal effects differ by a learned risk": rows.unequal_pvalue(rows.bands(risk)) < ALPHA}


def predicted_offer(setting: Setting, rng: Generator) -> Claims:
    """One region holds out 20% and another 40%, and the region is among the columns."""
    if setting.name != "200, 30%":
        return {}
    region = np.arange(setting.rows) % 2
    X = pd.DataFrame(rng.normal(size=(setting.rows, 3))).add_prefix("x").assign(region=region)
    treated = rng.random(setting.rows) >= np.where(region, 0.4, 0.2)
    return {
        "Strata: the columns predict the offer": bool(
            predictable_assignment(X, treated, None, 0, region)
        )
    }


TRIALS = [strata, pooled_lists, planned_share, learned_risk, predicted_offer]
