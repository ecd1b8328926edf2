"""Options of the commands that audit a table or compare candidates on it."""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from churnflow.options.base import Commas, Heading, Names, Options, Share
from churnflow.options.databases import DatabaseOptions
from churnflow.options.files import TableOptions
from churnflow.options.reports import TrackingOptions
from churnflow.options.running import WorkerOptions
from churnflow.options.source import Source

Learner = Literal["LR", "RF", "wRF", "GBM", "RMNL", "RNB"]
Learners = Annotated[tuple[Learner, ...], Commas, Field(min_length=1)]

PAPER_RATES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class DataOptions(DatabaseOptions, TableOptions):
    """A customer table, and the roles of its columns."""

    everyday: ClassVar[tuple[str, ...]] = ("target", "id")

    data: Source
    """Customer table: CSV, gzip, xlsx, Parquet or a database's URL."""


class DurationOptions(Options):
    heading = Heading.LIFETIME

    duration: str | None = None
    """Column with the time until each customer left, or so far. A bare --horizon is in its unit."""
    entry: str | None = None
    """Column with the --duration at which each was first seen, if the data began after some did."""
    revenue: str | None = None
    """Column with each customer's fee, which is monthly unless its name gives another period."""


class AuditOptions(DurationOptions, DataOptions):
    """Show how each column is read, and what looks wrong."""


class StudyOptions(WorkerOptions, TrackingOptions, DataOptions):
    heading = Heading.STUDY

    test: Source | None = None
    """Labelled file to test on, in place of rows taken from DATA."""
    test_table: str | None = None
    """Table to test on, if --test is a database's URL."""
    base_rate: Share | None = None
    """Real churn rate, if the export over-samples churners."""
    trees: int = Field(default=500, ge=1, le=100_000)
    """Trees in a forest."""
    fold_runs: bool = False
    """Also log an MLflow run for each fold, tagged level=fold."""


class ChurnStudyOptions(StudyOptions):
    heading = Heading.STUDY

    validation: Literal["5x2", "one-shot"] = "5x2"
    """Five repeats of two-fold cross-validation, or a single split into halves."""
    stepwise: bool = False
    """Select features by forward AIC inside each training half, as the paper does."""
    class_weight: Literal["balanced", "oob"] = "balanced"
    """The weighted forest's class weights: balanced, or picked on out-of-bag AUC."""
    boosting: Literal["early-stopping", "paper"] = "early-stopping"
    """'paper' is 10,000 stumps on half-samples with shrinkage 0.005."""
    learners: Learners = ("LR", "RF")
    """Of LR, RF, wRF (weighted forest), GBM (boosting), RMNL and RNB (Random MNL and NB)."""


class UndersamplingOptions(ChurnStudyOptions):
    """Does under-sampling help, and at which rate?"""

    everyday = ("target", "id", "learners", "rates")

    rates: Annotated[tuple[Share, ...], Commas] = PAPER_RATES
    """Churners' shares of the training set to try: 0.1,0.3,0.5."""


class CubeOptions(ChurnStudyOptions):
    """Does CUBE beat random under-sampling?"""

    everyday = ("target", "id", "learners", "rate", "balance")

    rate: Share = 0.5
    """Churners' share of the training set."""
    balance: Names = ()
    """Columns that CUBE balances on: a,b. By default all."""


class LearnersOptions(ChurnStudyOptions):
    """Which learner is really best?"""

    everyday = ("target", "id", "learners")

    learners: Learners = get_args(Learner)
    """Learners to compare. Plain logistic regression, LR, is always among them."""


class ChoiceOptions(Options):
    heading = Heading.PRODUCTS

    attributes: Names = ()
    """For a conditional logit: 'price' names the columns price.CLASS or price_CLASS."""
    available: str | None = None
    """The 0/1 columns, named as --attributes are, of what each customer could choose."""
    owned: str | None = None
    """Yes/no columns such as has_{class}. A product that is owned is never offered."""
    classes: int | None = Field(default=None, ge=3, le=100)
    """Keep only this many of the commonest classes, and leave out the other rows."""


class MulticlassOptions(ChoiceOptions, StudyOptions):
    """Which model predicts the next product best?"""

    heading = Heading.STUDY
    everyday = ("target", "id", "attributes", "owned")

    validation: Literal["5x2", "one-shot"] = "one-shot"
    """A training half and a test half, or that ten times over by 5x2 cross-validation."""
    trials: int = Field(default=6, ge=0)
    """Values of m that Optuna tries for each ensemble, besides the paper's default."""
    grid: Literal["search", "full"] = "search"
    """'full' tries every value of m, and the SVM's whole grids, as the paper does."""
    members: int = Field(default=100, ge=10, le=10_000)
    """Members of Random MNL and Random NB."""
    blocks: Names = ()
    """Column prefixes of the MNL's feature blocks. A snapshot's are found without it."""
    svm_rows: int = Field(default=2000, ge=100)
    """Most rows that the SVM is trained on. Its cost grows with their square."""
