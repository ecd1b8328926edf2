"""What `run` and the gate say of a model of spend, where the amounts have heavy tails.

A setting's rate is here the share of customers who buy, so that few amounts carry each figure.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import ndtr

from churnflow.arrays import Floats
from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.conditions import members
from churnflow.inspection.groups import Candidates, confirmed_groups, find_candidates
from churnflow.inspection.outcomes import HIGH, LOW
from churnflow.inspection.training_rows import Topic, TrainingRows
from churnflow.learners.hurdle.gamma import MOST_RATIO
from churnflow.metrics.spend import capped
from churnflow.model.spend import expected_spend
from churnflow.stats.gini import gini_deviations
from churnflow.target import Target
from churnflow.tasks import VALUE
from churnflow.tasks.spend_checks import moved_values
from churnflow.training.decisions import against_champion, against_chance
from churnflow.training.report import against_baseline
from experiments.simulations import groups
from experiments.simulations.holdout import BETTER, NOT_WORSE
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval

Tail = Callable[[Floats], Floats]
"""From standard normal values to amounts."""

TAILS: dict[str, Tail] = {
    "log-normal": lambda normal: np.exp(1.5 * normal),
    # With an index of 1.5 the amounts have no finite variance.
    "Pareto": lambda normal: ndtr(-normal) ** (-1 / 1.5),
}

KNOWN = 0.7
"""The correlation of what a model could know of a buyer's amount with the whole of it."""


@dataclass(frozen=True, eq=False)
class Shoppers:
    sample: Sample
    trait: Floats
    amounts: Floats

    @classmethod
    def of(cls, sample: Sample, tail: str) -> "Shoppers":
        trait = sample.noise()
        normal = KNOWN * trait + np.sqrt(1 - KNOWN**2) * sample.noise()
        return cls(sample, trait, sample.y * TAILS[tail](normal))

    def scores(self, blur: float = 0.5, signal: float = 1) -> Floats:
        """Those of a model that sees the trait through this much noise."""
        sample = self.sample
        buys = sample.risks(sample.noise(), signal)
        return np.column_stack([1 - buys, np.exp(signal * self.trait + blur * sample.noise())])

    def rows(self, scores: Floats) -> ScoredRows:
        return ScoredRows(Target(self.amounts), scores, 0.0, self.sample.groups)


def _drawn(setting: Setting, rng: Generator, tail: str, least: int = 3) -> Shoppers:
    return Shoppers.of(Sample.of(setting, rng, least=least), tail)


def _applies(setting: Setting) -> bool:
    """`run` takes no --base-rate for spend, and needs 50 buyers, of whom it tests a fifth."""
    return not setting.base_rate and setting.rows * setting.rate >= 10


def spend_figures(setting: Setting, rng: Generator) -> Claims:
    if not _applies(setting):
        return {}
    claims = {}
    for tail in TAILS:
        shoppers = _drawn(setting, rng, tail)
        tested = HoldoutEvaluation(VALUE, shoppers.rows(shoppers.scores()))
        for key, truth in _truths(setting, tail).items():
            name = f"{VALUE.titles[key]}, {tail} spend"
            claims[name] = Interval(tested.metrics[key], *tested.intervals[key], truth)
    del claims["AUC of spending nothing, Pareto spend"]  # it does not depend on the amounts
    return claims


def spend_verdicts(setting: Setting, rng: Generator) -> Claims:
    if not _applies(setting):
        return {}
    shoppers = _drawn(setting, rng, "Pareto", least=min(FEWEST_TO_GATE, 10))
    own, other = shoppers.rows(shoppers.scores()), shoppers.scores()
    worse = shoppers.rows(shoppers.scores(blur=_blur_worse_by_the_margin(setting)))
    rivals = (HoldoutEvaluation(VALUE, each) for each in (own, shoppers.rows(other)))
    said = against_baseline("GBM", next(rivals), "LR", next(rivals))
    better, not_worse = (
        each.model_copy(update={"margin": VALUE.margin}) for each in (BETTER, NOT_WORSE)
    )
    values = np.full(len(other), _fitted_mean())
    return {
        "Spend: noise passes": against_chance(VALUE, shoppers.rows(shoppers.scores(1, 0))).passed,
        "Spend: an equal is better or worse than a baseline": "significantly" in said,
        "Spend: steady values have moved": bool(moved_values(shoppers.amounts, values)),
        "Gate, spend: an equal passes": against_champion(VALUE, own, other, better).passed,
        "Gate, spend: one worse by the margin passes": against_champion(
            VALUE, worse, other, not_worse
        ).passed,
    }


def spend_groups(setting: Setting, rng: Generator) -> Claims:
    if not _applies(setting):
        return {}
    shoppers = _drawn(setting, rng, "Pareto")
    X, rows = _table(shoppers)
    unrelated = replace(rows, target=Target(_drawn(setting, rng, "Pareto").amounts))
    candidates = _candidates(setting, int(rng.integers(groups.TRAININGS)))
    named = partial(confirmed_groups, candidates, X, wordings=groups.wordings())
    everyone, amounts = _population_table(setting)
    # The figure is the mean of the spend up to this holdout's cap.
    truths = np.minimum(amounts, capped(shoppers.amounts).max())
    claims: dict[str, Interval | bool] = {}
    for group in rng.permutation(np.array(named(VALUE.outcomes(rows)), object)):
        limits = (group.figures[f"spend{end}"] for end in ("", "_low", "_high"))
        name = {HIGH: "A valuable group's spend", LOW: "A poor group's spend"}[group.side]
        claims[name] = Interval(*limits, truths[members(group.rule, everyone)].mean())
    return claims | {"Noise has a group, by spend": bool(named(VALUE.outcomes(unrelated)))}


def _table(shoppers: Shoppers) -> tuple[pd.DataFrame, ScoredRows]:
    scores = shoppers.scores()
    X = pd.DataFrame({"x0": np.log(scores[:, 1]), "x1": scores[:, 0]})
    return X, shoppers.rows(scores)


@cache
def _population_table(setting: Setting) -> tuple[pd.DataFrame, Floats]:
    X, rows = _table(Shoppers.of(Sample.population(setting), "Pareto"))
    return X, rows.y


@cache
def _candidates(setting: Setting, seed: int) -> list[Candidates]:
    training = replace(setting, rows=groups.TRAINING_ROWS)
    X, rows = _table(_drawn(training, np.random.default_rng(seed), "Pareto"))
    topics = [Topic([name]) for name in X]
    return find_candidates(TrainingRows(X, VALUE.outcomes(rows), groups.wordings(), topics))


def _capped_gini(setting: Setting, amounts: Floats, scores: Floats) -> float:
    """Return the population's, with the same share of its buyers capped as in one holdout."""
    buyers = np.arange(1.0, setting.rows * setting.rate + 1)
    cap = np.quantile(amounts[amounts > 0], capped(buyers).max() / (len(buyers) + 1))
    weights = np.ones(len(amounts))
    return gini_deviations(np.minimum(amounts, cap), expected_spend(scores), weights).value


@cache
def _truths(setting: Setting, tail: str) -> dict[str, float]:
    everyone = Shoppers.of(Sample.population(setting), tail)
    scores = everyone.scores()
    truths = VALUE.measure(everyone.rows(scores))
    return truths | {"capped_gini": _capped_gini(setting, everyone.amounts, scores)}


@cache
def _fitted_mean() -> float:
    """What a model would predict for all buyers alike, if their amounts are Pareto's."""
    amounts = TAILS["Pareto"](np.random.default_rng(0).normal(size=200_000))
    return float(brentq(lambda mean: np.minimum(amounts / mean, MOST_RATIO).mean() - 1, 1, 10))


@cache
def _blur_worse_by_the_margin(setting: Setting) -> float:
    def figure(blur: float) -> float:
        everyone = Shoppers.of(Sample.population(setting), "Pareto")  # the same draws each time
        return _capped_gini(setting, everyone.amounts, everyone.scores(blur))

    wanted = figure(0.5) - VALUE.margin
    return float(brentq(lambda blur: figure(blur) - wanted, 0.5, 3, xtol=0.005))


TRIALS = (spend_figures, spend_verdicts, spend_groups)
