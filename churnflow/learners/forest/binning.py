"""Tables as small whole numbers, which is all that trees need to know of them.

Code 0 is a missing cell. A number's code is its bin, from 1 to 255. A category's code is 1 for
a level that the training rows did not have, and from 2 on for those that they had. A category of
one or two levels has only one way to be split, so it is binned as a number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from churnflow.arrays import Array, Floats, Ints, State, read_only
from churnflow.errors import InputError
from churnflow.kernels import lean_kernel
from churnflow.learners.base import TableEstimator, columns_of
from churnflow.learners.blurring import cuts_between
from churnflow.learners.distinct import Distinct
from churnflow.learners.intervals import BLOCK, search_edges
from churnflow.learners.levels import UNSEEN

MISSING = 0
BINS = 255
CODES = BINS + 1
MAX_LEVELS = 2**16 - 2
"""Levels past this many share the code of unseen ones."""


@dataclass(frozen=True, eq=False)
class Bins:
    """How each column is coded."""

    table: State
    """The columns' names and levels."""
    edges: Floats
    """(features, BINS): the largest value of each bin. The last bin and unused ones have inf."""

    @cached_property
    def level_counts(self) -> Ints:
        """Each column's number of levels, 0 for a number."""
        return np.array([len(levels or ()) for levels in self.table["levels"]], dtype=np.int64)

    @cached_property
    def level_starts(self) -> Ints:
        """Where each column begins in a list of all codes of categories with over two levels."""
        counts = self.level_counts
        # Two more codes than levels: one for missing cells and one for unseen levels.
        sizes = np.where(counts > 2, np.minimum(counts, MAX_LEVELS) + 2, 0)
        return np.concatenate([[0], np.cumsum(sizes)])

    def encode(self, matrix: Floats) -> "Binned":
        """Code a matrix that a TableEstimator has read."""
        return self.encode_columns(list(map(Distinct, columns_of(matrix))))

    def encode_columns(self, columns: Sequence[Distinct]) -> "Binned":
        """Code the table that has these columns."""
        codes, edges = np.empty((len(columns), len(columns[0])), np.uint16), read_only(self.edges)
        for feature, column in enumerate(columns):
            found = np.empty(len(column.values), np.uint16)
            _encode(read_only(column.values), edges[feature], self.level_counts[feature], found)
            column.spread(found, codes[feature])
        return Binned(self, codes)

    @cached_property
    def key(self) -> tuple[str, bytes]:
        """A value that is equal for bins that code alike."""
        return repr(self.table), self.edges.tobytes()


@dataclass(frozen=True, eq=False)
class Binned:
    """A table that a Binner has coded. A forest takes it in place of the table itself."""

    bins: Bins
    codes: Ints
    """(features, rows) of uint16, since a category may have more than 255 levels."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.codes)

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, rows: Any, axis: int = 0) -> "Binned":
        """The rows at these positions, as `DataFrame.take` gives them to a sampler."""
        if axis != 0:
            raise InputError(f"A binned table gives rows only: axis must be 0, not {axis!r}.")
        return Binned(self.bins, self.codes.take(rows, axis=1))


class Binner(TransformerMixin, TableEstimator):
    """Bins a table once, for any number of forests on any of its rows. It never sees labels.

    >>> Binner().fit_transform([[0.5], [np.nan], [7.0], [0.5]]).codes.tolist()
    [[1, 0, 2, 1]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self.bins_ = learn_bins(self._learn_table(X), self._table_state())
        return self

    def transform(self, X: Any) -> Binned:
        matrix = self._read_table(X)
        return self.bins_.encode(matrix)


def learn_bins(matrix: Floats, table: State) -> Bins:
    """The bins of a training table. `table` describes its columns, as in `Bins`."""
    edges = np.full((matrix.shape[1], BINS), np.inf)
    for feature, levels in enumerate(table["levels"]):
        if len(levels or ()) <= 2:
            found = _edges_of(matrix[:, feature])
            edges[feature, : len(found)] = found
    return Bins(table, edges)


def _edges_of(column: Floats) -> Floats:
    """Edges between neighbouring values: between all of them, if they are few enough."""
    values, counts = np.unique(column[~np.isnan(column)].astype(float), return_counts=True)
    last = np.arange(len(values) - 1) if len(values) <= BINS else _ends_of_even_bins(counts)
    return cuts_between(values[last], values[last + 1])


def _ends_of_even_bins(counts: Ints) -> Ints:
    """The last value of each bin but the highest, for bins of about equally many rows.

    A frequent value, such as the zero of an amount, counts as one bin's worth of rows however
    many it has. That leaves all the other bins to the other values.
    """
    # If the k most frequent values take a bin each, the others' rows share BINS - k bins. The right
    # k is the one that leaves the fewest rows to a bin.
    largest = np.sort(counts)[::-1][:BINS]
    rest = counts.sum() - (np.cumsum(largest) - largest)
    capacity = (rest / (BINS - np.arange(BINS))).min()
    shares = np.minimum(counts / capacity, 1)
    # Laid end to end, each value goes to the bin in which its middle lies.
    return np.flatnonzero(np.diff(np.floor(np.cumsum(shares) - shares / 2)))


@lean_kernel
def _encode(column: Floats, edges: Floats, levels: int, codes: Array) -> None:
    """Fill `codes`, a block of rows at a time so that the search stays in the cache."""
    for first in range(0, len(column), BLOCK):
        values, found = column[first : first + BLOCK], codes[first:]
        search_edges(values, edges, found)
        for row in range(len(values)):
            value = values[row]
            if np.isnan(value) or (0 < levels <= 2 and value == UNSEEN):
                found[row] = MISSING
            elif levels > 2:
                # UNSEEN is -1, and so becomes 1.
                found[row] = value + 2 if value < MAX_LEVELS else 1
