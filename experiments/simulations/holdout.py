"""What `run`, `monitor`, the gate and the evaluator say of a model's scores on one test set."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from churnflow.arrays import Floats
from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.options.promote import GateOptions
from churnflow.target import Target
from churnflow.tasks import CHURN, NEXT_PRODUCT, Task
from churnflow.tasks.calibration import is_miscalibrated
from churnflow.training.decisions import against_champion, against_chance
from churnflow.training.report import against_baseline
from churnflow.training.testing import no_better_than_guessing
from experiments.simulations.settings import PRODUCTS, Sample, Setting
from experiments.simulations.table import Claims, Interval

BETTER, NOT_WORSE = GateOptions(), GateOptions(policy="not-worse")


def churn_figures(setting: Setting, rng: Generator) -> Claims:
    sample = Sample.of(setting, rng)
    tested = _evaluate(CHURN, sample, sample.risks(sample.noise()))
    _, *rate = CHURN.calibration(tested.rows).values()
    claims = _intervals(tested, true_metrics(setting, products=False))
    return claims | {"Churn rate": Interval(*rate, setting.real_rate)}


def product_figures(setting: Setting, rng: Generator) -> Claims:
    if setting.base_rate:
        return {}
    sample = Sample.of(setting, rng, products=True)
    tested = _evaluate(NEXT_PRODUCT, sample, sample.product_chances(sample.noise(PRODUCTS)))
    claims = _intervals(tested, true_metrics(setting, products=True))
    claims["Mean AUC"] = claims.pop("AUC")
    return claims


def run_verdicts(setting: Setting, rng: Generator) -> Claims:
    sample = Sample.of(replace(setting, earlier_rate=None), rng)
    noises = sample.rival_noises(2)
    chosen, baseline = (_evaluate(CHURN, sample, sample.risks(noise)) for noise in noises)
    useless = _evaluate(CHURN, sample, sample.risks(noises[0], signal=0))
    return {
        'Noise escapes "Do not rely"': not no_better_than_guessing(CHURN, useless),
        "An equal is better or worse than LR": "significantly" in _said(chosen, baseline),
        "A calibrated model is called off": is_miscalibrated(chosen.rows),
    }


def gate(setting: Setting, rng: Generator) -> Claims:
    if _too_small(setting):
        return {}
    sample = Sample.of(setting, rng, least=FEWEST_TO_GATE)
    y, (own, other) = sample.y, sample.rival_noises(2)
    champion = other + setting.separation * y
    equal, worse = (
        own + np.sqrt(2) * ndtri(setting.auc - loss) * y for loss in (0, NOT_WORSE.margin)
    )
    erratic = own * (1 + y) + np.sqrt(5) * ndtri(setting.auc) * y
    flag = 1.0 * (own < ndtri(0.9))
    decisions = {
        "noise passes": against_chance(CHURN, _rows(sample, own)),
        "a random flag passes": against_chance(CHURN, _rows(sample, flag)),
        "an equal passes": against_champion(CHURN, _rows(sample, equal), champion, BETTER),
        "an equal with rare, large misses passes": against_champion(
            CHURN, _rows(sample, erratic), champion, BETTER
        ),
        "one worse by the margin passes": against_champion(
            CHURN, _rows(sample, worse), champion, NOT_WORSE
        ),
    }
    return {f"Gate: {name}": decision.passed for name, decision in decisions.items()}


def product_gate(setting: Setting, rng: Generator) -> Claims:
    if setting.base_rate:
        return {}
    sample = Sample.of(setting, rng, products=True)
    noises = sample.rival_noises(2, PRODUCTS)
    own, other = (sample.product_chances(noise) for noise in noises)
    return {
        "Gate, wPCC: noise passes": against_chance(NEXT_PRODUCT, _rows(sample, noises[0])).passed,
        "Gate, wPCC: an equal passes": against_champion(
            NEXT_PRODUCT, _rows(sample, own), other, BETTER
        ).passed,
    }


def _too_small(setting: Setting) -> bool:
    """The gate refuses to test so few churners."""
    return setting.rows * setting.rate < FEWEST_TO_GATE


def _rows(sample: Sample, scores: Floats) -> ScoredRows:
    setting = sample.setting
    return ScoredRows(Target(sample.y), scores, _depth(setting), sample.groups, setting.base_rate)


def _evaluate(task: Task, sample: Sample, scores: Floats) -> HoldoutEvaluation:
    return HoldoutEvaluation(task, _rows(sample, scores))


def _depth(setting: Setting) -> float:
    return setting.earlier_rate or setting.rate


def _intervals(tested: HoldoutEvaluation, truths: dict[str, float]) -> dict[str, Interval]:
    return {
        tested.scoring.titles[name]: Interval(value, *tested.intervals[name], truths[name])
        for name, value in tested.metrics.items()
    }


@cache
def true_metrics(setting: Setting, *, products: bool) -> dict[str, float]:
    everyone = Sample.population(setting, products=products)
    if products:
        scores = everyone.product_chances(everyone.noise(PRODUCTS))
    else:
        scores = everyone.risks(everyone.noise())
    rows = ScoredRows(Target(everyone.y), scores, _depth(setting), base_rate=setting.base_rate)
    return (NEXT_PRODUCT if products else CHURN).measure(rows)


def _said(tested: HoldoutEvaluation, baseline: HoldoutEvaluation) -> str:
    return " ".join(
        no_better_than_guessing(CHURN, tested) or [against_baseline("RF", tested, "LR", baseline)]
    )


TRIALS = [churn_figures, product_figures, run_verdicts, gate, product_gate]
