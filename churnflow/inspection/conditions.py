"""Something that is true of one column for some customers, and how it is said."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.inspection.wording import Wording
from churnflow.text import listed

FEW = 5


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
    step: float = 0.0
    """What all the column's numbers are multiples of, such as 1, or else 0."""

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
            said = f"{wording.label} is {self.band(wording)}"
        else:
            said = wording.phrase(self._values_in_words(wording))
        return f"{said} (or {wording.none})" if self.blanks else said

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
        over = wording.spell(self.above)
        least = wording.spell(self._least) if self.step else None
        if math.isinf(self.at_most):
            # "At least 2 tickets" is plainer than "over 1", but "over 12" is rounder than "13".
            is_few = wording.kind == "count" or (self.step == 1 and 0 <= self.above < FEW)
            return f"at least {least}" if least and is_few else f"over {over}"
        last = wording.spell(self.at_most)
        if least and "year" not in over:
            return f"{_without_unit_of(least, last)} to {last}"
        return f"over {_without_unit_of(over, last)} up to {last}"

    @property
    def _least(self) -> float:
        """The first multiple of the step that is in the range."""
        return (math.floor(round(self.above / self.step, 6)) + 1) * self.step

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
        furthest = self._least if self.step else self.above
        if self.at_most < 0:
            return f"{_without_unit_of(day(self.at_most), day(furthest))} to {day(furthest)}"
        return f"from {day(self.at_most)} to {day(furthest)}"


def _without_unit_of(first: str, last: str) -> str:
    """The first of two values, without a unit that the last says too: "31 to 90 days"."""
    figure, _, unit = first.partition(" ")
    is_same = unit.replace("s", "") == last.partition(" ")[2].replace("s", "")
    return figure if is_same else first


Rule = Sequence[Condition]
"""A group's customers are those of whom all its conditions hold."""


def members(rule: Rule, X: pd.DataFrame) -> Mask:
    return np.asarray(np.all([condition.holds(X) for condition in rule], axis=0))


def in_words(rule: Rule, wordings: Mapping[str, Wording]) -> str:
    return listed(condition.phrase(wordings[condition.column]) for condition in rule)
