"""What the hazard learners share: a baseline for each band, times a relative risk a stage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats, Ints, State
from churnflow.curves import Curves
from churnflow.learners.base import Learner
from churnflow.learners.checks import check_stored, stored_floats, stored_positions
from churnflow.learners.folds import group_codes
from churnflow.learners.hazards.bands import Bands
from churnflow.learners.hazards.life_table import LifeTable
from churnflow.target import Target

MOST_LOG_RISK = 12.0
"""No customer is further from the baseline, so that an absurd value cannot overflow a hazard."""


@dataclass(eq=False, repr=False, kw_only=True)
class HazardLearner(Learner):
    """A piecewise exponential model. Its predictions are the `scores` of `Curves`."""

    bands: Bands | None = None
    """By default they are learned from the training rows."""

    def fit(self, X: Any, target: Target, groups: Any = None) -> Self:
        """Fit to durations. Rows with one label in `groups` may tell of the same ending."""
        table, codes = self._learn_table(X), group_codes(groups, len(target))
        self.ends_, self.stages_ = map(np.array, self.bands or Bands.learn(target))
        lives = LifeTable.of(target, self.ends_)
        self._fit_risks(table, self._without_repeats(lives, codes), codes)
        self.baseline_ = lives.baseline(self._relative_risks(self._log_risks(table)))
        return self

    def predictions(self, X: Any) -> Floats:
        return self._scores(self._log_risks(self._read_table(X)))

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        return self._scores(self._log_risks(table, typical))

    def _fit_risks(self, table: Floats, lives: LifeTable, groups: Ints | None) -> None:
        raise NotImplementedError

    def _log_risks(self, table: Floats, typical: Floats | None = None) -> Floats:
        """(stages, rows), or given `typical` rows (stages, features, rows) without each feature."""
        raise NotImplementedError

    @property
    def _in_stage(self) -> Floats:
        """(bands, stages): 1 where the band is in the stage."""
        return np.asarray(np.eye(self.stages_.max() + 1)[self.stages_])

    def _relative_risks(self, log_risks: Floats) -> Floats:
        """With the bands on the last axis."""
        risks = np.exp(log_risks.clip(-MOST_LOG_RISK, MOST_LOG_RISK))
        return np.asarray(np.moveaxis(risks, 0, -1)[..., self.stages_])

    def _scores(self, log_risks: Floats) -> Floats:
        return Curves(self.ends_, self.baseline_ * self._relative_risks(log_risks)).scores

    def _without_repeats(self, lives: LifeTable, groups: Ints | None) -> LifeTable:
        """Weigh each stage so that an ending counts once in it.

        A snapshot tells of one ending at every earlier cutoff. The late stages would otherwise
        outvote the first, and their few customers would pass for many.
        """
        if groups is None:
            return lives
        left = (lives.events @ self._in_stage > 0).T
        once = [max(len(np.unique(groups[rows])), 1) / max(rows.sum(), 1) for rows in left]
        weights = np.array(once)[self.stages_]
        return LifeTable(lives.events * weights, lives.exposure * weights)

    def _fitted_state(self) -> State:
        return {"ends": self.ends_, "stages": self.stages_, "baseline": self.baseline_}

    def _restore_fitted(self, state: State) -> None:
        count = len(state["ends"])
        self.ends_ = stored_floats(state["ends"], (count,))
        self.baseline_ = stored_floats(state["baseline"], (count,))
        self.stages_ = stored_positions(state["stages"], count)
        check_stored(len(self.stages_) == count, "it has lost stages")
