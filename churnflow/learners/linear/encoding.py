"""From a raw table to a logit's design: imputing, flagging, pooling and standardising."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import count
from typing import Self

import numpy as np

from churnflow.arrays import Floats, Ints, State, read_only
from churnflow.learners.base import columns_of
from churnflow.learners.blurring import blurred
from churnflow.learners.checks import check_stored, stored_positions
from churnflow.learners.distinct import Distinct
from churnflow.learners.linear.design import TILE, Design, write
from churnflow.learners.linear.terms import write_ranks, write_standardised

RARE_ROWS = 20
RARE_SHARE = 0.01
"""A level is pooled if it has fewer rows than both of these."""

MAX_LEVELS = 500
PERCENTILES = np.linspace(0, 1, 101)
MAX_Z_SCORE = 1e9
"""In standard deviations. It keeps absurd values at prediction within float32."""

LARGEST = 1e290
"""Some systems write the largest float for "unknown", and a sum of those would overflow."""

NUMBER_KEYS = "low", "high", "mean", "scale", "knots", "knot_ranks", "flagged"
LEVEL_KEYS = "level_terms", "missing_term"
"""A stored model's keys for the fields of `NumberTerms` and `LevelTerms`, in the fields' order."""


@dataclass(frozen=True)
class NumberTerms:
    """A numeric column's terms: its standardised value, then its rank and its flag if it has them.

    A missing cell takes the mean, which is zero once standardised.
    """

    low: float
    high: float
    mean: float
    scale: float
    knots: list[float]  # values, whose standardised ranks are `knot_ranks`
    knot_ranks: list[float]
    flagged: bool

    @classmethod
    def learn(cls, column: Floats, weights: Floats | None, *, clip: bool, ranks: bool) -> Self:
        column, known = column.clip(-LARGEST, LARGEST), ~np.isnan(column)
        flagged = bool(known.any() and not known.all())
        if not known.all():
            column, weights = column[known], None if weights is None else weights[known]
        if len(column) == 0 or column.min() == column.max():
            return cls(0.0, 0.0, 0.0, 1.0, [], [], flagged)
        # They are stored, and each would be some customer's exact figure.
        percentiles = blurred(_percentiles(column, weights))
        low, high = _fences(percentiles) if clip else (-LARGEST, LARGEST)
        mean, scale = _moments(column.clip(low, high), weights)
        low, high = max(low, mean - MAX_Z_SCORE * scale), min(high, mean + MAX_Z_SCORE * scale)
        knots, knot_ranks = _rank_knots(percentiles) if ranks else ([], [])
        return cls(low, high, mean, scale, knots, knot_ranks, flagged)

    @property
    def count(self) -> int:
        return 1 + bool(self.knots) + self.flagged

    def write(self, column: Floats, tiles: Floats, slots: Iterator[int]) -> None:
        """Each term takes the next of a design's `slots`."""
        column = read_only(column)
        write_standardised(tiles, next(slots), column, self.low, self.high, self.mean, self.scale)
        if self.knots:
            write_ranks(tiles, next(slots), column, self.knots, self.knot_ranks)
        if self.flagged:
            write(tiles, next(slots), np.isnan(column))

    def scores(self, column: Floats, coefficients: Floats) -> Floats:
        """The sums of the terms times their `coefficients`, as (classes but the first, values)."""
        tiles = np.zeros((-(-len(column) // TILE), self.count, TILE), np.float32)
        self.write(column, tiles, count())
        sums = np.asarray(sum(map(np.multiply.outer, coefficients, tiles.swapaxes(0, 1))))
        return sums.reshape(len(sums), -1)[:, : len(column)]


@dataclass(frozen=True)
class LevelTerms:
    """A categorical column's terms: first the pool of rare and unseen levels, then one a level."""

    level_terms: list[int]
    missing_term: int

    @classmethod
    def learn(cls, column: Floats, weights: Floats | None, n_levels: int) -> Self:
        # Missing counts as one more level, the last.
        sizes = np.bincount(np.nan_to_num(column, nan=n_levels).astype(int), weights, n_levels + 1)
        common = sizes >= min(RARE_ROWS, RARE_SHARE * sizes.sum())
        common[np.argsort(-sizes, kind="stable")[MAX_LEVELS:]] = False
        # Common levels are numbered from 1, and the others go to the pool, which is 0.
        *level_terms, missing_term = (common.cumsum() * common).tolist()
        return cls(level_terms, missing_term)

    @property
    def count(self) -> int:
        return 1 + max([self.missing_term, *self.level_terms])

    def codes(self, column: Floats) -> Ints:
        terms = np.array([*self.level_terms, self.missing_term, 0])  # UNSEEN picks the last
        return terms.take(np.where(np.isnan(column), len(self.level_terms), column).astype(int))

    def scores(self, column: Floats, coefficients: Floats) -> Floats:
        """Each level's `coefficients`, as (classes but the first, values)."""
        return coefficients.T.take(self.codes(column), axis=1)


@dataclass(frozen=True)
class LogitEncoding:
    """The terms of every column of a table."""

    numbers: dict[int, NumberTerms]
    categories: dict[int, LevelTerms]

    @classmethod
    def learn(
        cls,
        table: Floats,
        levels: list[list[str] | None],
        weights: Floats | None = None,
        *,
        clip: bool = True,
        ranks: bool = False,
    ) -> Self:
        """Learn from the training rows, whose `weights` must be positive."""
        encoding = cls({}, {})
        for feature, (column, names) in enumerate(zip(columns_of(table), levels, strict=True)):
            if names is None:
                terms = NumberTerms.learn(column, weights, clip=clip, ranks=ranks)
                encoding.numbers[feature] = terms
            else:
                encoding.categories[feature] = LevelTerms.learn(column, weights, len(names))
        return encoding

    def layout(self, n_rows: int = 0) -> Design:
        """A design with these terms and no values yet."""
        return Design.blank(
            n_rows,
            [feature for feature, terms in self.numbers.items() for _ in range(terms.count)],
            list(self.categories),
            [terms.count for terms in self.categories.values()],
        )

    def design(self, table: Floats) -> Design:
        design = self.layout(len(table))
        number_slots, code_slots = count(1), count()
        for feature, column in enumerate(columns_of(table)):
            if feature in self.categories:
                write(design.codes, next(code_slots), self.categories[feature].codes(column))
            else:
                self.numbers[feature].write(column, design.numbers, number_slots)
        return design

    def scores(self, columns: Sequence[Distinct], coefficients: Floats) -> Floats:
        """Each class's sum of terms, as (classes, rows). The first class's is zero.

        They are those of the table's `design`, which for one model is not worth making.
        """
        scores = np.zeros((coefficients.shape[1] + 1, len(columns[0])))
        scores[1:] = coefficients[0, :, None]
        first = 1
        for kind in self.numbers, self.categories:
            for feature, terms in kind.items():
                column, own = columns[feature], coefficients[first : first + terms.count]
                for part, sums in zip(terms.scores(column.values, own), scores[1:], strict=True):
                    column.add(part, sums)
                first += terms.count
        return scores

    def in_original_units(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The intercepts, and the slopes as (classes but the first, terms but the intercept)."""
        intercepts, slopes = coefficients[0].copy(), coefficients[1:].T.copy()
        position = 0
        for terms in self.numbers.values():
            slopes[:, position] /= terms.scale
            intercepts -= slopes[:, position] * terms.mean
            position += terms.count
        return intercepts, slopes

    def to_state(self) -> State:
        columns = {
            feature: dict(zip(keys, astuple(terms), strict=True))
            for keys, kind in ((NUMBER_KEYS, self.numbers), (LEVEL_KEYS, self.categories))
            for feature, terms in kind.items()
        }
        return {"columns": [columns[feature] for feature in sorted(columns)]}

    @classmethod
    def from_state(cls, state: State, levels: list[list[str] | None]) -> Self:
        encoding = cls({}, {})
        for feature, (column, names) in enumerate(zip(state["columns"], levels, strict=True)):
            if names is None:
                own = NumberTerms(*(column[key] for key in NUMBER_KEYS))
                fits = len(own.knots) == len(own.knot_ranks) <= len(PERCENTILES)
                check_stored(fits and len(own.knots) != 1, "a column has lost ranks")
                encoding.numbers[feature] = own
                continue
            terms = encoding.categories[feature] = LevelTerms(*(column[key] for key in LEVEL_KEYS))
            check_stored(len(terms.level_terms) == len(names), "a column has lost levels")
            stored_positions([*terms.level_terms, terms.missing_term], len(names) + 2)
        return encoding


def _percentiles(values: Floats, weights: Floats | None) -> Floats:
    """Percentiles 0 to 100, each one of the values; a weight counts as so many repeats."""
    if weights is None:
        ordered, passed = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered, passed = values[order], weights[order].cumsum()
    return np.asarray(ordered[np.searchsorted(passed, PERCENTILES * passed[-1])])


def _fences(percentiles: Floats) -> tuple[float, float]:
    """The limits for clipping: the span of [P1, P99] beyond each end, or 7 normal deviations."""
    first, last = float(percentiles[1]), float(percentiles[99])
    return (2 * first - last, 2 * last - first) if first < last else (-LARGEST, LARGEST)


def _moments(values: Floats, weights: Floats | None) -> tuple[float, float]:
    """The mean and the standard deviation, without squaring a huge or a tiny number."""
    mean = float(np.average(values, weights=weights))
    reach = float(max(values.max() - mean, mean - values.min()))
    return mean, reach * float(np.average(((values - mean) / reach) ** 2, weights=weights)) ** 0.5


def _rank_knots(percentiles: Floats) -> tuple[list[float], list[float]]:
    """Distinct percentiles and their standardised midranks; none if ranks would add nothing."""
    knots, counts = np.unique(percentiles, return_counts=True)
    if len(knots) < 3:
        return [], []
    midranks = counts.cumsum() - counts / 2
    mean, scale = _moments(midranks, counts.astype(float))
    return knots.tolist(), ((midranks - mean) / scale).tolist()
