"""What `run`, `monitor`, the gate and the evaluator say of a model's scores on one test set."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from churnflow.arrays import Floats
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import TITLES, fold_metrics
from churnflow.model.gate import FEWEST_ROWS, against_champion, against_chance
from churnflow.options.registry import GateOptions
from churnflow.stats.paired import paired_test
from churnflow.training.train import _verdict
from experiments.simulations.settings import PRODUCTS, Sample, Setting
from experiments.simulations.table import Claims, Interval

BETTER, NOT_WORSE = GateOptions(), GateOptions(policy="not-worse")


def churn_figures(setting: Setting, rng: Generator) -> Claims:
    sample = Sample.of(setting, rng)
    tested = _examine(sample, sample.risks(sample.noise()))
    _, *rate = tested.calibration.values()
    claims = _intervals(tested, _true_metrics(setting, products=False))
    return claims | {"Churn rate": Interval(*rate, setting.real_rate)}


def product_figures(setting: Setting, rng: Generator) -> Claims:
    if setting.base_rate:
        return {}
    sample = Sample.of(setting, rng, products=True)
    tested = _examine(sample, sample.product_chances(sample.noise(PRODUCTS)))
    claims = _intervals(tested, _true_metrics(setting, products=True))
    claims["Mean AUC"] = claims.pop("AUC")
    return claims


def run_verdicts(setting: Setting, rng: Generator) -> Claims:
    sample = Sample.of(replace(setting, earlier_rate=None), rng)
    noises = sample.rival_noises(2)
    chosen, baseline = (_examine(sample, sample.risks(noise)) for noise in noises)
    useless = _examine(sample, sample.risks(noises[0], signal=0))
    return {
        'Noise escapes "Do not rely"': "Do not rely" not in _said(useless, baseline),
        "An equal is better or worse than LR": "significantly" in _said(chosen, baseline),
        "A calibrated model is called off": chosen.miscalibration is not None,
    }


def gate(setting: Setting, rng: Generator) -> Claims:
    if _too_small(setting):
        return {}
    sample = Sample.of(setting, rng, least=FEWEST_ROWS)
    y, groups, (own, other) = sample.y, sample.groups, sample.rival_noises(2)
    champion = other + setting.separation * y
    equal, worse = (
        own + np.sqrt(2) * ndtri(setting.auc - loss) * y for loss in (0, NOT_WORSE.margin)
    )
    erratic = own * (1 + y) + np.sqrt(5) * ndtri(setting.auc) * y
    flag = 1.0 * (own < ndtri(0.9))
    decisions = {
        "noise passes": against_chance(y, own, groups),
        "a random flag passes": against_chance(y, flag, groups),
        "an equal passes": against_champion(y, equal, champion, BETTER, groups),
        "an equal with rare, large misses passes": against_champion(
            y, erratic, champion, BETTER, groups
        ),
        "one worse by the margin passes": against_champion(y, worse, champion, NOT_WORSE, groups),
    }
    return {f"Gate: {name}": decision.passed for name, decision in decisions.items()}


def product_gate(setting: Setting, rng: Generator) -> Claims:
    if setting.base_rate:
        return {}
    sample = Sample.of(setting, rng, products=True)
    y, groups, noises = sample.y, sample.groups, sample.rival_noises(2, PRODUCTS)
    equals = [sample.product_chances(noise) for noise in noises]
    return {
        "Gate, wPCC: noise passes": against_chance(y, noises[0], groups).passed,
        "Gate, wPCC: an equal passes": against_champion(y, *equals, BETTER, groups).passed,
    }


def _too_small(setting: Setting) -> bool:
    """The gate refuses to test so few churners."""
    return setting.rows * setting.rate < FEWEST_ROWS


def _examine(sample: Sample, scores: Floats) -> HoldoutEvaluation:
    setting = sample.setting
    return HoldoutEvaluation(sample.y, scores, _depth(setting), sample.groups, setting.base_rate)


def _depth(setting: Setting) -> float:
    return setting.earlier_rate or setting.rate


def _intervals(tested: HoldoutEvaluation, truths: dict[str, float]) -> dict[str, Interval]:
    return {
        TITLES[name]: Interval(value, *tested.intervals[name], truths[name])
        for name, value in tested.metrics.items()
    }


@cache
def _true_metrics(setting: Setting, *, products: bool) -> dict[str, float]:
    everyone = Sample.population(setting, products=products)
    if products:
        scores = everyone.product_chances(everyone.noise(PRODUCTS))
    else:
        scores = everyone.risks(everyone.noise())
    return fold_metrics(everyone.y, scores, _depth(setting), setting.base_rate)


def _said(tested: HoldoutEvaluation, baseline: HoldoutEvaluation) -> str:
    gains = {"auc": paired_test(tested.influences["auc"], baseline.influences["auc"])}
    return " ".join(_verdict("Forest", tested, gains))


TRIALS = [churn_figures, product_figures, run_verdicts, gate, product_gate]
