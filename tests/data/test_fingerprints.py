"""Which rows of a later file may test a model."""

import numpy as np
import pandas as pd
import pytest

from churnflow.data.hashing import combine, float_bits
from churnflow.data.seen_rows import seen_customers, seen_rows
from churnflow.evaluation.holdout import holdout_split
from churnflow.model.fingerprints import Fingerprints
from tests.tables import churners, dataset


def snapshot(*days, horizon=90, rows=500, first_id=0, **roles):
    frame = pd.concat(
        churners(rows, seed=pd.Timestamp(day).day_of_year, first_id=first_id).assign(cutoff=day)
        for day in days
    )
    return dataset(frame, target="churn", time="cutoff", horizon=horizon, **roles)


def as_format_2(split):
    hashes = np.unique(combine(split.train.row_hashes, float_bits(split.train.times)))
    return Fingerprints(hashes, hashes[:0], include_periods=True)


@pytest.mark.parametrize("stored", [lambda split: split.fingerprints, as_format_2])
@pytest.mark.parametrize(
    ("day", "overlaps"),
    [("2024-10-01", True), ("2025-01-08", True), ("2025-03-31", True), ("2025-04-01", False)],
)
def test_a_training_customer_is_fresh_only_once_the_labels_have_ended(stored, day, overlaps):
    split = holdout_split(snapshot("2025-01-01"), None, seed=0)
    later = snapshot(day, rows=700)
    trained = np.isin(later.id_hashes, split.train.id_hashes)
    assert seen_rows(stored(split), later).tolist() == (trained & overlaps).tolist()


@pytest.mark.parametrize("stored", [lambda split: split.fingerprints, as_format_2])
@pytest.mark.parametrize("horizon", [None, 28])
def test_the_latest_period_is_fresh(stored, horizon):
    data = snapshot("2025-01-01", "2025-02-01", "2025-03-01", horizon=horizon)
    seen = seen_rows(stored(holdout_split(data, None, seed=0)), data)
    assert seen.tolist() == [True] * 1000 + [False] * 500


def test_labels_of_unknown_length_last_at_least_a_month():
    fingerprints = holdout_split(snapshot("2025-01-01", horizon=None), None, seed=0).fingerprints
    assert seen_rows(fingerprints, snapshot("2025-01-08", horizon=None)).mean() > 0.7
    assert not seen_rows(fingerprints, snapshot("2025-02-01", horizon=None)).any()


def test_without_an_id_anyone_in_an_overlapping_period_may_have_been_trained_on():
    anonymous = {"id": None, "drop": ["id"]}
    split = holdout_split(snapshot("2025-01-01", **anonymous), None, seed=0)
    assert not seen_rows(split.fingerprints, split.test).any()
    assert seen_rows(split.fingerprints, snapshot("2025-01-08", **anonymous)).all()
    assert not seen_rows(split.fingerprints, snapshot("2025-04-01", **anonymous)).any()


def test_a_new_member_of_a_training_household_is_not_fresh():
    def households(first_id):
        frame = churners(600, first_id=first_id).assign(home=np.arange(600) // 2)
        return dataset(frame, target="churn", group="home")

    split, relatives = holdout_split(households(0), None, seed=0), households(5000)
    trained = np.isin(relatives.customer_hashes, split.train.customer_hashes)
    assert seen_rows(split.fingerprints, relatives).tolist() == trained.tolist()


def test_values_that_many_share_identify_nobody():
    first, other = (churners(1000, seed)[["contract", "churn"]] for seed in (0, 1))
    split = holdout_split(dataset(first), None, seed=0)
    assert seen_rows(split.fingerprints, split.train).all()
    assert not seen_rows(split.fingerprints, split.test).any()
    assert seen_rows(split.fingerprints, dataset(other)).sum() < 5
    assert seen_rows(split.fingerprints, dataset(pd.concat([first, other]))).sum() == 800


def without_hashes(split):
    return Fingerprints.from_state(split.fingerprints.to_state())


def test_without_its_hashes_only_rows_after_the_labels_ended_are_fresh():
    apart = without_hashes(holdout_split(snapshot("2025-01-01"), None, seed=0))
    assert not apart.known
    assert seen_rows(apart, snapshot("2025-03-31", first_id=9000)).all()
    assert not seen_rows(apart, snapshot("2025-04-01")).any()
    timeless = without_hashes(holdout_split(dataset(churners(500)), None, seed=0))
    assert seen_rows(timeless, snapshot("2030-01-01", first_id=9000)).all()


def test_plain_ids_are_found_in_the_periods_that_were_trained_on():
    split = holdout_split(snapshot("2025-01-01"), None, seed=0)
    keys, day = churners(700)["id"], split.train.times[0]
    trained = np.isin(snapshot("2025-01-01", rows=700).id_hashes, split.train.id_hashes)
    for stored in split.fingerprints, as_format_2(split):
        assert seen_customers(stored, keys, day).tolist() == trained.tolist()
        assert not seen_customers(stored, keys, np.full(700, day + 90)).any()
    assert seen_customers(without_hashes(split), keys, day + 89).all()
    assert not seen_customers(without_hashes(split), keys, day + 90).any()
    timeless = holdout_split(dataset(churners(500)), None, seed=0).fingerprints
    assert not seen_customers(timeless, keys, day).any()
