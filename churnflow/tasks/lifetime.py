"""Lifetime: when each customer will leave. A row's scores are its survival curve."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.curves import Curves
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn, read_classes
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.families import HAZARDS
from churnflow.inspection.outcomes import Outcome, Words, share_in_words
from churnflow.inspection.plausibility import leak_caveats
from churnflow.inspection.segments import Segments
from churnflow.io.table import RawTable
from churnflow.learners.hazards.bands import round_figure
from churnflow.lists.columns import LIFETIME_VALUE
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.lifetimes import outlook, reach_of
from churnflow.model.outputs import Survival
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.notices import Notice
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.table_spec import TableSpec
from churnflow.report.content import Headline
from churnflow.schema.durations import Durations
from churnflow.schema.schema import Schema
from churnflow.stats.censoring import FollowUp
from churnflow.target import Target, minority_rows
from churnflow.tasks.at_risk import AtRisk
from churnflow.tasks.base import Baseline, FittedBlend, Objective, SegmentFigures, Summary, Task
from churnflow.tasks.classification import Classification
from churnflow.tasks.earnings import choose_policy, measure_earnings
from churnflow.tasks.facts import positive_label
from churnflow.tasks.hazard_blend import fit_hazard_blend
from churnflow.tasks.lifetime_metrics import BRIER, CONCORDANCE, hazard_losses, likelihood_gain
from churnflow.tasks.lifetime_report import CurvesOnHoldout, RemainingLife, ShareLeft
from churnflow.tasks.windows import Windows
from churnflow.text import number

FEWEST_LEAVERS = 30
"""With fewer, each fold of the search is tested on a handful, and a curve has one step."""

FEWEST_IN_WINDOWS = 2


class Lifetime(Task):
    name = "lifetime"
    output: Survival
    metrics = (CONCORDANCE, BRIER)
    headlines: ClassVar[Mapping[str, str]] = {"concordance": "{:.3f}"}
    families = HAZARDS
    baseline = Baseline("baseline", "linear hazard")
    margin = 0.01
    uses_acceptance = True

    def __init__(self, output: Survival, churn: Classification) -> None:
        """`churn` is the task by which the risk within the horizon is judged."""
        self.output, self.churn = output, churn

    def for_schema(self, schema: Schema) -> Self:
        if schema.durations is None:
            raise InputError(
                "A lifetime is learned from durations. Name their column in --duration."
            )
        return type(self)(self.output.for_schema(schema), self.churn)

    @property
    def durations(self) -> Durations:
        assert self.output.durations is not None
        return self.output.durations

    @property
    def monitoring(self) -> Classification:
        return self.churn

    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn:
        return read_classes(raw, spec)

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        target, column = dataset.target, self.durations.column
        return f"{target.ended.mean():.1%} with {positive_label(dataset.schema)} at their {column}"

    def check_tables(
        self, dataset: Dataset, test: Dataset | None, base_rate: float | None, seed: int
    ) -> None:
        if base_rate:
            raise InputError("--base-rate cannot correct durations. Export all the customers.")
        ended, ids = dataset.target.ended, dataset.id_hashes
        leavers = ended.sum() if ids is None else len(np.unique(ids[ended]))
        if leavers < FEWEST_LEAVERS:
            raise InputError(
                f"{dataset.name} has too few events: {leavers} customers have"
                f" {positive_label(dataset.schema)}, and a survival curve needs {FEWEST_LEAVERS}."
                " Export more customers, or a longer history."
            )

    def check_holdout(self, split: HoldoutSplit, base_rate: float | None) -> None:
        for rows in split.train, split.test:
            left = self._windows(rows.target).left
            if minority_rows(left.astype(np.int64)) < FEWEST_IN_WINDOWS:
                raise InputError(
                    f"{rows.name} cannot show who leaves within {self._horizon}: of the customers"
                    f" who were followed for that long, {left.sum():,} left and {(~left).sum():,}"
                    f" stayed, in {'training' if rows is split.train else split.description}. Give"
                    " another --horizon, or a longer history."
                )

    def usual_options(self, dataset: Dataset) -> dict[str, object]:
        # The holdout needs a whole horizon, so only a refit can learn from the cutoffs after it.
        is_tested_in_time = dataset.times is not None and self.durations.label_horizon is not None
        return {"refit": True} if is_tested_in_time else {}

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        """Concordance sees only who leaves first, and a list also needs to know when."""
        if "metric" in options.model_fields_set:
            raise InputError("For lifetime the search maximises the likelihood. Omit --metric.")
        targets = [train.target]
        if self.durations.from_cutoff:
            # The first horizon is what a list ranks by, so it counts as much as the whole.
            targets.append(train.target.censored_at(np.full(len(train), self.durations.span)))

        def gain(tested: Mask, scores: Floats) -> float:
            return float(np.mean([likelihood_gain(each.take(tested), scores) for each in targets]))

        return Objective("likelihood_gain", "likelihood gain", gain)

    def losses(self, rows: ScoredRows) -> Floats:
        return hazard_losses(rows.target, rows.scores)

    def fit(self, estimator: Any, X: Any, target: Target, groups: Ints | None) -> Any:
        return estimator.fit(X, target, groups)

    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        return fit_hazard_blend(scores, target)

    def predicted_value(self, options: TuneOptions) -> str | None:
        return LIFETIME_VALUE if self.durations.revenue else None

    def at_risk(self, rows: Dataset, scores: Floats) -> AtRisk:
        windows, durations = self._listed(rows.target, scores), self.durations
        # A customer has many windows, and no profit depends on their features.
        table = windows.dataset(replace(rows, X=rows.X[[]]))
        fees = table.extra_columns.get(durations.revenue or "", np.zeros(len(table)))
        predicted = outlook(Curves.of(scores).take(windows.row), durations, windows.start, fees)
        return AtRisk.of(table, windows.left, predicted)

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return choose_policy(self.at_risk(train, out_of_fold), self.terms(options), None)

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        return self.churn.calibration(self._as_churn(rows))

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        as_churn = HoldoutEvaluation(self.churn, self._as_churn(test.rows))
        return test.figures | self.churn.stored_metrics(as_churn)

    def leak_caveats(
        self,
        ensemble: Ensemble,
        split: HoldoutSplit,
        scores: Floats,
        out_of_fold: Floats,
        seed: int,
    ) -> list[Notice]:
        span = self.durations.span

        def probabilities(scores: Floats) -> Floats:
            return self.churn.output.to_probabilities(Curves.of(scores).risk(0, span))

        train, test = (Windows.from_entry(each.target, span) for each in (split.train, split.test))
        if not minority_rows(test.left.astype(np.int64)):
            return []
        as_churn = replace(split, train=train.dataset(split.train), test=test.dataset(split.test))
        tested, learned = scores[test.row], out_of_fold[train.row]
        return leak_caveats(ensemble, probabilities, as_churn, tested, learned, seed)

    def segments(
        self, model: Model, split: HoldoutSplit, test: HoldoutEvaluation
    ) -> SegmentFigures:
        rows, risks = self.at_risk(split.test, test.rows.scores)
        called = model.policy.called(rows.extra_columns, risks, self._customers(split))
        segments = Segments(self.churn, self._as_churn(test.rows), rows.segments, called)
        return SegmentFigures(segments.table, segments.section)

    def facts(self, dataset: Dataset) -> dict[str, str]:
        durations = self.durations
        since = "the cutoff" if durations.from_cutoff else "each customer's tenure today"
        outcome = f"{positive_label(dataset.schema)}, within {self._horizon} from {since}."
        if durations.revenue is None:
            return {"Outcome": outcome}
        paid = f"{durations.revenue} for each {durations.revenue_unit} still to come"
        return {"Outcome": outcome, "Lifetime value": f"The {paid}, undiscounted."}

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        curves, durations, horizon = Curves.of(rows.scores), self.durations, self.durations.span
        if not durations.from_cutoff:
            # A customer's first month would say little of their lifetime.
            horizon = max(horizon, round(round_figure(reach_of(curves) / 6)))
        is_from_joining = not (durations.from_cutoff or durations.entry)
        within = f"within {durations.spell(horizon)}{' of joining' if is_from_joining else ''}"
        follow_up = FollowUp.of(replace(rows.target, weight=None))
        share = ShareLeft(
            rows=rows,
            values=follow_up.left_by(horizon) * follow_up.weights_at(horizon),
            predicted=curves.risk(rows.target.entries, horizon),
            words=Words(f"Left {within}", "At high risk", "Loyal", f"{{}} of them leave {within}"),
            horizon=horizon,
        )
        return [share]

    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary:
        assert isinstance(policy, CallPolicy)
        durations, rows, customers = self.durations, test.rows, self._customers(split)
        windows, risks = self.at_risk(split.test, rows.scores)
        as_churn = replace(split, test=windows, customers=customers)
        earnings = measure_earnings(policy, as_churn, risks, options)
        curves = CurvesOnHoldout(rows, split.train.whole().target, durations)
        present = self._present(split.test)
        tenures = np.zeros(present.sum()) if durations.from_cutoff else rows.y[present]
        remaining = RemainingLife(Curves.of(rows.scores).take(present), tenures)
        predicted, rate, _, _ = self.calibration(rows).values()
        share, life = share_in_words(rate), durations.spell(remaining.lives.mean())
        headlines = [
            Headline("Churn rate", share, f"within {self._horizon}"),
            Headline("Expected lifetime", *life.split(" ", 1)),
        ]
        observations = [f"About {share} of customers leave within {self._horizon}."]
        figures, remarks = remaining.figures | curves.figures, [remaining.sentence(durations)]
        if durations.revenue:
            fees = split.test.extra_columns[durations.revenue][present]
            value = outlook(remaining.curves, durations, tenures, fees)[LIFETIME_VALUE].mean()
            figures["lifetime_value"] = float(value)
            headlines.append(Headline("Lifetime value", number(value, 3), "of a mean customer"))
            remarks.append(
                f"With {durations.revenue} as the fee for a {durations.revenue_unit}, that is a"
                f" lifetime value of {number(value, 3)}."
            )
        return Summary(
            "When customers leave, and whom to call",
            [earnings.advice],
            curves.calibration_chart,
            policy.idle() if earnings.loses else policy,
            observations=[*observations, *remarks],
            remarks=earnings.remarks,
            evidence=[
                f"It predicts that {share_in_words(predicted)} leave within {self._horizon}, and"
                f" {share} did.",
                curves.evidence,
            ],
            reservations=earnings.reservations,
            headlines=[*earnings.headlines, *headlines],
            facts={"Costs": earnings.costs},
            sections=[curves.section, earnings.section],
            figures=earnings.advised_figures | figures,
            warnings=[*policy.warnings, *policy.blank_warnings(split.blanks)],
        )

    @property
    def _horizon(self) -> str:
        return self.durations.spell(self.durations.span)

    def _windows(self, target: Target) -> Windows:
        """A list finds a snapshot's customers at a cutoff, and others at any tenure."""
        windows = Windows.from_entry if self.durations.from_cutoff else Windows.throughout
        return windows(target, self.durations.span)

    def _listed(self, target: Target, scores: Floats) -> Windows:
        windows = self._windows(target)
        return windows if self.durations.from_cutoff else windows.like_the_present(target, scores)

    def _as_churn(self, rows: ScoredRows) -> ScoredRows:
        return self._listed(rows.target, rows.scores).scored(rows)

    def _present(self, rows: Dataset) -> Mask:
        """The rows of those who would be on a list."""
        if self.durations.from_cutoff or rows.target.ended.all():
            return np.ones(len(rows), bool)
        return ~rows.target.ended

    def _customers(self, split: HoldoutSplit) -> int:
        """How many one campaign is about. A table of tenures has all who ever left too."""
        present = [self._present(each) for each in (split.train, split.test)]
        share = np.concatenate(present).mean() if split.random else present[1].mean()
        return max(round(split.customers * share), 1)
