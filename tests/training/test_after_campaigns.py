"""A campaign takes the riskiest out of the next training table. That must not end the calls."""

import numpy as np
import pandas as pd

from churnflow.data.loading import load_dataset
from churnflow.evaluation.holdout import holdout_split
from churnflow.options.config import resolve
from churnflow.options.run import RunOptions
from churnflow.tasks import CHURN
from churnflow.tasks.earnings import measure_earnings


def stored_policy(seed, called_above):
    """A call pays above a risk of 17%, and the model knows each customer's true risk."""
    random = np.random.default_rng(seed)
    risk = random.beta(1, 9, 1500)
    table = pd.DataFrame({"risk": risk, "churn": random.random(1500) < risk})
    given = {"data": table.assign(called=risk > called_above), "offered": "called"}
    options = resolve(RunOptions, given | {"target": "churn", "value": 200})
    split = holdout_split(load_dataset(options.data, options), None, seed)
    policy = CHURN.fit_policy(split.train, split.train.X["risk"].to_numpy(), options)
    earnings = measure_earnings(policy, split, split.test.X["risk"].to_numpy(), options)
    return policy.idle() if earnings.loses else policy


def test_the_riskiest_are_still_called_though_the_table_has_hardly_any_of_them():
    for seed in range(6):
        assert stored_policy(seed, called_above=0.18).cut is not None
