import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

SCRIPT = Path(__file__).parents[2] / "experiments" / "simulations" / "auc_tests.py"


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(SCRIPT))


def test_its_logit_is_scikit_learns(simulation):
    rng = np.random.default_rng(0)
    y, training = np.arange(1000) < 20, np.arange(1000) % 2 == 0
    X = rng.normal(size=(1000, 5)) + 0.5 * y[:, None]
    expected = LogisticRegression(tol=1e-10).fit(X[training], y[training]).decision_function(X)
    assert simulation["logit"](X, y, training[None], seed=0)[0] == pytest.approx(expected, abs=1e-3)


def test_ours_keeps_the_level_that_a_t_test_loses_and_outdoes_the_vote(simulation):
    rng, cell = np.random.default_rng(0), simulation["Cell"](simulation["logit"], 600, 0.2)
    nulls, gaps = [], []
    for _ in range(50):
        trial = simulation["Trial"](cell, rng)
        first = trial.candidate()
        nulls.append(simulation["rejections"](first, trial.candidate()))
        gaps.append(simulation["rejections"](first, trial.weaker_candidate()))
    t_test, _, _, ours = np.mean(nulls, axis=0)
    assert ours <= 0.1 < 0.3 < t_test
    _, vote, _, ours = np.mean(gaps, axis=0)
    assert ours > vote + 0.1
