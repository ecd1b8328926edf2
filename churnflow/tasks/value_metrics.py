"""How a model of spend is measured. Its scores are described in `model.spend`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.learners.hurdle.gamma import gamma_loss
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.spend import above, capped
from churnflow.model.spend import expected_spend, margins
from churnflow.stats.gini import gini_deviations, gini_estimate
from churnflow.stats.influence import Measured, Statistic, auc_deviations
from churnflow.stats.intervals import Estimate
from churnflow.stats.paired import auc_estimate
from churnflow.target import Target


def _gini(key: str, title: str, amounts_of: Callable[[Floats], Floats]) -> Metric:
    def measured(target: Target, scores: Floats) -> Measured:
        return gini_deviations(amounts_of(target.values), expected_spend(scores), target.weights)

    def estimate(rows: ScoredRows) -> Estimate:
        return gini_estimate(amounts_of(rows.y), expected_spend(rows.scores), rows.target.weights)

    def value(rows: ScoredRows) -> float:
        return measured(rows.target, rows.scores).value

    return Metric(key, title, value, estimate, Statistic(key, measured))


def leaving(rows: ScoredRows) -> ScoredRows:
    """Return the rows as a churn model's: who spent nothing, beside the chance of that."""
    left = (rows.y <= 0).astype(np.int64)
    target = replace(rows.target, values=left)
    return ScoredRows(target, rows.scores[:, 0], float(left.mean()), rows.groups)


def has_leavers(amounts: Floats) -> bool:
    """Tell whether enough customers spent nothing, and enough something, to measure the risk."""
    return bool(min((amounts <= 0).sum(), (amounts > 0).sum()) >= 2)


def _auc(rows: ScoredRows) -> float:
    if not has_leavers(rows.y):
        return np.nan
    left, weights = rows.y <= 0, rows.target.weights
    leavers_above = above(Ranking(rows.scores[:, 0], len(left)), weights * left)
    return float(np.average(leavers_above[~left], weights=weights[~left]) / weights[left].sum())


def _auc_estimate(rows: ScoredRows) -> Estimate:
    if not has_leavers(rows.y):
        return Estimate(np.nan, np.zeros(len(rows.y)), (0, 0))
    left = leaving(rows)
    value, deviations = auc_deviations(left.y, left.scores)
    return auc_estimate(value, deviations, int(np.bincount(left.y).min()))


def hurdle_losses(amounts: Floats, scores: Floats) -> Floats:
    """Return each row's negative log-likelihood, up to a constant."""
    (log_odds, log_spend), bought = margins(scores), amounts > 0
    losses = np.logaddexp(0, log_odds) - ~bought * log_odds
    losses[bought] += gamma_loss(np.log(amounts[bought]) - log_spend[bought]).values
    return np.asarray(losses)


def likelihood_gain(target: Target, scores: Floats) -> float:
    """Return how much higher a row's log-likelihood is than if all customers were alike."""
    amounts, weights, bought = target.values, target.weights, target.values > 0
    usual = capped(amounts[bought]).mean() if bought.any() else 1.0
    alike = np.tile([np.average(~bought, weights=weights), usual], (len(amounts), 1))
    gains = hurdle_losses(amounts, alike) - hurdle_losses(amounts, scores)
    return float(np.average(gains, weights=weights))


def total_error(amounts: Floats, scores: Floats) -> float:
    """Return by which share of the real total the predicted one is too high."""
    return float(expected_spend(scores).sum() / amounts.sum() - 1) if amounts.any() else np.nan


CAPPED_GINI = _gini("capped_gini", "Capped Gini", capped)
GINI = _gini("gini", "Gini", np.asarray)
AUC = Metric("auc", "AUC of spending nothing", _auc, _auc_estimate)
