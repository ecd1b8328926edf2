"""Gradient boosting by LightGBM, stopped early on rows taken from its own training set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import joblib
import numpy as np
from scipy.special import expit, softmax

from churnflow.arrays import Floats, Ints, Mask, State
from churnflow.learners.base import TableClassifier
from churnflow.learners.boosted_trees import BoostedTrees
from churnflow.learners.folds import group_codes, validation_rows
from churnflow.learners.lightgbm_rows import SHARED_PARAMS, binned_rows

PATIENCE = 1.5
"""Stop once the shrinkage has added up to this much without a better validation loss."""

FEWEST_WAITED = 15
"""Long steps still wait so many rounds, or a run of bad luck would stop them."""

STEADY_ROWS = 15_000
"""More rows than this make a tree's values so precise that boosting bears longer steps."""

COARSE_BINS, FINE_BINS = 63, 255
"""On few rows, fine bins only cost time. On many, they find one branch's code or one week."""

KEPT_TABLES = 5
"""So many binned tables are kept, one for each fold of a search."""

_LATEST: dict[str, Any] = {}


@dataclass(eq=False, repr=False, kw_only=True)
class Boosting(TableClassifier):
    """LightGBM with log loss.

    With `early_stopping`, `n_estimators` is a ceiling: the number of rounds is found on a fifth of
    the rows, and the model is then fitted again on all of them. Without `refit` it is found on a
    tenth, and that model is kept. A `learning_rate` or `max_bin` of None goes by the rows.
    """

    num_leaves: int = 8
    learning_rate: float | None = 0.05
    n_estimators: int = 3000
    min_child_samples: int = 20
    subsample: float = 0.8
    colsample: float = 0.5
    reg_lambda: float = 5.0
    extra_trees: bool = False
    max_bin: int | None = 255
    early_stopping: bool = True
    refit: bool = True
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Boost. With `groups`, a label for each row, validation rows are whole groups.

        Boosting then stops before it memorises customers, which can cost AUC on their later rows.
        """
        matrix, codes = self._learn(X, y)
        max_bin = self.max_bin or (FINE_BINS if len(codes) > STEADY_ROWS else COARSE_BINS)
        binning = SHARED_PARAMS | {"max_bin": max_bin, "seed": self.random_state or 0}
        rows = _binned(matrix, codes, self.levels_, binning)

        random, parts = np.random.default_rng(self.random_state), 5 if self.refit else 10
        validation = validation_rows(codes, group_codes(groups, len(codes)), random, parts)
        validation &= self.early_stopping
        booster = self._boost(rows, self.n_estimators, validation)
        if self.refit and validation.any():
            # The final fit has more rows, so it can take more rounds before it overfits.
            rounds = round(max(booster.best_iteration, 1) / (1 - validation.mean()))
            booster = self._boost(rows, min(self.n_estimators, rounds), np.zeros_like(validation))
        self.trees_ = BoostedTrees.learned_from(booster.model_to_string(), matrix)
        return self

    def predict_proba(self, X: Any) -> Floats:
        columns = self._read_columns(X)
        return _probabilities(self.trees_.margins_of(columns))

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        return _probabilities(self.trees_.margins_without(table, typical))

    def _boost(self, rows: Any, rounds: int, validation: Mask) -> Any:
        """A LightGBM booster of up to `rounds`, which stops early if there are validation rows."""
        import lightgbm  # here, since predicting does without it

        # Training takes a subset, which is a copy, as other threads may be using `rows`.
        train, test = (np.flatnonzero(each).tolist() for each in (~validation, validation))
        rate = self.learning_rate or usual_rate(self.num_leaves, len(validation))
        stop = lightgbm.early_stopping(max(round(PATIENCE / rate), FEWEST_WAITED), verbose=False)
        stopping: State = {"valid_sets": [rows.subset(test)], "callbacks": [stop]} if test else {}
        params = rows.params | self._params() | {"learning_rate": rate}
        return lightgbm.train(params, rows.subset(train), rounds, **stopping)

    def _params(self) -> State:
        classes = len(self.classes_)
        return {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_child_samples,
            "bagging_fraction": self.subsample,
            "bagging_freq": 1,
            "feature_fraction": self.colsample,
            "lambda_l2": self.reg_lambda,
            "extra_trees": self.extra_trees,
            # Or a level of under a hundred rows, such as a withdrawn plan, could not be split off.
            "max_cat_to_onehot": 8,
        }

    def _fitted_state(self) -> State:
        return {"lightgbm_text": self.trees_.text}

    def _restore_fitted(self, state: State) -> None:
        self.trees_ = BoostedTrees(state["lightgbm_text"])


def usual_rate(leaves: int, rows: int) -> float:
    """Small trees bear longer steps, and so do many rows: up to twice as long, at half the cost.

    >>> usual_rate(16, 5000), usual_rate(4, 5000), usual_rate(16, 60_000), usual_rate(16, 10**6)
    (0.05, 0.1, 0.1, 0.1)
    """
    return max(0.05, 0.2 / math.sqrt(leaves)) * min(max(math.sqrt(rows / STEADY_ROWS), 1), 2)


def _binned(matrix: Floats, codes: Ints, levels: Sequence[object], params: State) -> Any:
    """LightGBM's bins of the rows. The latest are kept, as trials come back to the same folds."""
    key = joblib.hash([matrix, codes, [each is None for each in levels], params], "sha1")
    rows = _LATEST.pop(key, None)  # Putting it back below makes it the newest.
    if rows is None:
        rows = binned_rows(matrix, codes, levels, params)
    _LATEST[key] = rows
    for old in list(_LATEST)[:-KEPT_TABLES]:
        _LATEST.pop(old, None)
    return rows


def _probabilities(margins: Floats) -> Floats:
    """The margins as probabilities, with the classes moved from the first axis to the last."""
    shares = expit([-margins[0], margins[0]]) if len(margins) == 1 else softmax(margins, axis=0)
    return np.asarray(np.moveaxis(shares, 0, -1))
