"""The reasons of the listed customers. Their features were not kept, so the file is read again."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.evaluation.workers import workers_for
from churnflow.inspection.contributions import to_likeliest
from churnflow.inspection.reasons import Reasons, Worth
from churnflow.lists.columns import VALUE
from churnflow.model.ensemble import Ensemble
from churnflow.model.scoring import model_features
from churnflow.threads import in_threads

EXPLAINED_AT_ONCE = 4000


class Batch(NamedTuple):
    X: pd.DataFrame
    days: Floats | None
    """The day from which each row's dates are counted, if the model has dates."""


def reasons_for(file: ScoredFile, listed: pd.DataFrame) -> pd.DataFrame:
    """Return the reason columns of a list, whose index has the rows' places in the file."""
    model, parts = file.model, []
    reasons = Reasons(model.schema, model.profiles)
    worth, policy = None, model.call_policy
    if policy and isinstance(policy.terms.value, str):
        # As in the other reasons, what is typical comes from training, where that knew the column.
        typical = policy.typical_value or file.typical_value
        column = policy.terms.value
        worth = Worth(column, listed[column if policy.terms.is_predicted else VALUE], typical)
    predict = partial(_explained, model.ensemble, listed.select_dtypes("number"))
    explain = partial(to_likeliest, predict, profiles=model.profiles)
    with workers_for(explain, file.options) as (contributions_of, jobs):

        def in_words(batch: Batch) -> pd.DataFrame:
            found = contributions_of(batch.X)
            return reasons.table(batch.X, found, file.options.reasons, worth, batch.days)

        file.progress.begin("Finding reasons", len(listed))
        for part in in_threads(in_words, _batches(file, listed.index), jobs):
            parts.append(part)
            file.progress.advance(len(part))
    return pd.concat(parts)


def _explained(
    ensemble: Ensemble, listed: pd.DataFrame, X: pd.DataFrame, typical: pd.DataFrame | None = None
) -> Floats:
    return ensemble.output.to_explained_in(listed.loc[X.index], ensemble.scores(X, typical))


def _batches(file: ScoredFile, listed: pd.Index) -> Iterator[Batch]:
    """Yield the listed rows' features, indexed by their places in the file."""
    first_row = 0
    for raw in file.chunks():
        X = model_features(file.model.schema, raw, file.days_of, file.options)
        X.index, first_row = X.index + first_row, first_row + len(raw)
        days = file.days_of(raw) if file.days else None
        places = np.flatnonzero(X.index.isin(listed))
        for start in range(0, len(places), EXPLAINED_AT_ONCE):
            rows = places[start : start + EXPLAINED_AT_ONCE]
            yield Batch(X.take(rows), None if days is None else days[rows])
