"""The gate's two tests, one-sided and paired: against chance, and against the champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.notices import Notice
from churnflow.options.promote import GateOptions
from churnflow.stats.paired import chance_test, mean_difference, paired_test
from churnflow.text import number, p_is

SECOND_CHANCE = ALPHA / 5
"""The level of the test for nearer predictions, which adds to the first test's false passes."""


@dataclass(frozen=True)
class Decision:
    passed: bool
    reason: str
    figures: dict[str, float] = field(default_factory=dict)
    warnings: Sequence[Notice] = ()


def against_chance(scoring: Scoring, rows: ScoredRows) -> Decision:
    metric, chance = scoring.metrics[0], scoring.chance(rows)
    measured = HoldoutEvaluation(scoring, rows).influences[metric.key]
    pvalue = chance_test(measured, chance).pvalue_above()
    passed = pvalue < ALPHA
    reason = (
        f"There was no champion, and its {metric.title} of {measured.estimate:.4f} on"
        f" {len(rows.y):,} fresh rows is {'' if passed else 'not '}significantly above chance,"
        f" {chance:.4f} (one-sided {p_is(pvalue)})."
    )
    figures = {
        "rows": len(rows.y),
        metric.key: measured.estimate,
        "chance": chance,
        "p_value": pvalue,
    }
    return Decision(passed, reason, figures)


def against_champion(
    scoring: Scoring, rows: ScoredRows, champion: Floats, gate: GateOptions
) -> Decision:
    metric = scoring.metrics[0]
    new, old = (
        HoldoutEvaluation(scoring, each).influences[metric.key]
        for each in (rows, replace(rows, scores=champion))
    )
    test = paired_test(new, old)
    pvalue = test.pvalue_above(0 if gate.policy == "better" else -gate.margin)
    figures = {
        "rows": len(rows.y),
        metric.key: new.estimate,
        f"champion_{metric.key}": old.estimate,
    }
    figures |= {"difference": test.difference, "p_value": pvalue}
    if np.array_equal(rows.scores, champion):
        return Decision(False, "It predicts exactly as the champion does.", figures)
    passed = pvalue < ALPHA
    claim = (
        "it is better"
        if gate.policy == "better"
        else f"it is worse by less than {number(gate.margin)}"
    )
    if not passed and test.pvalue_above(-gate.margin) < ALPHA:
        # A ranking does not show that the churn rate or the prices have moved.
        nearer = _p_of_nearer(scoring, rows, champion)
        if nearer < SECOND_CHANCE:
            passed, pvalue, figures = True, nearer, figures | {"likelihood_p_value": nearer}
            claim = "it ranks about as well, and its predictions are nearer to what happened"
    reason = (
        f"Its {metric.title} is {new.estimate:.4f} against the champion's {old.estimate:.4f} on"
        f" {len(rows.y):,} fresh rows, which {'shows' if passed else 'does not show'} that {claim}"
        f" (one-sided {p_is(pvalue)})."
    )
    return Decision(passed, reason, figures)


def _p_of_nearer(scoring: Scoring, rows: ScoredRows, champion: Floats) -> float:
    own, its = scoring.losses(rows), scoring.losses(replace(rows, scores=champion))
    if own is None or its is None:
        return 1.0
    return mean_difference(its - own, rows.groups).pvalue_above()
