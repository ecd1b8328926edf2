"""Each tree puts a category's levels in an order of its own, and then splits it as a number.

Ordering levels by their observed churn rate would make any column of many levels look strong, noise
included. So the order comes from a random draw of the levels' true effects, from their posterior
under a normal random-effects model of the tree's bootstrap sample. Such a draw fits the sample only
as well as the true effects do: a useless column gets a random order, an informative one nearly the
observed order, and a rare or unseen level lands anywhere.
"""

import math
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import lean_kernel, lean_loop, step
from churnflow.learners.forest.binning import BINS, MISSING, Binned
from churnflow.learners.forest.bootstrap import row_of
from churnflow.learners.forest.layout import CodeMatrix
from churnflow.learners.forest.rng import normal

MIN_VARIANCE = 1e-9
"""A floor under variances that are divided by."""

ENOUGH_ROWS = 100
"""A larger sample is thinned to about this many rows for the average level."""

CACHED_ROWS = 256
"""Ranks are written to this many rows at a time, which stay in the cache for all categories."""


class Categories(NamedTuple):
    """A table's categories. Lists of their codes are laid out by `starts`."""

    codes: Ints
    """(features, rows)."""
    starts: Ints
    """As `Bins.level_starts`."""
    ascending: Ints
    """Each category's ranks in ascending order: MISSING, and then from 1 to at most BINS."""


def new_categories(binned: Binned) -> Categories:
    starts = binned.bins.level_starts
    sizes = np.diff(starts)
    firsts, levels = np.repeat(starts[:-1], sizes), np.repeat(sizes - 1, sizes)
    places = np.arange(len(levels)) - firsts
    # A rank must fit in a byte, so with more levels than BINS, neighbours share one.
    ascending = np.ceil(places * np.minimum(levels, BINS) / levels).astype(np.uint8)
    return Categories(binned.codes, starts, ascending)


@step
def rank_levels(
    rng: Array, in_bag: Ints, labels: Ints, categories: Categories, ranks: Ints
) -> None:
    """Give each code of each category its rank in one tree. Missing stays missing."""
    effects = _draw_effects(rng, in_bag, labels, categories.codes, categories.starts)
    for feature in range(len(categories.codes)):
        first, stop = categories.starts[feature], categories.starts[feature + 1]
        if first < stop:
            codes = np.empty(stop - first, np.uint16)
            _argsort(effects[first:stop], codes)
            for place in range(len(codes)):
                ranks[first + codes[place]] = categories.ascending[first + place]


@lean_loop
def _argsort(values: Floats, order: Ints) -> None:
    """Fill `order` as `np.argsort` would, by Shell's sort: numba's takes seconds to compile."""
    for place in range(len(order)):
        order[place] = place
    gap = len(order)
    while gap > 1:
        # The gaps are odd, and end at 1.
        gap = gap // 3 | 1
        for last in range(gap, len(order)):
            moved, place = order[last], last
            while place >= gap and values[order[place - gap]] > values[moved]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = moved


@lean_kernel
def write_ranks(codes: Ints, level_starts: Ints, ranks: Ints, matrix: CodeMatrix) -> None:
    """Put one tree's ranks in the matrix's columns of categories."""
    for start in range(0, codes.shape[1], CACHED_ROWS):
        stop = start + CACHED_ROWS
        for feature in range(len(codes)):
            own_ranks = ranks[level_starts[feature] : level_starts[feature + 1]]
            if len(own_ranks):
                column, rows = matrix.by_column[feature, start:stop], matrix.by_row[start:stop]
                own_codes = codes[feature, start:stop]
                for row in range(len(column)):
                    column[row] = rows[row, feature] = own_ranks[own_codes[row]]


@step
def _draw_effects(
    rng: Array, in_bag: Ints, labels: Ints, codes: Ints, level_starts: Ints
) -> Floats:
    """A random effect for every code of every category, laid out by `level_starts`."""
    outcomes = _random_contrast(rng, in_bag, labels)
    found = np.empty(len(in_bag), np.uint16)
    rows, sums = np.zeros(level_starts[-1]), np.zeros(level_starts[-1])
    for feature in range(len(codes)):
        first, stop = level_starts[feature], level_starts[feature + 1]
        if first < stop:
            own_rows, own_sums = rows[first:stop], sums[first:stop]
            stride = max(len(in_bag) // (ENOUGH_ROWS * len(own_rows)), 1)
            sample, own_outcomes = in_bag[::stride], outcomes[::stride]
            # Two loops, as one that both reads and writes scattered cells stalls at each miss.
            for position in range(len(sample)):
                found[position] = codes[feature, row_of(sample[position])]
            for position in range(len(sample)):
                code, outcome = found[position], own_outcomes[position]
                own_rows[code] += 1
                own_sums[code] += outcome
            _sums_to_effects(rng, own_rows, own_sums, len(sample))
    return sums


@step
def _random_contrast(rng: Array, in_bag: Ints, labels: Ints) -> Floats:
    """Each entry's outcome: a random number for its class, scaled to mean 0 and variance 1.

    With two classes every contrast is the same but for its sign. With more, each tree orders
    the levels by another mix of the classes.
    """
    contrast = np.zeros(labels[-1] + 1)
    for label in range(len(contrast)):
        contrast[label] = normal(rng)
    outcomes = np.zeros(len(in_bag))
    total = squares = 0.0
    for position in range(len(in_bag)):
        outcomes[position] = outcome = contrast[labels[row_of(in_bag[position])]]
        total += outcome
        squares += outcome**2
    mean = total / len(in_bag)
    scale = 1 / math.sqrt(max(squares / len(in_bag) - mean**2, MIN_VARIANCE))
    for position in range(len(in_bag)):
        outcomes[position] = (outcomes[position] - mean) * scale
    return outcomes


@lean_loop
def _sums_to_effects(rng: Array, rows: Floats, sums: Floats, total: int) -> None:
    """Replace each level's sum of outcomes by a draw from the posterior of its effect.

    Outcomes have variance 1, and effects a normal prior about 0. With n rows the posterior is then
    normal, with precision n + 1 / prior variance, and mean sum / precision.
    """
    # The prior's variance, by the method of moments: a level's sum ** 2 / n is expected to be 1 + n
    # times that variance.
    excess = 0.0
    for code in range(len(rows)):
        if code != MISSING and rows[code] > 0:
            excess += sums[code] ** 2 / rows[code] - 1
    prior_variance = max(excess / total, MIN_VARIANCE)
    for code in range(len(rows)):
        precision = rows[code] + 1 / prior_variance
        sums[code] = sums[code] / precision + normal(rng) / math.sqrt(precision)
    # Missing sorts first, and so keeps the rank 0.
    sums[MISSING] = -np.inf
