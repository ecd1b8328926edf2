"""Something that is true of one column for some customers, and how it is said."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.inspection.wording import Wording
from churnflow.text import listed


@dataclass(frozen=True)
class Condition:
    """A column has one of some `values`, or if those are None lies in a range."""

    column: str
    values: tuple[float | str, ...] | None
    above: float = -math.inf
    at_most: float = math.inf
    negated: bool = False
    """Whether it has any value but those."""
    blanks: bool = False
    """Whether it holds for a blank too."""
    is_whole: bool = False
    """Whether the column has only whole numbers."""

    def holds(self, X: pd.DataFrame) -> Mask:
        cells = X[self.column]
        if self.values is None:
            inside = (cells > self.above) & (cells <= self.at_most)
        else:
            inside = cells.isin(self.values) != self.negated
        return np.where(cells.isna(), self.blanks, inside)

    def phrase(self, wording: Wording) -> str:
        """The whole condition in words, such as "tenure is at most 12"."""
        if self.values == () and not self.negated:
            return wording.blank
        if self._is_any_value:
            return wording.present
        if self._reaches_the_future(wording):
            said = f"{wording.before}is {self.band(wording)}"
        else:
            said = wording.phrase(self._values_in_words(wording))
        # To say that a blank "is not gold" needs no more words.
        return f"{said} (or {wording.none})" if self.blanks and not self.negated else said

    def band(self, wording: Wording) -> str:
        """Just its values in words, such as "at most 12"."""
        if self.values == () and not self.negated:
            return wording.none
        if self._is_any_value:
            return "any"
        if self._reaches_the_future(wording):
            return self._days_in_words(wording)
        said = self._values_in_words(wording)
        return f"{said} ago" if wording.kind == "days ago" else said

    @property
    def _is_any_value(self) -> bool:
        return not self.values and math.isinf(self.above) and math.isinf(self.at_most)

    def _values_in_words(self, wording: Wording) -> str:
        if self.values is not None:
            named = listed(sorted(map(wording.spell, self.values)), "or")
            return f"not {named}" if self.negated else named
        if math.isinf(self.above):
            return f"at most {wording.spell(self.at_most)}"
        if math.isinf(self.at_most):
            if wording.kind == "count" and self.is_whole:
                return f"at least {wording.spell(math.floor(self.above) + 1)}"
            return f"over {wording.spell(self.above)}"
        first, last = wording.spell(self.above), wording.spell(self.at_most)
        if self.is_whole and not last.endswith(("year", "years")):
            first = wording.spell(math.floor(self.above) + 1)
        # A unit is said once: "31 to 90 days".
        figure, _, unit = first.partition(" ")
        is_same_unit = unit and last.rstrip("s").endswith(unit.rstrip("s"))
        return f"{figure if is_same_unit else first} to {last}"

    def _reaches_the_future(self, wording: Wording) -> bool:
        """Whether it names a day that is still to come, which "ago" does not fit."""
        named = self.values or (self.above, self.at_most)
        return wording.kind == "days ago" and any(-math.inf < float(x) < 0 for x in named)

    def _days_in_words(self, wording: Wording) -> str:
        def day(ago: float) -> str:
            return f"{wording.spell(abs(ago))} {'ahead' if ago < 0 else 'ago'}" if ago else "today"

        if self.values:
            return day(float(self.values[0]))
        if math.isinf(self.above):
            return f"{day(self.at_most)} or later"
        if math.isinf(self.at_most):
            return f"earlier than {day(self.above)}"
        return f"from {day(self.at_most)} to {day(self.above)}"


Rule = Sequence[Condition]
"""A group's customers are those of whom all its conditions hold."""


def members(rule: Rule, X: pd.DataFrame) -> Mask:
    return np.asarray(np.all([condition.holds(X) for condition in rule], axis=0))


def in_words(rule: Rule, wordings: Mapping[str, Wording]) -> str:
    return listed(condition.phrase(wordings[condition.column]) for condition in rule)
