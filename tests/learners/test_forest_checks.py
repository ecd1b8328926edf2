from sklearn.utils.estimator_checks import parametrize_with_checks

from churnflow.learners.forest import RandomForest

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "As in scikit-learn's forest, weights equal repeated rows only on average: "
        "the two tables draw different bootstrap samples."
    )
}


@parametrize_with_checks(
    [RandomForest(n_estimators=10, oob_score=True)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)
