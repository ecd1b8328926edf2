"""The growing samples of a large table: the search runs on the first, and finalists on the rest.

Rows are drawn without regard to their outcome, so every metric of a sample is unbiased, and a
sampling rate means what it does on the whole table.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.data.dataset import Dataset
from churnflow.evaluation.folds import Folds

SEARCH_ROWS = 10_000
"""The default sampling rate keeps about this many of the search's rows."""

FEWEST_SCARCE = 500
"""The search also needs so many rows of the scarcest stratum, or its figures are mostly noise."""

FEWEST_IN_A_FOLD = 5
"""Each stratum keeps so many rows in each fold, so that no small class is lost."""

GROWTH = 5

MOST_SHARE = 0.6
"""A sample of more than this share would save too little, and the whole table takes its place."""


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Mask
    """Which rows of the whole table it has. They include those of every smaller sample."""
    dataset: Dataset
    folds: Folds

    @classmethod
    def whole(cls, train: Dataset, folds: Folds) -> Self:
        return cls(np.ones(len(train), bool), train, folds)

    def in_two_folds(self) -> Self:
        """With its folds merged into two, which rank trials as well at a third of the cost."""
        return replace(self, folds=Folds(self.folds.numbers % 2, "2-fold cross-validation"))


def growing_samples(
    train: Dataset, folds: Folds, fitted_share: float, seed: int
) -> Iterator[Sample]:
    """Yield ever larger samples, and last the whole table. A small table has only that.

    `fitted_share` is the share of the rows that the default sampling rate keeps.
    """
    scarce = train.target.scarcest().rows
    share = max(SEARCH_ROWS / (fitted_share * len(train)), FEWEST_SCARCE / scarce)
    # A stream of its own, as the folds were drawn with the bare seed.
    draws = pd.Series(np.random.default_rng([seed, len(train)]).random(len(train)))
    places = draws.groupby(train.target.strata() * len(folds) + folds.numbers[0]).rank()
    while share < MOST_SHARE:
        rows = ((draws < share) | (places <= FEWEST_IN_A_FOLD)).to_numpy()
        yield Sample(rows, train.take(rows), replace(folds, numbers=folds.numbers[:, rows]))
        share *= GROWTH
    yield Sample.whole(train, folds)
