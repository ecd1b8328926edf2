"""The best weighted Gini split of one node, sought among eight features at a time.

Each feature has one lane of a vector. So one pass over the candidate cuts scores all eight, and
each lane keeps its own best cut without a branch.
"""

from typing import NamedTuple

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import lean_loop, lean_step
from churnflow.learners.forest.binning import CODES, MISSING
from churnflow.learners.forest.bootstrap import Runs
from churnflow.learners.forest.histograms import (
    Histograms,
    code_in,
    even,
    list_cuts,
    new_histograms,
    range_of,
    sum_by_comparing,
    sum_by_histogram,
)
from churnflow.learners.forest.layout import CodeMatrix, gather
from churnflow.learners.simd.vectors import (
    WIDTH,
    Lanes,
    aligned,
    broadcast,
    if_less,
    lane_of,
    largest,
    load,
    store,
)


class MinLeaf(NamedTuple):
    """The smallest leaf allowed."""

    draws: int
    weight: float


class NodeSplit(NamedTuple):
    """Codes up to `cut` go left. `feature` is LEAF as long as no split has been found."""

    impurity: float
    feature: int
    cut: int
    missing_left: bool


class SplitSearch(NamedTuple):
    """What the search needs besides a node."""

    min_leaf: MinLeaf
    features_per_split: int
    features: Ints
    """All features. Each node shuffles those that it draws to the front."""
    runs: Runs
    histograms: Histograms
    penalties: Floats
    """A row for each candidate: inf where a side would be too small, else 0."""
    split_codes: Ints
    """Each entry's code in the feature of the best split so far."""


class LeftSums(NamedTuple):
    """A node's part of `Histograms.left`, which has `height` rows for each of its runs."""

    left: Floats
    height: int
    run_count: int
    weights: Floats
    """The class weight of each run."""


def new_search(shape: tuple[int, int], classes: int, min_leaf: MinLeaf, count: int) -> SplitSearch:
    """The working space for a table of this `shape`, to draw `count` features a split."""
    rows, features = shape
    return SplitSearch(
        min_leaf,
        features_per_split=count,
        features=np.arange(features, dtype=np.uint32),
        runs=Runs(np.zeros(classes, int), np.zeros(classes, int), np.zeros(classes, np.float32)),
        histograms=new_histograms(rows, classes),
        penalties=aligned((CODES, WIDTH), np.float32),
        split_codes=np.zeros(rows + WIDTH, np.uint8),
    )


@lean_step
def improve_split(
    split: NodeSplit,
    matrix: CodeMatrix,
    features: Ints,
    node: Ints,
    run_count: int,
    search: SplitSearch,
) -> NodeSplit:
    """The best of `split` and all splits on up to WIDTH `features`.

    A better split leaves its entries' codes in `search.split_codes`, ready for partitioning.
    """
    histograms, runs, min_leaf = search.histograms, search.runs, search.min_leaf
    gather(matrix, features, node, histograms.codes)
    lowest, highest = range_of(histograms.codes, len(node))
    if largest(highest - lowest) == 0:  # Every feature is constant.
        return split
    top_code = largest(highest)
    # Missing values can change sides only in the features that have some.
    top_with_missing = largest(if_less(lowest, broadcast(MISSING + 1), highest, broadcast(0)))

    listed = list_cuts(node, _majority(runs, run_count, min_leaf), top_code, histograms)
    if listed:
        candidates = rescored = listed
        sum_by_comparing(candidates, runs, run_count, histograms)
    else:
        candidates, rescored = even(top_code + 1), even(top_with_missing)
        sum_by_histogram(node, len(features), candidates, runs, run_count, histograms)
    if top_with_missing <= 1:  # No feature with missing values has a cut between two others.
        rescored = 0

    sums = LeftSums(histograms.left, candidates + 2, run_count, runs.weights)
    impurities, choices = _best_cuts(sums, rescored, min_leaf, search.penalties)
    impurity, best_lane = split.impurity, -1
    for lane in range(len(features)):
        if lane_of(impurities, lane) < impurity:
            impurity, best_lane = lane_of(impurities, lane), lane
    if best_lane < 0:
        return split
    for position in range(len(node)):
        search.split_codes[position] = code_in(histograms.codes[position], best_lane)
    missing_right, candidate = divmod(np.int64(lane_of(choices, best_lane)), CODES)
    # A listed candidate is a place in the list, and a histogram's is the code itself.
    cut = code_in(histograms.cuts[candidate], best_lane) if listed else candidate
    return NodeSplit(impurity, int(np.int64(features[best_lane])), int(cut), missing_right == 0)


@lean_step
def _majority(runs: Runs, run_count: int, min_leaf: MinLeaf) -> tuple[int, int]:
    """The start and stop of a run with over half of the entries, inside which no cut is best.

    It is empty if there is none, or if a minimum leaf size could force a cut into it.
    """
    start = found_start = found_stop = 0
    for run in range(run_count):
        stop = runs.ends[run]
        if 2 * (stop - start) > runs.ends[run_count - 1]:
            found_start, found_stop = start, stop
        start = stop
    return (0, 0) if is_binding(min_leaf) else (found_start, found_stop)


@lean_step
def is_binding(min_leaf: MinLeaf) -> bool:
    """Whether a leaf could be too small."""
    return min_leaf.draws > 1 or min_leaf.weight > 0


@lean_loop
def _best_cuts(
    sums: LeftSums, rescored: int, min_leaf: MinLeaf, penalties: Floats
) -> tuple[Lanes, Lanes]:
    """Each lane's lowest impurity, and its candidate, plus CODES if missing values go right.

    All candidates are scored with missing values on the left, and then the first `rescored` of them
    with missing values on the right.
    """
    candidates = sums.height - 2
    best, choice = broadcast(np.inf), broadcast(0)
    for missing_right in range(1 + (rescored > 0)):
        if missing_right:
            candidates = rescored
            _take_out_missing(sums, candidates)
        if is_binding(min_leaf):
            _penalise_small_sides(sums, candidates, min_leaf, penalties)
        number = broadcast(missing_right * CODES)
        best, choice = _scan(sums, candidates, penalties, number, best, choice)
    return best, choice


@lean_step
def _take_out_missing(sums: LeftSums, candidates: int) -> None:
    """Move missing values right. As the lowest code, they were left of every cut until now."""
    left, height, run_count, _ = sums
    for run in range(run_count):
        first = run * height
        missing = load(left, first + height - 2, WIDTH)
        for row in range(first, first + candidates):
            store(left, row, load(left, row, WIDTH) - missing)


@lean_loop
def _penalise_small_sides(
    sums: LeftSums, candidates: int, min_leaf: MinLeaf, penalties: Floats
) -> None:
    """Give an infinite penalty to the cuts that leave a side under `min_leaf`."""
    barred = broadcast(np.inf)
    # Draws are recovered from weights by a division, so half a draw allows for rounding.
    min_draws, min_weight = broadcast(min_leaf.draws - 0.5), broadcast(min_leaf.weight)
    all_draws, all_weight = _draws_and_weight(sums, sums.height - 1)
    for candidate in range(candidates):
        draws, weight = _draws_and_weight(sums, candidate)
        penalty = if_less(draws, min_draws, barred, broadcast(0))
        penalty = if_less(all_draws - draws, min_draws, barred, penalty)
        penalty = if_less(weight, min_weight, barred, penalty)
        penalty = if_less(all_weight - weight, min_weight, barred, penalty)
        store(penalties, candidate, penalty)


@lean_step
def _draws_and_weight(sums: LeftSums, row: int) -> tuple[Lanes, Lanes]:
    """The draws and the weight on the left of one candidate, over all classes."""
    draws = weight = broadcast(0)
    for run in range(sums.run_count):
        of_run = load(sums.left, run * sums.height + row, WIDTH)
        weight += of_run
        draws += of_run / broadcast(sums.weights[run])
    return draws, weight


@lean_step
def _scan(
    sums: LeftSums, candidates: int, penalties: Floats, number: Lanes, best: Lanes, choice: Lanes
) -> tuple[Lanes, Lanes]:
    """Update each lane's `best` impurity and its `choice`, counting candidates from `number`.

    Two candidates are scored at a time, which share the loads of the runs' totals.
    """
    left, height, run_count, _ = sums
    for cut in range(0, candidates, 2):
        first, second = _first_two_runs(left, height, cut), _first_two_runs(left, height, cut + 1)
        row = 2 * height
        while row < run_count * height:
            total = load(left, row + height - 1, WIDTH)
            first = _with_class(first, load(left, row + cut, WIDTH), total)
            second = _with_class(second, load(left, row + cut + 1, WIDTH), total)
            row += height
        for sides, candidate in (first, cut), (second, cut + 1):
            impurity = _impurity(sides) + load(penalties, candidate, WIDTH)
            choice = if_less(impurity, best, number, choice)
            best = if_less(impurity, best, impurity, best)
            number += broadcast(1)
    return best, choice


class Sides(NamedTuple):
    """The two sides of a cut. `pairs` sums the products of the classes' weights, pair by pair."""

    left_weight: Lanes
    right_weight: Lanes
    left_pairs: Lanes
    right_pairs: Lanes


@lean_step
def _first_two_runs(left: Floats, height: int, candidate: int) -> Sides:
    """The sides of a cut, for the two classes that every impure node has."""
    first, second = load(left, candidate, WIDTH), load(left, height + candidate, WIDTH)
    first_right = load(left, height - 1, WIDTH) - first
    second_right = load(left, 2 * height - 1, WIDTH) - second
    return Sides(
        first + second, first_right + second_right, first * second, first_right * second_right
    )


@lean_step
def _with_class(sides: Sides, on_left: Lanes, total: Lanes) -> Sides:
    """Add a class, which makes a pair with all the weight that each side had so far."""
    on_right = total - on_left
    return Sides(
        sides.left_weight + on_left,
        sides.right_weight + on_right,
        sides.left_pairs + on_left * sides.left_weight,
        sides.right_pairs + on_right * sides.right_weight,
    )


@lean_step
def _impurity(sides: Sides) -> Lanes:
    """Half the weighted Gini impurity, or NaN if a side is empty, which no comparison picks.

    A side of weight W with class weights w has W * Gini = (W**2 - sum of w**2) / W, which is twice
    its pairs over W. Unlike that difference, the pairs keep their precision in a nearly pure node.
    The two sides are put over one denominator, as a division is slow.
    """
    pairs = sides.left_pairs * sides.right_weight + sides.right_pairs * sides.left_weight
    return pairs / (sides.left_weight * sides.right_weight)
