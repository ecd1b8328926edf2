"""Lift, error and wPCC on one test set, each with what its interval needs.

Lift and error count the top share of a ranking. That share is fixed, so a row that enters it pushes
out one at the cut, and its influence is what it holds less what a row at the cut holds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Floats, Ints
from churnflow.metrics.ranking import Ranking
from churnflow.metrics.weights import class_weights
from churnflow.stats.influence import wpcc_deviations
from churnflow.stats.intervals import Estimate, mean_of

MIN_NEIGHBOURS = 4
"""What a row at the cut holds is the mean of at least so many rows on each side."""


class TopShare(NamedTuple):
    flags: Floats
    """How much of each row is in the top share: 1, 0, or at the cut a fraction."""
    at_cut: float
    """The mean value of the rows about the cut."""


def lift_estimate(y: Ints, scores: Floats, depth: float, base_rate: float | None) -> Estimate:
    """The lift in the top `depth` share."""
    weights = class_weights(y, base_rate)
    flags, at_cut = top_share(scores, weights, depth, y)
    rate, gain = np.average(y, weights=weights), np.average(flags, weights=weights * y)
    # Lift is a ratio, so a churner also counts against it by raising the overall rate.
    influences = ((y - at_cut) * flags - gain * y) / (rate * depth)
    # The influence of a stayer and of a churner, inside and outside the top share.
    extremes = np.array([[-at_cut, 0], [-gain, 1 - at_cut - gain]]) / (rate * depth)
    most = 1 / max(depth, base_rate or 0)
    estimate = mean_of(influences, extremes, y, base_rate)
    return replace(estimate, value=float(gain / depth), bounds=(0.0, most))


def error_estimate(y: Ints, scores: Floats, depth: float) -> Estimate:
    """The error rate if the top `depth` share are called churners."""
    flags, at_cut = top_share(scores, np.ones(len(y)), depth, y)
    # A flag mends a churner's error and makes one of a stayer, so it changes the error by 1 - 2 y.
    influences = y - 2 * (y - at_cut) * flags
    estimate = mean_of(influences, [[0, 2 * at_cut], [2 * at_cut - 1, 1]], y)
    return replace(estimate, value=float(np.abs(flags - y).mean()), bounds=(0.0, 1.0))


def wpcc_estimate(y: Ints, scores: Floats) -> Estimate:
    """The wPCC of naming each row's most probable class."""
    value, deviations = wpcc_deviations(y, scores)
    sizes, hits = np.bincount(y), np.bincount(y, scores.argmax(axis=1) == y)
    recalls, sizes = hits[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]
    # One more hit or miss counts for most in a rare class, whose recall may show no spread.
    weights = (1 - sizes / len(y)) / (len(sizes) - 1) / (sizes + 1)
    steps = -(weights * recalls).max(), (weights * (1 - recalls)).max()
    return Estimate(value, deviations, steps, (0.0, 1.0))


def top_share(scores: Floats, weights: Floats, depth: float, values: Array) -> TopShare:
    """The rows in the top `depth` share of the weight, and the mean of `values` about its cut."""
    ranking = Ranking(scores, len(scores))
    reached, totals = (ranking.totals(each) / weights.sum() for each in (weights, weights * values))
    flags = np.clip((depth - reached[:-1]) / np.diff(reached), 0, 1)[ranking.steps()]
    # The window narrows as rows grow, but always spans a few of the heaviest.
    heaviest, room = weights.max() / weights.sum(), min(depth, 1 - depth)
    reach = max(np.cbrt(heaviest * room**2), MIN_NEIGHBOURS * heaviest)
    window = np.clip([depth - reach, depth + reach], 0, 1)
    at_cut = np.diff(np.interp(window, reached, totals)) / np.diff(window)
    return TopShare(flags, float(at_cut[0]))
