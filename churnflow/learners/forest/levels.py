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
from churnflow.learners.forest.bag import class_of, row_of
from churnflow.learners.forest.binning import BINS, MISSING
from churnflow.learners.forest.chance import normal

LEAST_SIGNAL = 1e-9


def rank_levels(stream: Array, bag: Ints, codes: Ints, level_starts: Ints) -> Ints:
    """For each code of each category its rank, from 1 to BINS. Missing stays missing."""
    if level_starts[-1] == 0:
        return np.empty(0, dtype=np.uint8)
    effects = _draw_effects(stream, bag, codes, level_starts)
    sizes = np.diff(level_starts)
    firsts, ranked = np.repeat(level_starts[:-1], sizes), np.repeat(sizes - 1, sizes)
    places = np.empty_like(firsts)
    places[np.lexsort((effects, firsts))] = np.arange(len(firsts)) - firsts
    return np.ceil(places * np.minimum(ranked, BINS) / ranked).astype(np.uint8)


@lean_kernel
def write_ranks(codes: Ints, level_starts: Ints, ranks: Ints, table: Ints) -> None:
    """Put one tree's ranks in the categorical columns of a (rows, features) table."""
    for feature in range(len(codes)):
        first = level_starts[feature]
        if first < level_starts[feature + 1]:
            own_ranks = ranks[first:]
            for row in range(len(table)):
                table[row, feature] = own_ranks[codes[feature, row]]


@kernel
def _draw_effects(stream: Array, bag: Ints, codes: Ints, level_starts: Ints) -> Floats:
    outcomes = _random_contrast(stream, bag)
    rows, sums = np.zeros(level_starts[-1]), np.zeros(level_starts[-1])
    for feature in range(len(codes)):
        first, stop = level_starts[feature], level_starts[feature + 1]
        if first < stop:
            own_rows, own_sums = rows[first:stop], sums[first:stop]
            for entry in bag:
                code = codes[feature, row_of(entry)]
                own_rows[code] += 1
                own_sums[code] += outcomes[class_of(entry)]
            _sums_to_effects(stream, own_rows, own_sums, len(bag))
    return sums


@kernel
def _random_contrast(stream: Array, bag: Ints) -> Floats:
    """A random number for each class, with mean 0 and variance 1 over the bag.

    With two classes every contrast is the same but for its sign. With more, each tree orders
    the levels by another mix of the classes.
    """
    outcomes = np.zeros(class_of(bag[-1]) + 1)
    for label in range(len(outcomes)):
        outcomes[label] = normal(stream)
    mean = square = 0.0
    for entry in bag:
        mean += outcomes[class_of(entry)] / len(bag)
        square += outcomes[class_of(entry)] ** 2 / len(bag)
    deviation = math.sqrt(max(square - mean**2, LEAST_SIGNAL))
    for label in range(len(outcomes)):
        outcomes[label] = (outcomes[label] - mean) / deviation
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
