"""Churn: two classes. A row's score is its probability of churning."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.evaluation.sections import curve_charts
from churnflow.families.remedies import Remedies, churn_remedies
from churnflow.metrics.multiclass import wpcc
from churnflow.metrics.ranking import auc, error_rate, flagged, lift
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.report.content import Chart, Headline, Section
from churnflow.stats.estimates import error_estimate, lift_estimate
from churnflow.tasks import calibration
from churnflow.tasks.base import Classification, Explained, Objective, Summary
from churnflow.tasks.blend import Blend, fit_useful_members
from churnflow.tasks.earnings import choose_policy, expected_maximum_profit, measure_earnings


def _lift(key: str, title: str, depth: Callable[[ScoredRows], float]) -> Metric:
    return Metric(
        key,
        title,
        lambda rows: lift(rows.y, rows.scores, depth(rows), base_rate=rows.base_rate),
        lambda rows: lift_estimate(rows.y, rows.scores, depth(rows), rows.base_rate),
    )


AUC = Metric("auc", "AUC", lambda rows: auc(rows.y, rows.scores), tested_as="auc")
LIFT = _lift("lift", "Lift at the churn rate", lambda rows: rows.base_rate or rows.depth)
ERROR = Metric(
    "error",
    "Error",
    lambda rows: error_rate(rows.y, rows.scores, rows.depth),
    lambda rows: error_estimate(rows.y, rows.scores, rows.depth),
    greater_is_better=False,
)
TOP_DECILE_LIFT = _lift("top_decile_lift", "Top-decile lift", lambda rows: 0.1)


class Churn(Classification):
    key, name = "churn", "churn"
    metrics, error_metric = (AUC, LIFT, ERROR, TOP_DECILE_LIFT), ERROR.key
    headlines: ClassVar[Mapping[str, str]] = {"top_decile_lift": "{:.1f}", "auc": "{:.3f}"}
    risk_class, explained = 1, Explained(1)

    def to_scores(self, probabilities: Floats) -> Floats:
        return probabilities[:, 1].copy()

    def to_probabilities(self, scores: Floats) -> Floats:
        return np.array([1 - scores, scores]).T

    def predicted(self, rows: ScoredRows) -> Array:
        """Of the rows tied at the cut, it flags as many as `error` does, evenly spaced."""
        so_far = np.floor(flagged(rows.scores, rows.depth).cumsum() + 0.5)
        return np.asarray(np.diff(so_far, prepend=0) > 0)

    def chance(self, rows: ScoredRows) -> float:
        return 0.5

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        schema, real = dataset.schema, f" (really {base_rate:.1%})" if base_rate else ""
        return f"{dataset.y.mean():.1%} with {schema.target} = {schema.classes[1]}{real}"

    def remedies(self, y: Ints) -> Remedies:
        return churn_remedies(y)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        def profit(tested: Mask, scores: Floats) -> float:
            return expected_maximum_profit(train.take(tested), scores, options)

        def balanced_accuracy(tested: Mask, scores: Floats) -> float:
            return wpcc(train.y[tested], (scores > 0.5).astype(int))

        return {
            "auc": Objective.of(AUC, train.y, options.base_rate),
            "lift": Objective.of(LIFT, train.y, options.base_rate),
            "empc": Objective("empc", "EMPC", profit),
            "wpcc": Objective("wpcc", "wPCC", balanced_accuracy),
        }[options.metric]

    def fit_blend(
        self, scores: Sequence[Floats], y: Ints, base_rate: float | None = None
    ) -> tuple[Ints, Blend]:
        useful, blend = fit_useful_members(self, scores, y)
        return useful, blend.shifted(float(y.mean()), base_rate) if base_rate else blend

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return choose_policy(train, out_of_fold, options)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return CallPolicy.from_state(state or {})

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        ranks = np.argsort(np.argsort(-scores, kind="stable")) + 1
        return pd.DataFrame({"probability": scores, "rank": ranks})

    def read_scores(self, column: Callable[[str], Floats], classes: Sequence[str]) -> Floats:
        return column("probability")

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        return calibration.rates(rows)

    def segment_calibration(self, rows: ScoredRows, own: Mask) -> dict[str, float]:
        return calibration.segment_rates(rows, own)

    def curves(
        self, tests: Mapping[str, Sequence[tuple[Ints, Floats]]], base_rate: float | None
    ) -> list[Chart]:
        return curve_charts(tests, base_rate)

    def diagnostics(self, name: str, rows: ScoredRows, classes: Sequence[str]) -> Chart:
        return calibration.calibration_chart(rows)

    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary:
        assert isinstance(policy, CallPolicy)
        earnings = measure_earnings(policy, split, test.rows.scores, options)
        times = test.metrics["top_decile_lift"]
        opening = f"The model's riskiest tenth churn {times:.1f} times as often as the average."
        predicted, rate, _, _ = calibration.rates(test.rows).values()
        blanks = policy.blank_warnings(split.blanks)
        return Summary(
            "Whom to call",
            [opening, *earnings.sentences],
            earnings.chart,
            policy.idle() if earnings.loses else policy,
            earnings.headlines,
            earnings.advised_figures,
            warnings=[*policy.warnings, *blanks],
            sections=[earnings.section],
            calibration=Section(
                "",
                f" It predicts {predicted:.1%} churn, and {rate:.1%} churned.",
                charts=[calibration.calibration_chart(test.rows)],
            ),
        )

    def outcome_headlines(self, rows: ScoredRows) -> list[Headline]:
        predicted, rate, low, high = calibration.rates(rows).values()
        detail = f"{low:.1%} to {high:.1%}; predicted {predicted:.1%}"
        return [Headline("Churned", f"{rate:.1%}", detail)]

    def rate_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
        return calibration.rate_shift(test_metrics, rows)

    def implied_metrics(self, scores: Floats) -> dict[str, float]:
        top = np.sort(scores)[-max(1, len(scores) // 10) :]
        return {"top_decile_lift": float(top.mean() / scores.mean())}

    def with_unlisted(self, scores: Floats, count: int) -> Floats:
        return np.pad(scores, (0, count))
