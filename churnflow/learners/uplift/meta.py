"""Meta-learners (Künzel and others, 2019; Kennedy, 2023), over any classifier and regressor."""

from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np
import scipy
from scipy.special import expit

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.learners.base import Learner
from churnflow.stats.effects import aipw_scores

Method = Literal["risk", "S", "T", "X", "DR"]

Part = TypeVar("Part")


class MetaLearner(Learner, Generic[Part]):
    """`method` says how the effect is found.

    - risk: one model of the outcome, whose odds the offer changes alike for everyone.
    - S: one model, with the offer as a feature.
    - T: a model for each arm.
    - X: each arm's outcomes, less the other arm's model, are regressed on the features.
    - DR: each row's doubly robust score is.
    """

    method: Method

    def fit(self, X: Any, y: Ints, arm: Ints) -> Self:
        """`y` is 1 for the outcome, and `arm` 1 for those who got the offer. Both are else 0."""
        table, outcome, treated = self._learn_table(X), np.asarray(y), np.asarray(arm)
        arms = treated == 0, treated == 1
        if any(np.unique(outcome[each]).tolist() != [0, 1] for each in arms):
            raise InputError("Each arm needs rows with the outcome, and rows without.")
        self.share_, self.offsets_ = float(treated.mean()), [0.0, 0.0]
        self._prepare(table)
        if self.method == "S":
            self.outcomes_ = [self._classifier(np.column_stack([table, treated]), outcome)]
        elif self.method in ("T", "X"):
            self.outcomes_ = [self._classifier(table[arm], outcome[arm]) for arm in arms]
        else:
            self.outcomes_ = [self._classifier(table, outcome)]
            log_odds = self._margin(self.outcomes_[0], table)
            self.offsets_ = [offset(log_odds[arm], outcome[arm].mean()) for arm in arms]

        self.effects_: list[Part] = []
        without, with_offer = self._first_stage(table)
        if self.method == "X":
            imputed = np.where(treated, outcome - without, with_offer - outcome)
            self.effects_ = [self._regressor(table[arm], imputed[arm]) for arm in arms]
        elif self.method == "DR":
            scores = aipw_scores(outcome, treated, without, with_offer, self.share_)
            self.effects_ = [self._regressor(table, scores)]
        return self

    def predictions(self, X: Any) -> Floats:
        """Each row's chance of the outcome without the offer, and with it."""
        return self._chances(self._read_table(X))

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        # An effect is a difference of probabilities, which a mean of log-odds would overstate.
        return np.asarray(sum(self._chances(table, row[None]) for row in typical) / len(typical))

    def _chances(self, table: Floats, typical: Floats | None = None) -> Floats:
        without, with_offer = self._first_stage(table, typical)
        if self.effects_:
            share = self.share_
            effects = [self._margin(part, table, typical) for part in self.effects_]
            # The larger arm has the better model, so the other arm's imputed effects count more.
            change = share * effects[0] + (1 - share) * effects[-1]
            # The second stage sets the gap between the arms, and the first their mean.
            mean = (1 - share) * without + share * with_offer
            without, with_offer = mean - share * change, mean + (1 - share) * change
        return np.stack([without, with_offer], axis=-1).clip(0, 1)

    def _first_stage(self, table: Floats, typical: Floats | None = None) -> list[Floats]:
        """The outcome's probability without the offer, and with it."""
        if self.method == "S":
            log_odds = [self._margin_in_arm(arm, table, typical) for arm in (0, 1)]
        else:
            log_odds = [self._margin(part, table, typical) for part in self.outcomes_]
        return [expit(log_odds[0] + self.offsets_[0]), expit(log_odds[-1] + self.offsets_[1])]

    def _margin_in_arm(self, arm: int, table: Floats, typical: Floats | None) -> Floats:
        def in_arm(rows: Floats) -> Floats:
            return np.vstack([rows.T, np.full(len(rows), arm)]).T

        if typical is None:
            return self._margin(self.outcomes_[0], in_arm(table))
        return self._margin(self.outcomes_[0], in_arm(table), in_arm(typical))[:-1]

    def _prepare(self, table: Floats) -> None:
        """Learn whatever the parts share."""

    def _classifier(self, table: Floats, outcome: Ints) -> Part:
        raise NotImplementedError

    def _regressor(self, table: Floats, target: Floats) -> Part:
        raise NotImplementedError

    def _margin(self, part: Part, table: Floats, typical: Floats | None = None) -> Floats:
        """A classifier's log-odds, or a regressor's value. With `typical`, (features, rows)."""
        raise NotImplementedError

    def _stored(self, part: Part) -> Any:
        raise NotImplementedError

    def _restored(self, stored: Any) -> Part:
        raise NotImplementedError

    def _fitted_state(self) -> State:
        return {
            "method": self.method,
            "share": self.share_,
            "offsets": self.offsets_,
            "outcomes": list(map(self._stored, self.outcomes_)),
            "effects": list(map(self._stored, self.effects_)),
        }

    def _restore_fitted(self, state: State) -> None:
        self.method, self.share_, self.offsets_ = state["method"], state["share"], state["offsets"]
        self.outcomes_ = list(map(self._restored, state["outcomes"]))
        self.effects_ = list(map(self._restored, state["effects"]))


def offset(log_odds: Floats, rate: float) -> float:
    """What must be added to the log-odds for their probabilities to have this mean."""
    root = scipy.optimize.brentq(lambda shift: expit(log_odds + shift).mean() - rate, -50, 50)
    return float(root)
