"""The reasons of the listed customers. Their features were not kept, so the file is read again."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from churnflow.commands.score.scored_file import ScoredFile
from churnflow.evaluation.workers import workers_for
from churnflow.inspection.contributions import to_likeliest
from churnflow.inspection.reasons import Reasons, Worth
from churnflow.lists.columns import VALUE
from churnflow.model.scoring import model_features
from churnflow.threads import in_threads

EXPLAINED_AT_ONCE = 4000


def reasons_for(file: ScoredFile, listed: pd.DataFrame) -> pd.DataFrame:
    """Return the reason columns of a list, whose index has the rows' places in the file."""
    model, parts = file.model, []
    reasons = Reasons(model.schema, model.profiles)
    columns = model.policy.value_columns
    worth = Worth(columns[0], listed[VALUE], file.typical_value) if columns else None
    explain = partial(to_likeliest, model.ensemble.explained, profiles=model.profiles)
    with workers_for(explain, file.options) as (contributions_of, jobs):

        def in_words(X: pd.DataFrame) -> pd.DataFrame:
            return reasons.table(X, contributions_of(X), file.options.reasons, worth)

        file.progress.begin("Finding reasons", len(listed))
        for part in in_threads(in_words, _batches(file, listed.index), jobs):
            parts.append(part)
            file.progress.advance(len(part))
    return pd.concat(parts)


def _batches(file: ScoredFile, listed: pd.Index) -> Iterator[pd.DataFrame]:
    """Yield the listed rows' features, indexed by their places in the file."""
    first_row = 0
    for raw in file.chunks():
        X = model_features(file.model.schema, raw, file.days_of, file.options)
        X.index, first_row = X.index + first_row, first_row + len(raw)
        X = X[X.index.isin(listed)]
        for start in range(0, len(X), EXPLAINED_AT_ONCE):
            yield X.iloc[start : start + EXPLAINED_AT_ONCE]
