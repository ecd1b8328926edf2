"""Value: what each customer will spend. Whoever spends nothing has left."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.data.amounts import read_spend
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.families import hurdles
from churnflow.inspection.outcomes import Outcome
from churnflow.inspection.plausibility import leak_caveats
from churnflow.inspection.segments import Segments
from churnflow.io.table import RawTable
from churnflow.lists.columns import EXPECTED_SPEND, VALUE_IF_RETAINED
from churnflow.lists.list_files import AS_WRITTEN
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.outputs import SPEND
from churnflow.model.policies.base import Policy
from churnflow.model.spend import SpendPolicy, expected_spend
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.columns import numbers_of
from churnflow.target import Target
from churnflow.tasks import value_report
from churnflow.tasks.at_risk import AtRisk
from churnflow.tasks.base import (
    Baseline,
    Findings,
    FittedBlend,
    Objective,
    SegmentFigures,
    Summary,
    Task,
)
from churnflow.tasks.classification import Classification
from churnflow.tasks.earnings import choose_policy, measure_earnings
from churnflow.tasks.hurdle_blend import fit_hurdle_blend
from churnflow.tasks.spend_checks import (
    moved_values,
    past_errors,
    period_errors,
    require_complete_spend,
)
from churnflow.tasks.value_metrics import (
    AUC,
    CAPPED_GINI,
    GINI,
    has_leavers,
    hurdle_losses,
    leaving,
    likelihood_gain,
    total_error,
)


class Value(Task):
    name, output = "value", SPEND
    # With the plain Gini first, one wholesaler in the holdout could keep a good model out.
    metrics = (CAPPED_GINI, GINI, AUC)
    headlines: ClassVar[Mapping[str, str]] = {"gini": "{:.3f}"}
    families = hurdles.FAMILIES
    baseline = Baseline("baseline", "linear regression")
    margin = 0.02  # a Gini moves twice as far as an AUC
    uses_acceptance = True

    def __init__(self, churn: Classification) -> None:
        """`churn` is the task by which the chance of spending nothing is judged."""
        self.churn = churn

    @property
    def monitoring(self) -> Classification:
        return self.churn

    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn:
        return read_spend(raw, spec)

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        return f"{np.mean(dataset.y <= 0):.1%} with {dataset.schema.target} = 0"

    def check_tables(
        self, dataset: Dataset, test: Dataset | None, base_rate: float | None, seed: int
    ) -> None:
        super().check_tables(dataset, test, base_rate, seed)
        if test is not None and (flaw := self.test_flaw(test)):
            raise InputError(flaw)

    def check_holdout(self, split: HoldoutSplit, base_rate: float | None) -> None:
        require_complete_spend(split)

    def test_flaw(self, fresh: Dataset) -> str | None:
        if negative := int((fresh.y < 0).sum()):
            return (
                f"{fresh.name} has a negative {fresh.schema.target!r} in {negative:,} rows. Write 0"
                " for a customer who returned more than they bought."
            )
        return None

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        """A Gini sees only the order of the expected spend, and calls need both of its parts."""
        if "metric" in options.model_fields_set:
            raise InputError("For value the search maximises the likelihood. Omit --metric.")

        def gain(tested: Mask, scores: Floats) -> float:
            return likelihood_gain(train.target.take(tested), scores)

        return Objective("likelihood_gain", "likelihood gain", gain)

    def losses(self, rows: ScoredRows) -> Floats:
        return hurdle_losses(rows.y, rows.scores)

    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        return fit_hurdle_blend(scores, target)

    def predicted_value(self, options: TuneOptions) -> str:
        return VALUE_IF_RETAINED

    def at_risk(self, rows: Dataset, scores: Floats) -> AtRisk:
        return AtRisk.of(rows, rows.y <= 0, self.output.tabulate(scores, ()))

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        chosen = choose_policy(self.at_risk(train, out_of_fold), self.terms(options), None)
        errors = past_errors(train, options.seed)
        return SpendPolicy(chosen.terms, chosen.cut, chosen.typical_value, past_errors=errors)

    def leak_caveats(
        self,
        ensemble: Ensemble,
        split: HoldoutSplit,
        scores: Floats,
        out_of_fold: Floats,
        seed: int,
    ) -> list[Notice]:
        def of_leaving(scores: Floats) -> Floats:
            return self.churn.output.to_probabilities(scores[:, 0])

        if not has_leavers(split.test.y):
            return []
        train, test = self.at_risk(split.train, out_of_fold), self.at_risk(split.test, scores)
        as_churn = replace(split, train=train.rows, test=test.rows)
        return leak_caveats(ensemble, of_leaving, as_churn, scores, out_of_fold, seed)

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        # These have no interval: a few customers decide the first, and the season the second.
        misses = expected_spend(rows.scores) - rows.y
        figures = {"rmse": float(np.sqrt(np.square(misses).mean()))}
        figures["total_error"] = total_error(rows.y, rows.scores)
        return figures | self.churn.calibration(leaving(rows))

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        if not has_leavers(test.rows.y):
            return {key: each for key, each in test.figures.items() if np.isfinite(each)}
        as_churn = HoldoutEvaluation(self.churn, leaving(test.rows))
        return test.figures | self.churn.stored_metrics(as_churn)

    def follow_up(
        self, listed: RawTable, later: RawTable, target: str, options: FileOptions
    ) -> Findings:
        if not listed.find(EXPECTED_SPEND):  # whoever made the calls may have cut the list down
            return Findings()
        expected = np.nan_to_num(numbers_of(listed, EXPECTED_SPEND, AS_WRITTEN))
        spent = numbers_of(later, target, options).clip(min=0)
        findings = value_report.what_was_spent(spent, expected)
        if not listed.find(VALUE_IF_RETAINED):
            return findings
        values = numbers_of(listed, VALUE_IF_RETAINED, AS_WRITTEN)
        return replace(findings, fault=moved_values(spent, values))

    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary:
        assert isinstance(policy, SpendPolicy)
        if not split.random:
            errors = period_errors(split.test, test.rows.scores)
            policy = replace(policy, past_errors={**policy.past_errors, **errors})
        if not has_leavers(test.rows.y):
            return value_report.without_calls(test, split, policy)
        tested, risk = self.at_risk(split.test, test.rows.scores)
        earnings = measure_earnings(policy, replace(split, test=tested), risk, options)
        return value_report.with_calls(test, split, policy, earnings)

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        return [value_report.Spending.of(rows)]

    def findings(self, split: HoldoutSplit, test: HoldoutEvaluation) -> Findings:
        return value_report.against_last_period(split, test)

    def segments(
        self, model: Model, split: HoldoutSplit, test: HoldoutEvaluation
    ) -> SegmentFigures:
        tested, risk = self.at_risk(split.test, test.rows.scores)
        called = model.policy.called(tested.extra_columns, risk, split.customers)
        segments = Segments(self.churn, leaving(test.rows), split.test.segments, called)
        return value_report.with_spend(segments, test.rows)
