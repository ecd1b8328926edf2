"""Whether as many customers churn as their probabilities say."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import binom, norm

from churnflow.arrays import Mask
from churnflow.evaluation.scoring import ScoredRows
from churnflow.metrics.weights import class_weights
from churnflow.report.content import Line, LineChart
from churnflow.stats.intervals import mean_of, share_of

BINS = 10

LEAST_RATE_GAP = 0.1
"""The predicted and the real churn rate must differ by this share of the rarer class to matter."""

ALPHA_A_SIDE = 0.025

QUANTILES = (np.arange(200) + 0.5) / 200

LEAST_EDGE = 0.02
"""An AUC's distance from chance is divided by, so it is taken to be at least this."""


def rate_tolerance(rate: float) -> float:
    """The largest gap from a churn rate that is left alone.

    Where most customers churn, the business is in those who stay, so it follows the rarer class.

    >>> [round(rate_tolerance(rate), 3) for rate in (0.15, 0.85)]
    [0.015, 0.015]
    """
    return LEAST_RATE_GAP * min(rate, 1 - rate)


def rates(rows: ScoredRows) -> dict[str, float]:
    """The mean probability, and the churn rate with its 95% interval. A base rate is exact."""
    rate = rows.base_rate or float(rows.y.mean())
    low, high = (rate, rate) if rows.base_rate else share_of(rows.y).interval(rows.groups)
    return {
        "predicted_rate": float(np.mean(class_weights(rows.y, rows.base_rate) * rows.scores)),
        "churn_rate": rate,
        "churn_rate_low": low,
        "churn_rate_high": high,
    }


def segment_rates(rows: ScoredRows, own: Mask) -> dict[str, float]:
    """Like `rates`, but a base rate says nothing exact of one segment."""
    weights = class_weights(rows.y, rows.base_rate)[own]
    groups = None if rows.groups is None else rows.groups[own]
    sampled = share_of(rows.y[own])
    shift = logit(rows.base_rate) - logit(rows.y.mean()) if rows.base_rate else 0
    rate, low, high = expit(logit([sampled.value, *sampled.interval(groups)]) + shift)
    return {
        "predicted_rate": float(np.average(rows.scores[own], weights=weights)),
        "churn_rate": rate,
        "churn_rate_low": low,
        "churn_rate_high": high,
    }


def is_miscalibrated(rows: ScoredRows) -> bool:
    """Whether a holdout's probabilities are clearly too high or too low."""
    predicted, rate, _, _ = rates(rows).values()
    risks = np.array([rows.scores.min(), rows.scores.max()])
    misses = mean_of(rows.y - rows.scores, [-risks, 1 - risks], rows.y, rows.base_rate)
    low, high = misses.interval(rows.groups)
    return not low <= 0 <= high and abs(predicted - rate) > rate_tolerance(rate)


def calibration_chart(rows: ScoredRows) -> LineChart:
    weights = class_weights(rows.y, rows.base_rate)
    bins = np.array_split(np.argsort(rows.scores), min(BINS, len(rows.y)))
    predicted, churned = (
        np.array([np.average(values[each], weights=weights[each]) for each in bins])
        for values in (rows.scores, rows.y)
    )
    ideal = np.array([0, max(predicted.max(), churned.max())])
    lines = [Line("by decile", predicted, churned, "points"), Line("ideal", ideal, ideal, "guide")]
    title = "Predicted against observed churn"
    return LineChart("calibration", title, "Predicted", "Churned", lines, "percent", "percent")


def rate_shift(test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
    """For later rows. The test counts the error of a calibration learned on limited data."""
    churned, predicted = rows.y.mean(), rows.scores.mean()
    tolerance, side = rate_tolerance(churned), 1 if churned > predicted else -1
    if abs(churned - predicted) <= tolerance:
        return 0
    size = round(len(rows.y) / _design_effect(rows))
    churners = round(churned * size)

    def is_beyond(rate: float, error: float) -> bool:
        likely = expit(logit(rate) + error * norm.ppf(QUANTILES))
        tail = (
            binom.sf(churners - 1, size, likely) if side > 0 else binom.cdf(churners, size, likely)
        )
        return bool(tail.mean() < ALPHA_A_SIDE)

    level, slope = _log_odds_errors(test_metrics, predicted)
    has_moved = is_beyond(predicted, np.hypot(level, slope))
    # A level that was learned badly needs the same cure, so it excuses no more than the tolerance.
    # An error of the slope still does, as no shift would cure it.
    return side if has_moved or is_beyond(predicted + side * tolerance, slope) else 0


def rules_out_a_large_shift(test_metrics: Mapping[str, float], rows: ScoredRows) -> bool:
    """Whether these later rows show that the odds of churning have neither halved nor doubled."""
    size, predicted = len(rows.y) / _design_effect(rows), rows.scores.mean()
    churners, stayers = size * rows.y.mean() + 0.5, size * (1 - rows.y.mean()) + 0.5
    level, slope = _log_odds_errors(test_metrics, predicted)
    error = np.sqrt(1 / churners + 1 / stayers + level**2 + slope**2)
    gap = np.log(churners / stayers) - logit(predicted)
    return bool(abs(gap) + norm.isf(2 * ALPHA_A_SIDE) * error < np.log(2))


def _log_odds_errors(test_metrics: Mapping[str, float], predicted: float) -> tuple[float, float]:
    """Of the predicted rate: the calibration's level, and its slope away from the mean."""
    churners = max(
        test_metrics.get("churners", test_metrics["rows"] * test_metrics["churn_rate"]), 1
    )
    level = np.sqrt(1 / churners + 1 / max(test_metrics["rows"] - churners, 1))
    slope = min(test_metrics["auc_se"] / max(test_metrics["auc"] - 0.5, LEAST_EDGE), 1)
    distance = logit(np.clip([predicted, test_metrics["predicted_rate"]], 1e-6, 1 - 1e-6))
    return float(level), float(slope * abs(np.diff(distance)[0]))


def _design_effect(rows: ScoredRows) -> float:
    """How many rows of a group tell as much as one independent row."""
    if rows.groups is None:
        return 1.0
    misses = rows.y - rows.scores
    misses = misses - misses.mean()
    by_group = np.bincount(pd.factorize(rows.groups)[0], misses)
    return max(1.0, float(np.square(by_group).sum() / np.square(misses).sum()))
