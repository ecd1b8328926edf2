"""A list as the contact history knows it."""

from dataclasses import dataclass
from datetime import date

from churnflow.lists.window import Window
from churnflow.schema.label import SHORTEST_MONTH
from churnflow.terms import Terms


@dataclass(frozen=True)
class Entry:
    """What the history says of a list, apart from its customers.

    The lists of one target, registered model and period are together one campaign.
    """

    number: int
    model: str
    target: str
    scored_on: date
    window: Window
    terms: Terms
    control_share: float
    checksum: str
    """Of the scores. By it a table without a period is known when it is scored again."""
    name: str | None = None
    """The registered model, if the list's was given by that name."""

    def is_about(self, target: str, name: str | None) -> bool:
        """Tell whether a list by such a model, in this period, is part of the same campaign."""
        return self.target == target and (self.name == name or None in (self.name, name))

    def is_of(self, window: Window) -> bool:
        return (self.window.start, self.window.is_date) == (window.start, window.is_date)

    def is_like(self, other: "Entry") -> bool:
        """Tell whether one model made both from one table, on the same costs."""
        own, its = (
            (terms.offer_cost, terms.contact_cost, terms.acceptance, terms.assumed)
            for terms in (self.terms, other.terms)
        )
        return (self.model, self.checksum, own) == (other.model, other.checksum, its)

    def has_begun_by(self, window: Window) -> bool:
        return self.window.is_date == window.is_date and self.window.start <= window.start

    def is_open_at(self, window: Window) -> bool:
        """Tell whether a new list of that period could spoil this campaign.

        One of an earlier period could too, since its calls are still to be made.
        """
        # The numbers of months and weeks may start again in January.
        may_restart = not window.is_date and self.window.start > window.start
        if self.window.is_date != window.is_date or may_restart:
            return self.is_recent
        return self.window.end > window.start

    @property
    def is_recent(self) -> bool:
        """Whether less than the window's length has passed since the list was scored."""
        unit = 1 if self.window.is_date else SHORTEST_MONTH  # a numbered period is taken as a month
        return (date.today() - self.scored_on).days < unit * (self.window.end - self.window.start)
