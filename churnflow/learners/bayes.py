"""Naive Bayes on MDL intervals."""

from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats
from churnflow.learners.base import TableClassifier
from churnflow.learners.linear.naive_bayes import IntervalEncoding, fit_bayes
from churnflow.learners.linear.products import probabilities


class NaiveBayes(TableClassifier):
    """Naive Bayes with Laplace estimates, on categories and on numbers in MDL intervals.

    A missing cell is skipped, in training and in prediction, and so is a level never seen.
    """

    def fit(self, X: Any, y: Any) -> Self:
        table = self._learn_table(X)
        labels = self._learn_classes(y, table)
        self._encoding = IntervalEncoding.learn(table, self.levels_, labels)
        design = self._encoding.design(table)
        self._coefficients = fit_bayes(design, labels, np.ones_like(labels), len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        table = self._read_table(X)
        return probabilities(self._encoding.design(table), self._coefficients).T
