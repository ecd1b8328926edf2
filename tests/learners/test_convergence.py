import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from churnflow.learners import ConditionalLogit, MultinomialLogit
from churnflow.learners.blocks import BlockLogit
from churnflow.learners.linear import lbfgs

RANDOM = np.random.default_rng(0)
X = RANDOM.lognormal(0, 2, size=(2000, 20))
Y = (X @ RANDOM.normal(size=(20, 9))).argmax(axis=1)


@pytest.mark.filterwarnings("error")
def test_a_slow_fit_goes_on_to_the_minimum(monkeypatch):
    converged = MultinomialLogit(ridge=1e-5).fit(X, Y)
    monkeypatch.setattr(lbfgs, "MAX_STEPS", lbfgs.USUAL_STEPS)
    with pytest.warns(ConvergenceWarning):
        stopped = MultinomialLogit(ridge=1e-5).fit(X, Y)
    assert np.abs(stopped.coef_ - converged.coef_).max() > 0.01
    assert log_loss(Y, converged.predict_proba(X)) < 0.1


@pytest.mark.parametrize(
    "estimator", [MultinomialLogit(), ConditionalLogit(), BlockLogit({"first": [0, 1]})], ids=repr
)
def test_a_fit_that_runs_out_of_steps_says_so(estimator, monkeypatch):
    monkeypatch.setattr(lbfgs, "MAX_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        estimator.fit(X, Y)
