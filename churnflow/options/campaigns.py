"""Options that say who got a campaign's offer."""

from typing import Literal

from churnflow.options.base import Options
from churnflow.options.source import Sources


class ListsOptions(Options):
    lists: Sources = ()
    """A past list, whose columns call and control are joined by id. May be given several times."""
    lists_table: str | None = None
    """Table of such lists, if --lists is a database's URL."""


class TreatmentOptions(ListsOptions):
    treatment: str | None = None
    """Column that says who got a randomised offer: yes/no, or labels with --untreated."""
    untreated: str | None = None
    """The control group's label in --treatment."""
    offer: str | None = None
    """The label of the offer to study, if --treatment has several."""
    goal: Literal["prevent", "raise"] = "prevent"
    """Whether the offer should prevent the positive label, as churn, or raise it, as a purchase."""


class OfferedOptions(TreatmentOptions):
    offered: str | None = None
    """Yes/no column of those who got an offer. They are left out. With --lists it is call."""
