import pytest

from churnflow.errors import InputError
from churnflow.stats import delong_test
from churnflow.stats.delong import seven_of_ten
from churnflow.stats.paired import Difference, holdout_auc, paired_test
from tests.reference import each_case


@each_case("delong")
def test_delong_agrees_with_the_reference(case):
    result, expected = delong_test(**case["input"]), case["expected"]
    assert (result.statistic, result.pvalue, *result.interval()) == pytest.approx(
        (expected["z"], expected["p"], *expected["ci_diff"]), rel=1e-8
    )


@each_case("delong")
def test_the_paired_test_of_one_holdout_has_delongs_variances(case):
    rows, expected = case["input"], case["expected"]
    a, b = (holdout_auc(rows["y"], rows[name]) for name in ("score_a", "score_b"))
    assert (a.estimate, a.standard_error**2, b.standard_error**2) == pytest.approx(
        (expected["auc_a"], expected["var_a"], expected["var_b"]), rel=1e-8
    )
    assert paired_test(a, b).statistic == pytest.approx(expected["z"], rel=1e-8)


def test_delong_needs_two_churners():
    with pytest.raises(InputError, match="two of each"):
        delong_test([1, 0, 0], [3, 2, 1], [1, 2, 3])


@pytest.mark.parametrize(
    ("z_scores", "verdict"),
    [
        ([3] * 7 + [-3] * 3, 1),
        ([-3] * 7 + [0] * 3, -1),
        ([3] * 6 + [1.9] * 4, 0),
        ([3] * 4 + [0], 1),
        ([3] * 3 + [0] * 2, 0),
    ],
)
def test_seven_of_ten_counts_significant_folds_of_one_sign(z_scores, verdict):
    assert seven_of_ten([Difference(z, 1) for z in z_scores]) == verdict
