"""Whom to call: those whose expected profit clears a cut, for as long as the budget lasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask, State
from churnflow.data.dataset import Dataset
from churnflow.data.lists import TERM_COLUMNS
from churnflow.metrics.profit import Campaign, row_profits
from churnflow.options.base import flag
from churnflow.options.money import MoneyOptions
from churnflow.policy.base import Policy
from churnflow.report.text import listed, number
from churnflow.schema.offers import CALL, CONTROL
from churnflow.schema.parsing import spell_number

TERMS = (*MoneyOptions.model_fields, "budget")

STORED = ("value", "offer_cost", "contact_cost", "acceptance", "placeholders", "budget", "cut")
"""The keys of a stored policy, in the order of the fields."""

WHY_NOT = "why_not_called"

BREAK_EVEN = 1e-9
"""Just above nothing: a call that is free and gains nothing is not made."""


@dataclass(frozen=True)
class CallPolicy(Policy):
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
    control: float = 0.0
    """The share of those worth calling that this list holds out."""

    order = ("expected_profit", "probability")

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(state[key] for key in STORED))

    def to_state(self) -> State:
        return {key: getattr(self, key) for key in STORED}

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

    @property
    def warnings(self) -> list[str]:
        rests = "Whom to call, and the profit, rest on the literature's placeholders"
        return [f"{rests}: {self.placeholder_flags}."] if self.placeholders else []

    @property
    def most_calls(self) -> int | None:
        cost = (1 - self.control) * (self.offer_cost + self.contact_cost)
        return int(self.budget / cost) + 1 if self.budget is not None and cost else None

    @property
    def placeholder_flags(self) -> str:
        return listed(f"{flag(name)} {self.terms[name]:g}" for name in self.placeholders)

    @property
    def costs(self) -> str:
        worth = f"their {self.value}" if self.value_columns else number(float(self.value))
        return (
            f"A retained customer is worth {worth}, an offer costs {number(self.offer_cost)} and a"
            f" call {number(self.contact_cost)}."
        )

    @property
    def whom(self) -> str:
        return f"They are those with {self.cut_off(self.cut or 0)} or more."

    def cut_off(self, profit: float) -> str:
        """An expected profit in words. Where all are worth the same, it is also a probability."""
        if self.value_columns:
            return f"an expected profit of {number(profit, 3)}"
        stayer, churner = self.expected_profit(np.array([0.0, 1.0]), {})
        risk = (profit - stayer) / (churner - stayer)
        return f"a churn probability of {number(100 * risk, 3)}%"

    def changes_from(self, old: Self) -> str:
        """A placeholder never replaces a real figure."""
        if set(self.placeholders) - set(old.placeholders):
            return ""
        confirmed = set(old.placeholders) - set(self.placeholders)
        return ", ".join(
            f"{flag(name)} {value if isinstance(value, str) else spell_number(value)}"
            for name, value in self.terms.items()
            if value is not None and (value != old.terms[name] or name in confirmed)
        )

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        """The cut was chosen for the old costs. With others, every call that pays is made."""
        given = {name: given[name] for name in TERMS if given.get(name) is not None}
        placeholders = [name for name in self.placeholders if name not in given]
        changed = replace(self, placeholders=placeholders, **given)
        same_costs = replace(changed, budget=self.budget).terms == self.terms
        return changed if same_costs else replace(changed, cut=BREAK_EVEN)

    def holding_out(self, share: float) -> Self:
        return replace(self, control=share)

    def values(self, columns: Mapping[str, Floats], rows: int) -> Floats:
        return np.broadcast_to(self.campaign(columns).value, rows).clip(min=0)

    def effects(self, listed: pd.DataFrame) -> Floats:
        """What the offer is expected to do to each row."""
        return np.asarray(self.acceptance * listed["probability"])

    def campaign(self, columns: Mapping[str, Floats]) -> Campaign:
        """The campaign for the rows of `columns`. A customer whose value is blank counts as 0."""
        value = np.nan_to_num(columns[self.value]) if isinstance(self.value, str) else self.value
        return Campaign(value, self.offer_cost, self.contact_cost, self.acceptance)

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

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        expected = self.expected_profit(self._scores(predictions), values)
        more: dict[str, Any] = {CALL: False}
        if self.control:
            terms = self.terms | {"value": self.values(values, len(expected))}
            more |= {CONTROL: False} | {TERM_COLUMNS[name]: terms[name] for name in TERM_COLUMNS}
        return predictions.assign(expected_profit=expected, **more, **{WHY_NOT: ""})

    def _scores(self, predictions: pd.DataFrame) -> Floats:
        return np.asarray(predictions["probability"])

    def decide(self, ranked: pd.DataFrame) -> pd.DataFrame:
        expected = ranked["expected_profit"]
        called = worthwhile = expected >= (np.inf if self.cut is None else self.cut)
        if self.budget is not None:
            calls = ranked["rank"] * (1 - self.control)
            called = called & (calls * (self.offer_cost + self.contact_cost) <= self.budget)
        unpaid = "calls" if self.cut is None else f"calls worth under {number(self.cut, 2)}"
        why = pd.array([None, "the budget is spent", f"{unpaid} did not pay in training"], "str")
        reasons = why.take(np.select([called | (expected < BREAK_EVEN), worthwhile], [0, 1], 2))
        return ranked.assign(**{CALL: called, WHY_NOT: reasons})

    def called(self, rows: Dataset, scores: Floats, customers: int) -> Mask:
        expected = pd.Series(self.expected_profit(scores, rows.extra_columns))
        rank = expected.rank(method="first", ascending=False) * customers / len(rows)
        return np.asarray(
            self.decide(pd.DataFrame({"expected_profit": expected, "rank": rank}))[CALL]
        )

    def recalibrated(self) -> Self:
        """The cut was chosen for the old probabilities."""
        return replace(self, cut=BREAK_EVEN)

    def calls_in(self, decided: pd.DataFrame) -> Floats:
        return np.array([decided[CALL].sum(), decided["expected_profit"][decided[CALL]].sum()])

    def outlook(self, listed: pd.DataFrame, unlisted: Floats) -> tuple[dict[str, float], list[str]]:
        (calls, profit), (more, more_profit) = self.calls_in(listed), unlisted
        sentences = [f"Call {calls:,.0f} of them, for an expected profit of {profit:,.0f}."]
        if calls:
            sentences.append(
                "That sums the model's probabilities for this file, whereas the report of `run`"
                " measures profit on past outcomes."
            )
        if more:
            sentences.append(
                f"Below --top, {more:,.0f} more are worth calling, for {more_profit:,.0f}."
            )
        figures = {"calls": int(calls), "expected_profit": float(profit)}
        return figures | {"calls_beyond_top": int(more)}, sentences
