"""Meta-learners on gradient boosting."""

from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.learners.boosted_trees import BoostedTrees
from churnflow.learners.lightgbm_rows import SHARED_PARAMS, binned_rows
from churnflow.learners.uplift.meta import MetaLearner, Method

OUTCOME_LEAVES, OUTCOME_ROUNDS, OUTCOME_LEAF_ROWS = 8, 80, 20


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedUplift(MetaLearner[BoostedTrees]):
    """The hyperparameters are the second stage's. Effects are noisy, so its trees are small."""

    method: Method = "DR"
    num_leaves: int = 4
    n_estimators: int = 60
    leaf_share: float = 0.02
    random_state: int | None = 0

    def _classifier(self, table: Floats, outcome: Ints) -> BoostedTrees:
        params = {"objective": "binary", "num_leaves": OUTCOME_LEAVES, "learning_rate": 0.1}
        params["min_data_in_leaf"] = OUTCOME_LEAF_ROWS
        return self._boosted(table, outcome, params, OUTCOME_ROUNDS)

    def _regressor(self, table: Floats, target: Floats) -> BoostedTrees:
        params = {"objective": "l2", "num_leaves": self.num_leaves, "learning_rate": 0.05}
        params["min_data_in_leaf"] = max(OUTCOME_LEAF_ROWS, round(self.leaf_share * len(table)))
        return self._boosted(table, target, params, self.n_estimators)

    def _boosted(
        self, table: Floats, target: Array, params: dict[str, object], rounds: int
    ) -> BoostedTrees:
        import lightgbm  # which predicting does without

        params = SHARED_PARAMS | params | {"seed": self.random_state or 0}
        params |= {"lambda_l2": 10, "feature_fraction": 0.8, "max_bin": 63}
        booster = lightgbm.train(params, binned_rows(table, target, self.levels_, params), rounds)
        return BoostedTrees.learned_from(booster.model_to_string(), table)

    def _margin(self, part: BoostedTrees, table: Floats, typical: Floats | None = None) -> Floats:
        margins = part.margins(table) if typical is None else part.margins_without(table, typical)
        return np.asarray(margins[0])

    def _stored(self, part: BoostedTrees) -> str:
        return part.text

    def _restored(self, stored: str) -> BoostedTrees:
        return BoostedTrees(stored)
