"""The record that describes a family of learners."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from churnflow.data.dataset import Dataset
from churnflow.learners.base import TableClassifier
from churnflow.options.search import TuneOptions
from churnflow.options.studies import ChurnStudyOptions
from churnflow.tasks.base import Task

Params = dict[str, Any]

WIDEST = 64
"""The most random features that are searched. A fit's cost grows with them, and diversity falls."""


class Range(NamedTuple):
    """Of whole numbers, if its ends are."""

    low: float
    high: float
    log: bool = True


@dataclass(frozen=True, eq=False)
class Problem:
    """What a family's search space may depend on."""

    dataset: Dataset
    task: Task
    options: TuneOptions

    @property
    def features(self) -> int:
        return len(self.dataset.schema.features)

    @property
    def max_features(self) -> Range:
        return Range(1, min(self.features, WIDEST))

    @property
    def rates(self) -> list[float | None]:
        return [None, *self.task.sampling_rates(self.dataset.y)]


@dataclass(frozen=True, eq=False)
class SearchSpace:
    build: Callable[..., TableClassifier]
    """Makes an estimator from hyperparameters. The search itself applies "rate", by sampling."""
    hyperparameters: Mapping[str, Range | list[Any]]
    initial_trials: Mapping[str, Params]
    """Named points that are always tried, and never pruned."""


class Preset(NamedTuple):
    """A learner as the churn studies compare it."""

    title: str
    build: Callable[[ChurnStudyOptions], TableClassifier]


@dataclass(frozen=True, eq=False)
class Family:
    key: str
    """Stored models name their learners by it, so it never changes."""
    name: str
    estimator: type[TableClassifier]
    search_space: Callable[[Problem], SearchSpace | None]
    """None where the family does not apply."""
    presets: Mapping[str, Preset] = field(default_factory=dict)
    """By their names in --learners."""
