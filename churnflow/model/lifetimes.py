"""From the members' survival curves to one, with a tail, and to what a list says of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.curves import Curves
from churnflow.lists.columns import EXPECTED_LIFETIME, LIFETIME_VALUE, PROBABILITY, VALUE_AT_RISK
from churnflow.model.blends import Blend
from churnflow.schema.durations import Durations

TAIL = np.array([1.25, 1.6, 2.2, 3.0])
"""The ends of the bands that extend a curve, in multiples of the time that the data reaches."""

LIMIT = 2
"""An expected lifetime counts at most so many times that reach, from today."""


class HazardBlend(Blend):
    """A weighted sum of the members' log-hazards, with a level and a slope for each band.

    The offsets are the levels, then the slopes, and last the tail's `decay`.
    """

    def apply(self, scores: Sequence[Floats]) -> Floats:
        members = [Curves.of(each) for each in scores]
        levels, slopes = self.offsets[:-1].reshape(2, -1)
        evidence = np.tensordot(self.weights, np.log([each.hazards for each in members]), 1)
        curves = Curves(members[0].ends, np.exp(levels + slopes * evidence))
        return with_tail(curves, self.offsets[-1]).scores


def tail_shape(times: Floats, decay: float) -> Floats:
    """The cumulative hazard between these times, if the hazard is 1 / (1 + decay * time).

    That is how it falls where the restless leave first. It is the continuous form of the shifted
    beta-geometric model.
    """
    return np.asarray(np.diff(np.log1p(decay * times) / decay if decay else times))


def with_tail(curves: Curves, decay: float) -> Curves:
    """Go on from each customer's hazard in the later half, which evens out any renewals."""
    reach = curves.ends[-1]
    later_half, *tail = tail_shape(np.r_[0.5, 1, TAIL], decay)
    rates = np.array(tail) / later_half / np.diff(reach * np.r_[1, TAIL])
    beyond = np.outer(curves.hazard_between(reach / 2, reach), rates)
    return Curves(np.r_[curves.ends, reach * TAIL], np.hstack([curves.hazards, beyond]))


def reach_of(curves: Curves) -> float:
    """Where the data ends and the tail begins."""
    # Averaging the folds leaves rounding noise on the ends.
    return float(f"{curves.ends[-1] / TAIL[-1]:.12g}")


def lifetime_limit(curves: Curves) -> float:
    return LIMIT * reach_of(curves)


def outlook(curves: Curves, durations: Durations, tenures: Floats, fees: Floats) -> pd.DataFrame:
    """Each customer's risk and remaining life from their tenure, and what these are worth."""
    risk = curves.risk(tenures, durations.span)
    life = curves.expected_life(tenures, lifetime_limit(curves))
    table = pd.DataFrame({PROBABILITY: risk, EXPECTED_LIFETIME: life})
    if durations.revenue is None:
        return table
    fees = np.nan_to_num(fees, nan=durations.typical_revenue).clip(min=0)
    value = fees * durations.fees_a_unit * life
    return table.assign(**{LIFETIME_VALUE: value, VALUE_AT_RISK: risk * value})
