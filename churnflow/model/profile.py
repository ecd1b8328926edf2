"""What each feature looked like in training. Drift is judged against it, and reasons use it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, State

QUANTILES = 20

BLANK, NOVEL, KNOWN = 0, 1, slice(2, None)
"""The layout of a tally: blanks, values unlike any in training, then one count a bin or level."""


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A number has `edges`, from its least to its greatest value. A category has `levels`."""

    name: str
    edges: Floats | None
    levels: list[str] | None
    counts: Ints
    """The tally of the training rows."""

    @classmethod
    def of(cls, cells: pd.Series) -> Self:
        name, present = str(cells.name), cells.dropna()
        edges, levels = None, None
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels = [str(level) for level, count in present.value_counts().items() if count]
        else:
            shares = np.linspace(0, 1, QUANTILES + 1)
            edges = np.unique(np.quantile(present if len(present) else [0], shares, method="lower"))
        uncounted = cls(name, edges, levels, np.zeros(0, int))
        return cls(name, edges, levels, uncounted.tally(cells))

    def tally(self, cells: pd.Series) -> Ints:
        present = cells.dropna()
        if self.edges is None:
            bins, size = pd.Index(self.levels).get_indexer(present), len(self.levels or ())
        else:
            values, size = present.to_numpy(), len(self.edges)
            inside = (values >= self.edges[0]) & (values <= self.edges[-1])
            bins = np.where(inside, np.searchsorted(self.edges, values), -1)
        return np.append(len(cells) - len(present), np.bincount(bins + 1, minlength=size + 1))

    @property
    def expected_novelties(self) -> int:
        """How many training rows would have been novel, had each come last (Good and Turing)."""
        return int((self.counts[KNOWN] == 1).sum()) if self.edges is None else 2

    def typical(self, count: int) -> Array:
        """`count` values spread evenly through the training distribution, blanks included."""
        if self.edges is None:
            values = np.array([None, None, *(self.levels or ())], dtype=object)
        else:
            values = np.r_[np.nan, np.nan, self.edges]
        places = (np.arange(count) + 0.5) / count * self.counts.sum()
        return np.asarray(values[np.searchsorted(self.counts.cumsum(), places)])

    def to_state(self) -> State:
        return dict(vars(self))
