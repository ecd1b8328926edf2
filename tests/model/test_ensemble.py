import numpy as np
import pytest

from churnflow.learners import RandomForest
from churnflow.model.ensemble import Ensemble, Member
from churnflow.model.outputs import RISK
from tests.tables import churners, dataset

DATA = dataset(churners(300))
BLEND = RISK.restore_blend(np.array([2.0]), np.array([0.0, -1.0]))


@pytest.fixture(scope="module")
def forests():
    return [RandomForest(5, random_state=seed).fit(DATA.X, DATA.y) for seed in range(2)]


def test_each_fold_is_calibrated_before_the_folds_are_averaged(forests):
    state = Ensemble(RISK, DATA.schema, [Member("RF", forests)], BLEND).to_state()
    first, second = (BLEND.apply([forest.predict_proba(DATA.X)[:, 1]]) for forest in forests)
    np.testing.assert_allclose(
        Ensemble.from_state(RISK, DATA.schema, state).scores(DATA.X), (first + second) / 2
    )


def test_format_1_averages_first_even_after_it_is_stored_again(forests):
    old = Ensemble(RISK, DATA.schema, [Member("RF", forests)], BLEND, averages_first=True)
    first, second = (forest.predict_proba(DATA.X)[:, 1] for forest in forests)
    for ensemble in old, Ensemble.from_state(RISK, DATA.schema, old.to_state()):
        np.testing.assert_allclose(ensemble.scores(DATA.X), BLEND.apply([(first + second) / 2]))
