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

    @property
    def none(self) -> dict[str, float]:
        """The hyperparameters of a fit with no remedy."""
        sampling = {SAMPLING_RATE: self.sampling_rates[0]} if self.sampling_rates else {}
        return sampling | ({self.weighting.name: self.weighting.none} if self.weighting else {})


def own_rate(y: Ints) -> float:
    """The sampling rate that is logged where nothing is sampled."""
    return float(f"{y.mean():.4g}")


def churn_remedies(y: Ints) -> Remedies:
    """The paper's sampling rates, and the weight of a churner where a stayer has 1.

    >>> remedies = churn_remedies(np.arange(100) < 75)
    >>> remedies.sampling_rates, remedies.weighting.values
    ([0.75, 0.8, 0.9, 0.95], [0.0625, 0.125, 0.25, 0.333, 0.5, 1.0, 2.0, 4.0])
    """
    own, balanced = own_rate(y), float(f"{1 / y.mean() - 1:.3g}")
    low, high = sorted([0.0, math.log2(balanced)])
    powers = range(math.floor(low) - DOUBLINGS, math.ceil(high) + DOUBLINGS + 1)
    others = (2.0**power for power in powers if abs(2.0**power / balanced - 1) > SAME)
    weights = sorted({1.0, balanced, *others})
    return Remedies(
        [own, *(rate for rate in PAPER_RATES if rate > own + SAME * min(own, 1 - own))],
        Weighting("churner_weight", weights, 1.0, balanced, lambda weight: {0: 1.0, 1: weight}),
    )


def multiclass_remedies(y: Ints) -> Remedies:
    """The balanced class weights, raised to the power `balancing`."""
    balanced = np.bincount(y).mean() / np.bincount(y)

    def class_weight(balancing: float) -> dict[int, float]:
        return {code: float(f"{each**balancing:.3g}") for code, each in enumerate(balanced)}

    return Remedies([], Weighting("balancing", BALANCING, 0.0, 1.0, class_weight))
