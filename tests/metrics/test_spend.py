import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from churnflow.errors import InputError
from churnflow.metrics import gini
from churnflow.metrics.spend import capped
from churnflow.stats.gini import gini_deviations


@pytest.fixture
def drawn():
    random = np.random.default_rng(0)
    score = random.normal(size=300).round(1)  # with many ties
    return (random.random(300) < 0.6) * random.lognormal(score), score


def by_pairs(amounts, score):
    gaps = np.subtract.outer(amounts, amounts)
    return (gaps * np.sign(np.subtract.outer(score, score))).sum() / np.abs(gaps).sum()


def test_it_is_the_share_of_all_gaps_in_spend_that_the_score_gets_the_right_way_round(drawn):
    assert gini(*drawn) == pytest.approx(by_pairs(*drawn))
    assert [gini(drawn[0], each) for each in (drawn[0], -drawn[0], np.ones(300))] == [1, -1, 0]


def test_for_yes_and_no_it_follows_the_auc(drawn):
    bought, score = drawn[0] > 1, drawn[1]
    assert gini(bought, score) == pytest.approx(2 * roc_auc_score(bought, score) - 1)


@pytest.mark.parametrize(
    ("y", "score", "said"),
    [([0, 0], [1, 2], "in every row"), ([1, np.nan], [1, 2], "NaN"), ([1, 2], [1], "shape")],
)
def test_what_has_no_gini_is_refused(y, score, said):
    with pytest.raises(InputError, match=said):
        gini(y, score)


def test_a_weight_counts_as_so_many_rows(drawn):
    copies = np.arange(300) % 3 + 1
    repeated = gini(*(each.repeat(copies) for each in drawn))
    assert gini_deviations(*drawn, copies.astype(float)).value == pytest.approx(repeated)


def test_a_rows_deviation_is_how_far_its_weight_moves_the_gini(drawn):
    value, deviations = gini_deviations(*drawn, np.ones(300))
    for row in range(0, 300, 30):
        moved = gini_deviations(*drawn, 1 + 1e-6 * (np.arange(300) == row)).value
        assert (moved - value) / 1e-6 == pytest.approx(deviations[row], abs=1e-7)


def test_a_few_huge_customers_hardly_move_the_capped_gini(drawn):
    amounts, score = drawn
    spoiled = amounts.copy()
    spoiled[np.argsort(score)[:2]] = 1e7
    assert gini(spoiled, score) < -0.9
    assert gini(capped(spoiled), score) > 0.7 * gini(capped(amounts), score) > 0.3
