"""Whether to keep a model, given a past list of its own whose outcomes are now known."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Mask
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.segments import Segments
from churnflow.model.deployable import Model
from churnflow.monitoring.outcomes import Outcomes, enough_to_judge
from churnflow.monitoring.performance import PerformanceCheck
from churnflow.report.content import Headline, ReportContent, Section, Table
from churnflow.report.text import p_is
from churnflow.tasks import Task
from churnflow.tasks.calibration import LEAST_RATE_GAP

NEARLY_ALL, MOST = 0.95, 0.5

CANNOT_TELL = "Cannot tell whether the model held."

RECALIBRATE = "Only the churn rate has moved: run `churnflow recalibrate` on the same two files."


@dataclass(frozen=True, eq=False)
class Verdict:
    check: PerformanceCheck
    retrain: bool
    conclusive: bool
    """False if the model is kept for want of evidence, and not on evidence."""
    sentences: list[str]

    @property
    def advice(self) -> str:
        if not self.retrain:
            return "keep"
        return "retrain" if self.check.ranking_fell else "recalibrate"


@dataclass(frozen=True, eq=False)
class Monitoring:
    content: ReportContent
    verdict: Verdict
    promised: dict[str, float]
    realised: dict[str, float]
    segments: Segments | None


def monitor(model: Model, outcomes: Outcomes, subject: str, warnings: list[str]) -> Monitoring:
    verdict = judge_list(model.task, model.test_metrics, outcomes)
    check, task = verdict.check, model.task
    promised, tested = _promised(check, outcomes), check.realised
    text = "The expected figures are those that the model reached on its holdout."
    if not _is_whole(check, outcomes):
        text = (
            "These customers are not the whole population that the model was tested on. Those who"
            " are more alike are harder to rank, so their probabilities say what to expect."
        )
    table = Table("monitoring", "Realised against expected", tested.table({"Promised": promised}))
    charts = [
        task.diagnostics("the list", check.rows, model.schema.classes),
        *task.curves({"realised": [(outcomes.y, outcomes.scores)]}, None),
    ]
    spell = {name: task.headlines[name].format for name in promised}
    headlines = [
        Headline(task.titles[key], spell[key](tested.metrics[key]), f"expected {spell[key](value)}")
        for key, value in promised.items()
    ]
    sentences, segments = verdict.sentences, None
    sections = [Section("Since the list was made", text, [table], charts)]
    if outcomes.segments:
        segments = Segments(task, check.rows, outcomes.segments, outcomes.called)
        sentences, sections = [*sentences, segments.sentence], [*sections, segments.section]
    content = ReportContent(
        "Did the model perform as expected?",
        subject,
        sentences,
        sections,
        warnings,
        [*headlines, *task.outcome_headlines(check.rows)],
    )
    realised = tested.figures | {"p_value": check.pvalue}
    return Monitoring(content, verdict, promised, realised, segments)


def judge_list(task: Task, test_metrics: Mapping[str, float], outcomes: Outcomes) -> Verdict:
    """Retrain on a fault that nothing else explains. Keep only on rows that could show one."""
    check = _check(task, test_metrics, outcomes, np.ones(len(outcomes.y), bool))
    promised = _promised(check, outcomes)["auc"]
    ranking = f"Its AUC is {check.realised.metrics['auc']:.3f} against an expected {promised:.3f}"
    faults = [f"{ranking} (one-sided {p_is(check.pvalue)})."] if check.ranking_fell else []
    if check.rate_shift:
        predicted, churned = outcomes.scores.mean(), outcomes.y.mean()
        faults.append(
            f"It predicted {predicted:.1%} churn on these rows, and {churned:.1%} churned."
        )

    if faults:
        if excuse := _campaign(task, test_metrics, outcomes) or _missing_outcomes(check, outcomes):
            return Verdict(check, False, False, [CANNOT_TELL, *faults, excuse])
        if check.ranking_fell:
            return Verdict(check, True, True, ["Retrain the model.", *faults])
        held = f"{ranking}, which is no clear fall."
        return Verdict(check, True, True, [RECALIBRATE, *faults, held])
    no_fall = f"{ranking}, which is no clear fall."
    if limit := _limit(check, outcomes):
        return Verdict(check, False, False, [CANNOT_TELL, no_fall, limit])
    partial = [] if outcomes.share >= NEARLY_ALL else [_coverage(outcomes)]
    return Verdict(check, False, True, ["Keep the model.", no_fall, *partial])


def _check(
    task: Task, test_metrics: Mapping[str, float], outcomes: Outcomes, rows: Mask
) -> PerformanceCheck:
    scores, groups = outcomes.scores[rows], outcomes.groups
    groups = None if groups is None else groups[rows]
    return PerformanceCheck(
        task, test_metrics, ScoredRows(outcomes.y[rows], scores, scores.mean(), groups)
    )


def _campaign(task: Task, test_metrics: Mapping[str, float], outcomes: Outcomes) -> str | None:
    """Offers that work lower the churn of the called, and leave the others as predicted."""
    called = outcomes.maybe_offered
    if not called.any():
        return None
    predicted, churned = outcomes.scores[called].mean(), outcomes.y[called].mean()
    if churned >= predicted:
        return None
    if enough_to_judge(outcomes.y[~called]):
        others = _check(task, test_metrics, outcomes, ~called)
        if others.ranking_fell or others.rate_shift:
            return None
    return (
        f"But a campaign that worked looks the same: of the {called.sum():,} whom the list said to"
        f" call, {churned:.1%} churned where {predicted:.1%} were expected to. If they got an"
        " offer, run this again with --offered call. If nobody did, retrain."
    )


def _missing_outcomes(check: PerformanceCheck, outcomes: Outcomes) -> str | None:
    """Exports often drop the customers who left, or keep only a sample of those who stayed."""
    gaps, churned = outcomes.gaps, outcomes.y.sum()
    if check.ranking_fell or len(gaps) < (1 - NEARLY_ALL) * churned:
        return None
    needed = outcomes.scores.sum() + gaps.sum() - churned
    if not -LEAST_RATE_GAP * churned <= needed <= len(gaps) + LEAST_RATE_GAP * churned:
        return None
    return (
        f"But {len(gaps):,} customers of the list have no outcome, and would explain that if most"
        f" of them {'stayed' if check.rate_shift > 0 else 'left'}. Add their outcomes."
    )


def _limit(check: PerformanceCheck, outcomes: Outcomes) -> str | None:
    if outcomes.share < MOST:
        return f"{_coverage(outcomes)} Among the others, a fall would go unseen."
    if not check.like_the_holdout(outcomes.population):
        return (
            f"But its test AUC was {check.test_metrics['auc']:.3f}, and it tells these customers"
            " apart much less. That is to be expected of one segment, or of a list cut by --top. If"
            " they are all your customers, their columns have changed: see `score`'s warnings, and"
            " retrain."
        )
    if not check.could_see_a_fall:
        return (
            "But with so few rows, here or in its test, it could have lost half of its lead over"
            " guessing unseen."
        )
    return None


def _coverage(outcomes: Outcomes) -> str:
    customers = sum(outcomes.counts.values())
    return f"That rests on {len(outcomes.y):,} of {customers:,} customers ({outcomes.share:.0%})."


def _is_whole(check: PerformanceCheck, outcomes: Outcomes) -> bool:
    return outcomes.share >= NEARLY_ALL and check.like_the_holdout(outcomes.scores)


def _promised(check: PerformanceCheck, outcomes: Outcomes) -> dict[str, float]:
    if _is_whole(check, outcomes):
        kept = ["auc", *(key for key in check.task.titles if key in check.task.headlines)]
        tested = {key: check.test_metrics[key] for key in kept if key in check.test_metrics}
        return tested | {"auc": check.auc} if check.rate_shift > 0 else tested
    return {"auc": check.auc} | check.task.implied_metrics(outcomes.scores)
