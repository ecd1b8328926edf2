"""A classifier that is trained on a sample of its training rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from churnflow.arrays import Floats
from churnflow.learners.folds import fit_in_groups


@dataclass(eq=False, repr=False)
class Resampled(ClassifierMixin, BaseEstimator):
    """Fit `estimator` on the rows that `sampler` chooses. Rows to predict are never sampled.

    Its probabilities reflect the sample's class shares, until a model calibrates them.
    """

    sampler: Any
    estimator: Any

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        rows = self.sampler.choose(X, y)
        self.estimator_ = fit_in_groups(
            clone(self.estimator),
            X.take(rows, axis=0),
            np.asarray(y)[rows],
            None if groups is None else np.asarray(groups)[rows],
        )
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.estimator_.predict_proba(X))
