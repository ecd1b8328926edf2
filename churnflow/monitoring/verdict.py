"""Promised against realised, for a past list whose outcomes are now known."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Mask
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import TITLES
from churnflow.model.deployable import Model
from churnflow.monitoring.outcomes import Outcomes, enough_to_judge
from churnflow.monitoring.performance import LEAST_RATE_GAP, PromiseCheck
from churnflow.report.content import Headline, ReportContent, Section, Table
from churnflow.report.sections import confusion_chart, curve_charts
from churnflow.report.text import p_is

NEARLY_ALL, MOST = 0.95, 0.5

CANNOT_TELL = "Cannot tell whether the model held."


@dataclass(frozen=True, eq=False)
class Verdict:
    check: PromiseCheck
    retrain: bool
    conclusive: bool
    """False if the model is kept for want of evidence, and not on evidence."""
    sentences: list[str]


@dataclass(frozen=True, eq=False)
class Monitoring:
    content: ReportContent
    verdict: Verdict
    promised: dict[str, float]
    realised: dict[str, float]


def monitor(model: Model, outcomes: Outcomes, subject: str, warnings: list[str]) -> Monitoring:
    verdict = judge_list(model.promise, outcomes)
    check, y, scores = verdict.check, outcomes.y, outcomes.scores
    promised, tested = _promised(check, outcomes), check.tested
    text = "The promise is what the model reached on its untouched rows."
    if not _is_whole(check, outcomes):
        text = (
            "These customers are not the whole population that the model was tested on. Those who"
            " are more alike are harder to rank, so the promise is what their probabilities imply."
        )
    table = Table("monitoring", "Realised against promised", tested.table({"Promised": promised}))
    if model.churn:
        charts = [tested.calibration_chart(), *curve_charts({"realised": [(y, scores)]}, None)]
    else:
        charts = [confusion_chart("the list", y, scores, model.schema.classes)]
    content = ReportContent(
        "Did the model keep its promise?",
        subject,
        verdict.sentences,
        [Section("Since the list was made", text, [table], charts)],
        warnings,
        _headlines(tested, promised),
    )
    return Monitoring(content, verdict, promised, tested.figures | {"p_value": check.pvalue})


def judge_list(promise: Mapping[str, float], outcomes: Outcomes) -> Verdict:
    """Retrain on a fault that nothing else explains. Keep only on rows that could show one."""
    check = _check(promise, outcomes, np.ones(len(outcomes.y), bool))
    promised = _promised(check, outcomes)["auc"]
    ranking = f"Its AUC is {check.tested.metrics['auc']:.3f} against a promised {promised:.3f}"
    faults = [f"{ranking} (one-sided {p_is(check.pvalue)})."] if check.ranking_fell else []
    if check.rate_shift:
        predicted, churned = outcomes.scores.mean(), outcomes.y.mean()
        faults.append(
            f"It predicted {predicted:.1%} churn on these rows, and {churned:.1%} churned."
        )

    if faults:
        if excuse := _campaign(promise, outcomes) or _missing_outcomes(check, outcomes):
            return Verdict(check, False, False, [CANNOT_TELL, *faults, excuse])
        return Verdict(check, True, True, ["Retrain the model.", *faults])
    no_fall = f"{ranking}, which is no clear fall."
    if limit := _limit(check, outcomes):
        return Verdict(check, False, False, [CANNOT_TELL, no_fall, limit])
    partial = [] if outcomes.share >= NEARLY_ALL else [_coverage(outcomes)]
    return Verdict(check, False, True, ["Keep the model.", no_fall, *partial])


def _check(promise: Mapping[str, float], outcomes: Outcomes, rows: Mask) -> PromiseCheck:
    scores, groups = outcomes.scores[rows], outcomes.groups
    groups = None if groups is None else groups[rows]
    return PromiseCheck(promise, HoldoutEvaluation(outcomes.y[rows], scores, scores.mean(), groups))


def _campaign(promise: Mapping[str, float], outcomes: Outcomes) -> str | None:
    """Offers that work lower the churn of the called, and leave the others as predicted."""
    called = outcomes.maybe_offered
    if not called.any():
        return None
    predicted, churned = outcomes.scores[called].mean(), outcomes.y[called].mean()
    if churned >= predicted:
        return None
    if enough_to_judge(outcomes.y[~called]):
        others = _check(promise, outcomes, ~called)
        if others.ranking_fell or others.rate_shift:
            return None
    return (
        f"But a campaign that worked looks the same: of the {called.sum():,} whom the list said to"
        f" call, {churned:.1%} churned where {predicted:.1%} were expected to. If they got an"
        " offer, run this again with --offered call. If nobody did, retrain."
    )


def _missing_outcomes(check: PromiseCheck, outcomes: Outcomes) -> str | None:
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


def _limit(check: PromiseCheck, outcomes: Outcomes) -> str | None:
    if outcomes.share < MOST:
        return f"{_coverage(outcomes)} Among the others, a fall would go unseen."
    if not check.like_the_holdout(outcomes.population):
        return (
            f"But its test AUC was {check.promise['auc']:.3f}, and it tells these customers apart"
            " much less. That is to be expected of one segment, or of a list cut by --top. If they"
            " are all your customers, their columns have changed: see `score`'s warnings, and"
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


def _is_whole(check: PromiseCheck, outcomes: Outcomes) -> bool:
    return outcomes.share >= NEARLY_ALL and check.like_the_holdout(outcomes.scores)


def _promised(check: PromiseCheck, outcomes: Outcomes) -> dict[str, float]:
    if _is_whole(check, outcomes):
        kept = ("auc", "top_decile_lift", "wpcc", "pcc", "top3")
        return {name: check.promise[name] for name in kept if name in check.promise}
    promised, scores = {"auc": check.auc}, outcomes.scores
    if scores.ndim == 1:
        top = np.sort(scores)[-max(1, len(scores) // 10) :]
        promised["top_decile_lift"] = float(top.mean() / scores.mean())
    return promised


def _headlines(tested: HoldoutEvaluation, promised: dict[str, float]) -> list[Headline]:
    headlines = [
        Headline(TITLES[name], f"{tested.metrics[name]:.3f}", f"promised {value:.3f}")
        for name, value in promised.items()
    ]
    if tested.scores.ndim == 1:
        predicted, rate, low, high = tested.calibration.values()
        detail = f"{low:.1%} to {high:.1%}; predicted {predicted:.1%}"
        headlines.append(Headline("Churned", f"{rate:.1%}", detail))
    return headlines
