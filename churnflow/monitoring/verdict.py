"""Whether to keep a model, given a past list of its own whose outcomes are now known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import norm

from churnflow.arrays import Mask
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.ensemble import shifted
from churnflow.monitoring.advice import Advice, Verdict
from churnflow.monitoring.outcomes import TRAINING_ROWS, UntreatedOutcomes, enough_to_judge
from churnflow.monitoring.performance import PerformanceCheck, recalibrated_metrics
from churnflow.target import Target
from churnflow.tasks.calibration import rate_tolerance
from churnflow.tasks.monitored import MonitoredTask
from churnflow.tasks.recalibration import best_shift
from churnflow.text import p_is

NEARLY_ALL, MOST = 0.95, 0.5


@dataclass(frozen=True, eq=False)
class ListCheck:
    """Compares what a list's customers did with what the model's test promised."""

    task: MonitoredTask
    test_metrics: Mapping[str, float]
    outcomes: UntreatedOutcomes

    @cached_property
    def performance(self) -> PerformanceCheck:
        return self._performance_on(np.ones(len(self.outcomes.y), bool))

    @cached_property
    def is_whole(self) -> bool:
        """Whether these customers are the population that the model was tested on."""
        # What is left of a training table is its holdout, and so is a sample of the whole.
        is_all = self.outcomes.share >= NEARLY_ALL or self.outcomes.mostly_trained_on
        return is_all and self.performance.like_the_holdout(self.outcomes.scores)

    @cached_property
    def promised(self) -> dict[str, float]:
        """The metrics to expect on these customers."""
        task, check, scores = self.task, self.performance, self.outcomes.scores
        # The same ranking gives another lift at another churn rate, which is no fault of its own.
        now = shifted(scores, best_shift(check.rows)) if check.rate_shift else scores
        if not self.is_whole:
            return {"auc": check.auc} | task.implied_metrics(now)
        shown = ["auc", *(key for key in task.titles if key in task.headlines)]
        tested = {key: self.test_metrics[key] for key in shown if key in self.test_metrics}
        if not check.rate_shift:
            return tested
        moved = recalibrated_metrics(
            task, self.test_metrics, scores, replace(check.rows, scores=now)
        )
        return {key: moved[key] for key in tested} | {"auc": check.auc}

    @property
    def verdict(self) -> Verdict:
        """Act on a fault that nothing else explains. Keep only on rows that could show one."""
        check, outcomes = self.performance, self.outcomes
        auc, promised = check.realised.metrics["auc"], self.promised["auc"]
        ranking = f"The model's AUC is {auc:.3f} against an expected {promised:.3f}"
        no_fall = f"{ranking}, which is no clear fall."
        faults = [f"{ranking} (one-sided {p_is(check.pvalue)})."] if check.ranking_fell else []
        if check.rate_shift:
            predicted, churned = outcomes.scores.mean(), outcomes.y.mean()
            faults.append(f"The model predicted {predicted:.1%} churn, and {churned:.1%} churned.")
        if self.other_explanation:
            return Verdict.cannot_tell(self.other_explanation, faults or [no_fall])
        if check.ranking_fell:
            return Verdict.of(Advice.RETRAIN, *faults)
        if check.rate_shift:
            return Verdict.of(Advice.RECALIBRATE, *faults, no_fall)
        if blind_spot := self._blind_spot():
            return Verdict.cannot_tell(blind_spot, [no_fall])
        if outcomes.represented < NEARLY_ALL:
            return Verdict.of(Advice.KEEP, no_fall, self._coverage)
        return Verdict.of(Advice.KEEP, no_fall)

    @cached_property
    def other_explanation(self) -> str | None:
        """What, beside the model, may have made the outcomes differ from its predictions."""
        if not (self.performance.ranking_fell or self.performance.rate_shift):
            return self._unmarked_campaign(has_faults=False)
        campaign = self._unmarked_campaign(has_faults=True)
        return campaign or self._missing_outcomes() or self._absent_leavers()

    def _performance_on(self, rows: Mask) -> PerformanceCheck:
        target, scores = Target(self.outcomes.y[rows]), self.outcomes.scores[rows]
        groups = None if self.outcomes.groups is None else self.outcomes.groups[rows]
        scored = ScoredRows(target, scores, scores.mean(), groups)
        return PerformanceCheck(self.task, self.test_metrics, scored)

    def _unmarked_campaign(self, *, has_faults: bool) -> str | None:
        """Offers that work lower the churn of the called, and leave the others alone.

        That may look like a fault of the model's, or hide a rise of the churn rate.
        """
        y, scores, called = self.outcomes.y, self.outcomes.scores, self.outcomes.maybe_offered
        if not called.any():
            return None
        predicted, churned = scores[called].mean(), y[called].mean()
        explains = has_faults and churned < predicted
        if enough_to_judge(y[~called]):
            others = self._performance_on(~called)
            if others.ranking_fell:  # which no offer to the called can have caused
                return None
            if others.rate_shift:
                predicted = shifted(scores[called], best_shift(others.rows)).mean()
                explains = others.could_see_a_fall and self._is_clearly_lower(churned, predicted)
        if not explains:
            return None
        return (
            f"But a campaign that worked looks the same: of the {called.sum():,} whom the list said"
            f" to call, {churned:.1%} churned where {predicted:.1%} were expected to. If they got"
            " an offer, run this again with --offered call. If nobody did, retrain."
        )

    def _is_clearly_lower(self, churned: float, expected: float) -> bool:
        called, y = self.outcomes.maybe_offered, self.outcomes.y
        # The expected rate of the called comes from the others' outcomes, so both may be off. This
        # is the error of a log odds ratio, turned into one of the rate.
        sizes = np.array([called.sum(), (~called).sum()])
        rates = np.array([expected, y[~called].mean()])
        error = expected * (1 - expected) * np.sqrt((1 / (sizes * rates * (1 - rates))).sum())
        return bool(expected - churned > max(norm.isf(0.005) * error, 2 * rate_tolerance(expected)))

    def _missing_outcomes(self) -> str | None:
        """Exports often drop the customers who left, or keep only a sample of those who stayed."""
        y, gaps, check = self.outcomes.y, self.outcomes.gaps, self.performance
        if check.ranking_fell or len(gaps) < (1 - NEARLY_ALL) * min(y.sum(), len(y) - y.sum()):
            return None
        # So many of those without an outcome must have churned, if the model is right.
        needed = self.outcomes.scores.sum() + gaps.sum() - y.sum()
        slack = rate_tolerance(y.mean()) * len(y)
        if not -slack <= needed <= len(gaps) + slack:
            return None
        return (
            f"But {len(gaps):,} customers of the list have no outcome, and would explain that if"
            f" most of them {'stayed' if check.rate_shift > 0 else 'left'}. Add their outcomes."
        )

    def _absent_leavers(self) -> str | None:
        """Those who lack an outcome are the risky ones if a later month's table is given."""
        gaps = self.outcomes.gaps
        if not self.task.leavers_are_absent(gaps, self.outcomes.scores):
            return None
        return (
            f"But {len(gaps):,} customers of the list have no outcome, and they were riskier than"
            " the others. Give the outcomes of the list's own period, with those who left in it."
        )

    def _blind_spot(self) -> str | None:
        """Say why a fault might not show on these rows, if so."""
        if self.outcomes.mostly_trained_on:
            return TRAINING_ROWS
        if self.outcomes.represented < MOST:
            return f"{self._coverage} Among the others, a fall would go unseen."
        if not self.performance.like_the_holdout(self.outcomes.population):
            return (
                f"But its test AUC was {self.test_metrics['auc']:.3f}, and it tells these customers"
                " apart much less. That is to be expected of one segment, or of a list cut by"
                " --top. If they are all your customers, their columns have changed: see the"
                " warnings that came with the list, and retrain."
            )
        if not self.performance.could_see_a_fall:
            return (
                "But with so few rows, here or in its test, it could have lost half of its lead"
                " over guessing unseen, or the churn rate could have halved or doubled."
            )
        return None

    @property
    def _coverage(self) -> str:
        judged, customers = len(self.outcomes.y), sum(self.outcomes.counts.values())
        return f"That rests on {judged:,} of {customers:,} customers ({judged / customers:.0%})."
