"""What is said of a sound model once it is in use: by `monitor`, by `score` and by the gate."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from churnflow.arrays import Floats, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.seen_rows import fingerprints_of, seen_rows
from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.plausibility import RARE_AUC, Strength
from churnflow.model.ensemble import shifted
from churnflow.monitoring.drift import DriftDetector
from churnflow.monitoring.outcomes import UntreatedOutcomes, enough_to_judge
from churnflow.monitoring.verdict import ListCheck
from churnflow.options.promote import GateOptions
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.training.decisions import against_champion
from churnflow.training.profiling import profile_columns
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims

LIST_ROWS = 3000
CALLED, SAVED = 0.25, 0.4
HORIZON = 90
MIRRORED = ("1,000, 2%", "200, 30%", "Repeated ids")


def monitor(setting: Setting, rng: Generator) -> Claims:
    """The holdout is the setting's. The list has other customers, at the real churn rate."""
    setting = replace(setting, earlier_rate=None)
    holdout = Sample.of(setting, rng)
    listed = Sample.of(replace(setting, rows=LIST_ROWS, rate=setting.real_rate, copies=1), rng)
    true_risks = listed.risks(listed.noise())
    tested, scores = _calibrated_on_training(holdout, holdout.risks(holdout.noise()), true_risks)
    test = ScoredRows(Target(holdout.y), tested, setting.rate, holdout.groups, setting.base_rate)
    test_metrics = CHURN.stored_metrics(HoldoutEvaluation(CHURN, test))
    everyone = np.ones(LIST_ROWS, bool)
    called = scores > np.quantile(scores, 1 - CALLED)
    after_campaign = listed.y * ~(called & (rng.random(LIST_ROWS) < SAVED))

    def verdict(y: Floats, rows: Mask) -> tuple[str, bool]:
        if not enough_to_judge(y[rows]):
            return "keep", False
        counts = {"matched": rows.sum(), "without_outcome": (~rows).sum()}
        outcomes = UntreatedOutcomes(y[rows], scores[rows], counts, called[rows], y[:0], scores)
        found = ListCheck(CHURN, test_metrics, outcomes).verdict
        return found.advice, found.is_conclusive

    cases = {
        "the whole list": (listed.y, everyone),
        "the called alone": (listed.y, called),
        "the uncalled alone": (listed.y, ~called),
        "a campaign that worked": (after_campaign, everyone),
    }
    advice = {name: verdict(*case)[0] for name, case in cases.items()}
    claims = {f'"Retrain" on {name}': each != "keep" for name, each in advice.items()}
    lost = verdict(rng.permutation(listed.y), everyone) == ("keep", True)
    rate = setting.real_rate
    doubling, twice = (np.log(2), 2 * rate) if rate <= 0.5 else (-np.log(2), 2 * rate - 1)
    doubled = (rng.random(LIST_ROWS) < shifted(true_risks, doubling)).astype(int)
    at_random = (rng.random(LIST_ROWS) < twice).astype(int)
    halved = np.where(rng.random(LIST_ROWS) < 0.5, listed.y, int(rate > 0.5))
    return claims | {
        '"Keep" though the ranking is lost': lost,
        '"Recalibrate" though nothing changed': advice["the whole list"] == "recalibrate",
        '"Recalibrate" though the ranking is lost': verdict(at_random, everyone)[0]
        == "recalibrate",
        "The odds double, and the ranking is blamed": verdict(doubled, everyone)[0] == "retrain",
        '"Keep" though the rarer class halves': verdict(halved, everyone) == ("keep", True),
    }


def monitor_of_stayers(setting: Setting, rng: Generator) -> Claims:
    """The setting's rate is that of the stayers, as in a shop where few buy again."""
    if setting.name not in MIRRORED:
        return {}
    claims = monitor(replace(setting, rate=1 - setting.rate), rng)
    return {f"Most churn: {name}": claim for name, claim in claims.items()}


def _calibrated_on_training(holdout: Sample, *risks: Floats) -> list[Floats]:
    """The log-odds' level and slope are off by what four times the holdout's rows leave open."""
    setting, rng = holdout.setting, holdout.rng
    error = 1 / np.sqrt(4 * setting.rows / setting.copies * setting.rate * (1 - setting.rate))
    level, slope = rng.normal(0, error), 1 + rng.normal(0, error / setting.separation)
    centre = logit(setting.real_rate)
    return [expit(centre + level + slope * (logit(each) - centre)) for each in risks]


def drift(setting: Setting, rng: Generator) -> Claims:
    train = Sample.of(replace(setting, rows=4 * setting.rows), rng)
    today = Sample.of(replace(setting, rows=LIST_ROWS, rate=setting.real_rate), rng)
    detector = DriftDetector(profile_columns(train.dataset(X=_features(train)), setting.base_rate))
    detector.see(_features(today))
    return {"An unchanged population has drifted": bool(detector.warnings(setting.copies))}


def _features(sample: Sample) -> pd.DataFrame:
    """Each goes with churn: a skewed amount with blanks, a count, a plan, and a long tail."""
    amount, blank, count, plan, town = (sample.noise(5) + 0.8 * sample.y[:, None]).T
    return pd.DataFrame(
        {
            "amount": np.where(blank > 1.3, np.nan, np.exp(amount)),
            "count": np.exp(count / 2).round(),
            "plan": pd.Categorical.from_codes(np.digitize(plan, [-0.5, 1]), ["a", "b", "c"]),
            "town": pd.Categorical(np.exp(2 + 1.5 * town).astype(int).astype(str)),
        }
    )


def doubt(setting: Setting, rng: Generator) -> Claims:
    honest = replace(setting, auc=0.9)
    test, train = (Sample.of(replace(honest, rows=k * setting.rows), rng) for k in (1, 4))
    scores = np.concatenate([each.risks(each.noise()) for each in (test, train)])
    strength = Strength.of(np.r_[test.y, train.y], CHURN.output.to_probabilities(scores))
    suspect = strength.too_certain or strength.auc >= RARE_AUC
    return {"An honest AUC of 0.9 is too good to be true": suspect}


def overlap(setting: Setting, rng: Generator) -> Claims:
    """An equal challenger has memorised its training customers, who recur a week later."""
    if setting.earlier_rate is None:
        return {}
    sample = Sample.of(setting, rng)
    y, trained = sample.y, sample.customer % 2 == 0

    def snapshot(day: float) -> Dataset:
        days, X = np.full(len(y), day), pd.DataFrame(index=range(len(y)))
        return sample.dataset(X=X, times=days, label_ends=days + HORIZON)

    fresh = ~seen_rows(fingerprints_of(snapshot(0).take(trained)), snapshot(7))
    own, other = (noise + setting.separation * y for noise in sample.rival_noises(2))
    own = own + 3 * trained * (y - 0.5)
    passed = y[fresh].sum() >= FEWEST_TO_GATE and (
        against_champion(
            CHURN, ScoredRows(Target(y[fresh]), own[fresh], y.mean()), other[fresh], GateOptions()
        ).passed
    )
    return {"Gate: an equal passes on overlapping labels": bool(passed)}


TRIALS = [monitor, monitor_of_stayers, drift, doubt, overlap]
