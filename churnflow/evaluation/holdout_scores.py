"""A model's metrics on rows that it has never seen, with their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.stats.paired import Influence, holdout_influence


@dataclass(frozen=True, eq=False)
class HoldoutEvaluation:
    scoring: Scoring
    rows: ScoredRows

    @cached_property
    def influences(self) -> dict[str, Influence]:
        return {
            key: holdout_influence(statistic, self.rows.target, self.rows.scores, self.rows.groups)
            for key, statistic in self.scoring.statistics.items()
        }

    @cached_property
    def metrics(self) -> dict[str, float]:
        return self.scoring.measure(self.rows)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each metric. Rounding must not leave a figure outside its own."""
        intervals = {}
        for metric in self.scoring.metrics:
            low, high = (
                metric.estimate(self.rows).interval(self.rows.groups)
                if metric.estimate
                else self.influences[metric.key].interval()
            )
            value = self.metrics[metric.key]
            intervals[metric.key] = float(min(low, value)), float(max(high, value))
        return intervals

    @property
    def figures(self) -> dict[str, float]:
        figures = {"rows": float(len(self.rows.y))} | self.metrics
        for key, (low, high) in self.intervals.items():
            figures |= {f"{key}_low": low, f"{key}_high": high}
        figures |= {f"{key}_se": each.standard_error for key, each in self.influences.items()}
        return figures | self.scoring.calibration(self.rows)

    @property
    def in_words(self) -> str:
        """The first metric and its interval, for a sentence."""
        metric = self.scoring.metrics[0]
        figures = self.metrics[metric.key], *self.intervals[metric.key]
        value, low, high = (f"{each:.{metric.digits}f}" for each in figures)
        rows = len(self.rows.y)
        return f"{metric.title} {value} (95% interval {low} to {high}) on {rows:,} holdout rows"

    def table(self, beside: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
        """Each metric with its interval, and a column for each set of figures `beside` it."""
        return pd.DataFrame(
            {"Metric": self.scoring.titles[key], "Measured": self.metrics[key]}
            | {"95% from": low, "95% to": high}
            | {heading: others.get(key) for heading, others in beside.items()}
            for key, (low, high) in self.intervals.items()
        )
