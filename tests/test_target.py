import numpy as np
import pytest

from churnflow.learners.folds import stratified_group_folds
from churnflow.target import Stratum, Target

ROWS = np.arange(120)
TARGETS = {
    "classes": Target(ROWS % 3, ("a", "b", "c")),
    "amounts": Target(np.square(ROWS, dtype=float)),
    "mostly nothing": Target(np.where(ROWS < 100, 0.0, ROWS)),
    "mostly the cap": Target(np.where(ROWS < 20, ROWS, 500.0)),
    "durations": Target(ROWS + 1.0, observed=ROWS % 6 == 0),
    "two offers": Target(ROWS % 2, ("no", "yes"), arm=ROWS % 3),
    "durations in arms": Target(ROWS + 1.0, observed=ROWS % 3 == 0, arm=ROWS % 2),
}
SIZES = {
    "classes": [40, 40, 40],
    "amounts": [60, 60],
    "mostly nothing": [100, 20],
    "mostly the cap": [20, 100],
    "durations": [100, 20],
    "two offers": [20] * 6,
    "durations in arms": [40, 20, 40, 20],
}


@pytest.mark.parametrize("kind", TARGETS)
def test_every_fold_has_its_share_of_every_stratum(kind):
    strata = TARGETS[kind].strata()
    assert TARGETS[kind].stratum_sizes().tolist() == SIZES[kind]
    folds = stratified_group_folds(strata, None, 5, np.random.default_rng(0))
    for fold in range(5):
        assert (5 * np.bincount(strata[folds == fold])).tolist() == SIZES[kind]


@pytest.mark.parametrize("kind", TARGETS)
def test_its_arrays_stay_in_step(kind):
    target = TARGETS[kind]
    turned = target.take(ROWS >= 50).followed_by(target.take(ROWS[:50]))
    assert turned.values.tolist() == np.roll(target.values, -50).tolist()
    assert turned.strata().tolist() == np.roll(target.strata(), -50).tolist()


def test_a_test_needs_two_classes_but_every_outcome_in_every_arm():
    y = np.repeat([0, 1, 2], [50, 30, 1])
    assert Target(y, ("a", "b", "c")).scarcest() == Stratum("b", 30)
    campaign = Target(np.minimum(y, 1), ("no", "yes"), arm=(np.arange(81) < 78).astype(int))
    assert campaign.scarcest() == Stratum("no, control", 0)
    assert TARGETS["durations"].scarcest() == Stratum("ended", 20)
