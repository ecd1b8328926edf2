"""A random forest on tables of one-byte codes. The modules are best read in this order.

Data        `binning` codes the table, and `layout` holds it for fast reading.
            `trees` has the arrays that a grown forest consists of.
Growing     `growing` is the loop over trees and nodes. For each tree, `rng` and `bootstrap` draw
            the rows, and `categories` orders the levels. For each node, `feature_sampling` draws
            the features, `histograms` counts the classes, `splitting` finds the best cut, and
            `partition` divides the rows.
Predicting  `row_sets` serves small trees, and `predict` large ones and out-of-bag votes.
Explaining  `importance` permutes a feature, and `swaps` gives it typical values.

`estimator` joins them as a scikit-learn classifier.

The speed comes from doing little for each row, and that without a branch. A cell is one byte, a row
that was drawn several times is read once, nothing is sorted in a node, and eight features or rows
go through one instruction. Loops that read scattered cells are kept apart from loops that write
them, as many virtual machines let no read overtake a write whose address is not yet known.
"""

from churnflow.learners.forest.binning import Binner
from churnflow.learners.forest.estimator import RandomForest

__all__ = ["Binner", "RandomForest"]
