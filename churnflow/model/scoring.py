"""From raw rows to predictions. `score` and a served model both go this way, and so they agree."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.model.ensemble import Ensemble
from churnflow.options.files import AsOfOptions, FileOptions
from churnflow.schema.schema import NO_OPTIONS, Schema

ReferenceDaysOf = Callable[[RawTable], Floats]
"""Gives the day from which each row's dates are counted. Only a model with dates calls it."""


class ScoredChunk(NamedTuple):
    features: pd.DataFrame
    predictions: pd.DataFrame


def score_chunk(
    ensemble: Ensemble,
    raw: RawTable,
    days_of: ReferenceDaysOf,
    options: FileOptions = NO_OPTIONS,
    predict: Callable[[pd.DataFrame], Floats] | None = None,
) -> ScoredChunk:
    """Type some rows of a table and predict them.

    `predict` takes the place of `ensemble.scores` where a cluster does that work.
    """
    schema = ensemble.schema
    features = model_features(schema, raw, days_of, options)
    scores = (predict or ensemble.scores)(features)
    return ScoredChunk(features, ensemble.output.tabulate_for(raw, options, scores, schema.classes))


def model_features(
    schema: Schema, raw: RawTable, days_of: ReferenceDaysOf, options: FileOptions
) -> pd.DataFrame:
    """Return the rows as the learners take them: typed, and with dates counted in days."""
    features = schema.features_of(raw, options)
    if schema.relative_dates is None:
        return features
    return schema.calendar.count_dates(features, days_of(raw))


def request_days(schema: Schema, raw: RawTable, as_of: date | str | None) -> Floats:
    """Return each row's period, else `as_of`, else today.

    A request may have a single row, so no day is inferred from its dates as it is from a file's.
    """
    try:
        day = AsOfOptions.model_validate({"as_of": as_of or None}).as_of or date.today()
    except ValueError:
        raise InputError(f"as_of cannot be {as_of!r}: write a day as 2024-01-31.") from None
    return schema.calendar.request_days(raw, day)
