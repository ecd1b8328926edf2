import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor

from churnflow.learners.base import predictions_of
from churnflow.learners.hurdle import BoostedHurdle, LinearHurdle
from churnflow.learners.kinds import restored, stored
from churnflow.model.spend import expected_spend
from churnflow.target import Target
from churnflow.tasks.hurdle_blend import fit_hurdle_blend
from tests.model.test_privacy import confirmed, figures
from tests.tasks.shop import spenders, true_risk, true_value

each_learner = pytest.mark.parametrize(
    "make", [LinearHurdle, BoostedHurdle, lambda: BoostedHurdle(from_linear=False)]
)


@pytest.fixture(scope="module")
def shop():
    table = spenders(2000)
    return table.drop(columns=["id", "spend"]), table["spend"].to_numpy()


def test_the_buyers_part_is_scikit_learns_gamma_regression(shop):
    X, y = shop[0][["last_spend", "noise"]], shop[1]
    theirs = GammaRegressor(alpha=0, tol=1e-9).fit(np.arcsinh(X[y > 0]), y[y > 0])
    ours = LinearHurdle(ridge=1e-6, ranks=False).fit(X, y).predictions(X)[:, 1]
    np.testing.assert_allclose(ours, theirs.predict(np.arcsinh(X)), rtol=2e-3)


@each_learner
def test_it_finds_risks_and_values_though_one_customer_spends_more_than_all_others(shop, make):
    X, y = shop[0], shop[1].copy()
    y[np.flatnonzero(y)[0]] = 1e9
    risk, value = make().fit(X, y).predictions(X).T
    assert np.abs(risk - true_risk(X)).mean() < 0.06
    assert np.median(np.abs(np.log(value / true_value(X)))) < 0.17


@each_learner
def test_it_is_stored_without_any_customers_figure_and_explains_its_predictions(shop, make):
    # With so many digits, no stored figure equals one of them by chance.
    X, y = shop[0].eval("last_spend = 1234.567 * last_spend"), 1234.567 * shop[1]
    fitted = make().fit(X, y)
    state = stored(fitted)
    np.testing.assert_array_equal(restored(state).predictions(X), fitted.predictions(X))
    secrets = np.r_[y[y > 0], X["last_spend"]]
    assert confirmed(secrets, figures(str(state), [])) == []

    without = predictions_of(fitted, X[:5], X[7:8]).reshape(X.shape[1], 5, 2)
    swapped = X[:5].assign(idle_days=X["idle_days"][7])
    np.testing.assert_allclose(without[1], fitted.predictions(swapped), rtol=1e-4)


@each_learner
def test_where_everyone_buys_nobody_is_at_risk_and_no_value_is_absurd(shop, make):
    X, y = shop[0], shop[1] + 1
    risk, value = make().fit(X, y).predictions(X.assign(last_spend=1e30)).T
    assert risk.max() < 0.001
    assert value.max() < 3 * y.max()


def test_the_blend_calibrates_both_parts_and_honours_weights():
    table = spenders(6000)
    truth, y = np.column_stack([true_risk(table), true_value(table)]), table["spend"].to_numpy()
    members = [truth**2, np.random.default_rng(0).permutation(truth)]
    # Of those who spent nothing only a third is kept, and each counts for three.
    kept = (y > 0) | (np.arange(len(y)) % 3 == 0)
    target = Target(y, weight=np.where(y > 0, 1, 3)).take(kept)
    blend = fit_hurdle_blend([each[kept] for each in members], target).blend
    assert blend.weights == pytest.approx([0.5, 0], abs=0.03)
    assert blend.apply(members)[:, 0].mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    assert expected_spend(blend.apply(members)).sum() == pytest.approx(y.sum(), rel=0.06)
