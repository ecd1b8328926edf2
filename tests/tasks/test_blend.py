import numpy as np
import pytest
from scipy.special import expit

from churnflow.metrics import auc
from churnflow.model.outputs import RISK
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.tasks.blending import fit_logit_blend
from churnflow.training.selection import cross_fitted

RANDOM = np.random.default_rng(0)
FIRST, SECOND, NOISE = RANDOM.normal(size=(3, 6000))
Y = (RANDOM.random(6000) < expit(FIRST + SECOND - 2)).astype(int)


def test_a_blend_beats_its_members_and_leaves_out_a_harmful_one():
    scores = [expit(FIRST), expit(SECOND), expit(NOISE - FIRST)]
    assert CHURN.fit_blend(scores, Target(Y)).members.tolist() == [0, 1]
    blended = fit_logit_blend(RISK, scores[:2], Y).apply(scores[:2])
    assert auc(Y, blended) > max(auc(Y, each) for each in scores) + 0.05
    assert blended.mean() == pytest.approx(Y.mean(), rel=0.01)


@pytest.mark.parametrize("score", [expit(FIRST), expit(-FIRST), expit(NOISE)])
def test_calibration_is_strictly_increasing_from_zero_to_one(score):
    calibrated = fit_logit_blend(RISK, [score], Y).apply([np.linspace(0, 1, 1001)])
    assert (np.diff(calibrated) > 0).all()
    assert 0 < calibrated[0] < calibrated[-1] < 1


def test_cross_fitting_is_blind_to_the_labels_of_the_rows_that_it_scores():
    scores, tested = [expit(FIRST), expit(SECOND)], np.arange(6000) < 1000
    flipped = np.where(tested, 1 - Y, Y)
    np.testing.assert_array_equal(
        cross_fitted(CHURN, scores, Target(Y), tested),
        cross_fitted(CHURN, scores, Target(flipped), tested),
    )
