"""What the runner is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from churnflow.arrays import Array, Floats, State
from churnflow.evaluation.folds import Fold
from churnflow.notices import Notice


@dataclass(frozen=True, eq=False)
class Candidate:
    """A name, its parameters, and an unfitted estimator.

    The runner fills in each `random_state` that is None. `postprocess` and `extract` are
    module-level functions of the fitted estimator and its training rows. The cache knows them by
    name.
    """

    name: str
    estimator: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    family: str | None = None
    """Candidates of one family share a worker, and any equal `prepare` or `estimator`."""
    sampling_rate: float | None = None
    """The training fold's stayers are first under-sampled to this share of churners."""
    prepare: Sequence[Any] = ()
    """Transformers that are fitted on the training fold, before an estimator's own sampling."""
    postprocess: Callable[[Any, Any, Array], Any] | None = None
    """Derives the estimator to test from the fitted one, without fitting again."""
    extract: Callable[[Any, Any, Array], State] | None = None
    """Returns what else is wanted: out-of-bag scores, importances, the model itself."""

    @property
    def signature(self) -> str:
        """Everything that decides this candidate's results on a given fold."""
        steps = [self.sampling_rate, self.prepare, self.estimator, self.postprocess, self.extract]
        return describe(steps)


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One candidate on one fold."""

    scores: Floats
    """The task's scores of each test row."""
    seconds: float = 0.0
    extras: State = field(default_factory=dict)
    warnings: Sequence[Notice] = ()


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True, eq=False)
class Predictions:
    """One candidate's out-of-fold predictions: what every metric, test and curve is made from."""

    name: str
    params: Mapping[str, Any]
    folds: Sequence[Fold]
    results: Sequence[FoldResult]
    failure: str | None = None

    @property
    def warnings(self) -> list[Notice]:
        """That it failed, or else what its fits warned of, each once."""
        if self.failure:
            return [Notice("candidate_failed", f"{self.name} failed: {self.failure}")]
        messages = (message for result in self.results for message in result.warnings)
        return [Notice(each.code, f"{self.name}: {each}") for each in dict.fromkeys(messages)]

    def by_row(self) -> Floats:
        """Each repeat's scores of all rows, with NaN where a row was not tested."""
        last = self.folds[-1]
        shape = (last.repeat + 1, len(last.tested), *self.results[0].scores.shape[1:])
        scores = np.full(shape, np.nan)
        for fold, result in zip(self.folds, self.results, strict=True):
            scores[fold.repeat, fold.tested] = result.scores
        return scores


def describe(thing: Any) -> str:
    """Like `repr`, but an estimator's is never abridged and a function's has no address."""
    if isinstance(thing, BaseEstimator):
        return f"{type(thing).__name__}({describe(sorted(thing.get_params(deep=False).items()))})"
    if isinstance(thing, list | tuple):
        return f"[{', '.join(map(describe, thing))}]"
    return getattr(thing, "__qualname__", None) or repr(thing)
