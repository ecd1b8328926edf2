"""The half of a task that predicting needs: from the learners' predictions to a table.

A model's *scores* are an array with one entry or row for each customer. Only its `Output` knows
what they mean. The other half, which training needs, is in `tasks`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, State
from churnflow.curves import Curves
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.lists.columns import (
    DURATION_SO_FAR,
    EFFECT,
    EXPECTED_SPEND,
    HORIZON,
    PROBABILITY,
    RANK,
    VALUE_AT_RISK,
    VALUE_IF_RETAINED,
)
from churnflow.model.blends import Blend, EffectStack, LogitBlend
from churnflow.model.lifetimes import HazardBlend, outlook, reach_of
from churnflow.model.policies.base import Policy
from churnflow.model.policies.calls import CallPolicy
from churnflow.model.policies.effects import EffectPolicy
from churnflow.model.policies.top_three import TopThree
from churnflow.model.spend import HurdleBlend, SpendPolicy, expected_spend
from churnflow.options.files import FileOptions
from churnflow.schema.columns import numbers_of
from churnflow.schema.durations import Durations
from churnflow.schema.schema import Schema
from churnflow.stats.qini import changes

ReadColumn = Callable[[str], Floats]

TINY = 1e-12
"""Less than any customer's value, in any unit."""


class Output(ABC):
    key: str
    """Stored models and the cache name their task by it, so it never changes."""

    def for_schema(self, schema: Schema) -> Self:
        """The output of one model, if what it makes of the scores depends on that."""
        return self

    def to_scores(self, predictions: Floats) -> Floats:
        """The scores that one learner's predictions stand for."""
        return predictions

    @abstractmethod
    def no_scores(self, classes: Sequence[str]) -> Floats:
        """The scores of no rows. scikit-learn's checks refuse an empty table."""

    @abstractmethod
    def to_explained(self, scores: Floats) -> Floats:
        """What reasons and drivers are about. Of several columns, reasons take a row's largest."""

    def to_explained_in(self, listed: pd.DataFrame, scores: Floats) -> Floats:
        """The same for some rows of a list. The scores may go through those rows several times."""
        return self.to_explained(scores)

    @abstractmethod
    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        """What a served model returns."""

    def tabulate_for(
        self, raw: RawTable, options: FileOptions, scores: Floats, classes: Sequence[str]
    ) -> pd.DataFrame:
        """The same for the rows of a table, which has the schema's `other_inputs`."""
        return self.tabulate(scores, classes)

    @abstractmethod
    def restore_blend(self, weights: Floats, offsets: Floats) -> Blend: ...

    @abstractmethod
    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy: ...


class Probabilities(Output):
    """Scores that are the probabilities of classes."""

    @abstractmethod
    def to_probabilities(self, scores: Floats) -> Floats:
        """The inverse of `to_scores`: a column for each class."""

    @abstractmethod
    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        """The inverse of `tabulate`, given a function that reads a column by its name."""

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return self.to_scores(np.empty((0, len(classes))))

    def to_explained(self, scores: Floats) -> Floats:
        return self.to_probabilities(scores)

    def restore_blend(self, weights: Floats, offsets: Floats) -> LogitBlend:
        return LogitBlend(weights, offsets, self.to_probabilities, self.to_scores)


@dataclass(frozen=True)
class Risk(Probabilities):
    """A row's score is its probability of churning."""

    key = "churn"

    def to_scores(self, predictions: Floats) -> Floats:
        return predictions[:, 1].copy()  # a view would keep both columns in memory

    def to_probabilities(self, scores: Floats) -> Floats:
        return np.array([1 - scores, scores]).T

    def to_explained(self, scores: Floats) -> Floats:
        return scores[:, None]

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({PROBABILITY: scores, RANK: ranks(scores)})

    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        return column(PROBABILITY)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return CallPolicy.from_state(state or {})


@dataclass(frozen=True)
class Choices(Probabilities):
    """A row's scores are its probability of buying each product."""

    key = "next_product"

    def to_probabilities(self, scores: Floats) -> Floats:
        return scores

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(scores, columns=[f"probability_{label}" for label in classes])
        likeliest = np.array(classes)[scores.argmax(axis=1)]
        # A customer who owns every product has only zeros.
        table.insert(0, "prediction", np.where(scores.any(axis=1), likeliest, ""))
        return table

    def read_scores(self, column: ReadColumn, classes: Sequence[str]) -> Floats:
        return np.column_stack([column(f"probability_{label}") for label in classes])

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return TopThree(classes)


@dataclass(frozen=True)
class Effects(Output):
    """A row's scores are the outcome's probability without the offer, and with it."""

    key: str
    sign: int
    """-1 if the offer should prevent the outcome, and 1 if it should bring it about."""

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return np.empty((0, 2))

    def to_explained(self, scores: Floats) -> Floats:
        return self.sign * changes(scores)[:, None]

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        effect = self.sign * (scores[:, 1] - scores[:, 0])
        return pd.DataFrame({PROBABILITY: scores[:, 0], EFFECT: effect, RANK: ranks(effect)})

    def restore_blend(self, weights: Floats, offsets: Floats) -> EffectStack:
        return EffectStack(weights, offsets)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return replace(EffectPolicy.from_state(state or {}), sign=self.sign)


@dataclass(frozen=True)
class Survival(Output):
    """A row's scores are its survival curve, from the start of its duration. See `Curves`."""

    key = "lifetime"
    durations: Durations | None = field(default=None, compare=False)

    def for_schema(self, schema: Schema) -> Self:
        return replace(self, durations=schema.durations)

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return np.empty((0, 2, 1))

    def to_explained(self, scores: Floats) -> Floats:
        """The risk within the horizon. Where that depends on the tenure, it is a mean tenure's."""
        assert self.durations is not None
        curves, span = Curves.of(scores), self.durations.span
        over = span if self.durations.from_cutoff else reach_of(curves)
        return np.asarray(-np.expm1(-curves.hazard_between(0, over) * span / over))[:, None]

    def to_explained_in(self, listed: pd.DataFrame, scores: Floats) -> Floats:
        """The risk from each one's own tenure, at which a yearly plan may be a reason."""
        if DURATION_SO_FAR not in listed:
            return self.to_explained(scores)
        assert self.durations is not None
        tenures = self.durations.on_the_curve(np.resize(listed[DURATION_SO_FAR], len(scores)))
        return Curves.of(scores).risk(tenures, listed[HORIZON].iloc[0])[:, None]

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        """Of new customers who pay the typical fee."""
        return self._table(scores, np.zeros(len(scores)), np.full(len(scores), np.nan))

    def tabulate_for(
        self, raw: RawTable, options: FileOptions, scores: Floats, classes: Sequence[str]
    ) -> pd.DataFrame:
        assert self.durations is not None
        revenue, tenures = self.durations.revenue, self.durations.tenures(raw, options)
        fees = numbers_of(raw, revenue, options) if revenue else np.zeros(len(raw))
        return self._table(scores, tenures, fees)

    def _table(self, scores: Floats, tenures: Floats, fees: Floats) -> pd.DataFrame:
        assert self.durations is not None
        places = self.durations.on_the_curve(tenures)
        table = outlook(Curves.of(scores), self.durations, places, fees)
        table[RANK] = ranks(table[PROBABILITY].to_numpy())
        # With these, `monitor` can tell from later durations who left within the window.
        if not self.durations.from_cutoff:
            table[DURATION_SO_FAR] = tenures
        return table.assign(**{HORIZON: self.durations.span})

    def restore_blend(self, weights: Floats, offsets: Floats) -> HazardBlend:
        return HazardBlend(weights, offsets)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return CallPolicy.from_state(state or {})


@dataclass(frozen=True)
class Spend(Output):
    """A row's scores are its chance of spending nothing, and what it spends if it buys at all."""

    key = "value"

    def no_scores(self, classes: Sequence[str]) -> Floats:
        return np.empty((0, 2))

    def to_explained(self, scores: Floats) -> Floats:
        """Drivers are about both the risk and the value, and reasons about the risk alone."""
        # A quarter of a logarithm moves as a probability near one half does. It is kept below 0,
        # since reasons take a row's largest column.
        return np.column_stack([scores[:, 0], np.log(TINY / scores[:, 1]) / 4])

    def tabulate(self, scores: Floats, classes: Sequence[str]) -> pd.DataFrame:
        risk, value = scores.T
        table = {
            PROBABILITY: risk,
            EXPECTED_SPEND: expected_spend(scores),
            VALUE_IF_RETAINED: value,
        }
        return pd.DataFrame(table | {VALUE_AT_RISK: risk * value, RANK: ranks(risk * value)})

    def restore_blend(self, weights: Floats, offsets: Floats) -> HurdleBlend:
        return HurdleBlend(weights, offsets)

    def restore_policy(self, state: State | None, classes: Sequence[str]) -> Policy:
        return SpendPolicy.from_state(state or {})


def ranks(scores: Floats) -> Ints:
    """From 1 for the highest. Of equal scores, the earlier row comes first."""
    places = np.empty(len(scores), int)
    places[np.argsort(-scores, kind="stable")] = np.arange(1, len(scores) + 1)
    return places


RISK, CHOICES, SPEND, SURVIVAL = Risk(), Choices(), Spend(), Survival()
PREVENTING, RAISING = Effects("uplift", -1), Effects("uplift_raise", 1)

OUTPUTS: dict[str, Output] = {
    each.key: each for each in (RISK, CHOICES, PREVENTING, RAISING, SPEND, SURVIVAL)
}


def output_named(key: str) -> Output:
    if key not in OUTPUTS:
        raise InputError(
            f"This model is of the task {key!r}, which this churnflow lacks. Upgrade churnflow, or"
            " first import the package that adds the task."
        )
    return OUTPUTS[key]
