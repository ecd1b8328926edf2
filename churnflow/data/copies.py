"""Rows that are one customer's though no id says so.

A model can learn a customer's label by heart, and would then be tested on another of their rows.
Equal rows may also be different people. What tells the two apart is that copies share their label.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.hashing import hash_rows
from churnflow.data.keys import RowKeys, components
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable

FEWEST_PAIRS = 20
"""How many pairs must share an uncommon label. Fewer may do so by chance."""

LEAST_SHARE = 0.05
"""Their least share of the rows with such a label. Fewer copies hardly raise a figure."""

EQUAL_AGREEMENT, NEAR_AGREEMENT = 0.3, 0.85
"""How often pairs must share their label, from 0 for chance to 1 for always."""

MOST_COPIES, MOST_SHARE = 100, 0.02
"""A larger set of rows is a kind of customer, whose rate a model may rightly learn."""

MOST_COLUMNS, SCREENED_ROWS = 30, 20_000
SORTS, COARSE_BINS = 10, 12


def with_copies(keys: RowKeys, raw: RawTable, X: pd.DataFrame, y: Ints) -> RowKeys:
    """Make a group of each row and its copies, where no id or group says who is who."""
    if keys.hashes is not None or not X.shape[1] or len(np.unique(y)) < 2:
        return keys
    finder = _Finder(y)
    # Copies show as equal rows, as rows that share an unnamed key, or as rows that nearly agree.
    equal = finder.equal(pd.factorize(hash_rows(X))[0], EQUAL_AGREEMENT)
    keyed = max((finder.by_key(RawColumn(raw, name)) for name in raw.cells), key=finder.evidence)
    sets: Ints = np.arange(len(y))
    for pairs in (equal, keyed, finder.near(X)):
        sets = _joined(sets, pairs)
    return replace(keys, groups=sets) if sets.max() + 1 < len(y) else keys


def _joined(sets: Ints, pairs: Ints) -> Ints:
    """Join the sets that a pair links, unless that would make too large a one."""
    joined = components(sets[pairs[0]], sets[pairs[1]], len(sets))[sets]
    # The old sets are made negative, so that they cannot be taken for joined ones.
    return np.asarray(pd.factorize(np.where(_in_small_set(joined), joined, -1 - sets))[0])


def _in_small_set(codes: Ints) -> Mask:
    return np.asarray(np.bincount(codes)[codes] <= min(MOST_COPIES, MOST_SHARE * len(codes)))


class _Finder:
    """Finds pairs of rows, as two rows of positions."""

    NONE = np.zeros((2, 0), np.int64)

    def __init__(self, y: Ints, least_share: float = LEAST_SHARE) -> None:
        self.y, self.random = y, np.random.default_rng(0)
        # Ties are broken at random, as a file may be sorted by its label.
        self.shuffled = self.random.permutation(len(y))
        self.commonest = np.bincount(y).argmax()
        self.uncommon = y != self.commonest
        self.fewest = max(FEWEST_PAIRS, least_share * self.uncommon.sum())

    def evidence(self, pairs: Ints) -> float:
        """Measure how much more often some pairs share their label than copies must."""
        return float(self._surplus(pairs, NEAR_AGREEMENT, self.y).sum())

    def equal(self, codes: Ints, agreement: float) -> Ints:
        """Pair the rows that have one code, if such pairs share their label often enough."""
        pairs = self._neighbours(codes)
        pairs = pairs[:, (codes[pairs[0]] == codes[pairs[1]]) & _in_small_set(codes)[pairs[0]]]
        # Rare values often go with churn, so chance is that among these rows.
        surplus = self._surplus(pairs, agreement, self.y[pairs[0]])
        return pairs if surplus.sum() > 0 and (surplus > 0).sum() >= self.fewest else self.NONE

    def by_key(self, cells: RawColumn) -> Ints:
        """A column of many values that each go with one label, of any class, is a customer's."""
        if not len(self.y) / MOST_COPIES < len(cells.counts) < len(self.y):
            return self.NONE
        return self.equal(cells.codes, NEAR_AGREEMENT)

    def near(self, X: pd.DataFrame) -> Ints:
        """Return the most alike pairs, down to where they cease to share their label."""
        if len(X) > SCREENED_ROWS:
            # The rarer classes are kept, as the evidence is in their pairs.
            turn = pd.Series(self.y[self.shuffled]).groupby(self.y[self.shuffled]).cumcount()
            rows = self.shuffled[np.argsort(turn.to_numpy(), kind="stable")[:SCREENED_ROWS]]
            if not _Finder(self.y[rows], least_share=0).near(X.take(rows)).size:
                return self.NONE
        varied = X.nunique().sort_index().nlargest(MOST_COLUMNS).index
        columns = [_Ranks(X[name]) for name in varied]
        found = np.sort(np.hstack([self._neighbours(key) for key in self._keys(columns)]), axis=0)
        # Each pair becomes one number, so that those which several orders found count once.
        pairs = np.array(np.divmod(pd.unique(found[0] * len(X) + found[1]), len(X)))
        likeness = np.sum([column.likeness(pairs) for column in columns], axis=0)
        pairs = pairs[:, np.argsort(-likeness, kind="stable")]
        surplus = self._surplus(pairs, NEAR_AGREEMENT, self.y)
        count = surplus.cumsum().argmax() + 1
        return pairs[:, :count] if (surplus[:count] > 0).sum() >= self.fewest else self.NONE

    def _keys(self, columns: list["_Ranks"]) -> Iterator[Floats]:
        """Yield orders that put copies side by side: by a few exact values, or many rough."""
        for bins in [len(self.y), COARSE_BINS] * SORTS:
            # The key's digits are the bins of random columns, as many as a float holds exactly.
            key, room = np.zeros(len(self.y)), 2.0**52
            for place in self.random.permutation(len(columns)):
                room /= bins + 1
                if room < 1:
                    break
                key = key * (bins + 1) + np.floor(columns[place].low * bins + self.random.random())
            yield key

    def _neighbours(self, key: Floats | Ints) -> Ints:
        """Pair each row with the next one in the key's order, which avoids trying all pairs."""
        order = self.shuffled[np.argsort(key[self.shuffled], kind="stable")]
        return np.array([order[:-1], order[1:]])

    def _surplus(self, pairs: Ints, agreement: float, labels: Ints) -> Floats:
        """Return each pair's agreement over what is needed, where chance draws from `labels`.

        A pair of the commonest class says nothing.
        """
        both = np.square(np.bincount(labels, minlength=self.commonest + 1) / max(len(labels), 1))
        chance = (both.sum() - both[self.commonest]) / max(1 - both[self.commonest], 1e-9)
        needed = chance + agreement * (1 - chance)
        agree = self.y[pairs[0]] == self.y[pairs[1]]
        return np.where(self.uncommon[pairs].any(axis=0), agree - needed, 0)


class _Ranks:
    """Each row's value as the stretch of the column's distribution that it fills."""

    def __init__(self, cells: pd.Series) -> None:
        self.ordered = not isinstance(cells.dtype, pd.CategoricalDtype)
        codes = pd.factorize(cells, sort=self.ordered, use_na_sentinel=False)[0]
        shares = np.bincount(codes) / len(codes)
        self.high = shares.cumsum()[codes]
        self.low = self.high - shares[codes]

    def likeness(self, pairs: Ints) -> Floats:
        """Return minus the log of the share of rows that lie as close as a pair's two do."""
        low, high = self.low[pairs], self.high[pairs]
        span = high.max(axis=0) - low.min(axis=0)
        return np.asarray(-np.log(np.where(self.ordered | (low[0] == low[1]), span, 1)))
