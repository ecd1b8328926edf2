"""What the studies say of candidates that are equally good.

Each candidate is a nearest-means classifier, trained in each fold on its own noisy measurements of
the same traits. They bear the names that the studies' verdicts look for.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from churnflow.arrays import Floats, Ints
from churnflow.evaluation.candidates import FoldResult, Predictions
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.folds import Folds, cross_validation, holdout
from churnflow.learners.folds import stratified_group_folds
from churnflow.studies import cube, multiclass_report, undersampling
from churnflow.studies.result import ranking_verdict
from churnflow.tasks import infer_task
from churnflow.training.search_report import gain_sentence, guessing_verdict
from experiments.simulations.settings import PRODUCTS, Sample, Setting
from experiments.simulations.table import Claims, Interval

SETTINGS = ("1,000, 2%", "200, 30%", "Repeated ids")
"""A study costs ten folds a candidate, so only the hardest settings are tried."""

FEWEST = 10
"""Customers of each class that a study's table has."""

DIRECTION = np.array([0.8, 0.6, 0.0])
"""Of the churners' shift in the three features."""

TUNED = 12

RATE_OF = {(f"LR {rate:.0%}", "LR"): rate for rate in (0.5, 0.7, 0.9)}
REMEDIES = list(RATE_OF)
SAMPLERS = [("LR CUBE", "LR random")]
CHURN_NAMES = ["LR", *(remedy for remedy, _ in REMEDIES), *SAMPLERS[0]]
PRODUCT_NAMES = ["MNL", "RMNL_100", "RMNL_10", "NB", "RNB_100", "RNB_10"]


def cross_validated(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, least=FEWEST)
    folds = cross_validation(sample.dataset(), 5, 2, rng.integers(2**31))
    study = _compare(sample, folds, CHURN_NAMES, _churn_signal(sample))
    row, pair = study.leaderboard.set_index("name").loc["LR"], SAMPLERS[0]
    remedied = study.planning(REMEDIES)
    remedy = undersampling._verdict(undersampling._against_no_remedy(remedied, RATE_OF))
    return {
        "Leaderboard AUC": Interval(*row[["auc", "auc_low", "auc_high"]], _true_auc(setting)),
        "A pair's AUC difference": _difference(study, *pair),
        "Of 6 equals, one is not as good": _one_is_out(remedied, "auc"),
        "The same in error, by combined F": _one_is_out(study, "error"),
        "A remedy helps or harms": "helps" in remedy[0] or "worse" in remedy[1],
        "CUBE beats random": "beats" in cube._verdict(study.planning(SAMPLERS))[0],
    }


def paper_rule(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample, pair = Sample.of(setting, rng, least=FEWEST), SAMPLERS[0]
    folds = cross_validation(sample.dataset(), 5, 2, rng.integers(2**31))
    study = _compare(sample, folds, pair, _churn_signal(sample))
    return {
        "The paper's rule sees a gap": study.paper_rule(*pair) != 0,
        "DeLong in a fold sees a gap": study.delong_tests(*pair)[0].pvalue < ALPHA,
    }


def one_split(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, least=FEWEST)
    study = _compare(sample, _halves(sample), CHURN_NAMES, _churn_signal(sample))
    return {
        "One split: of 6 equals, one is not as good": _one_is_out(study.planning(REMEDIES), "auc"),
        "The same in error, by McNemar": _one_is_out(study, "error"),
    }


def guessing(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, least=FEWEST)
    folds = cross_validation(sample.dataset(), 5, 2, rng.integers(2**31))
    study = _compare(sample, folds, CHURN_NAMES[:3], 0 * _churn_signal(sample))
    return {"Noise is better than guessing": "guessing" not in ranking_verdict(study)[0]}


def tuning(setting: Setting, rng: Generator) -> Claims:
    """One default against the best of the tuned trials. More defaults would only raise the bar."""
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, least=FEWEST)
    folds = cross_validation(sample.dataset(), 1, 5, rng.integers(2**31))
    names = ["default", *map(str, range(TUNED))]
    study = _compare(sample, folds, names, _churn_signal(sample))
    best = next(name for name in study.ranked() if name != "default")
    pair = [study.predictions[best], study.predictions["default"]]
    sentence = gain_sentence(Comparison(study.scoring, study.dataset, folds, pair), "auc", TUNED)
    return {"Tuning beat the defaults": sentence.startswith("Tuning beat")}


def tuned_noise(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, least=FEWEST)
    folds = cross_validation(sample.dataset(), 1, 5, rng.integers(2**31))
    study = _compare(sample, folds, [*map(str, range(TUNED))], 0 * _churn_signal(sample))
    return {"Tuned noise is better than guessing": not guessing_verdict(study, TUNED)}


def next_product(setting: Setting, rng: Generator) -> Claims:
    if setting.name not in SETTINGS:
        return {}
    sample = Sample.of(setting, rng, products=True, least=FEWEST)
    signal = setting.separation * np.eye(PRODUCTS)[sample.y]
    study = _compare(sample, _halves(sample), PRODUCT_NAMES, signal)
    study = study.planning(multiclass_report.RANDOMNESS_PAIRS)
    by_class = multiclass_report._class_tables(study)[1].frame
    ranking = multiclass_report.importance_table([_fluke_importances(study)], study)
    return {
        "A pair's wPCC difference": _difference(study, "MNL", "NB"),
        "wPCC: of 6 equals, one is not as good": _one_is_out(study, "wpcc"),
        "The same in PCC, by McNemar": _one_is_out(study, "pcc"),
        "Randomness helps": "helps" in multiclass_report.randomness_verdict(study)[0],
        "DeLong in any class sees a gap": by_class["p_holm"].min() < ALPHA,
        "A noise column matters most": bool(multiclass_report.importance_verdict(ranking)),
    }


def _compare(sample: Sample, folds: Folds, names: Sequence[str], signal: Floats) -> Comparison:
    """The table's own columns are noise, which only the importances look at."""
    features = sample.dataset().schema.features
    dataset = sample.dataset(X=pd.DataFrame(sample.noise(len(features)), columns=features))
    predictions = []
    for name, noise in zip(names, sample.rival_noises(len(names), signal.shape[1]), strict=True):
        X, results = noise + signal, []
        for fold in folds:
            scorer = _nearest_means(X[~fold.tested], sample.y[~fold.tested])
            results.append(FoldResult(scorer(X[fold.tested])))
        predictions.append(Predictions(name, {}, list(folds), results))
    return Comparison(
        infer_task(dataset.schema.classes), dataset, folds, predictions, sample.setting.base_rate
    )


def _nearest_means(X: Floats, y: Ints) -> Callable[[Floats], Floats]:
    means = _class_means(X, y)
    if len(means) == 2:
        return lambda rows: rows @ (means[1] - means[0])
    offsets = np.log(np.bincount(y)) - np.square(means).sum(axis=1) / 2
    return lambda rows: rows @ means.T + offsets


def _class_means(X: Floats, y: Ints) -> Floats:
    return np.array([X[y == code].mean(axis=0) for code in range(y.max() + 1)])


def _churn_signal(sample: Sample) -> Floats:
    return np.outer(sample.y, sample.setting.separation * DIRECTION)


def _halves(sample: Sample) -> Folds:
    return holdout(
        sample.dataset(),
        stratified_group_folds(sample.y, sample.groups, 2, sample.rng) == 1,
        "halves",
    )


@cache
def _true_auc(setting: Setting) -> float:
    """The mean, over training halves, of the AUC that their model has in the population."""
    rng, aucs = np.random.default_rng(0), []
    for _ in range(2000):
        sample = Sample.of(setting, rng, least=FEWEST)
        X = sample.noise(len(DIRECTION)) + _churn_signal(sample)
        half = stratified_group_folds(sample.y, sample.groups, 2, rng) == 0
        slopes = _nearest_means(X[half], sample.y[half])(np.eye(len(DIRECTION)))
        aucs.append(ndtr(setting.separation * DIRECTION @ slopes / np.sqrt(2 * slopes @ slopes)))
    return float(np.mean(aucs))


def _difference(study: Comparison, a: str, b: str) -> Interval:
    return Interval(study.difference(a, b).difference, *study.interval(a, b), truth=0.0)


def _one_is_out(study: Comparison, metric: str) -> bool:
    return len(study.as_good_as_best(metric)) < len(study.scored)


def _fluke_importances(study: Comparison) -> Predictions:
    """The worst case: members that all agree on what the estimation rows show by luck."""
    fold, dataset = next(iter(study.folds)), study.dataset
    spread = _class_means(dataset.X.to_numpy()[~fold.tested], dataset.y[~fold.tested]).std(axis=0)
    result = FoldResult(np.empty(0), extras={"raw": spread, "z": 100 * spread})
    return Predictions("RNB_10", {}, [fold], [result])


TRIALS = [cross_validated, paper_rule, one_split, guessing, tuning, tuned_noise, next_product]
