"""Rows of a test file whose outcomes the training file holds too."""

import numpy as np
import pandas as pd

from churnflow.arrays import Hashes, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.hashing import combine, float_bits
from churnflow.target import minority_rows

MOST_CHANGED = 0.1
"""A second export of one period may have corrected this share of the rarer outcomes."""


def shared_outcomes(train: Dataset, test: Dataset) -> tuple[Mask, Mask]:
    """The rows of each that are about the same customers in the same period.

    A customer in both files may also be there for a later period, which is a fair test. Then some
    who stayed have since churned, whereas a copy agrees on all its outcomes.
    """
    by_period = train.times is not None and test.times is not None
    of_train, of_test = (_keys(each, by_period=by_period) for each in (train, test))
    in_train, in_test = np.isin(of_train, of_test), np.isin(of_test, of_train)
    before, now = train.target.strata(), test.target.strata()
    known = pd.MultiIndex.from_arrays([of_train, before])
    changed = ~pd.MultiIndex.from_arrays([of_test, now])[in_test].isin(known)
    rarer = minority_rows(now[in_test])
    if rarer and changed.sum() <= MOST_CHANGED * rarer and _identify(train, of_train):
        return in_train, in_test
    return np.zeros_like(in_train), np.zeros_like(in_test)


def _keys(rows: Dataset, *, by_period: bool) -> Hashes:
    if by_period and rows.times is not None:
        return combine(rows.row_hashes, float_bits(rows.times))
    return rows.row_hashes


def _identify(rows: Dataset, keys: Hashes) -> bool:
    """Whether the keys tell outcomes apart. One that comes with several would agree with any."""
    strata = rows.target.strata()
    outcomes = pd.Series(strata).groupby(keys).transform("nunique")
    return bool((outcomes > 1).sum() <= MOST_CHANGED * minority_rows(strata))
