import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.options.run import RunOptions
from churnflow.tasks import CHURN
from churnflow.training.train import train_model
from tests.tables import churners, dataset, logins

pytestmark = pytest.mark.integration


def lasting(frame, **roles):
    split = holdout_split(dataset(frame, target="churn", **roles), None, 0)
    options = RunOptions(data="table", families="LR", trials=0)
    model = train_model(CHURN, split, options, Resources(1)).model
    return {caveat.code: caveat for caveat in model.caveats}


def test_a_last_login_that_stopped_when_they_left_needs_vouching_for():
    random = np.random.default_rng(0)
    left = random.random(3000) < 0.15
    idle = (random.exponential(20, 3000) + left * random.uniform(0, 120, 3000)).round()
    frame = pd.DataFrame({"fee": random.normal(size=3000), "churn": left})
    frame["last_login"] = pd.Timestamp("2025-06-01") - pd.to_timedelta(idle, "D")
    assert "'last_login'" in lasting(frame)["implausible"]
    assert not lasting(frame, keep="last_login")


def test_a_leak_that_takes_two_columns_needs_vouching_for_both():
    frame = churners(1500)
    frame["billed"] = frame["spend"] - 25 * (frame["churn"] == "Yes") + frame["noise"]
    assert "implausible" in lasting(frame, keep="billed")
    assert not lasting(frame, keep="billed,spend")


def test_an_honest_date_and_a_strong_model_of_many_columns_are_plausible():
    assert not lasting(logins("2025-06-01", 3000))
    random = np.random.default_rng(0)
    many = pd.DataFrame(random.normal(size=(3000, 10))).add_prefix("x")
    assert not lasting(many.assign(churn=random.random(3000) < expit(1.6 * many.sum(axis=1) - 4)))


def test_only_an_undated_column_that_may_change_and_that_matters_needs_vouching_for():
    frame = churners(3000).rename(columns={"contract": "plan", "complaints": "terms_paid_mean"})
    assert not lasting(frame.assign(undated_columns="plan,noise"))
    marked = frame.assign(undated_columns="plan,noise,terms_paid_*")
    assert "rests on 'terms_paid_mean', which" in lasting(marked)["undated"]
    for name in ("terms_paid", "terms_paid_*", "terms_paid_mean"):
        assert not lasting(marked, keep=name)
