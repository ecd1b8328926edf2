"""Options that say who got a campaign's offer, and those of `campaign` and `contacts`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from churnflow.options.base import Heading, Options, Share
from churnflow.options.money import CostOptions
from churnflow.options.reports import SegmentOptions, TrackingOptions
from churnflow.options.running import SeedOptions
from churnflow.options.source import Database, Sources
from churnflow.options.studies import DataOptions


class HistoryOptions(Options):
    heading = Heading.CAMPAIGNS

    contacts: Path | Database | None = None
    """The contact history: a folder, a database's URL, or none. Default: churnflow-contacts."""


class ListsOptions(HistoryOptions):
    heading = Heading.CAMPAIGNS

    lists: Sources = ()
    """A past list that the contact history lacks, or the one to measure. It may be repeated."""
    lists_table: str | None = None
    """Table of such lists, if --lists is a database's URL."""


class TreatmentOptions(ListsOptions):
    heading = Heading.CAMPAIGNS

    treatment: str | None = None
    """Column that says who got a randomised offer: yes/no, or labels with --untreated."""
    untreated: str | None = None
    """The control group's label in --treatment."""
    offer: str | None = None
    """The label of the offer to study, if --treatment has several."""
    goal: Literal["prevent", "raise"] | None = None
    """Whether the offer should prevent the positive label or raise it. Default: by its name."""


class OfferedOptions(TreatmentOptions):
    heading = Heading.CAMPAIGNS

    offered: str | None = None
    """Yes/no column of those who got an offer. They are left out. With --lists it is call."""


class CampaignOptions(
    SeedOptions, SegmentOptions, CostOptions, TreatmentOptions, TrackingOptions, DataOptions
):
    """Measure a randomised campaign's effect and profit."""

    heading = Heading.CAMPAIGNS
    everyday = ("target", "treatment", "id", "value", "offer_cost", "contact_cost", "by")

    target: str
    """Column of the outcome."""
    treatment: str = "call"
    """Column that says who got a randomised offer. If it is absent, the lists' is meant."""
    share: Share | None = None
    """Planned share of the treated. If the table's is off, no effect is claimed."""
    strata: str | None = None
    """Column within whose values the draw was made, if their shares of controls differ."""


class ContactsOptions(HistoryOptions):
    """Show the lists in the contact history, or change which it has."""

    everyday = ("forget", "add")

    forget: int | None = Field(default=None, ge=1)
    """Number of a list to take out, as it was a trial and nobody was called."""
    add: Sources = ()
    """A list with controls that the history lacks. It may be given several times."""
