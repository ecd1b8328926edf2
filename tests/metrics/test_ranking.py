import numpy as np
import pandas as pd
import pytest

from churnflow.errors import InputError
from churnflow.metrics import auc, empc, error_rate, lift, ranking
from churnflow.metrics.ranking import curves, flagged, gain, placements
from churnflow.metrics.weights import class_weights
from tests.reference import each_case

each_seed = pytest.mark.parametrize("seed", range(5))


def tied_scores(seed, rows=157):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.25
    return y, np.round(y + rng.normal(size=rows), seed % 2), rng.uniform(0.01, 1)


@each_case("lift")
def test_metrics_agree_with_the_reference(case, monkeypatch):
    y, score, depths = (case["input"][key] for key in ("y", "score", "depths"))
    expected = case["expected"]
    assert auc(y, score) == pytest.approx(expected["auc"], rel=1e-10)
    assert [gain(y, score, d) for d in depths] == pytest.approx(expected["gain"], rel=1e-10)
    assert [lift(y, score, d) for d in depths] == pytest.approx(expected["lift"], rel=1e-10)
    assert [flagged(score, d).sum() for d in depths] == expected["n_targeted"]
    monkeypatch.setattr(ranking, "CURVE_POINTS", 1000)
    precision = curves(y, score).precision[np.rint(np.multiply(depths, 1000)).astype(int) - 1]
    assert precision == pytest.approx(expected["precision"], rel=1e-10)
    at_churn_rate = expected["at_churn_rate"]
    assert lift(y, score, np.mean(y)) == pytest.approx(at_churn_rate["lift"], rel=1e-10)
    assert error_rate(y, score, np.mean(y)) == pytest.approx(at_churn_rate["error"], rel=1e-10)


@each_seed
def test_placements_count_the_pairs_that_are_ranked_rightly(seed):
    y, score, _ = tied_scores(seed)
    wins = (np.sign(score[y, None] - score[~y]) + 1) / 2
    assert placements(y, score)[y] == pytest.approx(wins.mean(axis=1))
    assert placements(y, score)[~y] == pytest.approx(wins.mean(axis=0))
    assert auc(y, score) == pytest.approx(wins.mean())


@each_seed
def test_row_order_and_the_scale_of_scores_do_not_matter(seed):
    y, score, depth = tied_scores(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    for metric in lift, gain, error_rate:
        assert metric(y[order], np.exp(score[order]), depth) == pytest.approx(
            metric(y, score, depth)
        )


@each_seed
def test_flags_gain_lift_and_error_tell_one_story(seed):
    y, score, depth = tied_scores(seed)
    flags, rate = flagged(score, depth), y.mean()
    assert flags.mean() == pytest.approx(depth)
    assert flags[y].mean() == pytest.approx(gain(y, score, depth))
    assert error_rate(y, score, rate) == pytest.approx(2 * rate * (1 - rate * lift(y, score, rate)))


@each_seed
def test_a_base_rate_acts_as_the_stayers_that_were_left_out(seed):
    y, score, depth = tied_scores(seed)
    copies = np.where(y, 1, 7)
    whole, rate = (y.repeat(copies), score.repeat(copies)), y.sum() / copies.sum()
    assert class_weights(y, rate) == pytest.approx(copies / copies.mean())
    assert lift(y, score, depth, base_rate=rate) == pytest.approx(lift(*whole, depth))
    for name, values in vars(curves(y, score, base_rate=rate)).items():
        assert values == pytest.approx(getattr(curves(*whole), name))


def test_the_area_under_the_roc_curve_is_the_auc(monkeypatch):
    y, score, _ = tied_scores(0)
    monkeypatch.setattr(ranking, "CURVE_POINTS", len(y))
    curve = curves(y, score)
    area = np.trapezoid(np.r_[0, curve.gain], np.r_[0, curve.false_positive_rate])
    assert area == pytest.approx(auc(y, score))


def test_the_ends_flag_no_one_and_everyone():
    y, score, _ = tied_scores(0)
    assert not flagged(score, 0).any()
    assert (flagged(score, 1) == 1).all()
    assert (gain(y, score, 0), gain(y, score, 1)) == pytest.approx((0, 1))


@pytest.mark.parametrize(
    "y",
    [
        [1, -1, 1, -1],
        [1.0, 0.0, 1.0, 0.0],
        pd.Series([True, False, True, False], dtype="boolean", index=[9, 3, 5, 1]),
        pd.Series([1, 0, 1, 0], dtype="category"),
        np.array([1, 0, 1, 0], dtype=np.uint8),
        np.array([1, 0, 1, 0], dtype=object),
    ],
)
def test_every_usual_spelling_of_outcomes_is_read(y):
    assert auc(y, pd.Series([9, 5, 5, 0], dtype="UInt8")) == 0.875


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [
        ([1, 1], [1, 2], "one class"),
        ([1, 2], [1, 2], "0/1, -1/1 or boolean"),
        ([1, 0, -1], [1, 2, 3], "0/1, -1/1 or boolean"),
        (["Yes", "No"], [1, 2], "0/1, -1/1 or boolean"),
        ([1, None], [1, 2], "missing"),
        ([1, np.nan], [1, 2], "missing"),
        ([], [], "empty"),
        ([1, 0], [1, np.nan], "NaN or infinite"),
        ([1, 0], [1, np.inf], "NaN or infinite"),
        ([1, 0], [1, 2, 3], "shape"),
        ([1, 0], [[0.2, 0.8], [0.6, 0.4]], "shape"),
        ([1, 0], ["high", "low"], "numbers"),
    ],
)
def test_bad_rows_are_refused(y, score, message):
    for metric in auc, placements, curves, empc:
        with pytest.raises(InputError, match=message):
            metric(y, score)
    for metric in lift, gain, error_rate:
        with pytest.raises(InputError, match=message):
            metric(y, score, 0.5)


@pytest.mark.parametrize("depth", [0, -0.1, 10, np.nan, [0.1, 0.2]])
def test_a_bad_depth_is_refused(depth):
    with pytest.raises(InputError, match="depth"):
        lift([1, 0], [2, 1], depth)
