"""The best Gini split of one node, sought among eight features at a time.

Each feature has a lane. First `left` is filled: for each class in the node and each candidate cut,
the draws with a code up to the cut. A large node gets these from a histogram, and every code is
a candidate. In a small node the candidates are its rows' own codes, and comparing every row with
every other is quicker than a pass over all bins. Neither way sorts, or branches on the data.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_step
from churnflow.learners.forest.bag import draws_of, row_of
from churnflow.learners.forest.binning import CODES, MISSING
from churnflow.learners.forest.lanes import WIDTH, Lanes, any_less, if_less, load, spread, store

SMALL_NODE = 40


class Runs(NamedTuple):
    """The classes that a node has, in the order of its entries."""

    labels: Ints
    ends: Ints
    draws: Floats
    weights: Floats


class Tallies(NamedTuple):
    """Working space. Every array is WIDTH wide."""

    histogram: Ints
    """Row `run * CODES + code`. It is all zero between uses."""
    cuts: Floats
    left: Floats
    """Row `run * candidates + candidate`."""
    missing: Floats
    """A row for each run."""
    best: Floats
    """Each lane's lowest impurity, its cut, and whether it sends missing values right."""


class Least(NamedTuple):
    """The smallest leaf allowed."""

    draws: int
    weight: float


class Split(NamedTuple):
    impurity: float
    feature: int
    cut: int
    missing_left: bool


def new_runs(classes: int) -> Runs:
    whole, real = np.zeros((2, classes), np.int64), np.zeros((2, classes), np.float32)
    return Runs(whole[0], whole[1], real[0], real[1])


def new_tallies(classes: int) -> Tallies:
    heights = (CODES, classes * CODES, classes, 3)
    histogram = np.zeros((classes * CODES, WIDTH), np.int32)
    return Tallies(histogram, *(np.zeros((height, WIDTH), np.float32) for height in heights))


@lean_step
def improve_split(
    split: Split,
    table: Ints,
    highest_codes: Ints,
    features: Ints,
    node: Ints,
    runs: Runs,
    run_count: int,
    least: Least,
    tallies: Tallies,
) -> Split:
    """The best of `split` and all splits on up to WIDTH `features`."""
    highest = 0
    for feature in features:
        highest = max(highest, highest_codes[feature])
    if len(node) <= min(SMALL_NODE, highest):
        candidates = len(node)
        _tally_by_comparing(table, features, node, runs, run_count, tallies)
    else:
        candidates = highest + 1
        _fill_histogram(table, features, node, runs, run_count, tallies.histogram)
        _tally_histogram(candidates, run_count, tallies)

    store(tallies.best, 0, spread(np.inf))
    _score_cuts(candidates, runs, run_count, least, tallies, False)
    if _any_missing(tallies.missing, run_count):
        _score_cuts(candidates, runs, run_count, least, tallies, True)

    impurity, winner = split.impurity, -1
    for lane in range(len(features)):
        if tallies.best[0, lane] < impurity:
            impurity, winner = tallies.best[0, lane], lane
    if winner < 0:
        return split
    cut, missing_left = int(tallies.best[1, winner]), tallies.best[2, winner] == 0
    return Split(impurity, features[winner], cut, missing_left)


@lean_step
def _eight_columns(features: Ints) -> tuple[np.uint64, ...]:
    """The features as a tuple, which stays in registers. The last one fills any spare lanes."""
    last = len(features) - 1
    return (
        np.uint64(features[0]),
        np.uint64(features[min(1, last)]),
        np.uint64(features[min(2, last)]),
        np.uint64(features[min(3, last)]),
        np.uint64(features[min(4, last)]),
        np.uint64(features[min(5, last)]),
        np.uint64(features[min(6, last)]),
        np.uint64(features[last]),
    )


@lean_step
def _fill_histogram(
    table: Ints, features: Ints, node: Ints, runs: Runs, run_count: int, histogram: Ints
) -> None:
    columns = _eight_columns(features)
    start = 0
    for run in range(run_count):
        counts = histogram[run * CODES :]
        for entry in node[start : runs.ends[run]]:
            codes, draws = table[row_of(entry)], draws_of(entry)
            for lane in range(WIDTH):
                counts[codes[columns[lane]], lane] += draws
        start = runs.ends[run]


@lean_step
def _tally_histogram(candidates: int, run_count: int, tallies: Tallies) -> None:
    for code in range(candidates):
        store(tallies.cuts, code, spread(code))
    for run in range(run_count):
        store(tallies.missing, run, load(tallies.histogram, run * CODES + MISSING))
        so_far = spread(0)
        for code in range(candidates):
            so_far += load(tallies.histogram, run * CODES + code)
            store(tallies.histogram, run * CODES + code, spread(0))
            store(tallies.left, run * candidates + code, so_far)


@lean_step
def _tally_by_comparing(
    table: Ints, features: Ints, node: Ints, runs: Runs, run_count: int, tallies: Tallies
) -> None:
    columns, size, zero = _eight_columns(features), len(node), spread(0)
    for position in range(size):
        codes = table[row_of(node[position])]
        for lane in range(WIDTH):
            tallies.cuts[position, lane] = codes[columns[lane]]
    for cell in range(run_count * size):
        store(tallies.left, cell, zero)
    start = 0
    for run in range(run_count):
        missing = zero
        for position in range(start, runs.ends[run]):
            code, draws = load(tallies.cuts, position), spread(draws_of(node[position]))
            missing += if_less(zero, code, zero, draws)
            for candidate in range(size):
                cell = run * size + candidate
                added = if_less(load(tallies.cuts, candidate), code, zero, draws)
                store(tallies.left, cell, load(tallies.left, cell) + added)
        store(tallies.missing, run, missing)
        start = runs.ends[run]


@lean_step
def _any_missing(missing: Floats, run_count: int) -> bool:
    total = spread(0)
    for run in range(run_count):
        total += load(missing, run)
    return bool(any_less(spread(0), total))


@lean_step
def _score_cuts(
    candidates: int,
    runs: Runs,
    run_count: int,
    least: Least,
    tallies: Tallies,
    missing_right: bool,
) -> None:
    """Update `best`. Missing values have the lowest code, so `left` includes them."""
    best, best_cut = load(tallies.best, 0), load(tallies.best, 1)
    before = best
    for candidate in range(candidates):
        impurity = _impurity(candidate, candidates, runs, run_count, least, tallies, missing_right)
        best_cut = if_less(impurity, best, load(tallies.cuts, candidate), best_cut)
        best = if_less(impurity, best, impurity, best)
    store(tallies.best, 0, best)
    store(tallies.best, 1, best_cut)
    store(tallies.best, 2, if_less(best, before, spread(missing_right), spread(0)))


@lean_step
def _impurity(
    candidate: int,
    candidates: int,
    runs: Runs,
    run_count: int,
    least: Least,
    tallies: Tallies,
    missing_right: bool,
) -> Lanes:
    """Half the weighted Gini impurity of a cut's two sides. It is inf or NaN if one is too small.

    A side's share is the sum of the products of its classes' weights, pair by pair, over its
    weight. Unlike the usual sum of squares this subtracts nothing, so float32 is precise enough.
    """
    left_draws = right_draws = left_weight = right_weight = left_pairs = right_pairs = spread(0)
    for run in range(run_count):
        left = load(tallies.left, run * candidates + candidate)
        if missing_right:
            left = left - load(tallies.missing, run)
        right = spread(runs.draws[run]) - left
        left_draws += left
        right_draws += right
        left, right = left * spread(runs.weights[run]), right * spread(runs.weights[run])
        left_pairs += left * left_weight
        right_pairs += right * right_weight
        left_weight += left
        right_weight += right
    impurity = left_pairs / left_weight + right_pairs / right_weight
    if least.draws > 1:
        impurity = _unless_under(least.draws, left_draws, right_draws, impurity)
    if least.weight > 0:
        impurity = _unless_under(least.weight, left_weight, right_weight, impurity)
    return impurity


@lean_step
def _unless_under(limit: float, left: Lanes, right: Lanes, impurity: Lanes) -> Lanes:
    smaller = if_less(left, right, left, right)
    return if_less(smaller, spread(limit), spread(np.inf), impurity)
