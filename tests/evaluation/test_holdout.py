from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from churnflow.data.seen_rows import seen_rows
from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.holdout import holdout_split, with_stand_ins
from churnflow.target import Target
from tests.tables import churners, dataset, shoppers


def months(*firsts):
    parts = [churners(200, seed).assign(month=first) for seed, first in enumerate(firsts)]
    return pd.concat(parts, ignore_index=True)


def test_the_same_customers_stay_aside_whatever_the_month_the_order_and_the_seed():
    january = holdout_split(dataset(churners(1000)), None, seed=0)
    february = holdout_split(dataset(churners(1500, seed=1).iloc[::-1]), None, seed=7)
    assert 160 < len(january.test) < 240
    assert np.isin(january.test.id_hashes, february.test.id_hashes).all()
    assert not seen_rows(february.fingerprints, january.test).any()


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
    assert seen_rows(split.fingerprints, data).tolist() == [True] * 400 + [False] * 200
    assert "200 training rows were dropped" in split.notes[0]
    assert not split.warnings


def test_it_is_an_error_if_that_leaves_nothing():
    data = dataset(months("2025-01-01", "2025-02-01"), target="churn", time="month", horizon=45)
    with pytest.raises(InputError, match="no row is left to train on"):
        holdout_split(data, None, seed=0)


def codes(split):
    return [warning.code for warning in split.warnings]


def test_customers_of_a_test_file_with_other_outcomes_are_of_a_later_period():
    split = holdout_split(dataset(churners(300)), dataset(churners(200, first_id=250)), seed=0)
    assert (len(split.train), len(split.test)) == (300, 200)
    assert codes(split) == ["shared_customers"]


@pytest.mark.parametrize("columns", [[], ["id"]])
@pytest.mark.parametrize(
    ("train", "test", "sizes"),
    [
        (slice(0, 600), slice(400, 600), (400, 200)),
        (slice(0, 400), slice(0, 600), (400, 200)),
        (slice(0, 400), slice(300, 600), (300, 300)),
    ],
)
def test_an_outcome_in_both_files_is_never_both_learned_and_tested(train, test, sizes, columns):
    frame = churners(600).drop(columns=columns)
    split = holdout_split(dataset(frame[train]), dataset(frame[test]), seed=0)
    assert (len(split.train), len(split.test)) == sizes
    assert not seen_rows(split.fingerprints, split.test).any()
    assert codes(split) == ["shared_outcomes"]


def test_a_second_export_of_the_training_table_is_no_test():
    frame = churners(300)
    with pytest.raises(InputError, match="Omit --test"):
        holdout_split(dataset(frame), dataset(frame.assign(spend=frame.spend + 1)), seed=0)


def test_a_panel_whose_labels_repeat_is_split_by_customer():
    frame = months("2025-01-01", "2025-02-01")
    frame["churn"] = np.tile(frame.churn[:200], 2)
    split = holdout_split(dataset(frame, target="churn", time="month"), None, seed=0)
    assert not np.isin(split.test.id_hashes, split.train.id_hashes).any()
    assert codes(split) == ["labels_carry_over"]


def test_the_horizon_is_asked_for_only_where_churners_are_seen_again():
    frame = months("2025-01-01", "2025-02-01")
    gone = frame.id.isin(frame.id[:200][frame.churn[:200] == "Yes"]) & (frame.index >= 200)
    for rows, asked in (frame, True), (frame[~gone], False):
        split = holdout_split(dataset(rows, target="churn", time="month"), None, seed=0)
        assert ("no_horizon" in codes(split)) == asked


@pytest.mark.parametrize("churned", [0, 1])
@pytest.mark.parametrize(("controls", "stand_in"), [(12, False), (60, True)])
def test_whether_controls_stand_in_does_not_depend_on_their_luck(controls, stand_in, churned):
    split = holdout_split(dataset(churners(1000).drop(columns="id")), None, seed=0)
    is_control = np.arange(200) < controls
    y = np.where(is_control, np.arange(200) % 2 * churned, split.test.y)
    test = replace(split.test, target=Target(y, weight=np.where(is_control, 6, 1)))
    everyone = 200 + 5 * controls
    split = with_stand_ins(replace(split, test=test, customers=everyone))
    assert len(split.test) == split.customers == (everyone if stand_in else 200)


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
