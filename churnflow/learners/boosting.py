"""Gradient boosting by LightGBM, stopped early on rows taken from its own training set."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from churnflow.arrays import Floats, Mask, State
from churnflow.learners.base import TableClassifier
from churnflow.learners.folds import group_codes, validation_rows

PATIENCE = 1.5
"""Stop once the shrinkage has added up to this much without a better validation loss."""

SHARED_PARAMS: State = {
    "cat_smooth": 50,
    "cat_l2": 50,
    "max_cat_threshold": 8,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(eq=False, repr=False, kw_only=True)
class Boosting(TableClassifier):
    """LightGBM with log loss.

    With `early_stopping`, `n_estimators` is a ceiling: the number of rounds is found on a fifth of
    the rows, and the model is then fitted again on all of them.
    """

    num_leaves: int = 8
    learning_rate: float = 0.05
    n_estimators: int = 3000
    min_child_samples: int = 20
    subsample: float = 0.8
    colsample: float = 0.5
    reg_lambda: float = 5.0
    extra_trees: bool = False
    early_stopping: bool = True
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Boost. With `groups`, a label for each row, validation rows are whole groups."""
        matrix, codes = self._learn(X, y)
        params = self._params()
        categories = [column for column, levels in enumerate(self.levels_) if levels is not None]
        # A bare matrix keeps users' column names, which LightGBM may refuse, away from it.
        rows = lightgbm.Dataset(matrix, codes, categorical_feature=categories, params=params)

        groups = group_codes(groups, len(codes))
        validation = validation_rows(codes, groups, np.random.default_rng(self.random_state))
        rounds = self.n_estimators
        if self.early_stopping and validation.any():
            rounds = self._best_rounds(params, rows, validation)
        self.booster_ = lightgbm.train(params, rows, rounds)
        return self

    def predict_proba(self, X: Any) -> Floats:
        matrix = self._read_table(X)
        predicted = np.asarray(self.booster_.predict(matrix, num_threads=1))
        return np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted

    def _best_rounds(self, params: State, rows: lightgbm.Dataset, validation: Mask) -> int:
        trial = lightgbm.train(
            params,
            rows.subset(np.flatnonzero(~validation).tolist()),
            self.n_estimators,
            valid_sets=[rows.subset(np.flatnonzero(validation).tolist())],
            callbacks=[
                lightgbm.early_stopping(round(PATIENCE / self.learning_rate), verbose=False)
            ],
        )
        # The final fit has more rows, so it can take more rounds before it overfits.
        return min(self.n_estimators, round(max(trial.best_iteration, 1) / (1 - validation.mean())))

    def _params(self) -> State:
        classes = len(self.classes_)
        return SHARED_PARAMS | {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "num_leaves": self.num_leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_child_samples,
            "bagging_fraction": self.subsample,
            "bagging_freq": 1,
            "feature_fraction": self.colsample,
            "lambda_l2": self.reg_lambda,
            "extra_trees": self.extra_trees,
            "seed": self.random_state or 0,
        }

    def _fitted_state(self) -> State:
        return {"lightgbm_text": self.booster_.model_to_string()}

    def _restore_fitted(self, state: State) -> None:
        self.booster_ = lightgbm.Booster(model_str=state["lightgbm_text"])
