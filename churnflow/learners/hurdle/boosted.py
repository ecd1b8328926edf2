"""Gradient boosting of both parts of a hurdle model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats, Mask, State
from churnflow.learners.boosted_trees import BoostedTrees
from churnflow.learners.boosting import PATIENCE
from churnflow.learners.folds import group_codes, validation_rows
from churnflow.learners.hurdle.gamma import MOST_RATIO
from churnflow.learners.hurdle.linear import LinearHurdle, log_odds_of
from churnflow.learners.lightgbm_rows import SHARED_PARAMS, binned_rows

MOST_ROUNDS, LEARNING_RATE = 1000, 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedHurdle(LinearHurdle):
    """LightGBM for each part, which stops when a fifth of the rows gains no more.

    Trees cannot follow spend up to the few largest customers, and a line can. So they may be
    boosted `from_linear`, and not from the mean.
    """

    from_linear: bool = True
    ridge: float = 300.0
    num_leaves: int = 8
    min_child_samples: int = 20
    colsample: float = 0.5
    extra_trees: bool = False
    random_state: int | None = 0

    def fit(self, X: Any, y: Floats, groups: Any = None) -> Self:
        table, amounts = self._learn_table(X), np.asarray(y)
        self._fit_linear(table, amounts)
        left, bought = amounts <= 0, amounts > 0
        limited = np.minimum(amounts, MOST_RATIO * np.exp(super()._margins(table)[1]))
        if not self.from_linear:
            self._coefficients[1:] = 0
            self._coefficients[0] = log_odds_of(left), np.log(limited[bought].mean())
        log_odds, log_spend = super()._margins(table)
        random, units = np.random.default_rng(self.random_state), group_codes(groups, len(left))
        held = validation_rows(left.astype(np.intp), units, random)
        self.trees_ = [
            self._boosted("binary", table, left.astype(float), log_odds, held),
            self._boosted("gamma", table[bought], limited[bought], log_spend[bought], held[bought]),
        ]
        return self

    def _boosted(
        self, objective: str, table: Floats, target: Floats, start: Floats, held: Mask
    ) -> BoostedTrees:
        """Return trees that add to the margins at `start`. The `held` rows say when to stop."""
        import lightgbm  # here, since predicting does without it

        params = SHARED_PARAMS | {
            "objective": objective,
            "num_leaves": self.num_leaves,
            "learning_rate": LEARNING_RATE,
            "min_data_in_leaf": self.min_child_samples,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "feature_fraction": self.colsample,
            "lambda_l2": 10,
            "extra_trees": self.extra_trees,
            "max_bin": 63,
            "seed": self.random_state or 0,
        }
        rows = binned_rows(table, target, self.levels_, params, start)
        rounds = 1
        if held.any() and not held.all():
            train, test = (rows.subset(np.flatnonzero(each).tolist()) for each in (~held, held))
            stop = lightgbm.early_stopping(round(PATIENCE / LEARNING_RATE), verbose=False)
            trial = lightgbm.train(params, train, MOST_ROUNDS, [test], callbacks=[stop])
            rounds = max(trial.best_iteration, 1)
        return BoostedTrees.learned_from(
            lightgbm.train(params, rows, rounds).model_to_string(), table
        )

    def _margins(self, table: Floats, typical: Floats | None = None) -> Floats:
        added = [
            each.margins(table) if typical is None else each.margins_without(table, typical)
            for each in self.trees_
        ]
        return np.asarray(super()._margins(table, typical) + np.concatenate(added))

    def _fitted_state(self) -> State:
        return super()._fitted_state() | {"trees": [each.text for each in self.trees_]}

    def _restore_fitted(self, state: State) -> None:
        super()._restore_fitted(state)
        of_risk, of_spend = state["trees"]
        self.trees_ = [BoostedTrees(of_risk), BoostedTrees(of_spend)]
