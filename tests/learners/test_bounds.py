"""The kernels check no bounds, so here they are compiled anew with numba's checks."""

import subprocess
import sys

import numpy as np
import pytest

from churnflow.learners import MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.base import predictions_of
from churnflow.learners.boosting import Boosting
from tests.tables import mixed
from tests.workspace import PROJECT, activated


def exercise_the_kernels():
    """Row counts on either side of the vectors' widths, and narrow and wide tables."""
    random = np.random.default_rng(0)
    for rows, classes, more_columns in (9, 2, 0), (65, 2, 70), (257, 3, 0), (1031, 5, 70):
        X, y = mixed(rows, classes)
        X = X.assign(**{f"x{n}": random.normal(size=rows) for n in range(more_columns)})
        forest = RandomForest(5, oob_score=True, random_state=0)
        others = MultinomialLogit(ranks=True), RandomMNL(2), RandomNB(2), Boosting(n_estimators=3)
        for learner in forest, RandomForest(5, min_samples_leaf=3, random_state=0), *others:
            learner.fit(X, y)
            for count in 1, 7, rows:
                assert np.allclose(learner.predict_proba(X[:count]).sum(axis=1), 1)
            assert np.isfinite(predictions_of(learner, X[:33], X[:5])).all()
        forest.permutation_drops(X, y)
        forest.fit(X, y, sample_weight=random.random(rows))


@pytest.mark.integration
def test_no_kernel_leaves_an_array(tmp_path):
    checked = activated(NUMBA_BOUNDSCHECK="1", NUMBA_OPT="0", NUMBA_CACHE_DIR=str(tmp_path))
    program = f"from {__name__} import exercise_the_kernels; exercise_the_kernels()"
    subprocess.run([sys.executable, "-c", program], env=checked, cwd=PROJECT, check=True)
