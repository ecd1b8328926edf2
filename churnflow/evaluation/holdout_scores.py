"""A model's figures on rows that it has never seen, with intervals, and its calibration there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.scoring import TITLES, fold_metrics, tested_metrics
from churnflow.metrics.multiclass import top_k_hits
from churnflow.metrics.weights import class_weights
from churnflow.report.content import Line, LineChart
from churnflow.stats.estimates import error_estimate, lift_estimate, wpcc_estimate
from churnflow.stats.intervals import Estimate, mean_of, share_of
from churnflow.stats.paired import Influence, holdout_influence

CALIBRATION_BINS = 10

MISCALIBRATED = 0.1
"""Predicted and real churn rates must be this share apart, and significantly, to be called off."""


@dataclass(frozen=True, eq=False)
class HoldoutEvaluation:
    y: Ints
    scores: Floats
    depth: float
    """The share to flag for lift and error."""
    groups: Ints | None = None
    base_rate: float | None = None

    @cached_property
    def influences(self) -> dict[str, Influence]:
        return {
            key: holdout_influence(name, self.y, self.scores, self.groups)
            for key, name in tested_metrics(self.scores).items()
        }

    @cached_property
    def metrics(self) -> dict[str, float]:
        return fold_metrics(self.y, self.scores, self.depth, self.base_rate)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each metric."""
        intervals = {name: each.interval(self.groups) for name, each in self._estimates().items()}
        intervals["auc"] = self.influences["auc"].interval()
        return {name: _holding(intervals[name], value) for name, value in self.metrics.items()}

    def _estimates(self) -> dict[str, Estimate]:
        y, scores, real_rate = self.y, self.scores, self.base_rate
        if scores.ndim == 1:
            return {
                "lift": lift_estimate(y, scores, real_rate or self.depth, real_rate),
                "error": error_estimate(y, scores, self.depth),
                "top_decile_lift": lift_estimate(y, scores, 0.1, real_rate),
            }
        top3 = share_of(top_k_hits(y, scores, 3))
        return {
            "wpcc": wpcc_estimate(y, scores),
            "pcc": share_of(scores.argmax(axis=1) == y),
            "top3": top3 if scores.shape[1] > 3 else replace(top3, steps=(0, 0)),
        }

    @property
    def figures(self) -> dict[str, float]:
        figures = {"rows": float(len(self.y))} | self.metrics
        for name, (low, high) in self.intervals.items():
            figures |= {f"{name}_low": float(low), f"{name}_high": float(high)}
        figures |= {f"{name}_se": each.standard_error for name, each in self.influences.items()}
        return figures | (self.calibration if self.scores.ndim == 1 else {})

    def table(self, beside: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
        """Each metric with its interval, and a column for each set of figures `beside` it."""
        figures = self.figures
        return pd.DataFrame(
            {"Metric": TITLES[name], "Measured": value}
            | {"95% from": figures[f"{name}_low"], "95% to": figures[f"{name}_high"]}
            | {heading: others.get(name) for heading, others in beside.items()}
            for name, value in self.metrics.items()
        )

    @cached_property
    def calibration(self) -> dict[str, float]:
        """The mean probability, and the churn rate with its 95% interval. A base rate is exact."""
        rate = self.base_rate or float(self.y.mean())
        low, high = (rate, rate) if self.base_rate else share_of(self.y).interval(self.groups)
        return {
            "predicted_rate": float(np.mean(class_weights(self.y, self.base_rate) * self.scores)),
            "churn_rate": rate,
            "churn_rate_low": low,
            "churn_rate_high": high,
        }

    @property
    def miscalibration(self) -> str | None:
        """A sentence, if the probabilities are clearly too high or too low."""
        if self.scores.ndim > 1:
            return None
        predicted, rate, _, _ = self.calibration.values()
        risks = np.array([self.scores.min(), self.scores.max()])
        misses = mean_of(self.y - self.scores, [-risks, 1 - risks], self.y, self.base_rate)
        low, high = misses.interval(self.groups)
        if low <= 0 <= high or abs(predicted - rate) <= MISCALIBRATED * rate:
            return None
        found = f"--base-rate is {rate:.1%}" if self.base_rate else f"{rate:.1%} churned"
        return f"The model predicts {predicted:.1%} churn on its test rows, and {found}."

    def calibration_chart(self) -> LineChart:
        weights = class_weights(self.y, self.base_rate)
        bins = np.array_split(np.argsort(self.scores), min(CALIBRATION_BINS, len(self.y)))
        predicted, churned = (
            np.array([np.average(values[rows], weights=weights[rows]) for rows in bins])
            for values in (self.scores, self.y)
        )
        ideal = np.array([0, max(predicted.max(), churned.max())])
        lines = [
            Line("by decile", predicted, churned, "points"),
            Line("ideal", ideal, ideal, "guide"),
        ]
        return LineChart("calibration", "Calibration", "Predicted", "Churned", lines, "percent")


def _holding(interval: tuple[float, float], value: float) -> tuple[float, float]:
    """Rounding must not leave a figure at its bound outside its own interval."""
    return min(interval[0], value), max(interval[1], value)
