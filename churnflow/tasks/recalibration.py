"""The same ranking at another churn rate, and the test that admits it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.scoring import ScoredRows
from churnflow.metrics.weights import class_weights
from churnflow.model.ensemble import shifted
from churnflow.stats.paired import mean_difference
from churnflow.tasks.calibration import rate_tolerance
from churnflow.text import p_is

LEAST_PROBABILITY = 1e-6


def best_shift(rows: ScoredRows) -> float:
    """The change of the log-odds under which as many are predicted to churn as did."""
    weights = class_weights(rows.y, rows.base_rate)
    return shift_to_rate(rows.scores, float(np.average(rows.y, weights=weights)), weights)


def shift_to_rate(scores: Floats, rate: float, weights: Floats | None = None) -> float:
    scores = scores.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def excess(shift: float) -> float:
        return float(np.average(shifted(scores, shift), weights=weights)) - rate

    return float(brentq(excess, -50, 50))


def calibration_test(
    rows: ScoredRows, champion: Floats, *, fitted: bool
) -> tuple[bool, str, dict[str, float]]:
    """A paired test of log loss: whether it passed, the reason, and its figures.

    If the shift was `fitted` on these rows it gains something in any case, and half of what it
    would gain by the slope at no shift. Twice the t statistic is then normal, and two-sided.
    """
    new, old = (_log_losses(rows.y, scores) for scores in (rows.scores, champion))
    test = mean_difference(old - new, rows.groups)
    pvalue = test.pvalue_above()
    if fitted:
        pvalue = replace(test, standard_error=test.standard_error / 2).pvalue
    passed = pvalue < ALPHA
    reason = (
        f"It ranks as the champion does. Of {len(new):,} fresh rows {rows.y.mean():.1%} churned,"
        f" where it predicts {rows.scores.mean():.1%} and the champion {champion.mean():.1%}. Its"
        f" log loss of {new.mean():.4f} against {old.mean():.4f}"
        f" {'shows' if passed else 'does not show'} that it is better calibrated ({p_is(pvalue)})."
    )
    if passed and abs(rows.scores.mean() - champion.mean()) <= rate_tolerance(rows.y.mean()):
        passed, reason = False, f"{reason} But so small a gap is left alone."
    figures = {"rows": len(new), "log_loss": new.mean(), "champion_log_loss": old.mean()}
    return passed, reason, figures | {"difference": -test.difference, "p_value": pvalue}


def _log_losses(y: Ints, scores: Floats) -> Floats:
    return np.asarray(-np.log(np.where(y == 1, scores, 1 - scores).clip(LEAST_PROBABILITY)))
