"""A table gives one model, whatever the case of its levels, the cache or the calendar."""

import numpy as np
import pandas as pd
import pytest

from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.options.run import RunOptions
from churnflow.tasks import infer_task
from churnflow.training.train import train_model
from tests.tables import dataset, logins

pytestmark = pytest.mark.integration

OPTIONS = RunOptions(data="table", trees=8, trials=1)


def trained(frame, day, cache, **roles):
    """Every trial's figure, the holdout's, and the predictions."""
    split = holdout_split(dataset(frame, target="churn", **roles), None, OPTIONS.seed)
    made = train_model(
        infer_task(split.train.schema.classes), split, OPTIONS, Resources(cache=cache)
    )
    result, model = made.result, made.model
    probabilities = model.predict(frame, day.date())["probability"]
    return np.r_[result.figures["search/best"], list(result.test.values()), probabilities]


def recased(column, random):
    spellings = [str.upper, str.lower, str.title, str.swapcase]
    return column.map({level: random.choice(spellings)(level) for level in column.unique()})


@pytest.mark.parametrize("seed", range(3))
def test_the_model_is_the_same(tmp_path, seed):
    random, day = np.random.default_rng(seed), pd.Timestamp("2024-03-01")
    frame = logins(day, 500, seed)
    towns = random.choice(["aachen", "Bonn", "celle", "Essen", "fulda"], 500)
    frame["town"] = np.where((frame["churn"] == "Yes") & (random.random(500) < 0.3), "Bonn", towns)
    frame["month"] = day
    roles = [{}, {"id": None, "drop": ["id"]}, {"time": "month"}][seed]

    shift = pd.Timedelta(days=int(random.integers(-3000, 3000)))
    shifted = frame.assign(**{n: c + shift for n, c in frame.select_dtypes("datetime").items()})
    respelled = frame.assign(**{n: recased(frame[n], random) for n in ("plan", "town", "churn")})
    cache = PredictionCache(tmp_path, 1e9)
    expected = trained(frame, day, cache, **roles)
    for found in (
        trained(respelled, day, cache, **roles),
        trained(shifted, day + shift, None, **roles),
        trained(frame, day, cache, **roles),
    ):
        np.testing.assert_array_equal(found, expected)
