"""A classifier that is trained on a sample of its training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from churnflow.arrays import Floats


class Resampled(ClassifierMixin, BaseEstimator):
    """Fit `estimator` on the rows that `sampler` chooses. Rows to predict are never sampled.

    Its probabilities reflect the sample's class shares, until a model calibrates them.
    """

    def __init__(self, sampler: Any, estimator: Any) -> None:
        self.sampler = sampler
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        rows = self.sampler.choose(X, y)
        self.estimator_ = clone(self.estimator).fit(X.take(rows, axis=0), np.asarray(y)[rows])
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.estimator_.predict_proba(X))
