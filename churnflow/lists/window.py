"""When a list was for: its period, and the end of the window in which its outcomes happen."""

from dataclasses import dataclass

from churnflow.arrays import Floats, Mask
from churnflow.lists.columns import DAYS
from churnflow.schema.columns import Column
from churnflow.schema.label import SHORTEST_MONTH, Label
from churnflow.schema.parsing import DATE, NUMBER


@dataclass(frozen=True)
class Window:
    start: float
    """In days since 1970, or the period's own number."""
    end: float
    """The first day that is outside it. NaN if the list does not say."""
    source: str
    """The column that `start` comes from: the table's period, `as_of` or `scored_on`."""
    is_date: bool = True

    @property
    def is_period(self) -> bool:
        """Whether `start` is the table's own period, and not just a day on which it was scored."""
        return self.source not in DAYS

    def spell(self, time: float) -> str:
        return (DATE if self.is_date else NUMBER).spell(time)

    def __str__(self) -> str:
        return self.spell(self.start)

    @property
    def until(self) -> str:
        """The end as it is written."""
        return self.spell(self.end)

    def among(self, periods: Floats) -> float | None:
        """Return the one of a table's periods that this window belongs to, if any."""
        if self.is_period:
            return self.start if self.start in periods else None
        # A day of scoring belongs to the last period that began within a month before it.
        begun = periods[(periods <= self.start) & (periods > self.start - SHORTEST_MONTH)]
        return float(begun.max()) if len(begun) else None

    def holds(self, times: Floats) -> Mask:
        """Mark the times that fall inside the window."""
        return (times >= self.start) & (times < self.end)


def horizon_in_words(label: Label, period: Column | None) -> str | None:
    """Word how far a label looks ahead, as "28 days" or "1 month". None if nobody stated that."""
    horizon = label.as_option
    if horizon and period and period.kind != "date":
        return "1 period" if horizon.days == 1 else f"{horizon.days} periods"
    return str(horizon) if horizon else None
