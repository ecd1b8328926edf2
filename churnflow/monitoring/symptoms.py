"""Changes of a column that a fault in the export explains, and a change of customers does not.

Customers drift, and a file may hold one segment of them. Neither takes a column far beyond its
range, keeps its shape at another scale, or replaces its levels.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Ints
from churnflow.model.profile import BLANK, KNOWN, NOVEL, ColumnProfile
from churnflow.schema.classes import CHURNS
from churnflow.schema.levels import level_key

LEAST_SHARE = 0.05
"""The share of the rows that must have far-out values, or new levels."""

LEAST_BLANKS, NEARLY_ALL = 0.2, 0.9
"""A column has gone blank if it lost a value in so many of all rows, or of those that had one."""

LEAST_FACTOR = 2.5
"""A smaller change of scale may be a rise in prices."""

RARE_SHARE = 0.15
"""A file that lacks more of a column's customers than this is taken for a segment."""

SMALL_DISTANCE, SEGMENT_DISTANCE, LARGE_DISTANCE = 0.1, 0.15, 0.3
"""Between distributions: below the first they agree, and above the last they are clearly unlike."""

SEGMENT_GROWTH = 3
"""How many times as many customers a segment may have as it had in training."""

CONTINUOUS_EDGES = 10
"""A column with so many different quantiles is a measurement, and not a small count."""


@dataclass(frozen=True, eq=False)
class Observed:
    """A column of the file to score, beside its training profile."""

    profile: ColumnProfile
    histogram: Ints
    """It counts every row of the file."""
    cells: pd.Series
    """These are a sample of the file's rows."""
    drawn: pd.Series
    """As many values as `cells`, drawn from the training distribution."""

    @cached_property
    def distance(self) -> float:
        return distance(self.profile, self.cells)

    @cached_property
    def absent(self) -> float:
        """The share of the training rows whose bin or level no row has now."""
        counts = self.profile.counts[KNOWN]
        return float(counts[self.histogram[KNOWN] == 0].sum() / max(counts.sum(), 1e-9))

    def share(self, place: int) -> float:
        return float(self.histogram[place] / self.histogram.sum())

    @property
    def noise(self) -> float:
        """How far from training's distribution a file of this size may lie by chance."""
        return float(1 / np.sqrt(self.histogram.sum()))

    def redrawn(self, rows: pd.Series) -> pd.Series:
        """The sample, with values from training in the marked rows."""
        return self.cells.astype(self.drawn.dtype).mask(rows, self.drawn)


@dataclass(frozen=True, eq=False)
class Symptom:
    """A sign that a column is broken."""

    text: str
    """What the column seems to have done."""
    repaired: pd.Series
    """The sample as it might be without the fault."""
    precedent: float = 0.0
    """The share of training's customers who looked like this, and so could be a segment."""


def symptoms(
    columns: Sequence[Observed], moved: Collection[str], size: float
) -> dict[str, Symptom]:
    """The most telling symptom of each column that has `moved` and seems broken.

    `size` is the file's number of customers, as a multiple of training's.
    """
    changed = [column for column in columns if column.profile.name in moved]
    found = {}
    for column in changed:
        symptom = next(_symptoms(column, columns, whole_base=size >= 1), None)
        if symptom:
            found[column.profile.name] = symptom

    # Other customers differ in other columns too, and a fault leaves those as they were.
    others = [column for column in changed if column.profile.name not in found]
    others_differ = any(column.distance > SEGMENT_DISTANCE for column in others)
    by_level = any(column.profile.levels and column.absent > LARGE_DISTANCE for column in others)

    def is_segment(symptom: Symptom) -> bool:
        small_enough = size < min(1, SEGMENT_GROWTH * symptom.precedent)
        return symptom.precedent > 0 and (by_level or (others_differ and small_enough))

    return {name: symptom for name, symptom in found.items() if not is_segment(symptom)}


def distance(profile: ColumnProfile, cells: pd.Series) -> float:
    """How far cells are from training: Kolmogorov-Smirnov's distance, or total variation."""
    now, then = profile.histogram(cells)[NOVEL:], profile.counts[NOVEL:]
    if not now.any() or not then.any():
        return 0.0
    gaps = now / now.sum() - then / then.sum()
    if profile.levels is not None:
        return float(np.abs(gaps).sum() / 2)
    return float(max(gaps[0], np.abs(gaps[1:].cumsum()).max()))


def _fits(column: Observed, cells: pd.Series) -> bool:
    """Whether these cells have the distribution that the column had in training."""
    return bool(cells.count() and distance(column.profile, cells) < SMALL_DISTANCE + column.noise)


def _symptoms(column: Observed, others: Sequence[Observed], whole_base: bool) -> Iterator[Symptom]:
    """All of a column's symptoms, the most telling first."""
    for other in others:
        if other is not column and _are_swapped(column, other):
            yield Symptom(f"seems swapped with {other.profile.name!r}", column.drawn)
    then, now = column.profile.counts[BLANK] / column.profile.counts.sum(), column.share(BLANK)
    if now - then > min(LEAST_BLANKS, NEARLY_ALL * (1 - then)):
        repaired = column.redrawn(column.cells.isna())
        yield Symptom("has gone blank", repaired, precedent=then)
    if not column.cells.count():
        return
    edges = column.profile.edges
    if edges is not None:
        yield from _of_numbers(column, edges, whole_base)
    if edges is None or edges.tolist() == [0, 1]:
        yield from _of_levels(column, whole_base)


def _are_swapped(one: Observed, other: Observed) -> bool:
    is_same_kind = (one.profile.levels is None) == (other.profile.levels is None)
    both_moved = one.distance > LARGE_DISTANCE and other.distance > LARGE_DISTANCE
    return is_same_kind and both_moved and _fits(one, other.cells) and _fits(other, one.cells)


def _of_numbers(column: Observed, edges: Array, whole_base: bool) -> Iterator[Symptom]:
    profile, cells = column.profile, column.cells
    values, low, high = cells.dropna(), edges[0], edges[-1]
    has_become_constant = values.nunique() == 1 and len(edges) > 1
    if has_become_constant and (column.absent <= RARE_SHARE or not values.any()):
        # Those who lack some common service have a 0 for it.
        zero_is_a_segment = len(edges) == 2 and column.absent > RARE_SHARE
        if whole_base or not zero_is_a_segment:
            yield Symptom("has only one value left", column.drawn, 1 - column.absent)
        return

    factor = _factor(profile, edges, values)
    # The low end of a column can have its shape, as a part of an even spread does.
    is_low_end = factor < 1 and not whole_base and (factor > 0.1 or _are_whole(values, edges))
    is_large = factor > 0 and not 1 / LEAST_FACTOR < factor < LEAST_FACTOR
    if is_large and not is_low_end and _fits(column, (cells / factor).round(9)):
        text = f"seems to be in another unit, at {factor:.2g} times its size"
        yield Symptom(text, cells / factor)

    # Customers may outgrow the range by its own width, and a tenure by several times that.
    width = high - low
    top = high + (4 * width if profile.grows else max(width, abs(high)))
    bottom = min(low / 2, low - width / 10) if low > 0 else low - max(width, abs(low))
    far = (cells > top) | (cells < bottom)
    # A column that is mostly 0 can show another unit only in its few other rows.
    if far.mean() >= min(LEAST_SHARE, (cells.fillna(0) != 0).mean() / 4) and far.any():
        yield Symptom("has values far beyond its range, as in another unit", column.redrawn(far))
    if len(edges) >= CONTINUOUS_EDGES and column.share(NOVEL) > 0.5:
        yield Symptom("has mostly left its range", column.drawn)


def _factor(profile: ColumnProfile, edges: Array, values: pd.Series) -> float:
    """How many times larger the values are, at that quartile of the nonzero ones furthest out."""
    shares = profile.counts[KNOWN] / max(profile.counts[KNOWN].sum(), 1e-9)
    nonzero = np.cumsum(shares * (edges != 0))
    if not nonzero[-1]:
        return 1.0
    quartiles = np.searchsorted(nonzero, np.array([0.25, 0.75]) * nonzero[-1])
    # The last edge is the greatest value, which may be an outlier.
    quartiles = np.minimum(quartiles, len(edges) - 1 - (len(edges) > 2))
    place = quartiles[np.abs(edges[quartiles]).argmax()]
    if not edges[place]:
        return 1.0
    # Step a little into the edge's bin, so that a run of equal values is not missed by one row.
    share = shares[: place + 1].sum() - min(shares[place] / 2, 0.01)
    return float(values.quantile(share, interpolation="lower") / edges[place])


def _are_whole(values: pd.Series, edges: Array) -> bool:
    return not ((values % 1).any() or (edges % 1).any())


def _of_levels(column: Observed, whole_base: bool) -> Iterator[Symptom]:
    """The symptoms of a category. A flag of 0 and 1 counts as one with two levels."""
    profile, cells = column.profile, column.cells
    is_category = profile.levels is not None
    new = column.share(NOVEL) - profile.expected_novelties / profile.counts.sum()
    # A new plan takes its place beside the old ones. A renamed one takes theirs.
    if new >= LEAST_SHARE and (column.absent >= LEAST_SHARE or new > 0.5):
        unknown = cells.notna() & ~cells.isin(profile.levels or (0, 1))
        yield Symptom("seems to have been recoded", column.redrawn(unknown))

    now, then = (np.sort(each[KNOWN]) / each.sum() for each in (column.histogram, profile.counts))
    has_same_shares = np.abs(now - then).sum() / 2 < 0.02 + column.noise
    if has_same_shares and column.distance > LARGE_DISTANCE and not column.absent:
        yield Symptom("seems to have had its values exchanged", column.drawn, 1 - column.distance)

    if is_category and 0 < column.absent <= RARE_SHARE:
        gone = np.array(profile.levels)[column.histogram[KNOWN] == 0]
        repaired = column.redrawn(column.drawn.isin(gone))
        yield Symptom("has lost a level altogether", repaired, 1 - column.absent)
    if is_category and whole_base and _says_only_no(cells):
        yield Symptom("has only one value left", column.drawn, 1 - column.absent)


def _says_only_no(cells: pd.Series) -> bool:
    return {CHURNS.get(level_key(level)) for level in cells.dropna().unique()} == {False}
