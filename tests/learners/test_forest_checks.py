from sklearn.utils.estimator_checks import parametrize_with_checks

from churnflow.learners.forest import RandomForest


@parametrize_with_checks([RandomForest(n_estimators=10, oob_score=True)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)
