"""What a task provides. A default here assumes neither classes nor probabilities."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.targets import TargetColumn
from churnflow.errors import InputError
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.holdout import FEWEST_TO_GATE, HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import Metric, ScoredRows, Scoring
from churnflow.families.base import Family
from churnflow.families.remedies import Remedies
from churnflow.inspection.outcomes import Outcome
from churnflow.io.table import RawTable
from churnflow.model.blends import Blend
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.policies.base import Policy
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.options.table_spec import TableSpec
from churnflow.report.content import Chart, Headline, Section
from churnflow.schema.schema import Schema
from churnflow.target import Target
from churnflow.tasks.at_risk import AtRisk
from churnflow.tasks.facts import outcome_fact
from churnflow.tasks.monitored import MonitoredTask
from churnflow.terms import Terms


@dataclass(frozen=True)
class Objective:
    """What the search maximises."""

    key: str
    title: str
    value: Callable[[Mask, Floats], float]
    """Takes a fold's test rows and their scores."""

    @classmethod
    def of(cls, metric: Metric, target: Target, base_rate: float | None = None) -> Self:
        def value(tested: Mask, scores: Floats) -> float:
            return metric.value(ScoredRows.in_fold(target, tested, scores, base_rate))

        return cls(metric.key, metric.title, value)


class Baseline(NamedTuple):
    """The plain model that every other is tested against: the first family's first trial."""

    key: str
    """In the names of its figures, as in `lr_auc`."""
    title: str


class FittedBlend(NamedTuple):
    members: Ints
    """The positions of those that are worth keeping."""
    blend: Blend


class Shift(NamedTuple):
    """A change of every customer's log-odds, and the warning that tells of it."""

    log_odds: float
    notice: Notice


class SegmentFigures(NamedTuple):
    table: pd.DataFrame
    section: Section


@dataclass(frozen=True)
class Findings:
    sentences: Sequence[str] = ()
    figures: Mapping[str, float] = field(default_factory=dict)
    fault: str | None = None
    """Why a past list shows that the model needs retraining, if it does."""


@dataclass(frozen=True, eq=False)
class Summary:
    """A task's part of the report of `run`."""

    title: str
    advice: Sequence[str]
    """What to do, in plain words. It opens the report."""
    picture: Chart
    """The chart that best shows how far the model can be trusted."""
    policy: Policy
    """The one to store, now that the holdout has shown what its calls earn."""
    observations: Sequence[str] = ()
    """Plain sentences that follow the advice. Unlike it, they hold however good the model is."""
    remarks: Sequence[str] = ()
    """The advice's small print."""
    evidence: Sequence[str] = ()
    """Sentences on how sure the advice is."""
    reservations: Sequence[Notice] = ()
    """What must be known before the advice is read, such as that its costs are placeholders."""
    headlines: Sequence[Headline] = ()
    """By default they are the task's main metrics."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What the advice rests on, beside the task's own facts."""
    sections: Sequence[Section] = ()
    """They explain the advice. Like it, they are left out if the model is only guessing."""
    figures: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[Notice] = ()
    caveats: Sequence[Notice] = ()
    """They come first, however good the model is. The lasting ones are stored with it."""


class Task(Scoring, ABC):
    """The half of a task that training needs. The half that a model needs is its `output`."""

    name: ClassVar[str]
    families: ClassVar[Sequence[Family]]
    """What the search tries, simplest first."""
    baseline: ClassVar[Baseline]
    margin: ClassVar[float]
    """The loss in the first metric that the gate's policy 'not-worse' rules out by default."""
    fewest_to_gate: ClassVar[int] = FEWEST_TO_GATE
    """Fresh rows that the gate needs in the target's scarcest stratum."""
    guessing: ClassVar[str] = (
        "Do not rely on this model: with {}, it is not clearly above guessing."
    )
    """The verdict on a model that is not clearly above chance, with a place for its figure."""
    always_blends: ClassVar[bool] = False
    """Whether the search's figures are too noisy to prefer any single learner to the blend."""
    uses_acceptance: ClassVar[bool] = False
    """Whether its profit rests on --acceptance, which past campaigns can measure."""
    leading_groups: ClassVar[int] = 1
    """How many groups the first screen names: the one above the average, then the one below."""
    is_classifier: ClassVar[bool] = False
    """Whether its scores are probabilities of classes, as those of others' models are."""
    recalibrates: ClassVar[bool] = False
    """Whether a shift of the log-odds can bring its model to a new rate."""

    def for_schema(self, schema: Schema) -> Self:
        """The task of one table or model, if it depends on more than the rows."""
        return self

    # Reading the table

    @abstractmethod
    def read_target(self, raw: RawTable, spec: TableSpec) -> TargetColumn: ...

    @abstractmethod
    def describe_target(self, dataset: Dataset, base_rate: float | None) -> str:
        """A phrase for the report's subtitle, such as "26.5% with Churn = Yes"."""

    def check_tables(
        self, dataset: Dataset, test: Dataset | None, base_rate: float | None, seed: int
    ) -> None:
        """Refuse what this task cannot learn from, before any work."""
        if base_rate:
            raise InputError("--base-rate is a churn rate, so it needs a target of two classes.")

    def check_holdout(self, split: HoldoutSplit, base_rate: float | None) -> None:
        """Refuse a holdout that would mislead, before the search."""

    def test_flaw(self, fresh: Dataset) -> str | None:
        """A sentence on why the gate cannot test on these rows, if it cannot."""
        return None

    # Training

    def usual_options(self, dataset: Dataset) -> dict[str, object]:
        """The defaults of `run` that are otherwise for this table."""
        return {}

    def remedies(self, target: Target) -> Remedies:
        """What the search may do about class imbalance."""
        return Remedies([], None)

    def objective(self, train: Dataset, options: TuneOptions) -> Objective:
        metric = self.metrics[0]
        if "metric" in options.model_fields_set:
            raise InputError(f"For {self.name} the search maximises {metric.title}. Omit --metric.")
        return Objective.of(metric, train.target)

    @abstractmethod
    def fit_blend(
        self, scores: Sequence[Floats], target: Target, base_rate: float | None = None
    ) -> FittedBlend:
        """A calibrated blend, given each member's out-of-fold scores."""

    @abstractmethod
    def fit_policy(self, train: Dataset, out_of_fold: Floats, options: RunOptions) -> Policy: ...

    def shift_to_holdout(self, split: HoldoutSplit, rows: ScoredRows) -> Shift | None:
        """The correction that the holdout's later outcomes call for, if any."""
        return None

    # Calls

    def predicted_value(self, options: TuneOptions) -> str | None:
        """The column of its predictions that takes the place of --value, if there is one."""
        return None

    def terms(self, options: TuneOptions) -> Terms:
        """What a call costs and may bring in. Terms that do not suit the task are refused."""
        return Terms.of(options, self.predicted_value(options))

    def at_risk(self, rows: Dataset, scores: Floats) -> AtRisk:
        """The rows as a churn table, in a task whose list calls by the risk of leaving."""
        return AtRisk(rows, scores)

    # Judging the result

    def leak_caveats(
        self,
        ensemble: Ensemble,
        split: HoldoutSplit,
        scores: Floats,
        out_of_fold: Floats,
        seed: int,
    ) -> list[Notice]:
        """Signs that a model knows the outcome, from its scores of the test and training rows."""
        return []

    def leader_caveats(self, comparison: Comparison) -> list[Notice]:
        """The same for a study's best candidate."""
        return []

    @property
    def monitoring(self) -> MonitoredTask | None:
        """The task by which `monitor` judges the customers who got no offer. None if it cannot."""
        return None

    def stored_metrics(self, test: HoldoutEvaluation) -> dict[str, float]:
        """What a model keeps of its test, for `monitor` to hold it to."""
        return test.figures

    def follow_up(
        self, listed: RawTable, later: RawTable, target: str, options: FileOptions
    ) -> Findings:
        """What else `monitor` says of a list's rows, given the same customers' `later` ones."""
        return Findings()

    # Reports

    def facts(self, dataset: Dataset) -> dict[str, str]:
        """What the first screen of every report states, by a short name."""
        return {"Outcome": outcome_fact(dataset.schema, dataset.schema.target)}

    @abstractmethod
    def summary(
        self,
        name: str,
        test: HoldoutEvaluation,
        split: HoldoutSplit,
        policy: Policy,
        options: RunOptions,
    ) -> Summary: ...

    def outcomes(self, rows: ScoredRows) -> list[Outcome]:
        """What the report's groups and drivers measure in these rows. With none, it has neither."""
        return []

    def findings(self, split: HoldoutSplit, test: HoldoutEvaluation) -> Findings:
        """What else is worth saying of a model that is clearly better than guessing."""
        return Findings()

    @abstractmethod
    def segments(
        self, model: Model, split: HoldoutSplit, test: HoldoutEvaluation
    ) -> SegmentFigures:
        """The holdout's figures for each value of the columns in --by."""
