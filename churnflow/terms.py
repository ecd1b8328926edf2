"""A campaign's terms, and the one formula for what a call earns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.options import money

COSTS = ("value", "offer_cost", "contact_cost", "acceptance")
MARGIN = "profit_margin"
TERMS = (*COSTS, MARGIN, "budget")
"""The options' names, which are also the fields' and the stored keys."""


@dataclass(frozen=True)
class Terms:
    """What a call costs and may bring in. The defaults are the literature's placeholders."""

    value: float | str | Floats = money.VALUE
    """What a retained customer is worth: one figure, the name of a column, or a figure a row."""
    offer_cost: float = money.OFFER_COST
    contact_cost: float = money.CONTACT_COST
    acceptance: float = money.ACCEPTANCE
    """The share of called churners who take the offer and stay."""
    budget: float | None = None
    """The most that the calls may cost, should every offer be taken."""
    assumed: tuple[str, ...] = ()
    """The costs that nobody has given, and so are placeholders."""
    is_predicted: bool = False
    """Whether `value` names a column of the model's predictions, and not of the user's table."""
    profit_margin: float = money.PROFIT_MARGIN
    """The share of a predicted value that is profit."""

    @classmethod
    def of(cls, options: money.CostOptions, predicted: str | None = None) -> Self:
        """Return the terms that a command was given, with placeholders for the others.

        `predicted` is the model's column that takes the place of --value, if it has one.
        """
        given = {name: getattr(options, name) for name in options.model_fields_set}
        if predicted is None:
            return cls(assumed=COSTS).overridden(given)
        assumed = tuple(MARGIN if name == "value" else name for name in COSTS)
        return cls(predicted, assumed=assumed, is_predicted=True).overridden(given)

    def overridden(self, given: Mapping[str, Any]) -> Self:
        """Return these terms with each that `given` has in its place. None means not given."""
        given = {name: given[name] for name in TERMS if given.get(name) is not None}
        if self.is_predicted and "value" in given:
            raise InputError(
                "This model predicts what each customer is worth. Omit --value, and give the share"
                " of that which is profit in --profit-margin."
            )
        if MARGIN in given and not (self.is_predicted or MARGIN in self.assumed):
            raise InputError(
                "--profit-margin is the share of a predicted value that is profit, and these values"
                " are taken as they stand. Omit it, or give what a customer is worth in --value."
            )
        return replace(self, assumed=tuple(n for n in self.assumed if n not in given), **given)

    @property
    def given(self) -> dict[str, Any]:
        """The terms that somebody gave, by their options' names."""
        terms = {name: getattr(self, name) for name in TERMS if name not in self.assumed}
        terms.pop("value" if self.is_predicted else MARGIN, None)
        return {name: figure for name, figure in terms.items() if figure is not None}

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The columns of the user's table that say what customers are worth."""
        return (self.value,) if isinstance(self.value, str) and not self.is_predicted else ()

    def for_rows(self, columns: Mapping[str, Floats]) -> Self:
        """Put each row's value in place of its column's name. A blank or a debt counts as 0."""
        if not isinstance(self.value, str):
            return self
        values = np.nan_to_num(columns[self.value]).clip(min=0)
        return replace(self, value=self.profit_margin * values)

    @property
    def affordable_calls(self) -> float:
        """How many calls the budget pays for. It is infinite if there is none."""
        cost = self.offer_cost + self.contact_cost
        return float(np.floor(self.budget / cost)) if cost and self.budget is not None else np.inf

    def profit(self, saved: Floats, stayed: Floats) -> Floats:
        """Return what each call earns.

        `saved` is the chance that it keeps a customer who would have left, and `stayed` the chance
        that the customer stays after it. Whoever stays takes the offer.

        >>> Terms(200, offer_cost=10, contact_cost=1).profit(np.array([1, 0]), np.array([1, 0]))
        array([189,  -1])
        """
        assert not isinstance(self.value, str), "call for_rows first"
        return np.asarray(self.value * saved - self.offer_cost * stayed - self.contact_cost)

    def profit_at_risk(self, risk: Floats) -> Floats:
        """Return what each call earns, if customers leave at this `risk` unless they accept."""
        saved = self.acceptance * risk
        return self.profit(saved, 1 - risk + saved)
