"""What is said of segments, and of a recalibrated model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.segments import Segments
from churnflow.model.ensemble import shifted
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.tasks.recalibration import best_shift, calibration_test
from experiments.simulations.holdout import true_metrics
from experiments.simulations.settings import Sample, Setting
from experiments.simulations.table import Claims, Interval

TWENTY_ROWS = 4
"""Twenty segments have this many times the setting's rows, so that most can be tested."""


def _segments(setting: Setting, rng: Generator, count: int) -> pd.DataFrame:
    sample = Sample.of(setting, rng)
    scores, own = sample.risks(sample.noise()), rng.integers(count, size=setting.rows)
    rows = ScoredRows(Target(sample.y), scores, setting.real_rate, sample.groups, setting.base_rate)
    column = pd.Categorical(own[sample.customer].astype(str))
    return Segments(CHURN, rows, {"segment": column}, scores > setting.real_rate).table


def segments(setting: Setting, rng: Generator) -> Claims:
    """The segments are drawn at random, so each has the figures of the whole."""
    twenty = _segments(replace(setting, rows=TWENTY_ROWS * setting.rows), rng, 20)
    three = _segments(setting, rng, 3)
    claims: dict[str, Interval | bool] = {
        "Of 20 equal segments, one is weak": bool(twenty["weaker"].any()),
        "Of 3 equal segments, one is weak": bool(three["weaker"].any()),
    }
    truth = true_metrics(setting, products=False) | {"churn_rate": setting.real_rate}
    titles = {"auc": "AUC", "top_decile_lift": "top-decile lift", "churn_rate": "churn rate"}
    first, truth["share_of_calls"] = three.iloc[0], 1 / 3
    for key, title in (titles | {"share_of_calls": "share of calls"}).items():
        if not np.isnan(first.get(key, np.nan)):
            limits = first[key], first[f"{key}_low"], first[f"{key}_high"]
            claims[f"A segment's {title}"] = Interval(*limits, truth[key])
    return claims


def recalibration(setting: Setting, rng: Generator) -> Claims:
    """A list is never over-sampled. The second is a version whose shift came from other rows."""
    if setting.base_rate or setting.rows * setting.rate < FEWEST_TO_GATE:
        return {}
    sample = Sample.of(replace(setting, earlier_rate=None), rng, least=FEWEST_TO_GATE)
    true = sample.risks(sample.noise())
    rows = ScoredRows(Target(sample.y), true, setting.rate, sample.groups)
    needless = replace(rows, scores=shifted(true, best_shift(rows)))
    high = replace(rows, scores=expit(logit(true) + 0.3))
    return {
        "Gate: a needless recalibration passes": calibration_test(needless, true, fitted=True)[0],
        "Gate: one as far off the other way passes": calibration_test(
            high, shifted(true, -0.3), fitted=False
        )[0],
    }


TRIALS = [segments, recalibration]
