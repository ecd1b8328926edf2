"""What a task must provide. Nothing here has a default that would suit only some tasks."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import pandas as pd

from churnflow.arrays import Floats, Ints, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows, Scoring
from churnflow.families.remedies import Remedies
from churnflow.model.policies.base import Policy
from churnflow.notices import Notice
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.report.content import Chart, Headline, Section
from churnflow.tasks.blend import Blend, Blender


@dataclass(frozen=True)
class Objective:
    """What the search maximises."""

    key: str
    title: str
    value: Callable[[Mask, Floats], float]
    """Of a fold's test rows and their scores."""

    @classmethod
    def of(cls, metric: Metric, y: Ints, base_rate: float | None) -> Self:
        return cls(
            metric.key,
            metric.title,
            lambda tested, scores: metric.value(ScoredRows.in_fold(y, tested, scores, base_rate)),
        )


@dataclass(frozen=True, eq=False)
class Summary:
    """A task's part of the report of `run`."""

    title: str
    sentences: Sequence[str]
    picture: Chart
    policy: Policy
    """The one to store, now that the holdout has shown what its calls earn."""
    headlines: Sequence[Headline] = ()
    """Like the sentences, these are left out if the model is no better than guessing."""
    figures: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[Notice] = ()
    caveats: Sequence[Notice] = ()
    """They are stored with the model, and repeated wherever it is used."""
    sections: Sequence[Section] = ()
    calibration: Section = field(default=Section(""))
    """Text and charts to add to the section on the holdout."""
    facts: Sequence[str] = ()
    """Sentences that hold however good the model is."""


class Explained(NamedTuple):
    """What reasons and drivers are about."""

    column: int | None
    """Of `to_explained`. None stands for each row's largest."""
    noun: str = "risk"
    highest: str = "Riskiest"
    lowest: str = "Safest"


class Task(Scoring):
    name: ClassVar[str]
    headlines: ClassVar[Mapping[str, str]]
    """The keys of the metrics on a report's first screen, and their formats."""
    risk_class: ClassVar[int | None]
    """The class whose probability is the customer's risk, if there is one."""
    explained: ClassVar[Explained]
    always_blends: ClassVar[bool]
    """Whether the search's figures are too noisy to prefer any single learner to the blend."""
    margin: ClassVar[float]
    """The loss in the first metric that the gate's policy 'not-worse' rules out by default."""
    guessing: ClassVar[str]
    """The verdict on a model that is not clearly above chance, with a place for its figure."""

    @property
    @abstractmethod
    def untreated(self) -> "Classification":
        """The task by which the model is judged on customers who got no offer."""

    @abstractmethod
    def untreated_scores(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def to_explained(self, scores: Floats) -> Floats:
        """One column for each outcome that a customer's values can raise."""

    # Training

    @abstractmethod
    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str: ...

    @abstractmethod
    def remedies(self, y: Ints) -> Remedies: ...

    @abstractmethod
    def objective(self, train: Dataset, options: TuneOptions) -> Objective: ...

    @abstractmethod
    def fit_blend(
        self, scores: Sequence[Floats], y: Ints, base_rate: float | None = None
    ) -> tuple[Ints, Blender]:
        """The positions of the members that are worth keeping, and their calibrated blend."""

    @abstractmethod
    def restore_blend(self, state: State) -> Blender: ...

    @abstractmethod
    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy: ...

    @abstractmethod
    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy: ...

    # Predictions as a table

    @abstractmethod
    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        """What a served model returns."""

    @abstractmethod
    def read_scores(self, column: Callable[[str], Floats], classes: Sequence[str]) -> Floats:
        """The inverse of `tabulate`, given a function that reads a column by its name."""

    # Reports

    @abstractmethod
    def curves(
        self, tests: Mapping[str, Sequence[tuple[Ints, Floats]]], base_rate: float | None
    ) -> list[Chart]:
        """Charts of some models, each with its (labels, scores) in one or more test sets."""

    @abstractmethod
    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary: ...


class Classification(Task):
    """A task whose scores are the probabilities of what is observed, so a list can be monitored."""

    ranking_metric, always_blends, margin = "auc", False, 0.01
    guessing = "Do not rely on this model: with {}, it is not clearly above guessing."

    @property
    def untreated(self) -> Self:
        return self

    def untreated_scores(self, scores: Floats) -> Floats:
        return scores

    def to_explained(self, scores: Floats) -> Floats:
        return self.to_probabilities(scores)

    def restore_blend(self, state: State) -> Blend:
        return Blend(self, state["weights"], state["offsets"])

    @abstractmethod
    def diagnostics(self, name: str, rows: ScoredRows, classes: Sequence[str]) -> Chart:
        """The chart that shows best where one model goes wrong."""

    @abstractmethod
    def segment_calibration(self, rows: ScoredRows, own: Mask) -> dict[str, float]:
        """The figures of `calibration`, for some of the rows."""

    @abstractmethod
    def rate_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
        """1 if the risk class is clearly more frequent than predicted, -1 if less, else 0."""

    @abstractmethod
    def outcome_headlines(self, rows: ScoredRows) -> list[Headline]:
        """What happened to a list's customers, beside the metrics."""

    @abstractmethod
    def implied_metrics(self, scores: Floats) -> dict[str, float]:
        """The metrics beside AUC that these scores would reach if they were right."""

    @abstractmethod
    def with_unlisted(self, scores: Floats, count: int) -> Floats:
        """A list's scores, with stand-ins for `count` customers that --top may have cut off."""
