"""Options of the commands that work with a logged model."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from churnflow.options.base import Options
from churnflow.options.files import FileOptions
from churnflow.options.studies import TrackingOptions


def _registrable(name: str) -> str:
    if not name.strip() or set(name) & set("/:@"):
        raise ValueError("a model's name cannot be blank or hold '/', ':' or '@'")
    return name


ModelName = Annotated[str, Field(max_length=200), AfterValidator(_registrable)]


class GateOptions(Options):
    policy: Literal["better", "not-worse"] = "better"
    """What the challenger must be shown to be. 'not-worse' suits routine refreshes."""
    margin: float = Field(0.01, gt=0, lt=1)
    """Under 'not-worse', the loss of AUC (wPCC for many classes) that must be ruled out."""
    force: bool = False
    """Promote whatever the evidence says. The version records that it was forced."""


class RollbackOptions(Options):
    name: ModelName
    """Registered model."""


class PromoteOptions(GateOptions, FileOptions, RollbackOptions):
    version: int = Field(ge=1)
    """Version to put to the gate."""
    data: Path | None = None
    """Labelled file to test on. Only --force does without."""


class ScoreOptions(FileOptions):
    data: Path
    """Customers to score: CSV, gzip, xlsx or Parquet."""
    model: str
    """Model URI, such as models:/churn@champion."""
    output: Path
    """The list to write: .csv, .xlsx or .parquet."""
    id: str | None = None
    """Id column, if it is not the one that the model was trained with."""
    top: int | None = Field(None, ge=1)
    """List only this many customers."""
    reasons: int = Field(0, ge=0, le=20)
    """For each listed customer, name this many columns that raise the risk most."""
    budget: float | None = Field(None, ge=0)
    """This campaign's budget, in place of the one given at training."""
    strict: bool = False
    """Make drift an error."""


class MonitorOptions(TrackingOptions, FileOptions):
    scores: Path
    """A list that `score` wrote."""
    outcomes: Path
    """What those customers did."""
    model: str
    """URI of the model that wrote the list."""
    id: str | None = None
    """Id column of both files, if it is not the one that the model was trained with."""
    target: str | None = None
    """Outcome column, if it is not the one that the model was trained with."""
    offered: str | None = None
    """Yes/no column of either file that marks customers who got an offer. They are left out."""


class UiOptions(Options):
    port: int = Field(5000, ge=1, le=65535)
    """Port on 127.0.0.1."""
