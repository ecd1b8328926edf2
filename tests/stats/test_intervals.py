import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from churnflow.metrics import error_rate, lift
from churnflow.stats import mcnemar_test
from churnflow.stats.association import association_pvalue
from churnflow.stats.classical import grouped_mcnemar_test
from churnflow.stats.estimates import error_estimate, lift_estimate
from churnflow.stats.intervals import share_of
from churnflow.stats.paired import chance_test, fold_delong_tests, holdout_auc

RNG = np.random.default_rng(0)
Y = (np.arange(600) < 90).astype(int)
A, B = Y + RNG.normal(size=(2, 600))
TRIPLES = np.arange(600).repeat(3)


@pytest.mark.parametrize("hits", [0, 1, 20, 500, 1000])
def test_a_shares_interval_is_near_the_exact_one(hits):
    exact = binomtest(hits, 1000).proportion_ci()
    interval = share_of(np.arange(1000) < hits).interval()
    assert interval == pytest.approx(exact, abs=0.02 * (exact.high - exact.low))


@pytest.mark.parametrize("hits", [Y, 0 * Y])
def test_copies_of_a_row_add_no_certainty(hits):
    assert share_of(hits[TRIPLES]).interval(TRIPLES) == pytest.approx(share_of(hits).interval())


@pytest.mark.parametrize("base_rate", [None, 0.02])
def test_estimates_are_the_public_metrics_even_with_ties(base_rate):
    tied = A.round()
    expected = lift(Y, tied, 0.1, base_rate=base_rate)
    assert lift_estimate(Y, tied, 0.1, base_rate).value == pytest.approx(expected)
    assert error_estimate(Y, tied, 0.1).value == pytest.approx(error_rate(Y, tied, 0.1))


def test_mcnemar_counts_a_group_once():
    a, b = (A > 0.3) == Y, (B > 0.5) == Y
    plain = mcnemar_test(a, b)
    assert grouped_mcnemar_test(a, b, None) == plain
    copied = grouped_mcnemar_test(a[TRIPLES], b[TRIPLES], TRIPLES)
    assert copied.statistic == pytest.approx(plain.statistic, rel=0.1)


def test_delong_in_a_fold_and_the_test_against_chance_count_a_group_once():
    def errors(rows, groups):
        flag = np.arange(600) < 540  # every churner has it, so their own spread is nil
        a, b, flagged = (holdout_auc(Y[rows], s[rows], groups) for s in (A, B, flag))
        return fold_delong_tests(a, b)[0].standard_error, chance_test(flagged, 0.5).standard_error

    assert errors(TRIPLES, TRIPLES) == pytest.approx(errors(np.arange(600), None), rel=0.01)


def test_association_is_found_in_numbers_levels_and_gaps_but_not_in_noise():
    related = [A, pd.Categorical(A.round()), np.where(A > 1, np.nan, 0), 1.0 * (A > 1.5)]
    assert all(association_pvalue(pd.Series(column), Y) < 0.01 for column in related)
    noise = pd.Series(A - Y)
    assert association_pvalue(noise.iloc[TRIPLES], Y[TRIPLES], TRIPLES) > 0.05
    assert association_pvalue(0 * noise, Y) == 1
