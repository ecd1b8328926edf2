"""The record that describes a family of learners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from churnflow.data.dataset import Dataset
from churnflow.families.remedies import SAMPLING_RATE, Remedies
from churnflow.learners.base import Learner, TableClassifier
from churnflow.options.run import TuneOptions
from churnflow.options.studies import ChurnStudyOptions

Params = dict[str, Any]


class Range(NamedTuple):
    """An interval to search. It is one of whole numbers if its ends are."""

    low: float
    high: float
    log: bool = True


class Grid(NamedTuple):
    """Rising values. They are searched by position, so a sampler knows which are neighbours."""

    values: Sequence[float]
    log: bool = False
    """Whether the first positions lie further apart than the last."""


Hyperparameters = dict[str, Range | Grid | list[Any]]


def m_grid(features: int) -> list[int]:
    """From the square root of `features` in steps of a third of it, both ways.

    >>> m_grid(441)[:5], m_grid(441)[-1], m_grid(4)
    ([7, 14, 21, 28, 35], 441, [1, 2, 3, 4])
    """
    steps = np.arange(1, 3 * features + 1) * np.sqrt(features) / 3
    return sorted({int(m) for m in steps.round() if 1 <= m <= features})


@dataclass(frozen=True, eq=False)
class Problem:
    """What a family's search space may depend on."""

    dataset: Dataset
    remedies: Remedies
    options: TuneOptions

    @property
    def features(self) -> int:
        return len(self.dataset.schema.features)

    def random_features(self, default: int) -> Grid:
        """The paper's grid for mtry and m, from one feature to all."""
        return Grid(sorted({1, default, *m_grid(self.features), self.features}), log=True)

    @property
    def sampling(self) -> Hyperparameters:
        """The rates from the default up. Lower ones would have a large table fitted whole."""
        least = self.remedies.default_rate or 0
        rates = [rate for rate in self.remedies.sampling_rates if rate >= least]
        return {SAMPLING_RATE: Grid(rates)} if rates else {}


@dataclass(frozen=True, eq=False)
class SearchSpace:
    build: Callable[..., Learner]
    """Makes an estimator from hyperparameters. The search itself applies the sampling rate."""
    hyperparameters: Hyperparameters
    initial_trials: Mapping[str, Params]
    """Named points that are always tried, and never pruned. A remedy that one leaves out is off."""
    swept: Sequence[str] = ()
    """Grids that are tried across their range, one after the other, before the sampler chooses."""
    cost: float = 1.0
    """Roughly what a trial takes, in default forests. A clock would not give the same twice."""
    scoring_cost: float = 1.0
    """Roughly what scoring a row takes, in logits. Of equally good models, the cheaper is taken."""
    grows_with_rows: bool = False
    """Whether its best settings on a sample are too cautious for the whole table."""


class Preset(NamedTuple):
    """A learner as the churn studies compare it."""

    title: str
    build: Callable[[ChurnStudyOptions], TableClassifier]


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    """In --families, and in MLflow."""
    search_space: Callable[[Problem], SearchSpace | None]
    """None where the family does not apply."""
    presets: Mapping[str, Preset] = field(default_factory=dict)
    """By their names in --learners."""
