import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from churnflow.errors import InputError
from churnflow.learners import MultinomialLogit, NaiveBayes, RandomMNL, RandomNB
from churnflow.metrics import wpcc

both = pytest.mark.parametrize("ensemble", [RandomMNL, RandomNB])


def planted(n_rows=1500, n_classes=6):
    """Only "x0", "x1" and "plan" say anything about the class."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    X = pd.DataFrame(random.normal(size=(n_rows, 8))).add_prefix("x")
    X["x0"] += y / 2
    X["x1"] = (X["x1"] + 2 * (y % 2)).mask(random.random(n_rows) < 0.2)
    X["plan"] = np.where(random.random(n_rows) < 0.5, y, random.permutation(y)).astype(str)
    X["area"] = random.choice(list("abc"), n_rows)
    return X, y


@pytest.mark.parametrize(
    ("ensemble", "single"), [(RandomMNL, MultinomialLogit), (RandomNB, NaiveBayes)]
)
def test_with_every_feature_the_vote_is_near_the_single_model(ensemble, single):
    X, y = planted()
    vote = ensemble(max_features=10).fit(X, y).predict_proba(X)
    assert np.abs(vote - single().fit(X, y).predict_proba(X)).mean() < 0.005


@both
def test_results_depend_on_the_seed_and_not_on_threads(ensemble):
    X, y = planted()
    one, two = (ensemble(20, keep=0.5, n_jobs=n, oob_score=True).fit(X, y) for n in (1, 2))
    assert one.max_features_ == 3
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert_array_equal(one.oob_decision_function_, two.oob_decision_function_)
    reseeded = ensemble(20, keep=0.5, random_state=1).fit(X, y)
    assert not np.allclose(one.predict_proba(X), reseeded.predict_proba(X))


@both
def test_keeping_is_fitting_with_that_share(ensemble):
    X, y = planted()
    whole = ensemble(30, oob_score=True).fit(X, y)
    before = whole.predict_proba(X)
    best, fitted = whole.keeping(0.1, X, y), ensemble(30, keep=0.1, oob_score=True).fit(X, y)
    assert best.get_params() == fitted.get_params()
    assert_array_equal(best.predict_proba(X), fitted.predict_proba(X))
    assert_array_equal(best.oob_decision_function_, fitted.oob_decision_function_)
    assert_array_equal(whole.predict_proba(X), before)
    assert_array_equal(best.keeping(1, X, y).predict_proba(X), before)


@both
def test_the_best_members_beat_the_worst(ensemble):
    X, y = planted(3000)
    model = ensemble(30, max_features=1, keep=0.01).fit(X[:1500], y[:1500])
    assert wpcc(y[1500:], model.predict(X[1500:])) > 0.5  # only "plan" can do that


@both
def test_out_of_bag_votes_come_from_members_that_never_saw_the_row(ensemble):
    random = np.random.default_rng(0)
    X, y = pd.DataFrame(random.integers(9, size=(300, 40)).astype(str)), np.arange(300) % 2
    model = ensemble(3, max_features=40, oob_score=True).fit(X, y)
    scored = ~np.isnan(model.oob_decision_function_).all(axis=1)
    assert scored.mean() == pytest.approx(1 - 0.632**3, abs=0.07)
    assert_allclose(model.oob_decision_function_[scored].sum(axis=1), 1)
    assert model.score(X, y) > 0.7
    assert (model.oob_decision_function_.argmax(axis=1) == y)[scored].mean() < 0.6


@both
def test_importance_finds_the_planted_features(ensemble):
    X, y = planted()
    drops = ensemble(40, max_features=4, keep=0.5).fit(X, y).permutation_drops(X, y)
    assert drops.shape == (20, 10)
    assert ((drops != 0).sum(axis=1) <= 4).all()
    raw = pd.Series(drops.mean(axis=0), X.columns)
    assert raw[["x0", "x1", "plan"]].min() > 5 * raw.drop(["x0", "x1", "plan"]).abs().max()


@both
@pytest.mark.parametrize("kind", [float, str])
def test_shuffling_the_only_feature_falls_to_random_guessing(ensemble, kind):
    y = np.arange(3000) % 3
    X = pd.DataFrame({"signal": y.astype(kind)})
    assert_allclose(ensemble(5).fit(X, y).permutation_drops(X, y), 2 / 3, atol=0.05)


@both
@pytest.mark.parametrize("rare", [0, 1, 2])
def test_a_class_missing_from_some_bags_keeps_its_column(ensemble, rare):
    common = np.delete([0, 1, 2], rare)
    y = np.append(np.tile(common, 50), rare)
    X = pd.DataFrame({"signal": y.astype(str)})
    model = ensemble(30).fit(X, y)
    assert_array_equal(model.predict(X)[:-1], y[:-1])
    assert model.predict_proba(X)[:, rare].argmax() == 100


@both
def test_two_rows_are_enough(ensemble):
    X, y = [[0.0], [1.0]], [0, 1]
    model = ensemble(20, keep=0.5, oob_score=True).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.isfinite(model.permutation_drops(X, y)).all()


@pytest.mark.integration
@both
def test_every_m_is_finite_on_collinear_separable_columns(ensemble):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(200, 3))
    X, y = hidden @ random.normal(size=(3, 60)), hidden.argmax(axis=1)
    for m in range(1, 61):
        assert_allclose(ensemble(1, m).fit(X, y).predict_proba(X).sum(axis=1), 1)


@both
def test_other_rows_than_the_training_ones_are_refused(ensemble):
    X, y = planted()
    model = ensemble(3).fit(X, y)
    with pytest.raises(InputError, match="given to fit"):
        model.keeping(0.5, X[::-1], y[::-1])
    with pytest.raises(InputError, match="stored model"):
        ensemble.from_state(model.to_state()).permutation_drops(X, y)


def test_a_stored_ensemble_of_logits_keeps_its_meaning():
    number = {"low": 0, "high": 9, "mean": 1, "scale": 2, "flagged": True}
    state = {
        "names": ["plan", "age"],
        "levels": [["a", "b"], None],
        "classes": ["no", "yes"],
        "literal_levels": True,
        "encoding": {
            "columns": [
                {"level_terms": [0, 1], "missing_term": 0},
                number | {"knots": [], "knot_ranks": []},
            ]
        },
        "member_features": [[0, 1]],
        "member_coefficients": [[0.5], [1], [-2], [0.25], [-1]],  # 1, age, no age, rare, "b"
    }
    X = pd.DataFrame({"plan": ["a", "b", "new"], "age": [3, 50, np.nan]})
    no, yes = RandomMNL.from_state(state).predict_proba(X).T
    assert_allclose(np.log(yes / no), [1.75, 3.5, -1.25], rtol=1e-5)
    with pytest.raises(InputError, match="damaged"):
        RandomMNL.from_state(state | {"member_features": [[0, 2]]})


def test_a_stored_ensemble_of_bayes_models_keeps_its_meaning():
    state = {
        "names": None,
        "literal_levels": True,
        "levels": [None, None],
        "classes": [0, 1],
        "encoding": {"cuts": [[], [5.0]]},
        "member_features": [[0, 1]],
        "member_coefficients": [[0.5], [0], [-1], [2]],  # prior, skipped, low, high
    }
    no, yes = RandomNB.from_state(state).predict_proba([[0, np.nan], [0, 5], [0, 6]]).T
    assert_allclose(np.log(yes / no), [0.5, -0.5, 2.5], rtol=1e-5)
