"""Uplift: what a randomised offer does to each customer.

A row's scores are the outcome's probability without the offer, and with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.randomisation import predictable_assignment, with_period
from churnflow.campaigns.report import (
    effect_chart,
    effect_sentence,
    effect_table,
    groups_section,
    joined,
    qini_chart,
    segment_effects,
)
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn, read_classes
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.families import META_LEARNERS
from churnflow.inspection.outcomes import (
    HIGH,
    LOW,
    Effect,
    Outcome,
    Words,
    points_in_words,
    share_in_words,
)
from churnflow.inspection.plausibility import leak_caveats
from churnflow.io.table import RawTable
from churnflow.lists.columns import EFFECT
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.outputs import Effects
from churnflow.model.policies.base import Policy
from churnflow.model.policies.effects import EffectPolicy
from churnflow.notices import Notice
from churnflow.options.run import RunOptions
from churnflow.options.table_spec import TableSpec
from churnflow.report.content import Headline, Section
from churnflow.stats import qini
from churnflow.stats.intervals import Estimate
from churnflow.stats.paired import Difference, mean_difference
from churnflow.stats.qini import changes, effect_scores, qini_terms
from churnflow.target import Target
from churnflow.tasks.base import FittedBlend, SegmentFigures, Summary, Task
from churnflow.tasks.blending import fit_effect_stack
from churnflow.tasks.classification import LOGISTIC, Classification
from churnflow.tasks.effect_earnings import estimate_earnings
from churnflow.tasks.facts import arms_fact, outcome_fact, positive_label, within
from churnflow.terms import Terms
from churnflow.text import p_is

SELECTIVE = Notice(
    "selective",
    "This model learned only from the customers whom a list chose. For others its effects are"
    " untested, so only customers like those are called.",
    lasting=True,
)

RISK_IS_BETTER = Notice(
    "risk_is_better",
    "Target by risk, or not at all: risk tells the offer's effect better than this model.",
)

HARMFUL = Notice(
    "harmful_offer",
    "On the whole the offer does harm. Make it only to customers whom it is shown to help.",
)

ACCEPTANCE_UNUSED = Notice(
    "acceptance_unused", "--acceptance is not used, as the model learns each customer's effect."
)

PREVENTING_WORDS = Words(
    "Points of churn prevented",
    "Persuaded by the offer",
    "Driven away by the offer",
    "{} of them leave",
    spell=points_in_words,
)
RAISING_WORDS = replace(
    PREVENTING_WORDS,
    title="Points of success gained",
    low="Put off by the offer",
    finding="the success rate is {}",
)

FEWEST_IN_ARM, FEWEST_IN_STRATUM = 100, 10
"""The rows that each arm needs, and of those with each outcome."""


def _qini(rows: ScoredRows) -> Estimate:
    return qini.qini_estimate(rows.target, rows.scores)


QINI = Metric("qini", "Qini", lambda rows: _qini(rows).value, _qini, qini.QINI, digits=4)


class Uplift(Task):
    name = "uplift"
    output: Effects
    metrics = (QINI,)
    headlines: ClassVar[Mapping[str, str]] = {"qini": "{:.4f}"}
    families = META_LEARNERS
    baseline = LOGISTIC
    margin = 0.001
    fewest_to_gate = FEWEST_IN_STRATUM
    guessing = (
        "Nobody stands out: target by risk, if the offer works at all. With {}, the model is not"
        " clearly above chance."
    )
    always_blends = True
    leading_groups = 2  # whom to leave alone matters as much as whom to call

    def __init__(self, output: Effects, untreated: Classification) -> None:
        """`untreated` is the task by which the model is judged on those who got no offer."""
        self.output, self.sign, self.untreated = output, output.sign, untreated

    @property
    def monitoring(self) -> Classification:
        return self.untreated

    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn:
        if spec.treatment is None:
            raise InputError("Uplift is learned from a randomised offer. Name it in --treatment.")
        return read_classes(raw, spec)

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        rows, schema = self._campaign(dataset.target, None), dataset.schema
        return (
            f"{rows.treated.mean():.0%} treated, with {schema.target} = {schema.classes[1]} for"
            f" {rows.rates[0]:.1%} of them and {rows.rates[1]:.1%} of the controls"
        )

    def check_tables(
        self, dataset: Dataset, test: Dataset | None, base_rate: float | None, seed: int
    ) -> None:
        if base_rate:
            raise InputError("--base-rate cannot correct an effect. Export the whole campaign.")
        _require_enough_rows(dataset)
        for each in filter(None, [dataset, test]):
            if flaw := self.test_flaw(each, seed):
                raise InputError(flaw)

    def test_flaw(self, fresh: Dataset, seed: int = 0) -> str | None:
        X = with_period(fresh.X, fresh.times)
        flaw = predictable_assignment(X, fresh.target.treated, fresh.groups, seed)
        return flaw and f"{fresh.name} is no randomised campaign: {flaw}."

    def fit(self, estimator: Any, X: Any, target: Target, groups: Ints | None) -> Any:
        return estimator.fit(X, target.values, target.arm)

    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        return FittedBlend(np.arange(len(scores)), fit_effect_stack(scores, target))

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        policy = EffectPolicy.of(Terms.of(options), self.sign)
        return policy.with_typical_value(train.extra_columns)

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        effect = self._campaign(rows.target, rows.groups).effect
        measured = {key: value for key, value in effect.items() if key.startswith(EFFECT)}
        return {"predicted_effect": self.sign * float(changes(rows.scores).mean())} | measured

    def leak_caveats(
        self,
        ensemble: Ensemble,
        split: HoldoutSplit,
        scores: Floats,
        out_of_fold: Floats,
        seed: int,
    ) -> list[Notice]:
        def without_offer(scores: Floats) -> Floats:
            return self.untreated.output.to_probabilities(scores[:, 0])

        return leak_caveats(ensemble, without_offer, split, scores, out_of_fold, seed)

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        controls = test.rows.take(~test.rows.target.treated)
        risks = controls.scores[:, 0]
        rows = ScoredRows(controls.target.untreated(), risks, risks.mean(), controls.groups)
        return self.untreated.stored_metrics(HoldoutEvaluation(self.untreated, rows)) | test.figures

    def segments(
        self, model: Model, split: HoldoutSplit, test: HoldoutEvaluation
    ) -> SegmentFigures:
        rows = self._campaign(test.rows.target, test.rows.groups)
        tables = segment_effects(rows, split.test.segments, self.sign * changes(test.rows.scores))
        return SegmentFigures(joined(tables), groups_section(tables))

    def facts(self, dataset: Dataset) -> dict[str, str]:
        schema = dataset.schema
        assert schema.treatment is not None
        outcome = outcome_fact(schema, positive_label(schema))
        wanted = "more" if self.sign > 0 else "less"
        return {
            "Outcome": f"{outcome} The offer should make it {wanted} common.",
            "Arms": arms_fact(schema.treatment, dataset.target.treated.mean()),
        }

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        effect = Effect(
            rows=rows,
            values=rows.y,
            predicted=self.sign * changes(rows.scores),
            words=RAISING_WORDS if self.sign > 0 else PREVENTING_WORDS,
            most_groups={HIGH: 2, LOW: 2},
            sign=self.sign,
        )
        return [effect]

    def against_risk(self, rows: ScoredRows) -> tuple[float, Difference]:
        """The Qini of ranking by the probability without the offer, and the model's lead on it."""
        observed, own = self._observed(rows)
        by_risk = qini_terms(observed, rows.scores[:, 0])
        lead = mean_difference(qini_terms(observed, own) - by_risk, rows.groups)
        return float(by_risk.mean()), lead

    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary:
        assert isinstance(policy, EffectPolicy)
        rows, earnings = test.rows, estimate_earnings(policy, split, test.rows.scores)
        (observed, own), (risk_qini, lead) = self._observed(rows), self.against_risk(rows)
        campaign = self._campaign(rows.target, rows.groups)
        bands = effect_table(campaign, campaign.bands(own), own)
        schema = split.train.schema
        overall = effect_sentence(campaign, schema.target, schema.classes)
        by_band = Section(
            "Observed against predicted effect",
            f"On the holdout as a whole, {overall} Below, its customers are in bands of their"
            " predicted effect.",
            [bands.page("effect_bands", "By predicted effect")],
            [effect_chart("effect_by_band", bands.frame, "Predicted effect", ideal=True)],
            folded=True,
        )
        treated, controls = map(share_in_words, campaign.rates)
        rate = "success rate" if self.sign > 0 else "churn rate"
        reservations = earnings.reservations
        if lead.pvalue < ALPHA and lead.difference < 0:
            reservations = [RISK_IS_BETTER, *reservations]
        advice = earnings.advice
        caveats = [SELECTIVE] if schema.treatment and schema.treatment.selective else []
        if campaign.effect["effect_high"] < 0:
            # It is a caveat, as it holds even if the model tells nobody apart.
            caveats.append(HARMFUL)
            if not earnings.advised_figures["calls"]:
                advice = "Stop this offer: no customers are found for whom it pays."
        blanks = policy.blank_warnings(split.blanks)
        unused = [ACCEPTANCE_UNUSED] if "acceptance" in options.model_fields_set else []
        return Summary(
            "What the offer does, and to whom",
            [advice],
            qini_chart(observed, {"by effect": own, "by risk": rows.scores[:, 0]}),
            policy.idle() if earnings.loses else policy,
            observations=[
                f"Overall, the {rate}{within(schema)} is {treated} with the offer, and {controls}"
                " without."
            ],
            remarks=earnings.remarks,
            evidence=[_beside_risk(test.metrics[QINI.key], risk_qini, lead)],
            reservations=reservations,
            headlines=[
                *earnings.headlines,
                Headline("With the offer", treated, f"the campaign's {rate}"),
                Headline("Without it", controls, f"the campaign's {rate}"),
            ],
            facts={"Costs": earnings.costs},
            sections=[earnings.section, by_band],
            figures=earnings.advised_figures
            | {"risk_qini": risk_qini, "qini_p_against_risk": lead.pvalue},
            warnings=[*policy.warnings, *blanks, *unused],
            caveats=caveats,
        )

    def _campaign(self, target: Target, groups: Ints | None) -> CampaignRows:
        return CampaignRows(target.values, target.treated, self.sign, groups)

    def _observed(self, rows: ScoredRows) -> tuple[Floats, Floats]:
        """Each row's effect score, and its predicted effect."""
        return self.sign * effect_scores(rows.target, rows.scores), self.sign * changes(rows.scores)


def _require_enough_rows(dataset: Dataset) -> None:
    sizes = dataset.target.stratum_sizes()
    controls, treated = sizes.reshape(2, 2)
    if min(controls.sum(), treated.sum()) < FEWEST_IN_ARM or sizes.min() < FEWEST_IN_STRATUM:
        outcome = f"{dataset.schema.target} = {dataset.schema.classes[1]}"
        raise InputError(
            f"{dataset.name} is too small a campaign to learn from. It has {controls.sum():,}"
            f" controls, {controls[1]:,} of them with {outcome}, and {treated.sum():,} treated,"
            f" {treated[1]:,} of them with it. Each arm needs {FEWEST_IN_ARM} rows, with"
            f" {FEWEST_IN_STRATUM} of each outcome. Hold out more with `score --control`, or add"
            " campaigns. `campaign` can still measure the average effect."
        )


def _beside_risk(own: float, risk_qini: float, lead: Difference) -> str:
    figures = f"(Qini {own:.4f} against {risk_qini:.4f}, {p_is(lead.pvalue)})"
    if lead.pvalue >= ALPHA:
        return (
            "The model ranks by the offer's effect, but is not shown to do so"
            f" better than ranking by risk {figures}."
        )
    if lead.difference < 0:
        return (
            f"The model ranks by the offer's effect, but less well than ranking by risk {figures}."
        )
    return f"The model ranks by the offer's effect, and better than ranking by risk {figures}."
