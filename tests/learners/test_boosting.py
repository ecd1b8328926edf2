import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

from churnflow.learners.boosting import Boosting
from churnflow.metrics import auc
from tests.tables import churners, dataset


@parametrize_with_checks([Boosting(n_estimators=40, learning_rate=0.3, min_child_samples=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_stops_early_on_noise_and_goes_on_with_signal():
    noise, signal = dataset(churners(1500, strength=0)), dataset(churners(1500, strength=2))
    rounds = [Boosting().fit(d.X, d.y).booster_.current_iteration() for d in (noise, signal)]
    assert rounds[0] < rounds[1] < 3000


def test_any_column_name_trains_and_the_stored_model_predicts_the_same():
    data = dataset(churners().rename(columns={"tenure": "a:b", "spend": "a,b", "noise": "a_b"}))
    fitted = Boosting().fit(data.X, data.y)
    probabilities = fitted.predict_proba(data.X)
    assert auc(data.y, probabilities[:, 1]) > 0.75
    restored = Boosting.from_state(fitted.to_state())
    np.testing.assert_array_equal(restored.predict_proba(data.X), probabilities)
