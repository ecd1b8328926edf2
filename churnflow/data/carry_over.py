"""Panels whose latest period cannot test a model, as training already holds its labels."""

import numpy as np
import pandas as pd

from churnflow.data.dataset import Dataset

FEWEST_CUSTOMERS = 10

NEARLY_ALL = 0.95


def labels_carry_over(dataset: Dataset, test_periods: int) -> bool:
    """Whether a customer who has churned in training is all but sure to have in the test too.

    That is so where one outcome was joined to each of a customer's rows, where leavers stay in the
    table, and where labels look further ahead than is stated. Knowing the customer is then enough.
    """
    customers = dataset.groups if dataset.id_hashes is None else dataset.id_hashes
    if customers is None or dataset.times is None:
        return False
    start = np.unique(dataset.times)[-test_periods:][0]
    trained = dataset.times < start if dataset.label_ends is None else dataset.label_ends <= start
    order = np.argsort(dataset.times, kind="stable")
    # Of a duration, it is the ending that every earlier row tells of.
    outcomes = dataset.y if dataset.target.observed is None else dataset.target.codes()
    labels = pd.Series(outcomes, customers).iloc[order]
    before = labels[trained[order]].groupby(level=0).last()
    after = labels[dataset.times[order] >= start].groupby(level=0).first()
    # Most stayers stay again, which shows nothing.
    usual = labels.mode()[0] if dataset.target.observed is None else 0
    before = before[(before != usual) & before.index.isin(after.index)]
    return len(before) >= FEWEST_CUSTOMERS and (before == after[before.index]).mean() >= NEARLY_ALL
