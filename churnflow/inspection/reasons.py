"""Which of a customer's values raise the risk, found by asking the model about typical ones.

A column's effect is the customer's probability less its mean when that one value is swapped for
typical ones. This works for any model. It shows associations, not causes.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Floats
from churnflow.inspection.wording import Wording
from churnflow.model.profile import QUANTILES, ColumnProfile
from churnflow.schema.schema import Schema

Predict = Callable[[pd.DataFrame], Floats]
"""From features to probabilities, one column a class."""

MOST_SWAPS = 8
"""Typical values tried in a column. A wide table gets fewer, to keep within the next limit."""

PREDICTIONS_A_CUSTOMER = 600

CELLS_A_BATCH = 4_000_000

LEAST_EFFECT = 0.001

PLAIN_BONUS = 2
"""Among columns that say nearly the same, one that is easy to say counts this many times."""

DRIVER_ROWS = 400

CAUTION = "Reasons are associations that the model found, not causes."


def effects(
    predict: Predict, X: pd.DataFrame, profiles: Sequence[ColumnProfile], risk_class: int | None
) -> Floats:
    """(rows, columns): what each value adds to the chance of `risk_class` or the likeliest."""
    swaps = int(np.clip(PREDICTIONS_A_CUSTOMER // len(profiles), 1, MOST_SWAPS))
    probabilities = predict(X)
    explained = probabilities.argmax(axis=1) if risk_class is None else np.full(len(X), risk_class)
    actual = probabilities[np.arange(len(X)), explained]

    found = np.zeros(X.shape)
    for column, profile in enumerate(profiles):
        values, repeats = _distinct(profile.typical(swaps))
        for rows in _batches(len(X), len(values) * X.shape[1]):
            copies = np.tile(rows, len(values))
            swapped = _with(X.take(copies), profile.name, np.repeat(values, len(rows)))
            predicted = predict(swapped)[np.arange(len(copies)), explained[copies]]
            typical = np.average(predicted.reshape(len(values), -1), axis=0, weights=repeats)
            found[rows, column] = actual[rows] - typical
    return found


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


def drivers(predict: Predict, X: pd.DataFrame, seed: int) -> pd.Series:
    """How far shuffling each column moves a customer's probabilities on average, largest first."""
    random = np.random.default_rng(seed)
    sample = X.take(random.permutation(len(X))[:DRIVER_ROWS])
    donors = X.take(random.integers(len(X), size=len(sample)))
    actual = predict(sample)
    moves = []
    for columns in _batches(X.shape[1], sample.size):
        copies = [_with(sample, name, donors[name].array) for name in X.columns[columns]]
        predicted = predict(pd.concat(copies)).reshape(-1, *actual.shape)
        moves.extend(np.abs(predicted - actual).sum(axis=2).mean(axis=1) / 2)
    return pd.Series(moves, index=X.columns).sort_values(ascending=False, kind="stable")


def dependence(
    predict: Predict, X: pd.DataFrame, profile: ColumnProfile, seed: int
) -> pd.DataFrame:
    """Each class's mean probability if everyone had the same typical value, by that value."""
    sample = X.take(np.random.default_rng(seed).permutation(len(X))[: DRIVER_ROWS // 2])
    values, _ = _distinct(profile.typical(QUANTILES))
    swapped = _with(pd.concat([sample] * len(values)), profile.name, np.repeat(values, len(sample)))
    by_class = [each.reshape(len(values), -1).mean(axis=1) for each in predict(swapped).T]
    return pd.DataFrame(np.column_stack(by_class), index=values)


def _distinct(values: Array) -> tuple[Array, Array]:
    counts = pd.Series(values).value_counts(dropna=False, sort=False)
    return counts.index.to_numpy(values.dtype), counts.to_numpy()


def _batches(count: int, cells_each: int) -> list[Array]:
    return np.array_split(np.arange(count), min(count, 1 + count * cells_each // CELLS_A_BATCH))


def _with(X: pd.DataFrame, name: str, values: Array) -> pd.DataFrame:
    changed = X.copy(deep=False)
    is_category = isinstance(X[name].dtype, pd.CategoricalDtype)
    changed[name] = pd.Categorical(values) if is_category else values
    return changed
