"""What a table's periods say of spend: the last one's as a rival, and how far totals swing."""

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.data.amounts import FEWEST_BUYERS, MONEY
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.feature_names import GENERAL, Feature
from churnflow.learners.hurdle import LinearHurdle
from churnflow.learners.hurdle.gamma import MOST_RATIO
from churnflow.metrics.spend import capped, concentration
from churnflow.stats.paired import mean_difference
from churnflow.tasks.latest_rate import STEEPEST_FALL
from churnflow.tasks.value_metrics import total_error

FEWEST_TO_TEST = 3

MOST_PERIODS, MOST_ROWS = 8, 20_000
"""So many past periods are predicted, each from a sample of so many earlier rows."""

LEAST_MOVE, SURELY = 1.25, 0.01
"""Buyers' spend has moved if it is off by more than this factor, at this level of significance."""


def require_complete_spend(split: HoldoutSplit) -> None:
    """Refuse a holdout that seems to lack most of its spend, as one with an open window does."""
    train, test = split.train, split.test
    remedy = "If its outcomes are not all in yet, leave it out."
    if (buyers := int((test.y > 0).sum())) < FEWEST_TO_TEST:
        raise InputError(
            f"{test.name}: only {buyers} customers spent anything in {split.description}, and a"
            f" test needs {FEWEST_TO_TEST}. {remedy}"
        )
    # A snapshot makes no label of an open window, so its fall is real.
    if train.times is None or test.times is None or train.schema.label.definition:
        return
    lowest = pd.Series(capped(train.y)).groupby(train.times).mean().min()
    latest = test.y[test.times == test.times.max()].mean()
    if latest < STEEPEST_FALL * lowest:
        raise InputError(
            f"{test.name}: customers spent {latest / lowest:.0%} as much in the latest period as in"
            f" the weakest before it. {remedy} If they are, `snapshot --label spend` can vouch"
            " for that, given the purchases."
        )


def last_spend_column(train: Dataset) -> str | None:
    """Return the feature that stands for last period's spend, if the table seems to have one.

    In a snapshot it is the spend of the window that is nearest to the horizon. In another table it
    is the column of money that ranks the training rows best.
    """
    numbers = train.X.select_dtypes("number")
    features: dict[str, Feature] = {name: Feature.parse(name) for name in numbers}
    windows = {
        name: each.window
        for name, each in features.items()
        if (each.table, each.aggregate) == (GENERAL, "spend") and each.window
    }
    if windows and (horizon := train.schema.label.as_option):
        return min(windows, key=lambda name: abs(np.log(windows[name] / horizon.mean_days)))
    amounts, weights = capped(train.y), train.target.weights
    ranks = {
        name: concentration(amounts, last_spend(train, name), weights)
        for name in filter(MONEY.search, numbers)
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def last_spend(rows: Dataset, column: str) -> Floats:
    return np.asarray(rows.X[column].fillna(0), float)


def past_errors(train: Dataset, seed: int) -> dict[str, float]:
    """Return the error of each training period's total, as predicted from earlier periods alone.

    The linear model stands in for the chosen one. A total is missed through the seasons, which
    neither knows. Out-of-fold scores would not do: they have learned from their own period.
    """
    if train.times is None:
        return {}
    ends = train.times if train.label_ends is None else train.label_ends
    copies = train.target.weights.astype(int)  # a control may stand for several customers
    random = np.random.default_rng(seed)
    errors: dict[str, float] = {}
    for period in np.unique(train.times)[-MOST_PERIODS:]:
        known = np.flatnonzero((train.times < period) & (ends <= period))
        earlier = train.take(random.permutation(known.repeat(copies[known]))[:MOST_ROWS])
        if (earlier.y > 0).sum() >= FEWEST_BUYERS:
            own = train.take(train.times == period).whole()
            scores = LinearHurdle().fit(earlier.X, earlier.y).predictions(own.X)
            errors |= period_errors(own, scores)
    return errors


def period_errors(rows: Dataset, scores: Floats) -> dict[str, float]:
    """Return the error of the total in each period of these rows, by the period's name."""
    if rows.times is None:
        return {"the test file": total_error(rows.y, scores)}
    schema, errors = rows.schema, {}
    for period in np.unique(rows.times):
        own = rows.times == period
        if rows.y[own].any():
            errors[schema.spell(schema.time or "", period)] = total_error(rows.y[own], scores[own])
    return errors


def moved_values(spent: Floats, predicted: Floats) -> str | None:
    """Say that the buyers of a past list spent clearly otherwise than it predicted, if so."""
    bought = (spent > 0) & (predicted > 0)
    if bought.sum() < FEWEST_BUYERS:
        return None
    # The model was fitted so that the mean of these is 1.
    ratios = np.minimum(spent[bought] / predicted[bought], MOST_RATIO)
    tests = mean_difference(ratios - LEAST_MOVE), mean_difference(1 / LEAST_MOVE - ratios)
    if min(test.pvalue_above() for test in tests) >= SURELY:
        return None
    return (
        f"Those who bought spent {ratios.mean():.0%} of their predicted value, so calls are"
        " mispriced."
    )
