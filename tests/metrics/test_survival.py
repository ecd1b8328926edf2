import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.metrics import concordance
from churnflow.metrics.survival import comparable_pairs
from churnflow.stats import kaplan_meier
from churnflow.stats.censoring import FollowUp
from tests.reference import each_case


def arrays(case, *names):
    return [np.array(case["input"][name], float) for name in names]


def sample(rows=60, seed=0):
    random = np.random.default_rng(seed)
    time = random.integers(0, 9, rows).astype(float)
    return time, random.random(rows) < 0.5, random.integers(5, size=rows) / 5, random


@each_case("concordance")
def test_concordance_and_its_error_are_those_of_the_reference(case):
    (time, event, risk), expected = arrays(case, "time", "event", "risk"), case["expected"]
    value, pairs = concordance(time, event, risk), comparable_pairs(time, event == 1, risk)
    deviations = (pairs.lead - (2 * value - 1) * pairs.comparable) / pairs.comparable.sum()
    assert value == pytest.approx(expected["harrell"], rel=1e-9)
    assert np.linalg.norm(deviations) == pytest.approx(expected["harrell_std_err"], rel=1e-9)


@each_case("brier")
def test_the_brier_score_is_that_of_the_reference(case):
    time, event, times, survival = arrays(case, "time", "event", "times", "survival")
    rows = FollowUp(time, event == 1)
    found = [rows.brier(at, 1 - each).value for at, each in zip(times, survival.T, strict=True)]
    assert found == pytest.approx(case["expected"]["brier"], rel=1e-9)


def test_a_late_entrant_is_compared_only_with_those_who_left_after_they_came():
    time, ended, risk, random = sample()
    entry = np.floor(time * random.random(len(time)) * 1.1)
    watched = entry < time
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~ended)
    pairs = (ended & watched)[:, None] & outlasts & (entry < time[:, None])
    expected = (np.sign(risk[:, None] - risk)[pairs].mean() + 1) / 2
    assert concordance(time, ended, risk, entry) == pytest.approx(expected)


def test_a_weight_counts_as_so_many_rows():
    time, ended, risk, random = sample()
    weight = random.integers(1, 4, len(time))
    copies = [each.repeat(weight) for each in (time, ended, risk)]
    weighted = comparable_pairs(time, ended, risk, weight=weight).concordance
    assert weighted == pytest.approx(concordance(*copies))
    brier = FollowUp(*copies[:2]).brier(4, copies[2]).value
    assert FollowUp(time, ended, weight).brier(4, risk).value == pytest.approx(brier)


def test_the_share_that_left_is_kaplan_meiers_and_each_rows_part_in_it_is_its_slope():
    time, ended, _, _ = sample()
    share = FollowUp(time, ended).share_left(5)
    assert share.value == pytest.approx(1 - kaplan_meier(time, ended).at([5]).survival[0])
    nudged = [
        FollowUp(time, ended, 1 + 1e-6 * row).share_left(5).value for row in np.eye(len(time))
    ]
    assert share.deviations == pytest.approx((np.array(nudged) - share.value) / 1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0, 0], [1, 2]), "No two rows"),
        (([1, 2], [1, 2], [1, 2]), "must be 0/1"),
        (([1, np.nan], [1, 0], [1, 2]), "time is NaN"),
        (([1, 2], [1, 0], [1]), "risk has shape"),
        (([1, 2], [1, 0], [1, 2], [0, 3]), "entries are later"),
    ],
)
def test_what_has_no_concordance_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        concordance(*arguments)
