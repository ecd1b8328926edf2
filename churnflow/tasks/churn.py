"""Churn: two classes. A row's score is its probability of churning."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import logit
from scipy.stats import mannwhitneyu

from churnflow.arrays import Array, Floats, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn, read_classes
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows, TestSets
from churnflow.evaluation.sections import curve_charts
from churnflow.families.remedies import Remedies, churn_remedies
from churnflow.inspection.dominance import dominance
from churnflow.inspection.outcomes import Mean, Outcome, Words, share_in_words
from churnflow.io.table import RawTable
from churnflow.learners.logit import MultinomialLogit
from churnflow.metrics.multiclass import wpcc
from churnflow.metrics.ranking import auc, error_rate, flagged, lift
from churnflow.model.outputs import RISK
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.table_spec import TableSpec
from churnflow.report.content import Chart, Headline
from churnflow.stats import influence
from churnflow.stats.estimates import error_estimate, lift_estimate
from churnflow.target import Target
from churnflow.tasks import calibration
from churnflow.tasks.base import Findings, FittedBlend, Objective, Shift, Summary
from churnflow.tasks.classification import Classification
from churnflow.tasks.earnings import choose_policy, expected_maximum_profit, measure_earnings
from churnflow.tasks.facts import outcome_fact, positive_label, within
from churnflow.tasks.latest_rate import require_complete_outcomes, shift_notice
from churnflow.tasks.recalibration import best_shift
from churnflow.text import number


def _lift(key: str, title: str, depth: Callable[[ScoredRows], float]) -> Metric:
    return Metric(
        key,
        title,
        lambda rows: lift(rows.y, rows.scores, depth(rows), base_rate=rows.base_rate),
        lambda rows: lift_estimate(rows.y, rows.scores, depth(rows), rows.base_rate),
    )


AUC = Metric("auc", "AUC", lambda rows: auc(rows.y, rows.scores), statistic=influence.AUC)
LIFT = _lift("lift", "Lift at the churn rate", lambda rows: rows.base_rate or rows.depth)
ERROR = Metric(
    "error",
    "Error",
    lambda rows: error_rate(rows.y, rows.scores, rows.depth),
    lambda rows: error_estimate(rows.y, rows.scores, rows.depth),
    greater_is_better=False,
)
TOP_DECILE_LIFT = _lift("top_decile_lift", "Top-decile lift", lambda rows: 0.1)

LEAVING = Words("Churn rate", "At high risk", "Loyal", "{} of them leave", "all leavers")


class Churn(Classification):
    name, output = "churn", RISK
    metrics, error_metric = (AUC, LIFT, ERROR, TOP_DECILE_LIFT), ERROR.key
    headlines: ClassVar[Mapping[str, str]] = {"top_decile_lift": "{:.1f}", "auc": "{:.3f}"}
    uses_acceptance = recalibrates = True

    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn:
        return read_classes(raw, spec)

    def check_tables(
        self, dataset: Dataset, test: Dataset | None, base_rate: float | None, seed: int
    ) -> None:
        schema = dataset.schema
        if len(schema.classes) > 2:
            raise InputError(
                f"{dataset.name}: the target {schema.target!r} has {len(schema.classes)} classes,"
                " and this study needs two. For more, use `multiclass` or `run`."
            )

    def check_holdout(self, split: HoldoutSplit, base_rate: float | None) -> None:
        if not base_rate:
            require_complete_outcomes(split)

    def rough_risk(self, dataset: Dataset) -> Floats:
        return self.predict(MultinomialLogit().fit(dataset.X, dataset.y), dataset.X)

    def predicted(self, rows: ScoredRows) -> Array:
        """Of the rows tied at the cut, it flags as many as `error` does, evenly spaced."""
        so_far = np.floor(flagged(rows.scores, rows.depth).cumsum() + 0.5)
        return np.asarray(np.diff(so_far, prepend=0) > 0)

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        schema, real = dataset.schema, f" (really {base_rate:.1%})" if base_rate else ""
        return f"{dataset.y.mean():.1%} with {schema.target} = {schema.classes[1]}{real}"

    def remedies(self, target: Target) -> Remedies:
        return churn_remedies(target.values)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        def profit(tested: Mask, scores: Floats) -> float:
            terms = self.terms(options)
            return expected_maximum_profit(train.take(tested), scores, terms, options.base_rate)

        def balanced_accuracy(tested: Mask, scores: Floats) -> float:
            return wpcc(train.y[tested], (scores > 0.5).astype(int))

        return {
            "auc": Objective.of(AUC, train.target, options.base_rate),
            "lift": Objective.of(LIFT, train.target, options.base_rate),
            "empc": Objective("empc", "EMPC", profit),
            "wpcc": Objective("wpcc", "wPCC", balanced_accuracy),
        }[options.metric]

    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        members, blend = super().fit_blend(scores, target)
        if base_rate:
            # Over-sampling the churners raised everyone's log-odds alike.
            shift = logit(base_rate) - logit(target.values.mean())
            blend = replace(blend, offsets=blend.offsets + np.array([0, shift]))
        return FittedBlend(members, blend)

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return choose_policy(
            self.at_risk(train, out_of_fold), self.terms(options), options.base_rate
        )

    def shift_to_holdout(self, split: HoldoutSplit, rows: ScoredRows) -> Shift | None:
        # A random holdout's rate can differ only by chance.
        if split.random or not calibration.is_miscalibrated(rows):
            return None
        return Shift(best_shift(rows), shift_notice(split, rows))

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        return super().stored_metrics(test) | {"churners": float(test.rows.y.sum())}

    def facts(self, dataset: Dataset) -> dict[str, str]:
        return {"Outcome": outcome_fact(dataset.schema, positive_label(dataset.schema))}

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        return [Mean(rows=rows, values=rows.y, predicted=rows.scores, words=LEAVING)]

    def findings(self, split: HoldoutSplit, test: HoldoutEvaluation) -> Findings:
        found = dominance(split.train, split.test, test)
        return Findings([found.sentence], found.figures) if found else Findings()

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        return calibration.rates(rows)

    def segment_calibration(self, rows: ScoredRows, own: Mask) -> dict[str, float]:
        return calibration.segment_rates(rows, own)

    def curves(self, tests: TestSets, base_rate: float | None) -> list[Chart]:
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
        predicted, rate, _, _ = calibration.rates(test.rows).values()
        label = positive_label(split.train.schema)
        share, window = share_in_words(rate), within(split.train.schema)
        leavers = f"{number(round(rate * split.customers), 2)} in {split.customers:,}"
        times = test.metrics["top_decile_lift"]
        return Summary(
            "Who leaves, and whom to call",
            [earnings.advice],
            calibration.calibration_chart(test.rows),
            policy.idle() if earnings.loses else policy,
            observations=[f"About {share} of customers leave ({label}){window}, or {leavers}."],
            remarks=earnings.remarks,
            evidence=[
                f"The model's riskiest tenth churn {times:.1f} times as often as the average.",
                f"It predicts {share_in_words(predicted)} churn, and {share} churned.",
            ],
            reservations=earnings.reservations,
            headlines=[
                *earnings.headlines,
                Headline("Churn rate", share, window.strip() or "of all customers"),
                Headline("The riskiest tenth", f"{times:.1f} times", "as likely to leave"),
            ],
            facts={"Costs": earnings.costs},
            sections=[earnings.section],
            figures=earnings.advised_figures,
            warnings=[*policy.warnings, *policy.blank_warnings(split.blanks)],
        )

    def outcome_headlines(self, rows: ScoredRows) -> list[Headline]:
        predicted, rate, low, high = calibration.rates(rows).values()
        detail = f"{low:.1%} to {high:.1%}; predicted {predicted:.1%}"
        return [Headline("Churned", f"{rate:.1%}", detail)]

    def rate_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
        return calibration.rate_shift(test_metrics, rows)

    def could_miss_a_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> bool:
        return not calibration.rules_out_a_large_shift(test_metrics, rows)

    def leavers_are_absent(self, absent: Floats, present: Floats) -> bool:
        # Too few of them could not be most of the leavers, however risky they were.
        if len(absent) < 0.5 * min(present.sum(), (1 - present).sum()):
            return False
        return bool(mannwhitneyu(absent, present, alternative="greater").pvalue < 0.001)

    def implied_metrics(self, scores: Floats) -> dict[str, float]:
        top = np.sort(scores)[-max(1, len(scores) // 10) :]
        return {"top_decile_lift": float(top.mean() / scores.mean())}

    def with_unlisted(self, scores: Floats, count: int) -> Floats:
        return np.pad(scores, (0, count))  # --top cuts off the least risky
