"""Grown trees as flat arrays, which are also what a stored model keeps of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints, Mask, State
from churnflow.learners.checks import check_stored, is_within
from churnflow.learners.forest.binning import BINS, Bins

LEAF = -1


class Trees(NamedTuple):
    """The nodes of all trees, one tree after another, each with its root first.

    A row goes left if its bin, or its level's rank in that tree, is at most the node's cut.
    A pure leaf links to the number of its class. The i-th mixed leaf links to `classes + i`, and
    has a list of classes with their values, which are their shares of the leaf's draws.
    """

    tree_sizes: Ints
    node_features: Ints
    """The feature that each node splits, or LEAF."""
    node_cuts: Ints
    node_missing_left: Mask
    node_links: Ints
    """A leaf's link, or the left child's position in its tree. The right child follows it."""
    leaf_starts: Ints
    """Where each mixed leaf begins in the next two arrays, and where the last one ends."""
    leaf_classes: Ints
    leaf_values: Floats
    level_ranks: Ints
    """(trees, codes of all categories), laid out by `Bins.level_starts`."""

    @property
    def roots(self) -> Ints:
        """The position of each tree's first node."""
        return np.cumsum(self.tree_sizes) - self.tree_sizes


STORED_ARRAYS = {
    "tree_sizes": np.int64,
    "node_features": np.int32,
    "node_cuts": np.uint8,
    "node_missing_left": np.bool_,
    "node_links": np.int32,
    "ballot_starts": np.int64,
    "ballot_classes": np.int32,
    "ballot_shares": np.float32,
    "level_ranks": np.uint8,
}
"""A stored model's key and type for each field of `Trees`, in the fields' order."""


def join(parts: Sequence[Trees], classes: int) -> Trees:
    """One forest from several, whose mixed leaves are renumbered in place."""
    leaves = votes = 0
    starts: list[Array] = [np.zeros(1, np.int64)]
    for part in parts:
        if len(part.leaf_classes):
            part.node_links[(part.node_features == LEAF) & (part.node_links >= classes)] += leaves
            starts.append(part.leaf_starts[1:] + votes)
            leaves += len(part.leaf_starts) - 1
            votes += len(part.leaf_classes)
    joined = Trees(*map(np.concatenate, zip(*parts, strict=True)))
    return joined._replace(leaf_starts=np.concatenate(starts))


def restore_bins(state: State, table: State) -> Bins:
    edges = np.array(state["bin_edges"], dtype=np.float64)
    check_stored(edges.shape == (len(table["levels"]), BINS), "its bins do not match its columns")
    check_stored(np.all(edges[:, :-1] <= edges[:, 1:]), "its bin edges are out of order")
    check_stored(np.all(edges[:, -1] == np.inf), "its last bins are not open-ended")
    return Bins(table, edges)


def restore_trees(state: State, bins: Bins, classes: int) -> Trees:
    """Stored trees, checked so that no kernel can leave an array or loop for ever."""
    arrays = []
    for name, dtype in STORED_ARRAYS.items():
        stored = np.asarray(state[name])
        check_stored(np.can_cast(stored.dtype, dtype), f"{name} holds {stored.dtype}")
        dimensions = 2 if name == "level_ranks" else 1
        check_stored(stored.ndim == dimensions, f"{name} has shape {stored.shape}")
        # Plain, writable arrays, as growing makes them: numba would compile anew for others.
        arrays.append(np.require(stored, dtype, ["C", "W", "A", "E"]))
    trees = Trees(*arrays)
    _check_leaves(trees, classes)
    _check_nodes(trees, len(bins.edges), classes + len(trees.leaf_starts) - 1)
    expected = (len(trees.tree_sizes), bins.level_starts[-1])
    check_stored(trees.level_ranks.shape == expected, "its ranks do not match its categories")
    return trees


def _check_leaves(trees: Trees, classes: int) -> None:
    starts, votes = trees.leaf_starts, len(trees.leaf_classes)
    check_stored(
        len(starts) and starts[0] == 0 and np.all(starts[:-1] < starts[1:]),
        "its leaf values are out of order",
    )
    check_stored(starts[-1] == votes == len(trees.leaf_values), "its leaf values are cut short")
    check_stored(is_within(trees.leaf_classes, 0, classes), "a vote is for an unknown class")
    shares = trees.leaf_values
    check_stored(np.all((shares > 0) & (shares <= 1)), "a share of a vote is out of range")


def _check_nodes(trees: Trees, features: int, leaves: int) -> None:
    sizes, nodes = trees.tree_sizes, len(trees.node_features)
    lengths = {len(trees.node_cuts), len(trees.node_missing_left), len(trees.node_links)}
    check_stored(
        len(sizes) and is_within(sizes, 1, nodes + 1) and lengths == {nodes} == {sizes.sum()},
        "its nodes do not add up to its trees",
    )
    check_stored(is_within(trees.node_features, LEAF, features), "a node splits an unknown feature")
    for start, size in zip(trees.roots, sizes, strict=True):
        links = trees.node_links[start : start + size]
        is_leaf = trees.node_features[start : start + size] == LEAF
        check_stored(is_within(links[is_leaf], 0, leaves), "a leaf has unknown values")
        parents = np.flatnonzero(~is_leaf)
        children = links[parents]
        check_stored(
            np.all((parents < children) & (children < size - 1)),
            "a child lies outside its tree, or before its parent",
        )
        is_tree = np.array_equal(np.sort(children), np.arange(1, size, 2))
        check_stored(is_tree, "a node has no parent, or several")
