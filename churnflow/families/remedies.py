"""What the search may do about class imbalance: under-sample, and weight the classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from churnflow.arrays import Ints
from churnflow.options.studies import PAPER_RATES

SAMPLING_RATE = "sampling_rate"

DOUBLINGS = 2
"""How far the churners' weights reach beyond no weighting and beyond balance."""

SAME = 0.1
"""A point of a grid is left out if it is within this share of the table's own."""

ENOUGH_ROWS, HARMLESS_RATE = 60_000, 0.2
"""By default, stayers are left out to bring a table down to these rows, but four stay for each
churner. More add next to nothing, as Burez and Van den Poel found, and each fold draws others."""

BALANCING = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)


@dataclass(frozen=True)
class Weighting:
    """One hyperparameter that sets every class's weight."""

    name: str
    values: Sequence[float]
    none: float
    balanced: float
    class_weight: Callable[[float], dict[int, float]]


@dataclass(frozen=True)
class Remedies:
    sampling_rates: Sequence[float]
    """Rising from the table's own, which samples nothing. Empty if the task is never sampled."""
    weighting: Weighting | None
    default_rate: float | None = None
    """That of a trial which names none, if the table is too large to fit whole."""

    @property
    def own_rate(self) -> float | None:
        """The rate that samples nothing."""
        return self.sampling_rates[0] if self.sampling_rates else None

    @property
    def defaults(self) -> dict[str, float]:
        """The hyperparameters of a trial that names no remedy."""
        rate = self.default_rate or self.own_rate
        sampling = {SAMPLING_RATE: rate} if rate else {}
        return sampling | ({self.weighting.name: self.weighting.none} if self.weighting else {})

    @property
    def fitted_share(self) -> float:
        """The share of the rows that such a trial keeps."""
        return self.sampling_rates[0] / self.default_rate if self.default_rate else 1.0

    def for_rows(self, rows: int) -> "Remedies":
        """With the lowest rate that makes a table of so many rows small enough, as the default.

        >>> remedies = churn_remedies(np.arange(100) < 2)
        >>> [remedies.for_rows(rows).default_rate for rows in (50_000, 100_000, 5_000_000)]
        [None, 0.05, 0.2]
        """
        harmless = [rate for rate in self.sampling_rates[1:] if rate <= HARMLESS_RATE]
        if rows <= ENOUGH_ROWS or not harmless:
            return self
        churners = rows * self.sampling_rates[0]
        rate = next((rate for rate in harmless if churners / rate <= ENOUGH_ROWS), harmless[-1])
        return Remedies(self.sampling_rates, _churner_weighting(rate), rate)


def own_rate(y: Ints) -> float:
    """The sampling rate that is logged where nothing is sampled."""
    return float(f"{y.mean():.4g}")


def churn_remedies(y: Ints) -> Remedies:
    """The paper's sampling rates, and the weight of a churner where a stayer has 1.

    >>> remedies = churn_remedies(np.arange(100) < 75)
    >>> remedies.sampling_rates, remedies.weighting.values
    ([0.75, 0.8, 0.9, 0.95], [0.0625, 0.125, 0.25, 0.333, 0.5, 1.0, 2.0, 4.0])
    """
    own = own_rate(y)
    higher = (rate for rate in PAPER_RATES if rate > own + SAME * min(own, 1 - own))
    return Remedies([own, *higher], _churner_weighting(float(y.mean())))


def _churner_weighting(rate: float) -> Weighting:
    balanced = float(f"{1 / rate - 1:.3g}")
    low, high = sorted([0.0, math.log2(balanced)])
    powers = range(math.floor(low) - DOUBLINGS, math.ceil(high) + DOUBLINGS + 1)
    others = (2.0**power for power in powers if abs(2.0**power / balanced - 1) > SAME)
    weights = sorted({1.0, balanced, *others})
    return Weighting("churner_weight", weights, 1.0, balanced, lambda weight: {0: 1.0, 1: weight})


def multiclass_remedies(y: Ints) -> Remedies:
    """The balanced class weights, raised to the power `balancing`."""
    balanced = np.bincount(y).mean() / np.bincount(y)

    def class_weight(balancing: float) -> dict[int, float]:
        return {code: float(f"{each**balancing:.3g}") for code, each in enumerate(balanced)}

    return Remedies([], Weighting("balancing", BALANCING, 0.0, 1.0, class_weight))
