"""Rounding the cuts and knots that learners store, so that none is one customer's exact figure."""

import numpy as np

from churnflow.arrays import Floats


def cuts_between(lower: Floats, upper: Floats) -> Floats:
    """A cut near the middle of each gap between two neighbouring values.

    It is rounded, since from the exact middle and one customer's value follows the other's.

    >>> cuts_between(np.array([3.0, 89044.5]), np.array([4.0, 987654.25])).tolist()
    [3.5, 524288.0]
    """
    # Dividing before adding cannot overflow.
    cuts = _to_grid(lower / 2 + upper / 2, upper / 4 - lower / 4)
    # Between two neighbouring floats there is no room for a cut.
    return np.where((lower <= cuts) & (cuts < upper), cuts, lower)


def blurred_cuts(cuts: Floats, column: Floats) -> Floats:
    """Cuts that part the column as these do, placed by `cuts_between`."""
    if not len(cuts):
        return cuts
    values = np.sort(column[~np.isnan(column)]).astype(float)
    above = np.searchsorted(values, cuts, side="right")
    inside, moved = (above > 0) & (above < len(values)), np.array(cuts, float)
    moved[inside] = cuts_between(values[above[inside] - 1], values[above[inside]])
    return moved


def blurred(values: Floats) -> Floats:
    """Sorted values, each rounded by at most a quarter of the way to its nearest neighbour.

    >>> blurred(np.array([0, 0, 1, 2, 41234.56, 987654.25])).tolist()
    [0.0, 0.0, 1.0, 2.0, 49152.0, 1048576.0]
    """
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return values
    halves = np.diff(distinct / 2, prepend=-np.inf, append=np.inf)
    return _to_grid(distinct, np.minimum(halves[:-1], halves[1:]))[places]


def _to_grid(values: Floats, spacing: Floats) -> Floats:
    """The nearest multiples of the largest power of two that is within `spacing`."""
    # Dividing and multiplying by a power of two are exact.
    step = np.ldexp(0.5, np.frexp(spacing)[1])
    return np.asarray(np.round(values / step) * step)
