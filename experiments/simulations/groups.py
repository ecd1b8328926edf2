"""The groups that `run` names, and the bands of its drivers.

An interval counts only if its group is named, since a reader sees no other.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from churnflow.arrays import Array
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.conditions import Condition, Rule, members
from churnflow.inspection.groups import Candidates, Group, confirmed_groups, find_candidates
from churnflow.inspection.outcomes import HIGH, LOW, Figures, Outcome
from churnflow.inspection.training_rows import Topic, TrainingRows
from churnflow.inspection.wording import Wording
from churnflow.target import Target
from churnflow.tasks import CHURN, UPLIFT
from experiments.simulations import settings
from experiments.simulations.campaigns import Customers
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval

TRAININGS, TRAINING_ROWS = 10, 3000
"""Rules do not depend on the holdout, so those of a few training sets serve every trial."""

BAND = (Condition("x0", None, above=0.0, at_most=1.0),)


@dataclass(frozen=True, eq=False)
class Table:
    """Two features, and an outcome that depends on both."""

    X: pd.DataFrame
    outcome: Outcome
    unrelated: Outcome
    """The same predictions, of outcomes that the features do not bear on."""
    truth: Array
    """What each row adds to the true figure of its group."""


Draw = Callable[[Sample], Table]


def churners(sample: Sample) -> Table:
    setting = sample.setting
    noise = sample.noise(2)
    X = pd.DataFrame(noise + setting.separation / np.sqrt(2) * sample.y[:, None]).add_prefix("x")
    risks = sample.risks(noise.sum(axis=1) / np.sqrt(2))
    rows = ScoredRows(Target(sample.y), risks, setting.rate, sample.groups, setting.base_rate)
    others = Sample.of(setting, sample.rng).y
    (outcome,), (unrelated,) = map(CHURN.outcomes, [rows, replace(rows, target=Target(others))])
    return Table(X, outcome, unrelated, sample.y)


def offers(sample: Sample) -> Table:
    customers = Customers.of(sample, share=0.5)
    arm, y = customers.treated.astype(int), sample.y
    X = pd.DataFrame({"x0": customers.trait, "x1": sample.noise()})
    rows = ScoredRows(Target(customers.outcomes(), arm=arm), customers.scores(), 0, sample.groups)
    # The offer saves the same share of churners whatever their features.
    alike = np.where(customers.treated, y * (customers.luck() < 0.7), y)
    (outcome,), (unrelated,) = map(
        UPLIFT[-1].outcomes, [rows, replace(rows, target=Target(alike, arm=arm))]
    )
    return Table(X, outcome, unrelated, y - customers.with_offer(y, customers.trait))


def churn_groups(setting: Setting, rng: Generator) -> Claims:
    names = {HIGH: "A risky group's rate", LOW: "A loyal group's rate", 0: "A driver's band"}
    return _claims(churners, setting, rng, names, "Noise has a group")


def offer_groups(setting: Setting, rng: Generator) -> Claims:
    if setting.base_rate or setting.rows * setting.rate < 50:
        return {}  # `run` refuses such a campaign, or can hardly ever name a group in it
    names = {
        HIGH: "A persuaded group's effect",
        LOW: "A harmed group's effect",
        0: "A driver's band, as an effect",
    }
    return _claims(offers, setting, rng, names, "An equal effect has a group")


def _claims(
    draw: Draw, setting: Setting, rng: Generator, names: dict[int, str], false: str
) -> Claims:
    table = draw(Sample.of(setting, rng))
    candidates = _candidates(draw, setting, int(rng.integers(TRAININGS)))

    def named(outcome: Outcome) -> list[Group]:
        return confirmed_groups(candidates, table.X, [outcome], wordings())

    def interval(rule: Rule, figures: Figures) -> Interval:
        limits = (figures[table.outcome.key + end] for end in ("", "_low", "_high"))
        return Interval(*limits, _truth(draw, setting, tuple(rule)))

    claims: dict[str, Interval | bool] = {}
    # In a random order, so that a later group stands for its side as often as the first.
    for group in rng.permutation(np.array(named(table.outcome), object)):
        claims[names[group.side]] = interval(group.rule, group.figures)
    claims[names[0]] = interval(BAND, table.outcome.figures(members(BAND, table.X)))
    return claims | {false: bool(named(table.unrelated))}


@cache
def wordings() -> dict[str, Wording]:
    sample = Sample.of(settings.SETTINGS[0], np.random.default_rng(0))
    return Wording.of(sample.dataset().schema)


@cache
def _candidates(draw: Draw, setting: Setting, seed: int) -> list[Candidates]:
    table = draw(Sample.of(replace(setting, rows=TRAINING_ROWS), np.random.default_rng(seed)))
    topics = [Topic([name]) for name in table.X]
    return find_candidates(TrainingRows(table.X, [table.outcome], wordings(), topics))


@cache
def _truth(draw: Draw, setting: Setting, rule: tuple[Condition, ...]) -> float:
    table = _population(draw, setting)
    inside = members(rule, table.X)
    return float(np.average(table.truth[inside], weights=table.outcome.weights[inside]))


@lru_cache(1)
def _population(draw: Draw, setting: Setting) -> Table:
    return draw(Sample.population(setting))


TRIALS = (churn_groups, offer_groups)
