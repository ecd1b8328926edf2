import numpy as np
import pandas as pd
import pytest

from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.holdout import holdout_split
from tests.tables import churners, dataset, shoppers


def months(*firsts):
    parts = [churners(200, seed).assign(month=first) for seed, first in enumerate(firsts)]
    return pd.concat(parts, ignore_index=True)


def test_the_same_customers_stay_aside_whatever_the_month_the_order_and_the_seed():
    january = holdout_split(dataset(churners(1000)), None, seed=0)
    february = holdout_split(dataset(churners(1500, seed=1).iloc[::-1]), None, seed=7)
    assert 160 < len(january.test) < 240
    assert np.isin(january.test.id_hashes, february.test.id_hashes).all()
    assert not february.fingerprints.recognise(january.test).any()


def test_without_an_id_it_is_a_stratified_fifth():
    data = dataset(churners(1000).drop(columns="id"))
    split = holdout_split(data, None, seed=0)
    assert len(split.test) == 200
    assert abs(split.test.y.sum() - data.y.sum() / 5) <= 1


def test_labels_that_reach_into_the_test_period_neither_train_nor_count_as_fresh():
    frame = months("2025-01-01", "2025-02-01", "2025-03-01")
    data = dataset(frame, target="churn", time="month", horizon=45)
    split = holdout_split(data, None, seed=0)
    assert split.description == "the latest period, 2025-03-01"
    assert set(split.train.times) == {data.times.min()}
    assert split.fingerprints.recognise(data).tolist() == [True] * 400 + [False] * 200
    assert "200 training rows were dropped" in split.warnings[0]


def test_it_is_an_error_if_that_leaves_nothing():
    data = dataset(months("2025-01-01", "2025-02-01"), target="churn", time="month", horizon=45)
    with pytest.raises(InputError, match="no row is left to train on"):
        holdout_split(data, None, seed=0)


def test_a_test_file_that_repeats_training_customers_gets_a_warning():
    split = holdout_split(dataset(churners(300)), dataset(churners(200, first_id=250)), seed=0)
    assert "50 of the 200 rows" in split.warnings[-1]


def test_a_repeated_id_is_one_customer():
    thrice = pd.concat([churners(300, seed) for seed in range(3)], ignore_index=True)
    assert holdout_split(dataset(thrice), None, seed=0).customers == 300
    assert holdout_split(dataset(churners(300, first_id=900)), dataset(thrice), 0).customers == 300


@pytest.mark.parametrize("seed", range(12))
def test_ten_rows_of_a_class_are_enough_to_hold_out_and_to_search(seed):
    frame = churners(400, seed, first_id=1000 * seed)
    churned = frame["churn"] == "Yes"
    split = holdout_split(dataset(frame[~churned | (churned.cumsum() <= 10)]), None, seed)
    assert split.test.y.sum() >= 2
    assert len(cross_validation(split.train, 1, 5, seed)) == 5


def test_the_latest_period_may_lack_a_rare_product():
    frame = shoppers(600).assign(month=np.arange(600) // 200)
    frame.loc[:14, "bought"] = "kettle"
    split = holdout_split(dataset(frame, target="bought", time="month"), None, seed=0)
    assert (len(split.train), len(np.unique(split.test.y))) == (400, 3)


def test_a_period_with_few_churners_is_told_how_many_periods_would_do():
    frame = months(*(f"2025-0{month}-01" for month in range(1, 7)))
    frame["churn"] = np.where(frame.index % 200 < 8, "Yes", "No")
    data = dataset(frame, target="churn", time="month")
    assert "--test-periods 3 would hold out 24" in holdout_split(data, None, 0).warnings[-1]
    split = holdout_split(data, None, 0, periods=3)
    assert split.description == "the latest 3 periods, 2025-04-01 to 2025-06-01"
    assert (len(split.train), split.test.y.sum(), split.customers) == (600, 24, 200)
    assert "too few" not in " ".join(split.warnings)
    with pytest.raises(InputError, match="leaves none of the 6"):
        holdout_split(data, None, 0, periods=6)
    with pytest.raises(InputError, match="needs a --time"):
        holdout_split(dataset(churners()), None, 0, periods=2)
