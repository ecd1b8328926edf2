"""Options of the search, and of `run`, which is built on it."""

from typing import ClassVar, Literal

from pydantic import Field

from churnflow.options.base import Heading, Names
from churnflow.options.campaigns import OfferedOptions
from churnflow.options.money import MoneyOptions
from churnflow.options.promote import GateOptions, ModelName
from churnflow.options.reports import SegmentOptions
from churnflow.options.studies import ChoiceOptions, DurationOptions, StudyOptions


class TuneOptions(OfferedOptions, MoneyOptions, ChoiceOptions, DurationOptions, StudyOptions):
    """Search for the best settings as `run` does, but wider, and log no model."""

    heading = Heading.SEARCH
    everyday: ClassVar[tuple[str, ...]] = ("target", "id", "trials", "families", "metric")

    task: str | None = None
    """churn, next_product, uplift, value or lifetime, where the table leaves doubt."""
    trees: int = Field(default=100, ge=1, le=100_000)
    """Trees in a forest. The model averages five forests, one a fold."""
    metric: Literal["auc", "lift", "empc", "wpcc"] = "auc"
    """What the search maximises. Lift and EMPC need two classes. With --treatment it is Qini."""
    families: Names = ()
    """Families to search, of LR, CL, RNB, RMNL, GBM and RF. Plain LR stays as the baseline."""
    trials: int = Field(default=60, ge=0)
    """Most trials after the initial ones. The search ends sooner if every family levels off."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds after which only initial trials start. Results then depend on the machine."""
    test_periods: int = Field(default=1, ge=1)
    """With --time, hold out this many of the latest periods."""


class RunOptions(GateOptions, SegmentOptions, TuneOptions):
    """Find a model, test it on a holdout, write the report and log the model."""

    heading = Heading.STUDY
    everyday: ClassVar[tuple[str, ...]] = (
        *("target", "id", "name"),
        *("value", "offer_cost", "contact_cost", "acceptance", "budget"),
    )

    trials: int = Field(default=30, ge=0)
    """Most trials after the initial ones. The search ends sooner if every family levels off."""
    budget: float | None = Field(default=None, ge=0)
    """Most that one campaign may cost, should every offer be taken."""
    name: ModelName | None = None
    """Register the model under this name as challenger, and apply the gate."""
    against: Names = ()
    """URIs of MLflow classifiers to compare with on the holdout. Loading one runs its code."""
    refit: bool = False
    """After the test, fit the chosen model again with the holdout's rows, and log that one."""
