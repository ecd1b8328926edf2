"""The kernels against plain NumPy, which reads the trees in their stored format."""

import numpy as np
import pandas as pd
import pytest

from churnflow.learners.forest import Binner, RandomForest
from churnflow.learners.forest.bootstrap import DRAW_BITS, MAX_DRAWS, fill_in_bag
from churnflow.learners.kinds import restored
from churnflow.model.formats import upgraded_fold


def random_table(seed):
    random = np.random.default_rng(seed)
    rows, features = random.choice([30, 150, 500]), [1, 7, 20, 35][seed % 4]
    X = pd.DataFrame(random.integers(random.choice([2, 9, 900], features), size=(rows, features)))
    X = X.add_prefix("x").mask(random.random(X.shape) < random.choice([0, 0.3], features))
    if seed % 3 == 0:
        X["x0"] = X["x0"].astype("category")
    classes = random.choice([2, 2, 3, 9])
    y = np.arange(rows) % classes
    y[random.choice([rows, rows // 3]) :] = random.integers(classes)
    return X, random.permutation(y)


def bootstrap(forest, rows):
    draws, in_bag = np.empty(rows, np.uint8), np.empty(rows, np.uint32)
    seeds, groups = forest._bootstraps
    in_bag = in_bag[
        : fill_in_bag(seeds[:1].copy(), groups, np.arange(rows, dtype=np.uint32), draws, in_bag)
    ]
    return np.bincount(in_bag >> DRAW_BITS, in_bag & MAX_DRAWS, rows)


def first_trees_codes(state, X):
    binned = Binner().fit_transform(X)
    codes, starts = binned.codes.astype(int), binned.bins.level_starts
    for feature in np.flatnonzero(np.diff(starts)):
        codes[feature] = state["level_ranks"][0, starts[feature] + codes[feature]]
    return codes


def impurity(lefts, draws, weights, min_leaf):
    """Of each split, given as a row of `lefts`. `draws` is (rows, classes)."""
    total, left = 0, lefts.astype(float) @ draws
    for side in left, draws.sum(axis=0) - left:
        weight = np.maximum(side @ weights, 1e-9)
        gini = weight - ((side * weights) ** 2).sum(axis=-1) / weight
        total += np.where(side.sum(axis=-1) >= min_leaf, gini, np.inf)
    return total


def all_splits(codes):
    """Each feature cut at each of its codes, with missing values on the left and then right."""
    features, cuts = np.divmod(np.unique(codes + 256 * np.arange(len(codes))[:, np.newaxis]), 256)
    lefts = codes[features] <= cuts[:, np.newaxis]
    return np.vstack([lefts, lefts & (codes > 0)[features]])


MORE_SEEDS = [pytest.param(seed, marks=pytest.mark.integration) for seed in range(12, 40)]


@pytest.mark.parametrize("seed", [*range(12), *MORE_SEEDS])
def test_every_split_is_the_best_and_every_vote_is_its_leafs(seed):
    X, y = random_table(seed)
    min_leaf, weights = [1, 1, 4, 1, 9][seed % 5], np.random.default_rng(seed).uniform(1, 9, 9)
    forest = RandomForest(1, 1.0, dict(enumerate(weights)), min_leaf, random_state=seed).fit(X, y)
    state, weights, predicted = forest.to_state(), forest.class_weight_, forest.predict_proba(X)
    codes = first_trees_codes(state, X)
    draws = np.eye(len(weights))[y] * bootstrap(forest, len(y))[:, np.newaxis]
    assert draws.sum() == len(y)

    stack = [(0, np.arange(len(y)))]
    while stack:
        node, rows = stack.pop()
        feature, child = state["node_features"][node], state["node_links"][node]
        best = impurity(all_splits(codes[:, rows]), draws[rows], weights, min_leaf).min()
        if feature < 0:
            votes = draws[rows].sum(axis=0) * weights
            assert np.count_nonzero(votes) == 1 or best == np.inf
            assert np.allclose(predicted[rows], votes / votes.sum())
            continue
        column = codes[feature, rows]
        left = np.where(
            column, column <= state["node_cuts"][node], state["node_missing_left"][node]
        )
        assert best < np.inf
        assert impurity(left, draws[rows], weights, min_leaf) == pytest.approx(best, 1e-5, 1e-5)
        stack += [(child, rows[left]), (child + 1, rows[~left])]


def test_constant_features_count_as_drawn():
    y = np.arange(60) % 2
    X = np.zeros((60, 30))
    X[:, 0], X[:, 1] = y, np.arange(60)
    state = RandomForest(1000, max_features=9).fit(X, y).to_state()
    roots = state["node_features"][np.cumsum(state["tree_sizes"]) - state["tree_sizes"]]
    # The weaker feature wins only if it comes in an earlier draw, of 9, 8, 8 and then 5.
    together = sum(size * (size - 1) for size in (9, 8, 8, 5)) / (30 * 29)
    assert np.mean(roots == 1) == pytest.approx((1 - together) / 2, abs=0.04)


def test_a_stored_forest_of_the_first_format_still_opens():
    edges = np.full((2, 255), np.inf)
    edges[0, :2] = 10, 20
    state = {
        "names": ["age", "plan"],
        "levels": [None, ["a", "b", "c"]],
        "classes": [0, 1],
        "bin_edges": edges,
        "tree_sizes": np.array([5], np.int64),
        "node_features": np.array([0, -1, 1, -1, -1], np.int32),
        "node_cuts": np.array([1, 0, 2, 0, 0], np.uint8),
        "node_missing_left": np.array([False, False, True, False, False]),
        "node_links": np.array([1, 0, 3, 1, 2], np.int32),
        "ballot_starts": np.array([0, 2], np.int64),
        "ballot_classes": np.array([0, 1], np.int32),
        "ballot_shares": np.array([0.75, 0.25], np.float32),
        "level_ranks": np.array([[0, 3, 4, 1, 2]], np.uint8),
    }
    X = pd.DataFrame({"age": [10, 11, 11, None, 30], "plan": ["a", "a", "c", None, "new"]})
    forest = restored(upgraded_fold({"kind": "forest", "learner": state}))
    assert forest.predict_proba(X)[:, 1].tolist() == [0, 0.25, 1, 1, 0.25]
