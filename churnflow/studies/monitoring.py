"""Promised against realised, for a past list whose outcomes are now known."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.candidates import as_probabilities
from churnflow.evaluation.scoring import TITLES
from churnflow.model.deployable import Model
from churnflow.studies.examination import Examination
from churnflow.studies.exhibits import Findings, Headline, Section, Table
from churnflow.studies.sections import confusion_chart, curve_charts
from churnflow.studies.wording import p_is

ALPHA = 0.025
"""For the one-sided test of AUC. Calibration is the verdict's other check."""

LEAST_FALL = 0.01


@dataclass(frozen=True, eq=False)
class Monitoring:
    findings: Findings
    retrain: bool
    promised: dict[str, float]
    realised: dict[str, float]


def monitor(
    model: Model, y: Ints, scores: Floats, *, whole: bool, subject: str, warnings: list[str]
) -> Monitoring:
    """`whole`: the rows are everyone who was scored, and not only the top or the uncalled."""
    exam = Examination(y, scores, float(scores.mean()))
    promised = _promise(model, scores, whole)
    fall = promised["auc"] - exam.metrics["auc"]
    error = np.hypot(exam.influences["auc"].standard_error, model.promise["auc_se"])
    pvalue = float(norm.sf(fall / error)) if error else float(fall <= 0)

    ranking = f"AUC is {exam.metrics['auc']:.3f} against a promised {promised['auc']:.3f}"
    faults = [f"Its {ranking} (one-sided {p_is(pvalue)})."] * (pvalue < ALPHA and fall > LEAST_FALL)
    faults += filter(None, [exam.miscalibration])
    if faults:
        verdict = ["Retrain the model.", *faults]
    else:
        verdict = [f"Keep the model: its {ranking}, which is no clear fall."]

    text = "The promise is what the model reached on its untouched rows."
    if not whole:
        text = (
            "These customers are a selected part of those scored, among whom ranking is harder. So"
            " the promise is what their own probabilities imply, and not the model's test figure."
        )
    table = Table("monitoring", "Realised against promised", exam.table({"Promised": promised}))
    if model.churn:
        charts = [exam.calibration_chart(), *curve_charts({"realised": [(y, scores)]}, None)]
    else:
        charts = [confusion_chart("the list", y, scores, model.schema.classes)]
    findings = Findings(
        "Did the model keep its promise?",
        subject,
        verdict,
        [Section("Since the list was made", text, [table], charts)],
        warnings,
        _headlines(exam, promised),
    )
    return Monitoring(findings, bool(faults), promised, exam.figures | {"p_value": pvalue})


def _promise(model: Model, scores: Floats, whole: bool) -> dict[str, float]:
    if whole:
        kept = ("auc", "top_decile_lift", "wpcc", "pcc", "top3")
        return {name: model.promise[name] for name in kept if name in model.promise}
    promise = {"auc": float(np.mean([_implied_auc(each) for each in as_probabilities(scores).T]))}
    if model.churn:
        top = np.sort(scores)[-max(1, len(scores) // 10) :]
        promise["top_decile_lift"] = float(top.mean() / scores.mean())
    return promise


def _implied_auc(probability: Floats) -> float:
    """The AUC to expect if the probabilities are right: each row is part churner, part stayer."""
    sides, weights = np.repeat([1, 0], len(probability)), np.r_[probability, 1 - probability]
    return float(roc_auc_score(sides, np.tile(probability, 2), sample_weight=weights))


def _headlines(exam: Examination, promised: dict[str, float]) -> list[Headline]:
    headlines = [
        Headline(TITLES[name], f"{exam.metrics[name]:.3f}", f"promised {value:.3f}")
        for name, value in promised.items()
    ]
    if exam.scores.ndim == 1:
        predicted, rate, low, high = exam.calibration.values()
        detail = f"{low:.1%} to {high:.1%}; predicted {predicted:.1%}"
        headlines.append(Headline("Churned", f"{rate:.1%}", detail))
    return headlines
