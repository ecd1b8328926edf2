"""A model's figures on rows that it has never seen, with intervals, and its calibration there."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.stats import norm

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.scoring import TITLES, fold_metrics, tested_metrics
from churnflow.metrics.weights import class_weights
from churnflow.stats.bootstrap import bootstrap_interval
from churnflow.stats.paired import Influence, holdout_influence
from churnflow.studies.exhibits import Line, LineChart

CALIBRATION_BINS = 10

MISCALIBRATED = 0.1
"""Predicted and real churn rates must be this share apart, and significantly, to be called off."""

DRAWS = 200


@dataclass(frozen=True, eq=False)
class Examination:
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
        """From each row's influence where the metric has one, else by bootstrap."""
        return {
            name: self.influences[name].interval()
            if name in self.influences
            else bootstrap_interval(partial(self._measured, name), self.y, self.groups, draws=DRAWS)
            for name in self.metrics
        }

    def _measured(self, name: str, rows: Ints) -> float:
        return fold_metrics(self.y[rows], self.scores[rows], self.depth, self.base_rate, [name])[
            name
        ]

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
        """The mean probability, and the churn rate with its 95% interval."""
        weights = class_weights(self.y, self.base_rate)
        misses = weights * (self.y - self.scores) / len(self.y)
        units = np.arange(len(misses)) if self.groups is None else pd.factorize(self.groups)[0]
        margin = norm.ppf(0.975) * np.linalg.norm(np.bincount(units, misses - misses.mean()))
        rate = float(np.mean(weights * self.y))
        return {
            "predicted_rate": float(np.mean(weights * self.scores)),
            "churn_rate": rate,
            "churn_rate_low": max(0.0, float(rate - margin)),
            "churn_rate_high": min(1.0, float(rate + margin)),
        }

    @property
    def miscalibration(self) -> str | None:
        """A sentence, if the probabilities are clearly too high or too low."""
        if self.scores.ndim > 1:
            return None
        predicted, rate, low, high = self.calibration.values()
        if low <= predicted <= high or abs(predicted - rate) <= MISCALIBRATED * rate:
            return None
        return f"The model predicts {predicted:.1%} churn on these rows, and {rate:.1%} churned."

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
