"""The learners of the churn studies, by the names that options and tables use."""

from dataclasses import replace
from typing import Any

from churnflow.evaluation.candidates import Candidate
from churnflow.families import PRESETS
from churnflow.families.remedies import SAMPLING_RATE
from churnflow.learners import RandomForest
from churnflow.learners.forest import Binner
from churnflow.learners.resampled import Resampled
from churnflow.learners.stepwise import ForwardStepwise
from churnflow.options.studies import ChurnStudyOptions, Learner


def learner(name: Learner, options: ChurnStudyOptions, *, share_bins: bool = True) -> Candidate:
    """Return a learner with no remedy. A forest's table is binned first if it may `share_bins`."""
    estimator = PRESETS[name].build(options)
    prepare: list[Any] = [ForwardStepwise()] if options.stepwise else []
    if share_bins and isinstance(estimator, RandomForest):
        prepare.append(Binner())
    params = {"learner": name, "sampling": "none"} | hyperparameters_of(estimator)
    return Candidate(name, estimator, params, family=name, prepare=prepare)


def sampled(candidate: Candidate, sampler: Any, method: str, name: str) -> Candidate:
    """Return the candidate with a sampler before its estimator."""
    return replace(
        candidate,
        name=name,
        estimator=Resampled(sampler, candidate.estimator),
        params={**candidate.params, "sampling": method, SAMPLING_RATE: sampler.rate},
    )


def hyperparameters_of(estimator: Any) -> dict[str, Any]:
    """Return the parameters worth logging: those that are set, and that change the predictions."""
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in ("n_jobs", "oob_score", "random_state") and value is not None
    }
