"""Whom to call: those whose expected profit clears a cut, for as long as the budget lasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask, State
from churnflow.lists.columns import (
    ARM,
    BARRED,
    BUDGET_SPENT,
    CALL,
    EXPECTED_PROFIT,
    PROBABILITY,
    VALUE,
    WHY_NOT,
)
from churnflow.model.policies.base import Policy
from churnflow.model.terms_in_words import placeholder_flags
from churnflow.notices import Notice
from churnflow.terms import COSTS, MARGIN, TERMS, Terms
from churnflow.text import number

BREAK_EVEN = 1e-9
"""Just above nothing: a call that is free and gains nothing is not made."""


@dataclass(frozen=True)
class CallPolicy(Policy):
    terms: Terms
    cut: float | None = None
    """The least expected profit that gets a call. None: calling nobody is best."""
    typical_value: float | None = None
    """Of the value's column in training, to two digits."""
    control: float = 0.0
    """The share of those worth calling that this list holds out."""
    why_idle: str | None = None

    order = (EXPECTED_PROFIT, PROBABILITY)
    predicts_effects: ClassVar[bool] = False
    """Whether the model knows what the offer does to each customer. If not, --acceptance says."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        # Only a model that predicts the value stores a margin.
        stored = {key: state[key] for key in TERMS if key != MARGIN or key in state}
        terms = Terms(**stored, assumed=tuple(state["placeholders"]), is_predicted=MARGIN in state)
        return cls(terms, state["cut"], state["typical_value"])

    def to_state(self) -> State:
        terms = {key: getattr(self.terms, key) for key in TERMS}
        if not self.terms.is_predicted:
            del terms[MARGIN]
        terms["placeholders"] = list(self.terms.assumed)
        return terms | {"cut": self.cut, "typical_value": self.typical_value}

    @property
    def value_columns(self) -> tuple[str, ...]:
        return self.terms.value_columns

    @property
    def given_terms(self) -> dict[str, Any]:
        return self.terms.given

    @property
    def warnings(self) -> list[Notice]:
        if not self.terms.assumed:
            return []
        rests = "Whom to call, and the profit, rest on the literature's placeholders"
        return [Notice("placeholders", f"{rests}: {placeholder_flags(self.terms)}.")]

    @property
    def most_calls(self) -> int | None:
        places = self._places
        return None if np.isinf(places) else int(places)

    @property
    def _places(self) -> float:
        """The most customers in both arms together. A budget pays only for the called."""
        return float(np.floor(round(self.terms.affordable_calls / (1 - self.control), 6)))

    def cut_off(self, profit: float) -> str:
        """An expected profit in words. Where all are worth the same, it is also a probability."""
        if isinstance(self.terms.value, str):
            return f"an expected profit of {number(profit, 3)}"
        stayer, churner = self.expected_profit(np.array([0.0, 1.0]), {})
        risk = (profit - stayer) / (churner - stayer)
        return f"a churn probability of {number(100 * risk, 3)}%"

    def with_terms(self, given: Mapping[str, Any]) -> Self:
        terms = self.terms.overridden(given)
        same_costs = all(
            getattr(terms, name) == getattr(self.terms, name) for name in (*COSTS, MARGIN)
        )
        typical = self.typical_value if terms.value == self.terms.value else None
        # The cut was chosen for the old costs. With others, every call that pays is made.
        cut = self.cut if same_costs else BREAK_EVEN
        return replace(self, terms=terms, cut=cut, typical_value=typical)

    def with_typical_value(self, columns: Mapping[str, Floats]) -> Self:
        """The same policy, remembering enough of the values to notice a change of unit."""
        if not isinstance(self.terms.value, str):
            return self
        values = columns[self.terms.value]
        if not (values > 0).any():
            return self
        return replace(self, typical_value=float(f"{np.median(values[values > 0]):.2g}"))

    @property
    def holds_out(self) -> bool:
        return bool(self.control)

    def holding_out(self, share: float) -> Self:
        return replace(self, control=share)

    def effects(self, listed: pd.DataFrame) -> Floats:
        """What the offer is expected to do to each row."""
        return np.asarray(self.terms.acceptance * listed[PROBABILITY])

    def expected_profit(self, probability: Floats, columns: Mapping[str, Floats]) -> Floats:
        return self.terms.for_rows(columns).profit_at_risk(probability)

    def with_best_cut(self, expected: Floats, earned: Floats) -> Self:
        """Put the cut where calling everyone above it `earned` most, among the calls that pay."""
        pays = expected >= BREAK_EVEN
        cuts, tie = np.unique(-expected[pays], return_inverse=True)
        totals = np.bincount(tie, earned[pays]).cumsum()
        return replace(self, cut=float(-cuts[totals.argmax()]) if (totals > 0).any() else None)

    def annotate(self, predictions: pd.DataFrame, values: Mapping[str, Floats]) -> pd.DataFrame:
        if self.terms.is_predicted:
            values = {name: column.to_numpy() for name, column in predictions.items()}
        expected = self.expected_profit(self._scores(predictions), values)
        worth = self.terms.for_rows(values).value
        more = {CALL: False, VALUE: worth, BARRED: pd.Series(index=predictions.index, dtype="str")}
        return predictions.assign(**{EXPECTED_PROFIT: expected}, **more)

    def _scores(self, predictions: pd.DataFrame) -> Floats:
        return np.asarray(predictions[PROBABILITY])

    def decide(self, ranked: pd.DataFrame) -> pd.DataFrame:
        """`call` marks both arms, until the controls are drawn. Whoever has an arm keeps it."""
        expected = ranked[EXPECTED_PROFIT]
        worthwhile = self._is_worthwhile(expected)
        called = worthwhile & (ranked["rank"] <= self._places)
        if ARM in ranked:
            called |= ranked[ARM].notna()
        why = pd.array([None, BUDGET_SPENT, self._why_not], "str")
        reasons = why.take(np.select([called | (expected < BREAK_EVEN), worthwhile], [0, 1], 2))
        return ranked.assign(**{CALL: called, WHY_NOT: reasons})

    @property
    def _why_not(self) -> str:
        unpaid = "calls" if self.cut is None else f"calls worth under {number(self.cut, 2)}"
        return self.why_idle or f"{unpaid} did not pay in training"

    def called(self, values: Mapping[str, Floats], scores: Floats, customers: int) -> Mask:
        expected = pd.Series(self.expected_profit(scores, values))
        rank = expected.rank(method="first", ascending=False) * customers / len(scores)
        return np.asarray(self._is_worthwhile(expected) & (rank <= self._places))

    def _is_worthwhile(self, expected: pd.Series) -> pd.Series:
        return expected >= (np.inf if self.cut is None else self.cut)

    def recalibrated(self) -> Self:
        return replace(self, cut=BREAK_EVEN)  # the cut was chosen for the old probabilities

    def idle(self, why: str | None = None) -> Self:
        return replace(self, cut=None, why_idle=why)

    def calls_in(self, decided: pd.DataFrame) -> Floats:
        return np.array([decided[CALL].sum(), decided[EXPECTED_PROFIT][decided[CALL]].sum()])

    def outlook(self, listed: pd.DataFrame, unlisted: Floats) -> tuple[dict[str, float], list[str]]:
        """The figures to expect of a list, and sentences. `unlisted` is `calls_in` the rest."""
        (calls, profit), (more, more_profit) = self.calls_in(listed), unlisted
        sentences = [f"Call {calls:,.0f} of them, for an expected profit of {profit:,.0f}."]
        if calls:
            sentences.append(
                "That sums the model's probabilities for this file, whereas the report of `run`"
                " measures profit on past outcomes."
            )
        elif self.cut is None and (listed[EXPECTED_PROFIT] >= BREAK_EVEN).any():
            sentences.append(f"Some seem worth a call, but {self._why_not}.")
        if more:
            sentences.append(
                f"Below --top, {more:,.0f} more are worth calling, for {more_profit:,.0f}."
            )
        figures = {"calls": int(calls), "expected_profit": float(profit)}
        return figures | {"calls_beyond_top": int(more)}, sentences
