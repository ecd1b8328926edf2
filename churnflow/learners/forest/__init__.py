"""A random forest on binned tables. docs/forest.md tells how it works."""

from churnflow.learners.forest.binning import Binner
from churnflow.learners.forest.estimator import RandomForest

__all__ = ["Binner", "RandomForest"]
