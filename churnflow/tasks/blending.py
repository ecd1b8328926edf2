"""Fitting the weights of a blend on its members' out-of-fold scores."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize, nnls

from churnflow.arrays import Floats, Ints
from churnflow.learners.uplift.meta import offset
from churnflow.model.blends import (
    EffectStack,
    LogitBlend,
    log_probabilities,
    mean_log_odds,
    member_effects,
)
from churnflow.model.outputs import Probabilities
from churnflow.stats.qini import effect_scores
from churnflow.target import Target
from churnflow.tasks.base import FittedBlend

SHRINKAGE = 4.0
"""An L2 penalty on the weights. It spreads them over near-equal members when rows are few."""

LEAST_WEIGHT = 0.02
"""A member that earns less is left out, and no member that stays has less."""

PRIOR_SD = 0.2
"""How far a weight in a stack of effects is expected to be from that of a plain average."""


def fit_useful_members(output: Probabilities, scores: Sequence[Floats], y: Ints) -> FittedBlend:
    """The members that earn a place (one at least), and their blend."""
    useful = np.array([0])
    if len(scores) > 1:
        weights = fit_logit_blend(output, scores, y, least=0).weights
        useful = np.flatnonzero(weights >= min(LEAST_WEIGHT, weights.max()))
    return FittedBlend(useful, fit_logit_blend(output, [scores[member] for member in useful], y))


def fit_logit_blend(
    output: Probabilities, scores: Sequence[Floats], y: Ints, least: float = LEAST_WEIGHT
) -> LogitBlend:
    """Maximise the likelihood of `y`, with no weight below `least`."""
    # Rows come last, where sums over the classes are fast.
    evidence = np.array([log_probabilities(output.to_probabilities(each)).T for each in scores])
    members, classes, rows = evidence.shape
    observed = np.eye(classes)[:, y].copy()
    shrinkage = SHRINKAGE if members > 1 else 0.0

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, offsets = parameters[:members], parameters[members:]
        # SciPy's log_softmax and then an exponential would take three times as long.
        utilities = np.tensordot(weights, evidence, 1) + offsets[:, None]
        utilities -= utilities.max(axis=0)
        odds = np.exp(utilities)
        totals = odds.sum(axis=0)
        excess = odds / totals - observed
        slopes = np.r_[np.tensordot(evidence, excess) + 2 * shrinkage * weights, excess.sum(1)]
        value = shrinkage * weights @ weights - np.vdot(utilities, observed) + np.log(totals).sum()
        return float(value / rows), slopes / rows

    start = np.r_[np.full(members, 1 / members), np.zeros(classes)]
    bounds = [(least, None)] * members + [(None, None)] * classes
    found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-8).x
    return output.restore_blend(found[:members], found[members:])


def fit_effect_stack(scores: Sequence[Floats], target: Target) -> EffectStack:
    """Regress the doubly robust scores on the members' effects, as no single learner is safe."""
    effects, members = member_effects(scores), len(scores)
    observed = effect_scores(target, np.mean(scores, axis=0))
    # Those scores are noisy, so one more row for each member pulls its weight towards 1 / members.
    prior = np.eye(members) * observed.std() / PRIOR_SD
    design = np.vstack([effects - effects.mean(axis=0), prior])
    weights = nnls(design, np.r_[observed - observed.mean(), prior.diagonal() / members])[0]
    # The offsets give the controls their observed rate, and everyone the observed mean effect.
    controls = ~target.treated
    level = offset(mean_log_odds(scores)[controls], target.values[controls].mean())
    return EffectStack(weights, np.array([level, observed.mean() - effects.mean(axis=0) @ weights]))
