"""What each feature looked like in training. Drift is judged against it, and reasons use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats, Ints, State
from churnflow.learners.intervals import interval_codes, interval_counts
from churnflow.schema.levels import RARE
from churnflow.schema.personal import FEWEST_CUSTOMERS

QUANTILES = 20

MOST_ROWS = 30_000
"""The quantiles are of a sample of so many rows. The histogram counts them all."""

GROWING_NAME = re.compile(
    r"(?i)tenure|lifetime|seniority|cumulative|since.?(first|born|birth|join|sign|start|creat)"
    r"|(?<![a-z])(age|dob)(?![a-z])|birth|(member|customer).?since"
    r"|(sign(ed)?.?up|join(ed)?).?(date|day|at|on)?$"
)
"""Columns that grow with time by nature, as tenure does. Their rise is no drift."""

BLANK, NOVEL, KNOWN = 0, 1, slice(2, None)
"""A histogram's layout: blanks, values unlike any in training, then one count a bin or level."""


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A number has `edges`, from nearly its least to nearly its greatest value. Or `levels`."""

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
    def of(
        cls, cells: pd.Series, weights: Floats | None = None, customers: Ints | None = None
    ) -> Self:
        """`customers` has a code a row where a customer has several rows."""
        weights = np.ones(len(cells)) if weights is None else weights
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cls._of_category(cells, weights)
        edges = _edges(cells, customers)
        values = cells.to_numpy()
        within = pd.Series(values.clip(edges[0], edges[-1]), copy=False)
        beyond = weights[(values < edges[0]) | (values > edges[-1])].sum()
        uncounted = cls(str(cells.name), edges, None, np.zeros(0, int))
        novelties = float(beyond + 2 * max(weights.max(), 1))
        return replace(uncounted, counts=uncounted.histogram(within, weights), novelties=novelties)

    @classmethod
    def _of_category(cls, cells: pd.Series, weights: Floats) -> Self:
        """Rare levels count as novel, since a later file's cannot be told from new ones."""
        rows = cells.value_counts().drop(RARE, errors="ignore")
        rows = rows[rows > 0]
        uncounted = cls(str(cells.name), None, list(map(str, rows.index)), np.zeros(0, int))
        counts = uncounted.histogram(cells, weights)
        nearly_rare = counts[KNOWN][rows.to_numpy() <= FEWEST_CUSTOMERS].sum()
        return replace(uncounted, counts=counts, novelties=float(counts[NOVEL] + nearly_rare))

    def histogram(self, cells: pd.Series, weights: Floats | None = None) -> Array:
        """The cells' counts or `weights` in the layout of `counts`."""
        counts: Array
        if self.edges is None:
            categorical, size = cells.array, len(self.levels or ())
            bins = np.append(BLANK, pd.Index(self.levels).get_indexer(categorical.categories) + 2)
            counts = np.bincount(categorical.codes.astype(int) + 1, weights, len(bins))
        else:
            size, cuts = len(self.edges), np.r_[np.nextafter(self.edges[0], -np.inf), self.edges]
            bins = np.array([BLANK, NOVEL, *range(2, size + 2), NOVEL])
            if weights is None:
                counts = interval_counts(cells.to_numpy(), cuts)
            else:
                counts = np.bincount(interval_codes(cells.to_numpy(), cuts), weights, len(bins))
        return np.bincount(bins, counts, size + 2).astype(int if weights is None else float)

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
            values = np.array([None, RARE, *(self.levels or ())], dtype=object)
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


def rounded_to(values: Floats, spacing: Floats, how: np.ufunc = np.rint) -> Floats:
    """Multiples of the largest power of ten that is within `spacing`.

    >>> rounded_to(np.array([61234.5, 0.3372]), np.array([4000, 0.05])).tolist()
    [61000.0, 0.34]
    """
    digits = -np.floor(np.log10(spacing)).clip(-300, 300).astype(int)
    multiples = how(values * 10.0**digits) / 10.0**digits
    return np.array(list(map(round, (multiples + 0.0).tolist(), digits.tolist())))


def nearest_gaps(edges: Floats) -> Floats:
    """From each edge to the nearest other one. A single edge has its own size."""
    gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
    gaps = np.minimum(gaps[:-1], gaps[1:])
    return np.where(np.isfinite(gaps), gaps, np.where(edges, np.abs(edges), 1))


def _edges(cells: pd.Series, customers: Ints | None) -> Floats:
    """Quantiles that are no one customer's figure.

    The few most extreme customers are passed over, and a value that few customers have is rounded.
    """
    present = np.flatnonzero(cells.notna())
    if len(present) > MOST_ROWS:
        present = np.random.default_rng(0).choice(present, MOST_ROWS, replace=False, shuffle=False)
    owners = present if customers is None else customers[present]
    values = pd.Series(cells.to_numpy(float)[present], owners)
    lows = highs = values
    if customers is not None:
        lows, highs = values.groupby(level=0).min(), values.groupby(level=0).max()
    if len(lows) < FEWEST_CUSTOMERS:
        return np.zeros(1)
    ends = lows.nsmallest(FEWEST_CUSTOMERS).max(), highs.nlargest(FEWEST_CUSTOMERS).min()
    quantiles = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="lower")
    edges = np.unique(quantiles.clip(min(ends), max(ends)))
    shared = [
        len(pd.unique(owners[values.to_numpy() == edge])) >= FEWEST_CUSTOMERS for edge in edges
    ]
    return np.unique(np.where(shared, edges, rounded_to(edges, nearest_gaps(edges))))


def typical_rows(profiles: Sequence[ColumnProfile], count: int) -> pd.DataFrame:
    return pd.DataFrame({each.name: each.column_of(each.typical(count)) for each in profiles})
