"""A whole new family, as CONTRIBUTING.md describes it: the estimator, and then its record."""

import numpy as np
from scipy.special import softmax

from churnflow.families.base import Family, Preset, Range, SearchSpace
from churnflow.learners.base import TableClassifier


class NearestMeans(TableClassifier):
    def __init__(self, temperature=1.0):
        self.temperature = temperature

    def fit(self, X, y):
        table = np.nan_to_num(self._learn_table(X))
        labels = self._learn_classes(y, table)
        self.scale_ = (table.std(axis=0) + 1e-9) * self.temperature
        self.means_ = np.array([table[labels == each].mean(axis=0) for each in np.unique(labels)])
        return self

    def predict_proba(self, X):
        return softmax(self._terms(self._read_table(X)).sum(axis=0), axis=1)

    def _without_each(self, table, typical):
        own, usual = self._terms(table), self._terms(typical).mean(axis=1, keepdims=True)
        return softmax(own.sum(axis=0) - own + usual, axis=2)

    def _terms(self, table):
        """(features, rows, classes)."""
        gaps = (np.nan_to_num(table)[:, None] - self.means_) / self.scale_
        return -np.square(gaps).transpose(2, 0, 1) / 2

    def _fitted_state(self):
        return {"means": self.means_, "scale": self.scale_}

    def _restore_fitted(self, state):
        self.means_, self.scale_ = state["means"], state["scale"]


def search_space(problem):
    return SearchSpace(
        NearestMeans, {"temperature": Range(0.1, 10.0)}, {"NM": {"temperature": 1.0}}
    )


PRESETS = {"NM": Preset("nearest means", lambda options: NearestMeans())}

FAMILIES = [Family("NM", search_space, PRESETS)]
