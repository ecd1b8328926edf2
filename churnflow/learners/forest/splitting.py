"""The best weighted Gini split of one node, sought among eight features at a time."""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_loop, lean_step
from churnflow.learners.forest.bag import Runs
from churnflow.learners.forest.binning import CODES
from churnflow.learners.forest.grid import Grid, gather
from churnflow.learners.forest.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_less,
    if_less,
    lane_of,
    load,
    spread,
    store,
)
from churnflow.learners.forest.tallies import (
    Tallies,
    is_small,
    new_tallies,
    tally_by_comparing,
    tally_by_counting,
)


class Least(NamedTuple):
    """The smallest leaf allowed."""

    draws: int
    weight: float


class Split(NamedTuple):
    impurity: float
    feature: int
    cut: int
    missing_left: bool


class Search(NamedTuple):
    """What the search needs besides a node."""

    least: Least
    tallies: Tallies
    penalties: Floats
    """A row for each candidate: inf where a side would be too small, else 0."""
    split_codes: Ints
    """Each entry's code in the feature of the best split so far."""


def new_search(rows: int, classes: int, least: Least) -> Search:
    penalties, split_codes = aligned_zeros(CODES, np.float32), np.zeros(rows + WIDTH, np.uint8)
    return Search(least, new_tallies(rows, classes), penalties, split_codes)


@lean_step
def improve_split(
    split: Split, grid: Grid, features: Ints, node: Ints, runs: Runs, run_count: int, search: Search
) -> Split:
    """The best of `split` and all splits on up to WIDTH `features`."""
    tallies, highest = search.tallies, 0
    for lane in range(len(features)):
        highest = max(highest, grid.highest_codes[features[lane]])
    gather(grid, features, node, tallies.codes)
    small = is_small(node, highest, tallies)
    candidates = len(node) if small else highest + 1
    if small:
        tally_by_comparing(candidates, runs, run_count, tallies)
    else:
        tally_by_counting(node, len(features), candidates, runs, run_count, tallies)

    impurities, choices = _best_cuts(
        tallies.left, candidates, runs, run_count, search.least, search.penalties
    )
    impurity, winner = split.impurity, -1
    for lane in range(len(features)):
        if lane_of(impurities, lane) < impurity:
            impurity, winner = lane_of(impurities, lane), lane
    if winner < 0:
        return split
    for position in range(len(node)):
        search.split_codes[position] = tallies.words[position] >> 8 * winner
    missing_right, candidate = divmod(np.int64(lane_of(choices, winner)), CODES)
    cut = np.int64(search.split_codes[candidate]) if small else candidate
    return Split(impurity, int(np.int64(features[winner])), int(cut), missing_right == 0)


@lean_loop
def _best_cuts(
    left: Floats, candidates: int, runs: Runs, run_count: int, least: Least, penalties: Floats
) -> tuple[Lanes, Lanes]:
    """Each lane's lowest impurity, and its candidate, plus CODES if missing values go right."""
    height = candidates + 2
    missing = spread(0)
    for run in range(run_count):
        missing += load(left, run * height + candidates)
    best, choice = spread(np.inf), spread(0)
    for missing_right in range(1 + any_less(spread(0), missing)):
        if missing_right:
            _take_out_missing(left, candidates, run_count)
        if least.draws > 1 or least.weight > 0:
            _penalise_small_sides(left, candidates, runs, run_count, least, penalties)
        number = spread(missing_right * CODES)
        if run_count == 2:  # Given as a constant, the loop over runs is unrolled.
            best, choice = _scan(left, candidates, 2, penalties, number, best, choice)
        else:
            best, choice = _scan(left, candidates, run_count, penalties, number, best, choice)
    return best, choice


@lean_step
def _take_out_missing(left: Floats, candidates: int, run_count: int) -> None:
    """Missing values have the lowest code, so until now they were left of every cut."""
    for run in range(run_count):
        first = run * (candidates + 2)
        missing = load(left, first + candidates)
        for row in range(first, first + candidates):
            store(left, row, load(left, row) - missing)


@lean_loop
def _penalise_small_sides(
    left: Floats, candidates: int, runs: Runs, run_count: int, least: Least, penalties: Floats
) -> None:
    height, barred = candidates + 2, spread(np.inf)
    fewest, lightest = spread(least.draws - 0.5), spread(least.weight)
    all_draws, all_weight = _draws_and_weight(left, height - 1, height, runs, run_count)
    for candidate in range(candidates):
        draws, weight = _draws_and_weight(left, candidate, height, runs, run_count)
        penalty = if_less(draws, fewest, barred, spread(0))
        penalty = if_less(all_draws - draws, fewest, barred, penalty)
        penalty = if_less(weight, lightest, barred, penalty)
        penalty = if_less(all_weight - weight, lightest, barred, penalty)
        store(penalties, candidate, penalty)


@lean_step
def _draws_and_weight(
    left: Floats, row: int, height: int, runs: Runs, run_count: int
) -> tuple[Lanes, Lanes]:
    draws = weight = spread(0)
    for run in range(run_count):
        weight += load(left, run * height + row)
        draws += load(left, run * height + row) / spread(runs.weights[run])
    return draws, weight


@lean_step
def _scan(
    left: Floats,
    candidates: int,
    run_count: int,
    penalties: Floats,
    number: Lanes,
    best: Lanes,
    choice: Lanes,
) -> tuple[Lanes, Lanes]:
    """Two candidates at a time. A last odd one is scored twice, and cannot beat itself."""
    height, one = candidates + 2, 0
    while one < candidates:
        two = min(one + 1, candidates - 1)
        total = load(left, height - 1)
        first, second = _sides(load(left, one), total), _sides(load(left, two), total)
        for run in range(1, run_count):
            total = load(left, (run + 1) * height - 1)
            first = _with_class(first, load(left, run * height + one), total)
            second = _with_class(second, load(left, run * height + two), total)
        best, choice = _better(_impurity(first) + load(penalties, one), number, best, choice)
        number += spread(1)
        best, choice = _better(_impurity(second) + load(penalties, two), number, best, choice)
        number += spread(1)
        one += 2
    return best, choice


class Sides(NamedTuple):
    """The two sides of a cut. `pairs` sums the products of the classes' weights, pair by pair."""

    left_weight: Lanes
    right_weight: Lanes
    left_pairs: Lanes
    right_pairs: Lanes


@lean_step
def _sides(on_left: Lanes, total: Lanes) -> Sides:
    return Sides(on_left, total - on_left, spread(0), spread(0))


@lean_step
def _with_class(sides: Sides, on_left: Lanes, total: Lanes) -> Sides:
    on_right = total - on_left
    return Sides(
        sides.left_weight + on_left,
        sides.right_weight + on_right,
        sides.left_pairs + on_left * sides.left_weight,
        sides.right_pairs + on_right * sides.right_weight,
    )


@lean_step
def _impurity(sides: Sides) -> Lanes:
    """Half the weighted Gini impurity, or NaN if a side is empty.

    Each side's part is its pairs over its weight. Unlike the usual sum of squares, that keeps its
    precision in a nearly pure node.
    """
    pairs = sides.left_pairs * sides.right_weight + sides.right_pairs * sides.left_weight
    return pairs / (sides.left_weight * sides.right_weight)


@lean_step
def _better(impurity: Lanes, number: Lanes, best: Lanes, choice: Lanes) -> tuple[Lanes, Lanes]:
    return if_less(impurity, best, impurity, best), if_less(impurity, best, number, choice)
