"""A hazard that is boosted from the life table, by LightGBM with a Poisson loss."""

from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Floats, Ints, State
from churnflow.learners.boosted_trees import BoostedTrees
from churnflow.learners.boosting import PATIENCE
from churnflow.learners.folds import validation_rows
from churnflow.learners.hazards.base import HazardLearner
from churnflow.learners.hazards.life_table import LifeTable
from churnflow.learners.lightgbm_rows import SHARED_PARAMS, binned_rows

MOST_ROUNDS = 1000
LEARNING_RATE = 0.1

STAYS_AN_EVENT, FEWEST_STAYS = 5, 20_000
"""Of the stages that a customer stayed through, a weighted sample of about so many is enough."""


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedHazard(HazardLearner):
    """It has a row for each customer and stage, and the stage is one more feature.

    The hyperparameters are as in `Boosting`. It stops early, on an eighth of the customers.
    """

    num_leaves: int = 8
    min_child_samples: int = 20
    colsample: float = 0.5
    reg_lambda: float = 5.0
    extra_trees: bool = False
    random_state: int | None = 0

    def _fit_risks(self, table: Floats, lives: LifeTable, groups: Ints | None) -> None:
        import lightgbm  # here, since predicting does without it

        random = np.random.default_rng(self.random_state)
        events = lives.events @ self._in_stage
        expected = (lives.exposure * lives.baseline()) @ self._in_stage
        has_left, has_stayed = events > 0, (events == 0) & (expected > 0)
        share = min(
            1, max(FEWEST_STAYS, STAYS_AN_EVENT * has_left.sum()) / has_stayed.sum().clip(1)
        )
        row, stage = np.nonzero(has_left | (has_stayed & (random.random(events.shape) < share)))
        expected = np.where(has_left, expected, expected / share)[row, stage]
        staged, offsets = np.column_stack([table[row], stage]), np.log(expected)
        counts = events[row, stage]

        params = self._params()
        held = validation_rows(np.asarray(has_left.any(axis=1), np.int64), groups, random, 8)[row]
        train = binned_rows(staged[~held], counts[~held], self.levels_, params, offsets[~held])
        test = train.create_valid(staged[held], counts[held], init_score=offsets[held])
        stop = lightgbm.early_stopping(round(PATIENCE / LEARNING_RATE), verbose=False)
        booster = lightgbm.train(params, train, MOST_ROUNDS, [test], callbacks=[stop])
        self.trees_ = BoostedTrees.learned_from(booster.model_to_string(), staged)

    def _params(self) -> State:
        return SHARED_PARAMS | {
            "objective": "poisson",
            "poisson_max_delta_step": 0.1,
            "learning_rate": LEARNING_RATE,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_child_samples,
            "feature_fraction": self.colsample,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "lambda_l2": self.reg_lambda,
            "extra_trees": self.extra_trees,
            "max_bin": 63,
            "seed": self.random_state or 0,
        }

    def _log_risks(self, table: Floats, typical: Floats | None = None) -> Floats:
        staged, found = _with_a_stage(table), []
        for stage in range(self.stages_.max() + 1):
            staged[:, -1] = stage
            if typical is None:
                found.append(self.trees_.margins(staged)[0])
            else:
                found.append(self.trees_.margins_without(staged, _with_a_stage(typical))[0, :-1])
        return np.array(found)

    def _fitted_state(self) -> State:
        return super()._fitted_state() | {"lightgbm_text": self.trees_.text}

    def _restore_fitted(self, state: State) -> None:
        super()._restore_fitted(state)
        self.trees_ = BoostedTrees(state["lightgbm_text"])


def _with_a_stage(table: Floats) -> Floats:
    """A copy with one more column, in which each column is contiguous."""
    staged = np.zeros((len(table), table.shape[1] + 1), order="F")
    staged[:, :-1] = table
    return staged
