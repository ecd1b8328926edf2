"""Whether a campaign's arms can be compared. Under chance, nothing predicts who was treated."""

import numpy as np
import pandas as pd
import scipy

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.leakage import leak_scores
from churnflow.learners import MultinomialLogit, RandomForest
from churnflow.learners.folds import stratified_group_folds
from churnflow.stats.effects import rate_difference
from churnflow.stats.paired import chance_test, holdout_auc

STRICT_ALPHA = 0.001
"""A failed check voids a campaign, and each goes through several. So they must seldom err."""

LEAST_LEAD = 0.02
"""An AUC must be this far from chance. In a large table, the offer's own small traces show too."""

FEWEST_TO_LEARN = 10
"""The rows of each class that a model needs."""

NEAR_A_HALF = 0.04

MOST_FITTED = 25_000


def cross_fitted(
    X: pd.DataFrame,
    y: Ints,
    groups: Ints | None,
    seed: int,
    learn_from: Mask | None = None,
    parts: int = 3,
) -> Floats | None:
    """Predict each row by a logit and a forest that learned from the next part of the rows.

    Return None if there is too little to learn from.

    Two halves that score each other count every chance likeness between them twice, so that a test
    of the scores errs too often. Three parts in a ring do not.
    """
    random = np.random.default_rng(seed)
    part_of, scores = stratified_group_folds(y, groups, parts, random), np.zeros(len(y))
    usable = np.ones(len(y), bool) if learn_from is None else learn_from
    for part in range(parts):
        tested, taught = part_of == part, usable & (part_of == (part + 1) % parts)
        fitted = np.sort(random.permutation(np.flatnonzero(taught))[:MOST_FITTED])
        if X.columns.empty or parts * np.bincount(y[fitted], minlength=2).min() < FEWEST_TO_LEARN:
            return None
        for learner in MultinomialLogit(ridge=30), RandomForest(50, min_samples_leaf=20):
            learner.fit(X.iloc[fitted], y[fitted])
            scores[tested] += learner.predict_proba(X[tested])[:, 1] / 2
    return scores


def predictable_assignment(
    X: pd.DataFrame, treated: Mask, groups: Ints | None, seed: int, strata: Ints | None = None
) -> str | None:
    """Say what is wrong if the columns tell the arms apart within the strata."""
    rows = _at_one_share(treated, strata)
    X, arms = X[rows].reset_index(drop=True), treated[rows].astype(np.int64)
    groups = None if groups is None else groups[rows]
    # Halves learn more, and the strict level leaves room for their likeness.
    scores = cross_fitted(X, arms, groups, seed, parts=2) if np.unique(arms).size > 1 else None
    auc = None if scores is None else _significant_auc(arms, scores, groups)
    if auc is None or auc < 0.5:
        return None
    alone = leak_scores(X, arms, groups, None)
    return (
        f"the columns predict who got the offer (AUC {auc:.2f}), above all"
        f" {max(alone, key=lambda name: alone[name].auc)!r}. If that was filled in after the draw,"
        " name it in --drop. If the draw was made within its values, campaign --strata allows for"
        " that. Otherwise, dropping it would only hide the bias"
    )


def risk_imbalance(
    risk: Floats, treated: Mask, groups: Ints | None, strata: Ints | None = None
) -> str | None:
    """Say what is wrong if one arm was riskier than the other before the offer."""
    rows = _at_one_share(treated, strata)
    risk, treated, groups = risk[rows], treated[rows], None if groups is None else groups[rows]
    if min(treated.sum(), (~treated).sum()) < 2:
        return None
    if _significant_auc(treated.astype(np.int64), risk, groups) is None:
        return None
    return (
        f"the treated had a predicted probability of {risk[treated].mean():.1%} beforehand, and the"
        f" controls {risk[~treated].mean():.1%}"
    )


def differential_attrition(known: Mask, treated: Mask, strata: Ints | None = None) -> str | None:
    """Say what is wrong if one arm lacks more of its outcomes than the other."""
    rows = _at_one_share(treated, strata)
    lost, other = ~known[rows & treated], ~known[rows & ~treated]
    if not (len(lost) and len(other)):
        return None
    if rate_difference(lost.sum(), len(lost), other.sum(), len(other)).pvalue >= STRICT_ALPHA:
        return None
    return (
        f"{(treated & ~known).sum():,} of the {treated.sum():,} treated have no outcome, and"
        f" {(~treated & ~known).sum():,} of the {(~treated).sum():,} controls. Add the outcomes of"
        " all, whether or not they were reached"
    )


def sample_ratio_mismatch(treated: Mask, groups: Ints | None, share: float | None) -> str | None:
    """Say what is wrong if the treated are not the planned share. A group counts as one draw."""
    # Nobody plans to treat 47%, so a share near a half is taken to have been planned as one.
    if share is None and abs(treated.mean() - 0.5) > NEAR_A_HALF:
        return None
    share = share or 0.5
    units = np.arange(len(treated)) if groups is None else pd.factorize(groups)[0]
    excess = np.bincount(units, treated - share)
    error = np.sqrt(max(np.square(excess).sum(), len(treated) * share * (1 - share)))
    if abs(excess.sum()) <= scipy.stats.norm.isf(STRICT_ALPHA / 2) * error:
        return None
    return (
        f"{treated.mean():.1%} of the customers are treated, which is no draw of {share:.1%}. If"
        " rows were lost, export everyone who was assigned. If the plan was another, give --share"
    )


def _at_one_share(treated: Mask, strata: Ints | None) -> Mask:
    """Mark a random part of the rows, in which every stratum has the same share of treated.

    A sound draw then looks as if it had been made without strata.
    """
    if strata is None or not np.ptp(strata):
        return np.ones(len(treated), bool)
    shares = pd.Series(treated).groupby(strata).transform("mean").to_numpy()
    own, overall = (np.where(treated, each, 1 - each) for each in (shares, treated.mean()))
    kept = np.minimum(overall / own * (1 - own) / (1 - overall), 1)
    # Not a plain seed such as 0, whose stream may be the one that drew the arms.
    random = np.random.default_rng([len(treated), int(treated.sum())])
    return np.asarray(random.random(len(treated)) < kept)


def with_period(X: pd.DataFrame, times: Floats | None) -> pd.DataFrame:
    """Add the period as a column, as campaigns with unequal shares of controls are not one draw."""
    return X if times is None else X.assign(**{"the period": times})


def _significant_auc(arms: Ints, scores: Floats, groups: Ints | None) -> float | None:
    """Return the AUC with which the scores tell the arms apart, if it is plainly not chance."""
    measured = holdout_auc(arms, scores, groups)
    test = chance_test(measured, 0.5)
    plain = test.pvalue < STRICT_ALPHA and abs(test.difference) >= LEAST_LEAD
    return measured.estimate if plain else None
