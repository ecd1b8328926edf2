"""Each tree puts a category's levels in an order of its own, and then splits it as a number.

Ordering levels by their observed churn rate would make any column of many levels look strong,
noise included. So the order comes from a random draw of the levels' true effects, from their
posterior under a normal random-effects model of the tree's bag. Such a draw fits the bag only as
well as the true effects do: a useless column gets a random order, a telling one nearly the
observed order, and a rare or unseen level lands anywhere.
"""

import math

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.kernels import kernel, lean_kernel
from churnflow.learners.forest.bag import row_of
from churnflow.learners.forest.binning import BINS, MISSING, Binned
from churnflow.learners.forest.chance import normal
from churnflow.learners.forest.grid import Grid

LEAST_SIGNAL = 1e-9

ENOUGH_ROWS = 100
"""A larger bag is thinned to about this many rows for the average level."""


class Ranker:
    """Ranks the levels of a table's categories, anew for each tree."""

    def __init__(self, binned: Binned, labels: Ints) -> None:
        self.codes, self.labels, self.starts = binned.codes, labels, binned.bins.level_starts
        sizes = np.diff(self.starts)
        self.firsts, levels = np.repeat(self.starts[:-1], sizes), np.repeat(sizes - 1, sizes)
        places = np.arange(len(levels)) - self.firsts
        self.ascending = np.ceil(places * np.minimum(levels, BINS) / levels).astype(np.uint8)

    def rank(self, stream: Array, bag: Ints) -> Ints:
        """For each code of each category its rank, from 1 to BINS. Missing stays missing."""
        ranks = np.empty(len(self.ascending), np.uint8)
        if len(ranks):
            effects = _draw_effects(stream, bag, self.labels, self.codes, self.starts)
            ranks[np.lexsort((effects, self.firsts))] = self.ascending
        return ranks


@lean_kernel
def write_ranks(codes: Ints, level_starts: Ints, ranks: Ints, grid: Grid) -> None:
    """Put one tree's ranks in the grid's columns of categories."""
    for feature in range(len(codes)):
        own_ranks = ranks[level_starts[feature] : level_starts[feature + 1]]
        if len(own_ranks):
            column, own_codes = grid.by_column[feature], codes[feature]
            for row in range(len(column)):
                column[row] = grid.by_row[row, feature] = own_ranks[own_codes[row]]


@kernel
def _draw_effects(
    stream: Array, bag: Ints, labels: Ints, codes: Ints, level_starts: Ints
) -> Floats:
    outcomes = _random_contrast(stream, bag, labels)
    found = np.empty(len(bag), np.uint16)
    rows, sums = np.zeros(level_starts[-1]), np.zeros(level_starts[-1])
    for feature in range(len(codes)):
        first, stop = level_starts[feature], level_starts[feature + 1]
        if first < stop:
            own_rows, own_sums = rows[first:stop], sums[first:stop]
            step = max(len(bag) // (ENOUGH_ROWS * len(own_rows)), 1)
            sample, own_outcomes = bag[::step], outcomes[::step]
            for position in range(len(sample)):
                found[position] = codes[feature, row_of(sample[position])]
            for position in range(len(sample)):
                code, outcome = found[position], own_outcomes[position]
                own_rows[code] += 1
                own_sums[code] += outcome
            _sums_to_effects(stream, own_rows, own_sums, len(sample))
    return sums


@kernel
def _random_contrast(stream: Array, bag: Ints, labels: Ints) -> Floats:
    """Each entry's outcome: a random number for its class, scaled to mean 0 and variance 1.

    With two classes every contrast is the same but for its sign. With more, each tree orders
    the levels by another mix of the classes.
    """
    contrast = np.zeros(labels[-1] + 1)
    for label in range(len(contrast)):
        contrast[label] = normal(stream)
    outcomes = np.zeros(len(bag))
    total = squares = 0.0
    for position in range(len(bag)):
        outcomes[position] = outcome = contrast[labels[row_of(bag[position])]]
        total += outcome
        squares += outcome**2
    mean = total / len(bag)
    scale = 1 / math.sqrt(max(squares / len(bag) - mean**2, LEAST_SIGNAL))
    for position in range(len(bag)):
        outcomes[position] = (outcomes[position] - mean) * scale
    return outcomes


@kernel
def _sums_to_effects(stream: Array, rows: Floats, sums: Floats, total: int) -> None:
    """Replace each level's sum of outcomes by a draw from the posterior of its effect."""
    excess = 0.0
    for code in range(len(rows)):
        if code != MISSING and rows[code] > 0:
            excess += sums[code] ** 2 / rows[code] - 1
    prior_variance = max(excess / total, LEAST_SIGNAL)
    for code in range(len(rows)):
        precision = rows[code] + 1 / prior_variance
        sums[code] = sums[code] / precision + normal(stream) / math.sqrt(precision)
    sums[MISSING] = -np.inf
