"""Which of a customer's values raise the risk, found by asking the model about typical ones.

A column's effect is the customer's probability less what it is with that one value averaged out,
over typical ones. It shows associations, not causes.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Protocol

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.inspection.wording import Wording
from churnflow.model.profile import QUANTILES, ColumnProfile, typical_rows
from churnflow.schema.schema import Schema

TYPICAL_VALUES = 8

CELLS_A_BATCH = 500_000

LEAST_EFFECT = 0.001

PLAIN_BONUS = 2
"""Among columns that say nearly the same, one that is easy to say counts this many times."""

DRIVER_ROWS = 400

CAUTION = "Reasons are associations that the model found, not causes."


class Predict(Protocol):
    def __call__(self, X: pd.DataFrame, typical: pd.DataFrame | None = None, /) -> Floats:
        """Probabilities, one column a class. `typical` is as in `predictions_of`."""


def effects(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile], risk_class: int | None
) -> Floats:
    """(rows, columns): what each value adds to the chance of `risk_class` or the likeliest."""
    found = []
    for actual, changes in _changes(predict, X, profiles):
        explained = actual.argmax(axis=1) if risk_class is None else risk_class
        found.append(changes[:, np.arange(len(actual)), explained].T)
    return np.concatenate(found)


def reasons(
    found: Floats, X: pd.DataFrame, schema: Schema, profiles: Sequence[ColumnProfile], count: int
) -> pd.DataFrame:
    """The `count` strongest effects of each row in words. Blank where fewer raise the risk.

    Columns that say nearly the same add up their effects, and the strongest speaks for them.
    """
    groups = pd.factorize(pd.Series([each.group or each.name for each in profiles]))[0]
    totals = found @ np.eye(groups.max() + 1)[groups]
    wordings = [Wording(schema, profile) for profile in profiles]
    found = found * [PLAIN_BONUS if each.is_plain else 1 for each in wordings]
    spellers = list(map(cache, wordings))
    words = np.full((len(X), count), "", dtype=object)
    for row, values in enumerate(X.itertuples(index=False, name=None)):
        for place, group in enumerate(np.argsort(-totals[row], kind="stable")[:count]):
            if totals[row, group] >= LEAST_EFFECT:
                column = np.where(groups == group, found[row], -np.inf).argmax()
                words[row, place] = spellers[column](values[column])
    return pd.DataFrame(words, X.index, [f"reason_{n + 1}" for n in range(count)], dtype="str")


def drivers(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile], seed: int
) -> pd.Series:
    """How far each column moves a customer's probabilities on average, largest first."""
    sample = X.take(np.random.default_rng(seed).permutation(len(X))[:DRIVER_ROWS])
    batches = _changes(predict, sample, profiles)
    moves = sum(np.abs(changes).sum(axis=(1, 2)) for _, changes in batches) / (2 * len(sample))
    return pd.Series(moves, index=X.columns).sort_values(ascending=False, kind="stable")


def dependence(
    predict: Predict, X: pd.DataFrame, profile: ColumnProfile, seed: int
) -> pd.DataFrame:
    """Each class's mean probability if everyone had the same typical value, by that value."""
    sample = X.take(np.random.default_rng(seed).permutation(len(X))[: DRIVER_ROWS // 2])
    values = pd.unique(profile.typical(QUANTILES))
    swapped = pd.concat([sample] * len(values))
    swapped[profile.name] = profile.column_of(values.repeat(len(sample)))
    by_class = [each.reshape(len(values), -1).mean(axis=1) for each in predict(swapped).T]
    return pd.DataFrame(np.column_stack(by_class), index=values)


def _changes(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile]
) -> Iterator[tuple[Floats, Floats]]:
    """By batch, the probabilities, and as (columns, rows, classes) what each value adds to them."""
    typical = typical_rows(profiles, TYPICAL_VALUES)
    actual = predict(X)
    batches = min(len(X), 1 + actual.size * X.shape[1] // CELLS_A_BATCH)
    for rows in np.array_split(np.arange(len(X)), batches):
        without = predict(X.take(rows), typical).reshape(X.shape[1], len(rows), -1)
        yield actual[rows], actual[rows] - without
