"""What to expect of a model on some particular customers, and whether their outcomes match it.

The test AUC was measured on the whole population. The top of a list, or those left uncalled, are
more alike and harder to rank, and their own probabilities say by how much.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import norm

from churnflow.arrays import Floats
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.metrics.ranking import implied_auc
from churnflow.model.ensemble import shifted
from churnflow.stats.paired import chance_test
from churnflow.tasks.calibration import ALPHA_A_SIDE, LEAST_EDGE
from churnflow.tasks.monitored import MonitoredTask
from churnflow.tasks.recalibration import best_shift

LEAST_FALL = 0.01


def recalibrated_metrics(
    task: MonitoredTask, test_metrics: Mapping[str, float], old: Floats, rows: ScoredRows
) -> dict[str, float]:
    """Return the test metrics at a new churn rate, as the probabilities imply. The AUC stays."""
    before, after = (
        task.implied_metrics(scores) | {"implied_auc": implied_auc(scores)}
        for scores in (old, rows.scores)
    )
    moved = {
        key: test_metrics[key] * after[key] / before[key] for key in after.keys() & test_metrics
    }
    counts = {"rows": float(len(rows.y)), "churners": float(rows.y.sum())}
    return {**test_metrics, **moved, **task.calibration(rows), **counts}


@dataclass(frozen=True, eq=False)
class PerformanceCheck:
    """Tests some rows against the test metrics, allowing for the error of the holdout too."""

    task: MonitoredTask
    test_metrics: Mapping[str, float]
    rows: ScoredRows

    @cached_property
    def realised(self) -> HoldoutEvaluation:
        return HoldoutEvaluation(self.task, self.rows)

    @cached_property
    def rate_shift(self) -> int:
        return self.task.rate_shift(self.test_metrics, self.rows)

    def spread_of(self, scores: Floats) -> float:
        """Return how far apart some customers' risks lie, as a share of the holdout's, up to 1."""
        tested = self.test_metrics.get("implied_auc", self.test_metrics["auc"])
        return min((implied_auc(scores) - 0.5) / max(tested - 0.5, LEAST_EDGE), 1)

    @cached_property
    def spread(self) -> float:
        return self.spread_of(self.rows.scores)

    @cached_property
    def auc(self) -> float:
        """The test AUC, lowered if these customers are more alike than the holdout's.

        A churn rate nearer to a half lowers it too, as the extremes cannot move as the others do.
        """
        spread = self.spread
        if self.rate_shift:
            scores = self.rows.scores
            old, new = implied_auc(scores), implied_auc(shifted(scores, best_shift(self.rows)))
            spread *= min((new - 0.5) / max(old - 0.5, LEAST_EDGE), 1)
        return 0.5 + (self.test_metrics["auc"] - 0.5) * spread

    def like_the_holdout(self, scores: Floats) -> bool:
        """Tell whether these scores lie about as far apart as the holdout's did."""
        # Formats 1 and 2 stored no implied AUC, and their test AUC is a noisier stand-in.
        errors = 1 if "implied_auc" in self.test_metrics else 2
        fall = (self.test_metrics["auc"] - 0.5) * (1 - self.spread_of(scores))
        return fall <= LEAST_FALL + errors * self.test_metrics["auc_se"]

    @property
    def auc_error(self) -> float:
        """The standard error of the fall from the expected AUC to the realised one."""
        # The test's error is read off its interval, which allows for a lucky small holdout.
        of_test = (self.test_metrics["auc"] - self.test_metrics["auc_low"]) / norm.isf(0.025)
        realised = self.realised.influences["auc"].standard_error
        return float(np.hypot(realised, of_test * self.spread))

    @cached_property
    def pvalue(self) -> float:
        """It is one-sided, and small if the AUC has fallen."""
        measured = self.realised.influences["auc"]
        fall = self.auc - measured.estimate
        pvalue = float(norm.sf(fall / self.auc_error)) if self.auc_error else float(fall <= 0)
        if chance_test(measured, 0.5).pvalue_above() < ALPHA_A_SIDE:
            return pvalue
        # After a test on a handful of churners no fall is ever clear. But a ranking that cannot be
        # told from guessing, and surely lacks half of its lead, is lost however it was tested.
        halfway = chance_test(measured, (self.auc + 0.5) / 2)
        return min(pvalue, 1 - halfway.pvalue_above())

    @property
    def ranking_fell(self) -> bool:
        return self.pvalue < ALPHA_A_SIDE and self.auc - self.realised.metrics["auc"] > LEAST_FALL

    @property
    def could_see_a_fall(self) -> bool:
        """Whether it would show if half of the lead over guessing, or of the odds, were lost."""
        if not self.rate_shift and self.task.could_miss_a_shift(self.test_metrics, self.rows):
            return False
        return bool(norm.isf(ALPHA_A_SIDE) * self.auc_error < (self.auc - 0.5) / 2)
