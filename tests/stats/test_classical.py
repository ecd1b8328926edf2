import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.stats import combined_f_test, holm, mcnemar_test
from churnflow.stats.classical import Significance
from tests.reference import each_case


@each_case("five_by_two")
def test_combined_f_agrees_with_the_reference(case):
    result, expected = combined_f_test(case["input"]["differences"]), case["expected"]
    assert (result.statistic, result.pvalue) == pytest.approx(
        (expected["f"], expected["f_p"]), rel=1e-8
    )


def test_combined_f_without_any_spread():
    assert combined_f_test(np.zeros((5, 2))) == Significance(0, 1)
    assert combined_f_test(np.full((5, 2), 0.1)) == Significance(np.inf, 0)


@each_case("mcnemar")
def test_mcnemar_agrees_with_the_reference(case):
    table, expected = case["input"]["table"], case["expected"]
    rows = np.repeat([[True, True, False, False], [True, False, True, False]], np.ravel(table), 1)
    # Where R has no answer, the models never disagree.
    assert mcnemar_test(*rows) == mcnemar_test(table)
    assert mcnemar_test(table).statistic == pytest.approx(expected["chi2_corrected"] or 0, rel=1e-8)
    assert mcnemar_test(table).pvalue == pytest.approx(expected["p_corrected"] or 1, rel=1e-8)
    assert mcnemar_test(*rows, exact=True).pvalue == pytest.approx(
        expected["p_exact"] or 1, rel=1e-8
    )


@each_case("holm")
def test_holm_agrees_with_the_reference(case):
    assert holm(case["input"]["p"]) == pytest.approx(case["expected"]["adjusted"], rel=1e-12)


def test_holm_of_no_tests_is_empty():
    assert holm([]).shape == (0,)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (combined_f_test, [np.zeros(10)], "5 x 2"),
        (combined_f_test, [np.full((5, 2), np.nan)], "NaN"),
        (mcnemar_test, [[True, False]], "Without correct_b"),
        (mcnemar_test, [[[1, -2], [3, 4]]], "counts"),
        (mcnemar_test, [[True, False], [True]], "shape"),
        (mcnemar_test, [[0.3, 1], [1, 0]], "holds 0.3"),
        (holm, [[0.1, 1.2]], "within 0 to 1"),
        (holm, [[0.1, np.nan]], "NaN"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
