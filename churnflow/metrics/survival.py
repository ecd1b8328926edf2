"""How well risks order customers by when they leave, where some have not left yet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.kernels import kernel
from churnflow.metrics.checks import as_finite, as_outcomes


class Pairs(NamedTuple):
    """Each row's comparable pairs. A pair is in the entries of both of its rows."""

    comparable: Floats
    lead: Floats
    """How many more of them the risks order rightly than wrongly."""

    @property
    def concordance(self) -> float:
        total = self.comparable.sum()
        return float(1 + self.lead.sum() / total) / 2 if total else 0.5


def concordance(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, entry: ArrayLike | None = None
) -> float:
    """Harrell's concordance: the share of pairs in which the riskier customer left first.

    A pair counts if one left while the other was still seen to stay. Equal risks count half.

    >>> concordance([2, 3, 5, 8], event=[1, 0, 1, 0], risk=[0.9, 0.5, 0.2, 0.4])
    0.75

    Parameters
    ----------
    time : each one's age at their event, or when they were last seen without it.
    event : 1 if the event came at `time`, and 0 if they were censored then.
    risk : any score that is higher for those who should leave sooner.
    entry : the age from which each was watched, as in `churnflow.stats.kaplan_meier`.
    """
    times = as_finite(time, "time", None)
    ended = as_outcomes(as_finite(event, "event", len(times)), "event")
    entries = None if entry is None else as_finite(entry, "entry", len(times))
    if entries is not None and (entries > times).any():
        raise InputError(f"{(entries > times).sum():,} entries are later than their times.")
    pairs = comparable_pairs(times, ended, as_finite(risk, "risk", len(times)), entries)
    if not pairs.comparable.any():
        raise InputError("No two rows can be compared: nobody left while another was seen to stay.")
    return pairs.concordance


def comparable_pairs(
    time: Floats,
    ended: Mask,
    risk: Floats,
    entry: Floats | None = None,
    weight: Floats | None = None,
) -> Pairs:
    """Count the pairs in O(n log n). A pair weighs the product of its rows' weights."""
    weight = np.ones(len(time)) if weight is None else weight.astype(np.float64)
    if entry is not None:
        weight = np.where(entry < time, weight, 0)  # the others were never at risk
    moments = np.unique(time if entry is None else np.r_[time, entry])
    ranks = np.unique(risk, return_inverse=True)[1]
    leavers = np.where(ended, weight, 0)

    def against(others: Ints, exits: Ints) -> Floats:
        """Each row's pairs with a leaver whose exit comes before the other's place."""
        as_leaver = _later_rows(exits, others, ranks, weight) * leavers
        # Turning both orders round finds the leavers before a row, and those who are riskier.
        as_stayer = _later_rows(-others, -exits, ranks.max() - ranks, leavers) * weight
        return np.asarray(as_leaver + as_stayer)

    # At one moment the leavers go first. Whoever is censored or enters then comes after them.
    exits = 2 * moments.searchsorted(time) + ~ended
    pairs = against(exits, exits)
    if entry is not None:
        pairs -= against(2 * moments.searchsorted(entry) + 1, exits)
    return Pairs(*pairs)


def _later_rows(own: Ints, places: Ints, ranks: Ints, weight: Floats) -> Floats:
    """For each row, the weight of those whose place is after its `own`, and its lead over them."""
    return _sweep(own, np.argsort(-own), places, np.argsort(-places), ranks, weight)


@kernel
def _sweep(
    own: Ints, askers: Ints, places: Ints, others: Ints, ranks: Ints, weight: Floats
) -> Floats:
    """Go back in time, and keep the weights of the rows passed in a Fenwick tree by their rank."""
    tree, at_rank = np.zeros(len(ranks) + 1), np.zeros(len(ranks))
    found, passed, total = np.zeros((2, len(ranks))), 0, 0.0
    for row in askers:
        while passed < len(others) and places[others[passed]] > own[row]:
            other = others[passed]
            node = ranks[other] + 1
            while node < len(tree):
                tree[node] += weight[other]
                node += node & -node
            at_rank[ranks[other]] += weight[other]
            total += weight[other]
            passed += 1
        lower, node = 0.0, ranks[row]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        higher = total - lower - at_rank[ranks[row]]
        found[0, row], found[1, row] = total, lower - higher
    return found
