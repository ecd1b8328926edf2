"""Fitting a blend of survival curves, and its tail, on the members' out-of-fold curves."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from churnflow.arrays import Floats
from churnflow.curves import Curves
from churnflow.learners.hazards.life_table import LifeTable, resolution
from churnflow.model.lifetimes import HazardBlend, tail_shape
from churnflow.target import Target
from churnflow.tasks.base import FittedBlend
from churnflow.tasks.blending import LEAST_WEIGHT, SHRINKAGE

SLOPE_SD = 0.15
"""How far a band's slope is expected to be from 1."""

DECAYS = np.r_[0, np.geomspace(0.05, 50, 25)]
"""The tails to choose from. The first keeps the hazard constant."""

TAIL_GRID = np.linspace(0.25, 1, 7)
"""The tail is fitted to this part of the data's reach. The first weeks say little of the last."""

MOST_ROWS = 50_000
"""More would give the same few weights, and take longer."""


def fit_hazard_blend(scores: Sequence[Floats], target: Target) -> FittedBlend:
    """The members that earn a place, and their blend, which is calibrated in every band."""
    members = [Curves.of(each) for each in scores]
    ends = members[0].ends
    some = np.random.default_rng(0).permutation(len(target))[:MOST_ROWS]
    evidence = np.log([each.hazards[some] for each in members])
    lives, useful = LifeTable.of(target.take(some), ends), np.array([0])
    if len(members) > 1:
        weights = _fitted(evidence, lives, least=0)[: len(members)]
        useful = np.flatnonzero(weights >= min(LEAST_WEIGHT, weights.max()))
    weights, slopes = np.split(_fitted(evidence[useful], lives, LEAST_WEIGHT), [len(useful)])

    # The levels give each band as many leavers as it had, among all the rows.
    log_risks = slopes * np.tensordot(
        weights, np.log([members[each].hazards for each in useful]), 1
    )
    centres = log_risks.mean(axis=0)
    levels = np.log(LifeTable.of(target, ends).baseline(np.exp(log_risks - centres))) - centres
    decay = _decay(Curves(ends, np.exp(levels + log_risks)), target)
    return FittedBlend(useful, HazardBlend(weights, np.r_[levels, slopes, decay]))


def _fitted(evidence: Floats, lives: LifeTable, least: float) -> Floats:
    """The weights and then the slopes that maximise the partial likelihood."""
    members, _, bands = evidence.shape
    evidence = evidence - evidence.mean(axis=1, keepdims=True)
    events, shrinkage = lives.events.sum(axis=0), SHRINKAGE if members > 1 else 0.0

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, slopes = parameters[:members], parameters[members:]
        blended = np.tensordot(weights, evidence, 1)
        log_risks = slopes * blended
        log_risks -= log_risks.max(axis=0)
        at_risk = lives.exposure * np.exp(log_risks)
        totals = at_risk.sum(axis=0).clip(min=1e-300)
        excess, pull = at_risk * (events / totals) - lives.events, (slopes - 1) / SLOPE_SD**2
        value = events @ np.log(totals) - np.vdot(lives.events, log_risks)
        value += shrinkage * weights @ weights + pull @ (slopes - 1) / 2
        of_weights = np.tensordot(evidence, excess * slopes) + 2 * shrinkage * weights
        gradient = np.r_[of_weights, (excess * blended).sum(axis=0) + pull]
        return float(value / events.sum()), gradient / events.sum()

    start = np.r_[np.full(members, 1 / members), np.ones(bands)]
    bounds = [(least, None)] * members + [(0, None)] * bands
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-7).x)


def _decay(curves: Curves, target: Target) -> float:
    """How fast the hazard falls late in life, among customers of the same relative risk."""
    reach, step = curves.ends[-1], resolution(target.values)
    grid = np.unique(np.round(reach * TAIL_GRID / step)) * step  # so that no month is cut in two
    # The first band is before the grid, and the last after it.
    lives = LifeTable.of(target, np.r_[grid, np.inf])
    events = lives.events.sum(axis=0)[1:-1]
    exposure = (curves.hazard_between(reach / 2, reach) @ lives.exposure)[1:-1]
    if not events.any():
        return 0.0
    hazards = np.array([tail_shape(grid / reach, decay) for decay in DECAYS]) / np.diff(grid)
    likelihoods = np.log(hazards / (hazards @ exposure)[:, None]) @ events
    # A falling hazard makes lives longer and worth more, so it needs evidence.
    return float(DECAYS[np.argmax(likelihoods >= likelihoods.max() - 0.5)])
