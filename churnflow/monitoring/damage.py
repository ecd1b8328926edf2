"""How far a column that seems broken moves a model's predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.inspection.contributions import Predict
from churnflow.model.profile import QUANTILES, ColumnProfile


def drawn_rows(profiles: Sequence[ColumnProfile], count: int) -> pd.DataFrame:
    """Rows whose columns each follow their training distribution, independently."""
    random = np.random.default_rng(0)
    columns = {}
    for profile in profiles:
        values = profile.typical(count)
        if profile.edges is not None and len(profile.edges) > QUANTILES / 2:
            values = np.minimum(values, profile.edges[-2])  # The greatest may be an outlier.
        columns[profile.name] = pd.Series(random.permutation(values), dtype=values.dtype)
    return pd.DataFrame(columns)


def damages(
    predict: Predict, sample: pd.DataFrame, drawn: pd.DataFrame, repairs: Mapping[str, pd.Series]
) -> dict[str, float]:
    """How far each column's repair moves the predictions, in their standard deviations.

    Each is tried with the others repaired, as one broken column can drown all the rest.
    """

    def predicted(columns: Mapping[str, pd.Series]) -> Floats:
        X = pd.DataFrame(columns)
        return predict(X.astype(dict.fromkeys(sample.select_dtypes("category"), "category")))

    # The spread is that of sound rows, since a broken column may flatten the file's own.
    spread = np.sqrt(predicted(dict(drawn)).var(axis=0).mean())
    repaired = dict(sample) | dict(repairs)
    sound = predicted(repaired)
    changes = {name: predicted(repaired | {name: sample[name]}) - sound for name in repairs}
    return {
        name: float(np.sqrt(np.square(change).mean()) / max(spread, 1e-12))
        for name, change in changes.items()
    }
