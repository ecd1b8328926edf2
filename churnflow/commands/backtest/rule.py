"""The plain rival of a model: sort the customers by one column, and call from the top."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from churnflow.arrays import Floats
from churnflow.metrics.spend import capped, concentration

MOST_LEVELS = 20
"""A column with more would be a model of its own, and would win by fitting noise."""


@dataclass(frozen=True, eq=False)
class Rule:
    column: str
    direction: int = 1
    blanks_first: bool = False
    rates: pd.Series | None = None
    """The mean loss at each level, if the column is not a number."""

    @classmethod
    def best(cls, features: pd.DataFrame, lost: Floats) -> Self:
        """Return the rule that best ranks the value that was `lost` with each of these rows.

        That is 0 for a stayer. Where all are worth the same, it is the rule with the highest AUC.
        """
        lost, ones = capped(lost), np.ones(len(lost))
        rules = (rule for name in features for rule in cls._candidates(features[name], lost))
        return max(rules, key=lambda rule: concentration(lost, rule.scores(features), ones))

    @classmethod
    def _candidates(cls, cells: pd.Series, lost: Floats) -> Iterator[Self]:
        name = str(cells.name)
        if not is_numeric_dtype(cells):
            rates = pd.Series(lost, cells.index).groupby(cells.astype("str"), dropna=False).mean()
            yield cls(name, rates=rates if len(rates) <= MOST_LEVELS else rates[:0])
            return
        for direction in 1, -1:
            yield cls(name, direction)
            if cells.hasnans:
                yield cls(name, direction, blanks_first=True)

    def scores(self, features: pd.DataFrame) -> Floats:
        """Return numbers that are highest for those whom the rule calls first."""
        cells = features[self.column]
        if self.rates is not None:
            return np.asarray(cells.astype("str").map(self.rates).astype(float).fillna(0))
        scores = self.direction * cells.to_numpy(float, na_value=np.nan)
        # Infinities would be refused as scores, so blanks get the largest or the least number.
        limits = np.finfo(float)
        return np.where(np.isnan(scores), limits.max if self.blanks_first else limits.min, scores)

    def __str__(self) -> str:
        if self.rates is not None:
            return f"the riskiest values of {self.column}"
        return f"the {'highest' if self.direction > 0 else 'lowest'} {self.column}"
