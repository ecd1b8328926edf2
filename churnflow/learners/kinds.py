"""The learners that a model can hold, by the names under which they are stored."""

from typing import Any

from churnflow.arrays import Array, State
from churnflow.learners.bagging import RandomMNL, RandomNB
from churnflow.learners.base import Learner
from churnflow.learners.boosting import Boosting
from churnflow.learners.conditional import ConditionalLogit
from churnflow.learners.forest import RandomForest
from churnflow.learners.hazards import BoostedHazard, LinearHazard
from churnflow.learners.hurdle import BoostedHurdle, LinearHurdle
from churnflow.learners.logit import MultinomialLogit
from churnflow.learners.uplift import BoostedUplift, LinearUplift

KINDS: dict[str, type[Learner]] = {
    "logit": MultinomialLogit,
    "conditional_logit": ConditionalLogit,
    "random_nb": RandomNB,
    "random_mnl": RandomMNL,
    "boosting": Boosting,
    "forest": RandomForest,
    "linear_uplift": LinearUplift,
    "boosted_uplift": BoostedUplift,
    "linear_hazard": LinearHazard,
    "boosted_hazard": BoostedHazard,
    "linear_hurdle": LinearHurdle,
    "boosted_hurdle": BoostedHurdle,
}
"""Stored models name their learners by these keys, so a key never changes."""


def stored(fitted: Any, X: Any = None, y: Array | None = None) -> State:
    """A fitted learner in the stored format. With `X` and `y` it fits a candidate's `extract`."""
    kind = next(kind for kind, cls in KINDS.items() if type(fitted) is cls)
    return {"kind": kind, "learner": fitted.to_state()}


def restored(state: State) -> Learner:
    return KINDS[state["kind"]].from_state(state["learner"])
