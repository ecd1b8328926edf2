"""How well survival curves rank customers, and how near they are to what happened."""

from collections.abc import Callable

import numpy as np

from churnflow.arrays import Floats
from churnflow.curves import Curves
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.learners.hazards.life_table import LifeTable
from churnflow.metrics.survival import comparable_pairs
from churnflow.stats.censoring import FollowUp
from churnflow.stats.influence import Measured, Statistic
from churnflow.stats.intervals import Estimate
from churnflow.target import Target

RANKED_AT = (0.1, 0.3, 0.5, 0.7, 0.9)
"""Curves may cross, so a risk is the mean chance to have left at these quantiles of the exits."""

BRIER_TIMES, WELL_FOLLOWED = 5, 0.8
"""The Brier score is averaged over so many even steps, up to this quantile of the follow-up."""

Risks = Callable[[float], Floats]
"""Gives each row's chance to have left within some time of its entry."""


def _concordance(target: Target, scores: Floats) -> Measured:
    """Harrell's, with the infinitesimal jackknife's deviations."""
    curves, exits = Curves.of(scores), target.values[target.ended]
    times = np.quantile(exits if len(exits) else target.values, RANKED_AT)
    risks = np.mean([curves.risk(0, time) for time in times], axis=0)
    pairs = comparable_pairs(target.values, target.ended, risks, target.entry, target.weights)
    value, total = pairs.concordance, max(pairs.comparable.sum(), 1)
    return Measured(value, (pairs.lead - (2 * value - 1) * pairs.comparable) / total)


def hazard_losses(target: Target, scores: Floats) -> Floats:
    """Each row's negative log-likelihood."""
    curves = Curves.of(scores)
    lives = LifeTable.of(target, curves.ends)
    losses = lives.exposure * curves.hazards - lives.events * np.log(curves.hazards)
    return np.asarray(losses.sum(axis=1))


def likelihood_gain(target: Target, scores: Floats) -> float:
    """How much higher the curves' log-likelihood is than that of one constant hazard, a leaver."""
    lives = LifeTable.of(target, np.ones(1))
    events, exposure = lives.events.sum(), lives.exposure.sum()
    if not events:
        return 0.0
    return float(1 - np.log(events / exposure) - hazard_losses(target, scores).sum() / events)


def risks_of(rows: ScoredRows) -> Risks:
    curves = Curves.of(rows.scores)
    return lambda horizon: curves.risk(rows.target.entries, horizon)


def integrated_brier(target: Target, risks: Risks) -> Estimate:
    follow_up = FollowUp.of(target)
    last = np.quantile(follow_up.time, WELL_FOLLOWED, method="lower")
    times = last * np.arange(1, BRIER_TIMES + 1) / BRIER_TIMES
    each = [follow_up.brier(time, risks(time)) for time in times]
    down, up = np.mean([at.steps for at in each], axis=0)
    value, deviations = (
        np.mean([at.value for at in each]),
        np.mean([at.deviations for at in each], 0),
    )
    return Estimate(float(value), deviations, (down, up), (0.0, 1.0))


def _brier(rows: ScoredRows) -> Estimate:
    return integrated_brier(rows.target, risks_of(rows))


CONCORDANCE = Metric(
    "concordance",
    "Concordance",
    lambda rows: _concordance(rows.target, rows.scores).value,
    statistic=Statistic(
        "concordance", _concordance, chance=0.5, is_share=True, count_aucs=lambda strata: 1
    ),
)
BRIER = Metric(
    "brier", "Brier score", lambda rows: _brier(rows).value, _brier, greater_is_better=False
)
