"""Options of `score`."""

from pydantic import Field

from churnflow.options.base import Heading, Names, Options, Share
from churnflow.options.campaigns import HistoryOptions
from churnflow.options.databases import DatabaseOptions, OutputOptions
from churnflow.options.duration import Horizon
from churnflow.options.files import AsOfOptions
from churnflow.options.running import WorkerOptions
from churnflow.options.source import Source, Sources


class NewTermsOptions(Options):
    """These replace the terms that the model was trained with, and so have no defaults."""

    heading = Heading.MONEY

    value: float | str | None = Field(default=None, union_mode="left_to_right")
    """What a retained customer is worth (a figure or a column), in place of training's."""
    offer_cost: float | None = Field(default=None, ge=0)
    """Cost of an offer that is taken, in place of training's."""
    contact_cost: float | None = Field(default=None, ge=0)
    """Cost of one call, in place of training's."""
    profit_margin: float | None = Field(default=None, gt=0, le=1)
    """Share of a predicted value that is profit, in place of training's."""
    acceptance: Share | None = None
    """Share of called churners who take the offer and stay, in place of training's."""
    budget: float | None = Field(default=None, ge=0)
    """This campaign's budget, in place of the one given at training."""


class DriftOptions(Options):
    heading = Heading.DRIFT

    strict: bool = False
    """Make drift an error."""
    allow_drift: Names = ()
    """Columns that may have changed, though that would warn or stop: a,b."""


class ScoreOptions(
    DriftOptions,
    WorkerOptions,
    NewTermsOptions,
    HistoryOptions,
    OutputOptions,
    DatabaseOptions,
    AsOfOptions,
):
    """Write the ranked list of customers to call."""

    heading = Heading.LIST
    everyday = ("model", "output", "budget", "top", "reasons", "control")

    data: Source
    """Customers to score: CSV, gzip, xlsx, Parquet or a database's URL."""
    model: str
    """Model URI, as models:/churn@champion or models:/churn/3. A model's folder starts sooner."""
    id: str | None = None
    """Id column, if it is not the one that the model was trained with."""
    horizon: Horizon | None = None
    """For a lifetime model: rank by the risk within this time, in place of training's."""
    top: int | None = Field(default=None, ge=1)
    """List only this many customers: those whose calls are worth most."""
    reasons: int = Field(default=0, ge=0, le=20)
    """Reasons to give for each listed customer. They are slow, so use --top on a large file."""
    carry: Names = ()
    """Columns to copy to the list, such as a name and a phone number: a,b."""
    exclude: Sources = ()
    """Table of ids to leave off the list. It may be given several times."""
    exclude_table: str | None = None
    """Table of such ids, if --exclude is a database's URL."""
    control: Share | None = None
    """Share of those worth calling to hold out at random, so that the effect can be measured."""
