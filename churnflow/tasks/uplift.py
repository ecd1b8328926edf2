"""Uplift: what a randomised offer does to each customer.

A row's class is its cell: the outcome, plus 2 with the offer. Its scores are the outcome's
probability without the offer, and with it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, State
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.report import effect_chart, effect_sentence, effect_table, qini_chart
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows
from churnflow.families.remedies import Remedies
from churnflow.lists.columns import EFFECT
from churnflow.model.policies.base import Policy
from churnflow.notices import Notice
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.report.content import Chart, Section
from churnflow.stats.intervals import Estimate
from churnflow.stats.paired import Difference, mean_difference
from churnflow.stats.qini import changes, effect_scores, qini_estimate, qini_terms
from churnflow.tasks.base import Classification, Explained, Objective, Summary, Task
from churnflow.tasks.effect_earnings import EffectPolicy, estimate_earnings
from churnflow.tasks.stack import Stack
from churnflow.terms import Terms
from churnflow.text import p_is

SELECTIVE = Notice(
    "selective",
    "This model learned only from the customers whom a list chose. For others its effects are"
    " untested, so only customers like those are called.",
    lasting=True,
)

ACCEPTANCE_UNUSED = Notice(
    "acceptance_unused", "--acceptance is not used, as the model learns each customer's effect."
)


def _qini(rows: ScoredRows) -> Estimate:
    terms = qini_terms(effect_scores(rows.y, rows.scores), changes(rows.scores))
    return qini_estimate(rows.y, terms)


QINI = Metric("qini", "Qini", lambda rows: _qini(rows).value, _qini, tested_as="qini", digits=4)


class Uplift(Task):
    name = "uplift"
    metrics, ranking_metric, error_metric = (QINI,), QINI.key, None
    headlines: ClassVar[Mapping[str, str]] = {"qini": "{:.4f}"}
    risk_class, always_blends, margin = None, True, 0.001
    explained = Explained(1, "effect", "Most persuadable", "Least")
    guessing = "Nobody stands out: target by risk. With {}, the model is not clearly above chance."

    def __init__(self, key: str, sign: int, untreated: Classification) -> None:
        self.key, self.sign, self._untreated = key, sign, untreated

    @property
    def untreated(self) -> Classification:
        return self._untreated

    def untreated_scores(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def to_scores(self, probabilities: Floats) -> Floats:
        return np.asarray(2 * probabilities[:, 1::2])

    def to_probabilities(self, scores: Floats) -> Floats:
        return np.stack([1 - scores, scores], axis=2).reshape(-1, 4) / 2

    def to_explained(self, scores: Floats) -> Floats:
        return np.outer(self.sign * changes(scores), [-1, 1])

    def chance(self, rows: ScoredRows) -> float:
        return 0.0

    def calibration(self, rows: ScoredRows) -> dict[str, float]:
        effect = CampaignRows.of_cells(rows.y, self.sign, rows.groups).effect
        measured = {key: value for key, value in effect.items() if key.startswith(EFFECT)}
        return {"predicted_effect": self.sign * float(changes(rows.scores).mean())} | measured

    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        rows, schema = CampaignRows.of_cells(dataset.y, self.sign, None), dataset.schema
        return (
            f"{rows.treated.mean():.0%} treated, with {schema.target} = {schema.classes[1]} for"
            f" {rows.rates[0]:.1%} of them and {rows.rates[1]:.1%} of the controls"
        )

    def remedies(self, y: Ints) -> Remedies:
        return Remedies([], None)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        if "metric" in options.model_fields_set:
            raise InputError("With --treatment the search maximises Qini. Omit --metric.")
        return Objective.of(QINI, train.y, None)

    def fit_blend(
        self, scores: Sequence[Floats], y: Ints, base_rate: float | None = None
    ) -> tuple[Ints, Stack]:
        return np.arange(len(scores)), Stack.fit(scores, y)

    def restore_blend(self, state: State) -> Stack:
        return Stack(state["weights"], state["offsets"])

    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy:
        return EffectPolicy.of(Terms.of(options), self.sign).having_seen(train.extra_columns)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return replace(EffectPolicy.from_state(state or {}), sign=self.sign)

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        effect = self.sign * (scores[:, 1] - scores[:, 0])
        ranks = np.argsort(np.argsort(-effect, kind="stable")) + 1
        return pd.DataFrame({"probability": scores[:, 0], EFFECT: effect, "rank": ranks})

    def read_scores(self, column: Callable[[str], Floats], classes: Sequence[str]) -> Floats:
        without = column("probability")
        return np.column_stack([without, without + self.sign * column(EFFECT)])

    def curves(
        self, tests: Mapping[str, Sequence[tuple[Ints, Floats]]], base_rate: float | None
    ) -> list[Chart]:
        return []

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
        campaign = CampaignRows.of_cells(rows.y, self.sign, rows.groups)
        bands = effect_table(campaign, campaign.bands(own), own)
        sections = [
            replace(earnings.section, charts=[earnings.chart]),
            Section(
                "Observed against predicted effect",
                "The holdout's customers, in bands of their predicted effect.",
                [bands.page("effect_bands", "By predicted effect")],
                [effect_chart("effect_by_band", bands.frame, "Predicted effect", ideal=True)],
            ),
        ]
        blanks = policy.blank_warnings(split.blanks)
        schema, offers = split.train.schema, split.train.schema.treatment
        overall = effect_sentence(campaign, schema.target, schema.classes)
        unused = [ACCEPTANCE_UNUSED] if "acceptance" in options.model_fields_set else []
        return Summary(
            "Whom the offer persuades",
            [_beside_risk(test.metrics[QINI.key], risk_qini, lead), *earnings.sentences],
            qini_chart(observed, {"by effect": own, "by risk": rows.scores[:, 0]}),
            policy.idle() if earnings.loses else policy,
            earnings.headlines,
            earnings.advised_figures | {"risk_qini": risk_qini, "qini_p_against_risk": lead.pvalue},
            warnings=[*policy.warnings, *blanks, *unused],
            caveats=[SELECTIVE] if offers and offers.selective else [],
            sections=sections,
            facts=[f"On the holdout as a whole, {overall}"],
        )

    def _observed(self, rows: ScoredRows) -> tuple[Floats, Floats]:
        """Each row's effect score, and its predicted effect."""
        return self.sign * effect_scores(rows.y, rows.scores), self.sign * changes(rows.scores)


def _beside_risk(qini: float, risk_qini: float, lead: Difference) -> str:
    figures = f"(Qini {qini:.4f} against {risk_qini:.4f}, {p_is(lead.pvalue)})"
    if lead.pvalue >= ALPHA:
        return (
            "The model finds customers on whom the offer works better, but is not shown to do so"
            f" better than ranking by risk {figures}."
        )
    if lead.difference < 0:
        return f"Target by risk: it finds those on whom the offer works better than this {figures}."
    return f"The model finds whom the offer persuades, and better than ranking by risk {figures}."
