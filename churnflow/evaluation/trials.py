"""A finished trial of a search, as it is told to whoever is watching."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

TrialStatus = Literal["complete", "pruned", "failed"]


@dataclass(frozen=True, eq=False)
class TrialRecord:
    name: str
    state: TrialStatus
    params: Mapping[str, Any]
    folds: pd.DataFrame
    """One row for each fold that was fitted, one column a metric."""
    figures: Mapping[str, float]
    failure: str | None = None


def unwatched(trial: TrialRecord) -> None:
    """Nothing is logged."""
