"""What each feature looked like in training. Drift is judged against it, and reasons use it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, State
from churnflow.data.dataset import Dataset
from churnflow.learners.intervals import interval_codes
from churnflow.metrics.weights import class_weights
from churnflow.model.growth import GROWING_NAME, growing_columns

QUANTILES = 20

BLANK, NOVEL, KNOWN = 0, 1, slice(2, None)
"""A histogram's layout: blanks, values unlike any in training, then one count a bin or level."""


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A number has `edges`, from its least to its greatest value. A category has `levels`."""

    name: str
    edges: Floats | None
    levels: list[str] | None
    counts: Floats | Ints
    """The histogram of the training rows, each counted by its weight."""
    novelties: float | None = None
    """The weight of the rows that would have been novel, had each come last (Good and Turing)."""
    group: int | None = None
    """Shared by columns that say nearly the same. Formats 1 and 2 have none."""
    rises: bool | None = None
    """Whether it rose from each of a customer's periods to the next. If None, its name decides."""

    @classmethod
    def of(cls, cells: pd.Series, weights: Floats | None = None) -> Self:
        name, present = str(cells.name), cells.dropna()
        weights = np.ones(len(cells)) if weights is None else weights
        edges, levels = None, None
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels = [str(level) for level, count in present.value_counts().items() if count]
        else:
            shares = np.linspace(0, 1, QUANTILES + 1)
            edges = np.unique(np.quantile(present if len(present) else [0], shares, method="lower"))
        uncounted = cls(name, edges, levels, np.zeros(0, int))
        counts = uncounted.histogram(cells, weights)
        alone = uncounted.histogram(cells)[KNOWN] == 1
        novelties = counts[KNOWN][alone].sum() if edges is None else 2 * max(weights.max(), 1)
        return cls(name, edges, levels, counts, float(novelties))

    def histogram(self, cells: pd.Series, weights: Floats | None = None) -> Array:
        if self.edges is None:
            categories, size = cells.cat.categories, len(self.levels or ())
            bins = np.append(BLANK, pd.Index(self.levels).get_indexer(categories) + 2)
            codes = cells.cat.codes.to_numpy(int) + 1
        else:
            cuts, size = (
                np.append(np.nextafter(self.edges[0], -np.inf), self.edges),
                len(self.edges),
            )
            bins = np.r_[BLANK, NOVEL, np.arange(size) + 2, NOVEL]
            codes = interval_codes(cells.to_numpy(), cuts)
        return np.bincount(bins, np.bincount(codes, weights, len(bins)), size + 2).astype(
            int if weights is None else float
        )

    @property
    def expected_novelties(self) -> float:
        """Formats 1 and 2 did not store them, and weighted no row."""
        if self.novelties is not None:
            return self.novelties
        return int((self.counts[KNOWN] == 1).sum()) if self.edges is None else 2

    @property
    def grows(self) -> bool:
        named = bool(GROWING_NAME.search(self.name))
        return self.edges is not None and (named if self.rises is None else self.rises)

    def typical(self, count: int) -> Array:
        """`count` values spread evenly through the training distribution, blanks included."""
        if self.edges is None:
            values = np.array([None, None, *(self.levels or ())], dtype=object)
        else:
            values = np.r_[np.nan, np.nan, self.edges]
        places = (np.arange(count) + 0.5) / count * self.counts.sum()
        return np.asarray(values[np.searchsorted(self.counts.cumsum(), places)])

    def column_of(self, values: Array) -> Array | pd.Categorical:
        return values if self.levels is None else pd.Categorical(values)

    def to_state(self) -> State:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def typical_rows(profiles: Sequence[ColumnProfile], count: int) -> pd.DataFrame:
    return pd.DataFrame({each.name: each.column_of(each.typical(count)) for each in profiles})


def profile_columns(train: Dataset, base_rate: float | None) -> list[ColumnProfile]:
    """Weighted to the real churn rate. The weights add up to the number of independent rows."""
    growing, train = growing_columns(train), train.whole()
    weights = class_weights(train.y, base_rate) if base_rate else np.ones(len(train))
    units = np.arange(len(train)) if train.groups is None else pd.factorize(train.groups)[0]
    weights *= weights.sum() / np.square(np.bincount(units, weights)).sum()
    return [
        replace(ColumnProfile.of(cells, weights), rises=growing.get(name))
        for name, cells in train.X.items()
    ]
