import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.metrics import auc, wpcc
from churnflow.metrics.multiclass import mean_auc
from churnflow.metrics.ranking import placements
from churnflow.stats import cv_auc_test, delong_test, paired
from churnflow.stats.influence import AUC, MEAN_AUC, WPCC
from churnflow.stats.paired import (
    Difference,
    chance_test,
    fold_delong_tests,
    holdout_auc,
    paired_test,
)
from churnflow.target import Target

METRICS = {
    "auc": auc,
    "mean_auc": mean_auc,
    "wpcc": lambda y, table: wpcc(y, table.argmax(axis=1)),
}
STATISTICS = {each.name: each for each in (AUC, MEAN_AUC, WPCC)}
each_metric = pytest.mark.parametrize("metric", METRICS)


def influence(metric, y, scores, folds, groups=None):
    target = Target(np.asarray(y, int))
    return paired.influence(STATISTICS[metric], target, np.asarray(scores, float), folds, groups)


def holdout_influence(metric, y, scores, groups=None):
    return influence(metric, y, [scores], np.zeros((1, len(y))), groups)


def labels(metric, rng, rows=400):
    shares = [0.8, 0.2] if metric == "auc" else [0.55, 0.3, 0.15]
    return rng.choice(len(shares), rows, p=shares)


def scores(metric, y, rng, signal=1.0):
    truth = y if metric == "auc" else np.eye(3)[y]
    return signal * truth + rng.normal(size=truth.shape)


def five_by_two(seed):
    """Outcomes, two models' scores and the folds, with churners split evenly."""
    rng = np.random.default_rng(seed)
    y = np.arange(400) < 80
    halves = [rng.permuted(np.tile([0, 1], (5, size // 2)), axis=1) for size in (80, 320)]
    a, b = (scores("auc", y, rng, signal) + rng.normal(0, 0.3, (5, 400)) for signal in (1.5, 0.5))
    return y, a, b, np.hstack(halves)


@pytest.mark.parametrize("seed", range(3))
def test_the_variance_is_that_of_mean_placements_plus_that_of_repeats(seed):
    y, a, b, folds = five_by_two(seed)
    centred, gaps = np.empty(a.shape), np.empty((5, 2))
    for repeat, fold in np.ndindex(5, 2):
        rows = folds[repeat] == fold
        values = placements(y[rows], a[repeat, rows]) - placements(y[rows], b[repeat, rows])
        gaps[repeat, fold] = values.mean()
        centred[repeat, rows] = values - values.mean()
    v = centred.mean(axis=0)
    # Each class is centred in two folds, which takes two degrees of freedom.
    variance = v[y].var(ddof=2) / 80 + v[~y].var(ddof=2) / 320 + gaps.mean(axis=1).var(ddof=1)
    result = cv_auc_test(y, a, b, folds)
    assert (result.difference, result.standard_error**2) == pytest.approx((gaps.mean(), variance))
    assert result.pvalue < 0.01


def test_swapping_the_models_swaps_only_the_sign():
    y, a, b, folds = five_by_two(0)
    forwards, backwards = cv_auc_test(y, a, b, folds), cv_auc_test(y, b, a, folds)
    assert (forwards.statistic, forwards.pvalue) == (-backwards.statistic, backwards.pvalue)
    assert forwards.pvalue_above() + backwards.pvalue_above() == pytest.approx(1)


def test_repeating_the_same_folds_adds_no_evidence():
    y, a, b, folds = five_by_two(0)
    twice, often = (
        cv_auc_test(y, *(part[[0] * repeats] for part in (a, b, folds))) for repeats in (2, 9)
    )
    assert vars(twice) == pytest.approx(vars(often))


def test_a_single_repeat_assumes_the_most_variance_from_training():
    y, a, b, folds = five_by_two(0)
    once, twice = (cv_auc_test(y, *(part[[0] * n] for part in (a, b, folds))) for n in (1, 2))
    assert once.standard_error**2 == pytest.approx(2 * twice.standard_error**2)


def test_fold_tests_are_delongs_with_students_t():
    y, a, b, folds = five_by_two(0)
    results = fold_delong_tests(influence("auc", y, a, folds), influence("auc", y, b, folds))
    for (repeat, fold), result in zip(np.ndindex(5, 2), results, strict=True):
        rows = folds[repeat] == fold
        expected = delong_test(y[rows], a[repeat, rows], b[repeat, rows])
        assert result.difference == pytest.approx(expected.difference, rel=1e-5)
        assert result.standard_error == pytest.approx(expected.standard_error, rel=1e-5)
        assert result.pvalue > expected.pvalue


@each_metric
def test_untested_rows_play_no_part(metric):
    rng = np.random.default_rng(0)
    y = labels(metric, rng)
    table, tested = scores(metric, y, rng), rng.random(len(y)) < 0.5
    table[~tested] = np.nan
    split = influence(metric, y, [table], [np.where(tested, 0, -1)])
    alone = holdout_influence(metric, y[tested], table[tested])
    assert split.estimate == pytest.approx(METRICS[metric](y[tested], table[tested]))
    assert split.interval() == pytest.approx(alone.interval())


@pytest.mark.integration
@each_metric
def test_errors_intervals_and_pvalues_match_repeated_sampling(metric):
    rng = np.random.default_rng(1)
    samples = (labels(metric, rng, rows=200) for _ in range(300))
    pairs = [[holdout_influence(metric, y, scores(metric, y, rng)) for _ in "ab"] for y in samples]
    estimates = np.array([a.estimate for a, _ in pairs])
    lows, highs = np.transpose([a.interval() for a, _ in pairs])
    assert np.mean([a.standard_error for a, _ in pairs]) == pytest.approx(estimates.std(), rel=0.12)
    assert np.mean((lows < estimates.mean()) & (estimates.mean() < highs)) >= 0.92
    assert 0.01 <= np.mean([paired_test(a, b).pvalue < 0.05 for a, b in pairs]) <= 0.08


@each_metric
def test_copies_of_a_row_in_one_group_add_no_evidence(metric):
    rng = np.random.default_rng(0)
    y = labels(metric, rng)
    table, rows = scores(metric, y, rng), rng.permutation(np.arange(len(y)).repeat(4))
    error = holdout_influence(metric, y, table).standard_error
    copies = metric, y[rows], table[rows]
    households = [f"household {row}" for row in rows]
    assert holdout_influence(*copies, households).standard_error == pytest.approx(error, rel=0.01)
    assert holdout_influence(*copies).standard_error == pytest.approx(error / 2, rel=0.01)


@each_metric
def test_identical_models_do_not_differ(metric):
    rng = np.random.default_rng(0)
    y = labels(metric, rng)
    table = scores(metric, y, rng)
    same = paired_test(*(holdout_influence(metric, y, each) for each in (table, 2 * table)))
    assert (same.statistic, same.pvalue, same.pvalue_above(), same.interval()) == (0, 1, 1, (0, 0))
    assert same.pvalue_above(-0.01) == 0


def test_one_lucky_row_of_a_rare_class_is_no_evidence():
    y = np.repeat([0, 1, 2], [100, 100, 1])
    lucky, plain = (holdout_influence("wpcc", y, np.eye(3)[guess]) for guess in (y, y % 2))
    assert paired_test(lucky, plain).pvalue_above() > 0.1


def test_only_a_signal_beats_chance():
    y, rows = np.arange(1000) < 20, np.arange(1000)
    perfect, constant, flag = (holdout_auc(y, score) for score in (-rows, 0 * rows, rows < 900))
    assert chance_test(perfect, 0.5).pvalue_above() < 0.001
    assert chance_test(constant, 0.5).pvalue_above() == 1
    # One time in eight, a random flag on 90% of the rows would cover all 20 churners too.
    assert chance_test(flag, 0.5).pvalue_above() > 0.05


def test_a_perfect_score_on_few_churners_is_not_certain():
    y = np.arange(1000) < 20
    low, high = holdout_auc(y, y).interval()
    assert 0.75 < low < 0.95
    assert high == 1


def test_intervals_and_one_sided_tests_agree():
    result = Difference(0.03, 0.01, degrees_of_freedom=7)
    assert [result.pvalue_above(end) for end in result.interval(0.9)] == pytest.approx([0.05, 0.95])


def test_models_of_other_folds_cannot_be_paired():
    y, a, b, folds = five_by_two(0)
    with pytest.raises(InputError, match="same rows"):
        paired_test(influence("auc", y, a, folds), influence("auc", y, b, folds[::-1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores_a": [1, 2, 3, 4]}, "shape"),
        ({"scores_a": [[1, 2, 3, np.nan]]}, "NaN"),
        ({"folds": [[0, 0, 1, 1]] * 2}, "repeats"),
        ({"folds": [[0, 0, 0.5, 1]]}, "fold number"),
        ({"folds": [[-1, -1, -1, -1]]}, "no row"),
        ({"folds": [[0, 1, 0, 1]]}, "fold holds only one class"),
        ({"groups": [7, 7, 7, 7]}, "at least two"),
        ({"groups": [1, 1, 2, None]}, "missing"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"y": [0, 1, 0, 1], "scores_a": [[1, 2, 3, 4]], "folds": [[0, 0, 1, 1]]}
    with pytest.raises(InputError, match=message):
        cv_auc_test(**good | change, scores_b=[[4, 3, 2, 1]])


def test_a_samplers_luck_averages_out_over_the_repeats():
    """Model b leans on a useless column by a random amount in each fold, as if starved of rows."""
    rng = np.random.default_rng(0)
    y = np.arange(20_000) < 4000
    signal, useless = rng.normal(size=(2, len(y)))
    folds = rng.integers(2, size=(5, len(y)))
    leaning = np.take_along_axis(rng.uniform(0, 1, (5, 2)), folds, axis=1)
    a = np.tile(signal + y, (5, 1))
    first, second = (influence("auc", y, each, folds) for each in (a, a + leaning * useless))
    spread = np.std(first.repeat_values - second.repeat_values, ddof=1)
    test = paired_test(first, second)
    assert spread / 5**0.5 < test.standard_error < 0.6 * spread
    assert test.pvalue < 0.05
