"""Whom to call: those whose expected profit clears a cut, for as long as the budget lasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from churnflow.arrays import Floats, Ints, Mask
from churnflow.metrics.profit import Campaign, row_profits
from churnflow.options.search import MoneyOptions

TERMS = (*MoneyOptions.model_fields, "budget")

BREAK_EVEN = 1e-9
"""Just above nothing: a call that is free and gains nothing is not made."""


@dataclass(frozen=True)
class CallPolicy:
    value: float | str
    """One figure, or the name of the column that holds it."""
    offer_cost: float
    contact_cost: float
    acceptance: float
    placeholders: list[str]
    """Which of those four the user did not give."""
    budget: float | None = None
    cut: float | None = None
    """The least expected profit that gets a call. None: calling nobody is best."""

    @classmethod
    def of(cls, money: MoneyOptions, budget: float | None = None) -> Self:
        figures = money.value, money.offer_cost, money.contact_cost, money.acceptance
        return cls(*figures, money.placeholders, budget)

    @property
    def value_columns(self) -> tuple[str, ...]:
        return (self.value,) if isinstance(self.value, str) else ()

    @property
    def terms(self) -> dict[str, float | str | None]:
        """What the user says of a campaign, by the options' names."""
        return {name: getattr(self, name) for name in TERMS}

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        """The cut was chosen for the old costs. With others, every call that pays is made."""
        given = {name: given[name] for name in TERMS if given.get(name) is not None}
        placeholders = [name for name in self.placeholders if name not in given]
        changed = replace(self, placeholders=placeholders, **given)
        same_costs = replace(changed, budget=self.budget).terms == self.terms
        return changed if same_costs else replace(changed, cut=BREAK_EVEN)

    def campaign(self, columns: Mapping[str, Floats]) -> Campaign:
        """The campaign for the rows of `columns`. A customer whose value is blank counts as 0."""
        value = np.nan_to_num(columns[self.value]) if isinstance(self.value, str) else self.value
        return Campaign(value, self.offer_cost, self.contact_cost, self.acceptance)

    def blank_warnings(self, *parts: Mapping[str, Floats]) -> list[str]:
        """Of the rows in these parts of a table."""
        return [
            f"{blanks:,} rows have no {name!r}. That counts as 0, so they are not called."
            for name in self.value_columns
            if (blanks := sum(int(np.isnan(part[name]).sum()) for part in parts))
        ]

    def expected_profit(self, probability: Floats, columns: Mapping[str, Floats]) -> Floats:
        campaign, everyone = self.campaign(columns), np.ones(len(probability), int)
        churner, stayer = row_profits(everyone, campaign), row_profits(0 * everyone, campaign)
        return probability * churner + (1 - probability) * stayer

    def with_best_cut(self, expected: Floats, earned: Floats) -> Self:
        """Put the cut where calling everyone above it `earned` most, among the calls that pay."""
        pays = expected >= BREAK_EVEN
        cuts, tie = np.unique(-expected[pays], return_inverse=True)
        totals = np.bincount(tie, earned[pays]).cumsum()
        return replace(self, cut=float(-cuts[totals.argmax()]) if (totals > 0).any() else None)

    def calls(self, expected: Floats, customers: Floats | Ints | None = None) -> Mask:
        """Mark whom to call. `customers` is how many each row stands for, by default one."""
        called = expected >= (np.inf if self.cut is None else self.cut)
        if self.budget is not None:
            order = np.argsort(-expected, kind="stable")
            reached = (np.ones(len(order)) if customers is None else customers[order]).cumsum()
            called[order] &= reached * (self.offer_cost + self.contact_cost) <= self.budget
        return called
