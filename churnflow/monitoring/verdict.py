"""Whether to keep a model, given a past list of its own whose outcomes are now known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.stats import norm

from churnflow.arrays import Mask
from churnflow.campaigns.measured import MeasuredCampaign
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.segments import Segments
from churnflow.model.deployable import Model
from churnflow.model.ensemble import shifted
from churnflow.monitoring.outcomes import TRAINING_ROWS, UntreatedOutcomes, enough_to_judge
from churnflow.monitoring.performance import PerformanceCheck
from churnflow.notices import Notice
from churnflow.report.content import Headline, ReportContent, Section, Table
from churnflow.target import Target
from churnflow.tasks import monitoring_of, task_of
from churnflow.tasks.calibration import rate_tolerance
from churnflow.tasks.monitored import MonitoredTask
from churnflow.tasks.recalibration import best_shift
from churnflow.text import p_is

NEARLY_ALL, MOST = 0.95, 0.5

TITLE = "Did the model perform as expected?"

CANNOT_TELL = "Cannot tell whether the model held."

RETRAIN = "Retrain the model."

RECALIBRATE = "Only the churn rate has moved: run `churnflow recalibrate` on the same two files."


OPENINGS = {"keep": "Keep the model.", "retrain": RETRAIN, "recalibrate": RECALIBRATE}


@dataclass(frozen=True, eq=False)
class Verdict:
    check: PerformanceCheck
    advice: str
    """One of OPENINGS."""
    conclusive: bool
    """False if the model is kept for want of evidence, and not on evidence."""
    reasons: list[str]
    is_unexplained: bool = False
    """Whether it seems at fault, but something else may be."""

    @property
    def sentences(self) -> list[str]:
        return [OPENINGS[self.advice] if self.conclusive else CANNOT_TELL, *self.reasons]


@dataclass(frozen=True, eq=False)
class Monitoring:
    content: ReportContent
    advice: str
    conclusive: bool
    doubt: str = ""
    """Why it is not conclusive."""
    promised: dict[str, float] = field(default_factory=dict)
    realised: dict[str, float] = field(default_factory=dict)
    segments: Segments | None = None

    def outdated(self, reason: str) -> Self:
        """With no advice to recalibrate, since the champion has changed in the meantime."""
        moved = f"Only the churn rate had moved, and there is nothing to do. {reason}"
        sentences = [moved if each is RECALIBRATE else each for each in self.content.verdict]
        return replace(self, advice="keep", content=replace(self.content, verdict=sentences))

    def after(self, campaign: MeasuredCampaign, *, predicts_effects: bool) -> Self:
        """The campaign comes first. A model of effects is also judged by the effect it promised."""
        advice, conclusive, sentences = self.advice, self.conclusive, list(self.content.verdict)
        if predicts_effects and campaign.fell_short:
            advice, conclusive = "retrain", True
            sentences = [RETRAIN, "The offer did less than it predicted."]
        elif campaign.should_stop and advice == "keep" and conclusive:
            sentences[0] = "The model still finds who leaves, so it is the offer that must change."
        content = replace(
            self.content,
            title="Did the campaign work, and did the model hold?",
            verdict=[*campaign.sentences, *sentences],
            headlines=[*campaign.headlines, *self.content.headlines[:2]],
            sections=[*campaign.sections, *self.content.sections, campaign.method],
        )
        return replace(self, content=content, advice=advice, conclusive=conclusive)


def unjudged(cause: str, subject: str, warnings: list[Notice]) -> Monitoring:
    content = ReportContent(TITLE, subject, [CANNOT_TELL, cause], [], warnings)
    return Monitoring(content, "keep", False, cause)


def monitor(
    model: Model, outcomes: UntreatedOutcomes, subject: str, warnings: list[Notice]
) -> Monitoring:
    task = monitoring_of(model)
    verdict = judge_list(task, model.test_metrics, outcomes)
    if verdict.advice == "recalibrate" and not task_of(model).recalibrates:
        verdict = replace(verdict, advice="retrain")
    check = verdict.check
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
        TITLE,
        subject,
        sentences,
        sections,
        warnings,
        [*headlines, *task.outcome_headlines(check.rows)],
    )
    realised = tested.figures | {"p_value": check.pvalue}
    return Monitoring(
        content,
        verdict.advice,
        verdict.conclusive,
        verdict.sentences[-1],
        promised,
        realised,
        segments,
    )


def judge_list(
    task: MonitoredTask, test_metrics: Mapping[str, float], outcomes: UntreatedOutcomes
) -> Verdict:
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

    no_fall, excuse = (
        f"{ranking}, which is no clear fall.",
        _campaign(check, outcomes, bool(faults)),
    )
    if faults:
        excuse = excuse or _missing_outcomes(check, outcomes) or _leavers_absent(check, outcomes)
    if excuse:
        return Verdict(check, "keep", False, [*(faults or [no_fall]), excuse], is_unexplained=True)
    if check.ranking_fell:
        return Verdict(check, "retrain", True, faults)
    if faults:
        return Verdict(check, "recalibrate", True, [*faults, no_fall])
    if limit := _limit(check, outcomes):
        return Verdict(check, "keep", False, [no_fall, limit])
    partial = [] if outcomes.represented >= NEARLY_ALL else [_coverage(outcomes)]
    return Verdict(check, "keep", True, [no_fall, *partial])


def _check(
    task: MonitoredTask, test_metrics: Mapping[str, float], outcomes: UntreatedOutcomes, rows: Mask
) -> PerformanceCheck:
    scores, groups = outcomes.scores[rows], outcomes.groups
    groups = None if groups is None else groups[rows]
    return PerformanceCheck(
        task, test_metrics, ScoredRows(Target(outcomes.y[rows]), scores, scores.mean(), groups)
    )


def _campaign(check: PerformanceCheck, outcomes: UntreatedOutcomes, has_faults: bool) -> str | None:
    """Offers that work lower the churn of the called, and leave the others alone. That may look
    like a fault of the model's, or hide a rise of the churn rate."""
    called = outcomes.maybe_offered
    if not called.any():
        return None
    predicted, churned = outcomes.scores[called].mean(), outcomes.y[called].mean()
    explains = has_faults and churned < predicted
    if enough_to_judge(outcomes.y[~called]):
        others = _check(check.task, check.test_metrics, outcomes, ~called)
        if others.rate_shift and not others.ranking_fell:
            predicted = shifted(outcomes.scores[called], best_shift(others.rows)).mean()
            explains = others.could_see_a_fall and _is_clearly_lower(churned, predicted, outcomes)
        explains = explains and not others.ranking_fell
    if not explains:
        return None
    return (
        f"But a campaign that worked looks the same: of the {called.sum():,} whom the list said to"
        f" call, {churned:.1%} churned where {predicted:.1%} were expected to. If they got an"
        " offer, run this again with --offered call. If nobody did, retrain."
    )


def _is_clearly_lower(churned: float, expected: float, outcomes: UntreatedOutcomes) -> bool:
    """The `expected` rate of the called comes from the others' outcomes, so both may be off."""
    called, y = outcomes.maybe_offered, outcomes.y
    sizes = np.array([called.sum(), (~called).sum()])
    rates = np.array([expected, y[~called].mean()])
    error = expected * (1 - expected) * np.sqrt((1 / (sizes * rates * (1 - rates))).sum())
    return bool(expected - churned > max(norm.isf(0.005) * error, 2 * rate_tolerance(expected)))


def _missing_outcomes(check: PerformanceCheck, outcomes: UntreatedOutcomes) -> str | None:
    """Exports often drop the customers who left, or keep only a sample of those who stayed."""
    gaps, churned = outcomes.gaps, outcomes.y.sum()
    if check.ranking_fell or len(gaps) < (1 - NEARLY_ALL) * min(churned, len(outcomes.y) - churned):
        return None
    needed = outcomes.scores.sum() + gaps.sum() - churned
    slack = rate_tolerance(outcomes.y.mean()) * len(outcomes.y)
    if not -slack <= needed <= len(gaps) + slack:
        return None
    return (
        f"But {len(gaps):,} customers of the list have no outcome, and would explain that if most"
        f" of them {'stayed' if check.rate_shift > 0 else 'left'}. Add their outcomes."
    )


def _leavers_absent(check: PerformanceCheck, outcomes: UntreatedOutcomes) -> str | None:
    """Those who lack an outcome are the risky ones if a later month's table is given."""
    gaps, scores = outcomes.gaps, outcomes.scores
    if not check.task.leavers_are_absent(gaps, scores):
        return None
    return (
        f"But {len(gaps):,} customers of the list have no outcome, and they were riskier than the"
        " others. Give the outcomes of the list's own period, with those who left in it."
    )


def _limit(check: PerformanceCheck, outcomes: UntreatedOutcomes) -> str | None:
    if outcomes.mostly_trained_on:
        return TRAINING_ROWS
    if outcomes.represented < MOST:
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
            " guessing unseen, or the churn rate could have halved or doubled."
        )
    return None


def _coverage(outcomes: UntreatedOutcomes) -> str:
    customers = sum(outcomes.counts.values())
    return f"That rests on {len(outcomes.y):,} of {customers:,} customers ({outcomes.share:.0%})."


def _is_whole(check: PerformanceCheck, outcomes: UntreatedOutcomes) -> bool:
    # What is left of a training table is its holdout, and so stands for the whole.
    is_all = outcomes.share >= NEARLY_ALL or outcomes.mostly_trained_on
    return is_all and check.like_the_holdout(outcomes.scores)


def _promised(check: PerformanceCheck, outcomes: UntreatedOutcomes) -> dict[str, float]:
    if _is_whole(check, outcomes):
        kept = ["auc", *(key for key in check.task.titles if key in check.task.headlines)]
        tested = {key: check.test_metrics[key] for key in kept if key in check.test_metrics}
        return tested | {"auc": check.auc} if check.rate_shift else tested
    return {"auc": check.auc} | check.task.implied_metrics(outcomes.scores)
