"""Drawing a node's features at random. One that is constant in the node still counts as drawn."""

import numpy as np

from churnflow.arrays import Array, Ints
from churnflow.kernels import lean_step
from churnflow.learners.forest.bootstrap import row_of
from churnflow.learners.forest.layout import CodeMatrix, is_constant
from churnflow.learners.forest.rng import shuffle_into
from churnflow.learners.forest.splitting import NodeSplit, SplitSearch, improve_split, is_binding
from churnflow.learners.forest.trees import LEAF
from churnflow.learners.simd.vectors import WIDTH


@lean_step
def choose_split(
    rng: Array, matrix: CodeMatrix, node: Ints, run_count: int, search: SplitSearch
) -> NodeSplit:
    """The best split on a random draw of features, or one on LEAF if the node has none.

    The features are searched in batches of WIDTH. If those drawn cannot split the node, more are
    drawn, as in scikit-learn.
    """
    features, count = search.features, search.features_per_split
    if len(node) == 2 and not is_binding(search.min_leaf):
        return _split_pair(rng, matrix, node, features, search.split_codes)
    shuffle_into(rng, features, 0, count)
    split, drawn = NodeSplit(np.inf, LEAF, 0, False), count
    tried = _skip_constants(matrix, node, features[:count]) if count > WIDTH else 0
    # No later batch can improve on a split into two pure children.
    while tried < drawn and split.impurity > 0:
        batch = features[tried : min(tried + WIDTH, drawn)]
        split = improve_split(split, matrix, batch, node, run_count, search)
        tried += len(batch)
        if tried == drawn and split.feature == LEAF:
            drawn = min(drawn + min(count, WIDTH), len(features))
            shuffle_into(rng, features, tried, drawn)
    return split


@lean_step
def _split_pair(
    rng: Array, matrix: CodeMatrix, node: Ints, features: Ints, codes: Ints
) -> NodeSplit:
    """Two entries of different classes are split perfectly by the first feature that differs."""
    for place in range(len(features)):
        shuffle_into(rng, features, place, place + 1)
        feature = int(np.int64(features[place]))
        codes[0] = matrix.by_row[row_of(node[0]), feature]
        codes[1] = matrix.by_row[row_of(node[1]), feature]
        if codes[0] != codes[1]:
            return NodeSplit(0.0, feature, int(np.int64(min(codes[0], codes[1]))), True)
    return NodeSplit(np.inf, LEAF, 0, False)


@lean_step
def _skip_constants(matrix: CodeMatrix, node: Ints, drawn: Ints) -> int:
    """Move constant features to the front, until the rest are whole batches. Return their number.

    A last batch of one feature costs nearly as much as a full one, and sparse tables can save it.
    """
    found = place = 0
    while found < len(drawn) % WIDTH and place < len(drawn):
        if is_constant(matrix, drawn[place], node):
            drawn[found], drawn[place] = drawn[place], drawn[found]
            found += 1
        place += 1
    return found
