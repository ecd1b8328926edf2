import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from churnflow.errors import InputError
from churnflow.sampling import CubeSampler, UnderSampler

each_sampler = pytest.mark.parametrize("sampler", [UnderSampler, CubeSampler])

ROWS, CHURNERS = 3000, 300


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    columns = {
        "spend": rng.normal(size=ROWS),
        "age": pd.array(rng.choice([20, 40, 60, None], ROWS), dtype="Int64"),
        "plan": pd.Categorical(rng.choice(["basic", "plus", "max", None], ROWS)),
        "area": rng.integers(500, size=ROWS).astype(str),
        "empty": np.nan,
    }
    return pd.DataFrame(columns, index=rng.permutation(ROWS))


@pytest.fixture
def y(X):
    return pd.Series(np.arange(ROWS) % 10 == 0, index=X.index, name="churn").astype(int)


@each_sampler
@pytest.mark.parametrize(
    ("rate", "stayers"),
    [(0.01, 2700), (0.1, 2700), (0.3, 700), (0.5, 300), (0.95, 16), (0.9999, 1)],
)
def test_all_churners_are_kept_and_stayers_make_up_the_rate(sampler, rate, stayers, X, y):
    fitted = sampler(rate)
    kept_X, kept_y = fitted.fit_resample(X, y)
    assert np.bincount(kept_y).tolist() == [stayers, CHURNERS]
    assert (np.diff(fitted.sample_indices_) > 0).all()
    pd.testing.assert_frame_equal(kept_X, X.iloc[fitted.sample_indices_])
    pd.testing.assert_series_equal(kept_y, y.iloc[fitted.sample_indices_])


@each_sampler
@pytest.mark.parametrize("labels", [(-1, 1), (False, True), ("stay", "leave"), (2, 1), (1, 2)])
def test_the_churner_is_found_under_any_labels(sampler, labels, X, y):
    relabelled = [labels[outcome] for outcome in y]
    assert sampler().choose(X, relabelled).tolist() == sampler().choose(X, y).tolist()


@each_sampler
def test_churners_who_are_the_majority_are_not_sampled(sampler, X, y):
    assert len(sampler(0.5).choose(X, 1 - y)) == ROWS


@each_sampler
def test_copies_draw_the_same_rows_and_other_seeds_do_not(sampler, X, y):
    original = sampler(0.4, random_state=7)
    rows = original.choose(X, y).tolist()
    assert pickle.loads(pickle.dumps(clone(original))).choose(X, y).tolist() == rows
    assert original.set_params(random_state=8).choose(X, y).tolist() != rows


def test_random_sampling_does_not_look_at_the_table(y):
    assert len(UnderSampler(0.5).choose(None, y)) == 2 * CHURNERS


def test_cube_keeps_the_stayers_means_levels_and_gaps(X, y):
    def profile(table):
        plans = pd.get_dummies(table["plan"], dummy_na=True).mean()
        return [table["spend"].mean() / 4, table["age"].isna().mean(), *plans]

    for seed in range(5):
        kept, outcomes = CubeSampler(0.3, seed).fit_resample(X, y)
        assert profile(kept[outcomes == 0]) == pytest.approx(profile(X[y == 0]), abs=0.006)


def test_balancing_columns_go_by_name_or_position(X, y):
    rows = CubeSampler().choose(X[["plan", "spend"]], y).tolist()
    assert CubeSampler(columns=["plan", "spend"]).choose(X, y).tolist() == rows
    assert CubeSampler(columns=[2, 0]).choose(X, y).tolist() == rows


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["Spend"], "Did you mean 'spend'"), ([5], "from 0 to 4"), ("spend", "must be a list")],
)
def test_unknown_columns_are_refused(columns, message, X, y):
    with pytest.raises(InputError, match=message):
        CubeSampler(columns=columns).choose(X, y)


@each_sampler
@pytest.mark.parametrize(
    ("rate", "labels", "message"),
    [
        (1, [0, 0, 1], "rate is 1"),
        (30, [0, 0, 1], "rate is 30"),
        (0.5, [0, 0, 0], "two classes"),
        (0.5, [0, 1, 2], "two classes"),
        (0.5, [0, 1, np.nan], "missing"),
        (0.5, [0, 1], "shape"),
    ],
)
def test_bad_input_is_refused(sampler, rate, labels, message):
    with pytest.raises(InputError, match=message):
        sampler(rate).fit_resample([[1], [2], [3]], labels)
