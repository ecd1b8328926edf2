"""An interval for any figure that has no formula for its error, such as lift or profit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from churnflow.arrays import Ints
from churnflow.errors import InputError
from churnflow.metrics.checks import as_finite, as_labels
from churnflow.stats.design import read_units


def bootstrap_interval(
    statistic: Callable[[Ints], float],
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    draws: int = 300,
    seed: int = 0,
) -> tuple[float, float]:
    """The 95% percentile interval of `statistic`, a function of resampled row indices.

    Rows are drawn within their class. With `groups`, whole groups are drawn among those that have
    the same rarest class, so that no draw is left without churners.
    """
    if draws < 2:
        raise InputError(f"draws is {draws}, but an interval needs at least 2.")
    codes, _ = pd.factorize(as_labels(y, "y"))
    rows = np.arange(len(codes))
    units = read_units(groups, len(codes), rows)
    strata = _strata(codes, units)
    rng = np.random.default_rng(seed)

    def resampled_rows() -> Ints:
        drawn = np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata])
        return rows.repeat(np.bincount(drawn, minlength=len(drawn))[units])

    values = as_finite([statistic(resampled_rows()) for _ in range(draws)], "The statistic", draws)
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)


def _strata(codes: Ints, units: Ints) -> list[Ints]:
    """The units, divided by the rarest class among their rows."""
    commonness = np.bincount(codes).argsort(kind="stable").argsort()
    rarest = np.full(units.max() + 1, len(commonness))
    np.minimum.at(rarest, units, commonness[codes])
    return [np.flatnonzero(rarest == rank) for rank in np.unique(rarest)]
