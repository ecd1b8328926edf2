"""Options of the gate, and of `promote` and `rollback`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from churnflow.options.base import Heading, Options
from churnflow.options.campaigns import ListsOptions
from churnflow.options.databases import DatabaseOptions
from churnflow.options.files import AsOfOptions
from churnflow.options.source import Source


def _registrable(name: str) -> str:
    # These characters have a meaning in a URI such as models:/churn@champion.
    if not name.strip() or set(name) & set("/:@"):
        raise ValueError("a model's name cannot be blank or hold '/', ':' or '@'")
    return name


ModelName = Annotated[str, Field(max_length=200), AfterValidator(_registrable)]


class ForceOptions(Options):
    heading = Heading.GATE

    force: bool = False
    """Promote whatever the evidence says. The version records that it was forced."""


class GateOptions(ForceOptions):
    heading = Heading.GATE

    policy: Literal["better", "not-worse"] = "better"
    """What the challenger must be shown to be. 'not-worse' suits routine refreshes."""
    margin: float = Field(default=0.01, gt=0, lt=1)
    """Under 'not-worse', the loss of AUC (wPCC for many classes) to rule out. Qini's is 0.001."""
    trust_model: bool = False
    """Load a version that churnflow did not make, which runs its code."""


class RollbackOptions(Options):
    """Restore the previous champion."""

    name: ModelName
    """Registered model."""


class PromoteOptions(ListsOptions, GateOptions, DatabaseOptions, AsOfOptions, RollbackOptions):
    """Test a version against the champion, and promote it if it passes."""

    heading = Heading.GATE
    everyday = ("version", "data", "policy")

    version: int = Field(ge=1)
    """Version to test."""
    data: Source | None = None
    """Labelled file to test on. Only --force does without."""
    target: str | None = None
    """Outcome column, if neither the version nor the champion is churnflow's."""
    positive: str | None = None
    """With --target, the label that means churn. Yes/No, true/false and 1/0 need none."""
