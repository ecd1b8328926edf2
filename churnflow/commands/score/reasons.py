"""The reasons of the listed customers. Their features were not kept, so the file is read again."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from churnflow.commands.score.scored_file import ScoredFile
from churnflow.evaluation.workers import workers_for
from churnflow.inspection.reasons import effects, reasons
from churnflow.model.scoring import model_features
from churnflow.threads import in_threads

EXPLAINED_AT_ONCE = 4000


def reasons_for(file: ScoredFile, listed: pd.Index) -> pd.DataFrame:
    """Return the reason columns of the rows at these places in the file."""
    model, parts = file.model, []
    column = model.output.explained.column
    explain = partial(effects, model.ensemble.explained, profiles=model.profiles, risk_class=column)
    with workers_for(explain, file.options) as (effects_of, jobs):

        def in_words(X: pd.DataFrame) -> pd.DataFrame:
            return reasons(effects_of(X), X, model.schema, model.profiles, file.options.reasons)

        file.progress.begin("Finding reasons", len(listed))
        for part in in_threads(in_words, _batches(file, listed), jobs):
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
