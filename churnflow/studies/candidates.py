"""The learners of the churn studies, by the names that options and tables use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from churnflow.evaluation.candidates import Candidate
from churnflow.learners import MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.forest import Binner
from churnflow.learners.resampled import Resampled
from churnflow.learners.stepwise import ForwardStepwise
from churnflow.options.studies import ChurnStudyOptions, Learner

PAPER_BOOSTING = Boosting(
    num_leaves=2,
    learning_rate=0.005,
    n_estimators=10_000,
    min_child_samples=10,
    subsample=0.5,
    colsample=1.0,
    reg_lambda=0.0,
    early_stopping=False,
    random_state=None,
)

LEARNERS: dict[Learner, Callable[[ChurnStudyOptions], Any]] = {
    "LR": lambda options: MultinomialLogit(),
    "RF": lambda options: RandomForest(options.trees, random_state=None),
    "wRF": lambda options: RandomForest(
        options.trees, class_weight=options.class_weight, random_state=None
    ),
    "GBM": lambda options: (
        PAPER_BOOSTING if options.boosting == "paper" else Boosting(random_state=None)
    ),
    "RMNL": lambda options: RandomMNL(random_state=None),
    "RNB": lambda options: RandomNB(random_state=None),
}

FULL_NAMES = {
    "LR": "logistic regression",
    "RF": "the random forest",
    "wRF": "the weighted forest",
    "GBM": "boosting",
    "RMNL": "Random MNL",
    "RNB": "Random NB",
}


def learner(name: Learner, options: ChurnStudyOptions, *, share_bins: bool = True) -> Candidate:
    """One learner with no remedy. A forest is binned beforehand, unless a sampler needs values."""
    estimator = LEARNERS[name](options)
    prepare: list[Any] = [ForwardStepwise()] if options.stepwise else []
    if share_bins and isinstance(estimator, RandomForest):
        prepare.append(Binner())
    params = {"learner": name, "sampling": "none"} | settings_of(estimator)
    return Candidate(name, estimator, params, family=name, prepare=prepare)


def sampled(candidate: Candidate, sampler: Any, method: str, name: str) -> Candidate:
    return replace(
        candidate,
        name=name,
        estimator=Resampled(sampler, candidate.estimator),
        params={**candidate.params, "sampling": method, "rate": sampler.rate},
    )


def settings_of(estimator: Any) -> dict[str, Any]:
    """The parameters worth logging: those that are set, and that change the predictions."""
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in ("n_jobs", "oob_score", "random_state") and value is not None
    }
