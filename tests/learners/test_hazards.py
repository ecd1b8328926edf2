import numpy as np
import pandas as pd
import pytest

from churnflow.curves import Curves
from churnflow.datasets import demo_subscribers
from churnflow.learners.base import predictions_of
from churnflow.learners.hazards import BoostedHazard, LinearHazard
from churnflow.learners.hazards.bands import Bands
from churnflow.learners.kinds import restored, stored
from churnflow.serialization import join_state, split_state
from churnflow.target import Target
from churnflow.tasks.hazard_blend import fit_hazard_blend
from churnflow.tasks.windows import Windows


def exponential(rows=4000, seed=0):
    """The log-hazard is -3 + 0.8 x, and lives are in whole months."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.normal(size=rows), "noise": random.choice(list("abc"), rows)})
    lives, followed = (
        np.ceil(random.exponential(np.exp(3 - 0.8 * X["x"]))),
        random.integers(1, 40, rows),
    )
    return X, Target(np.minimum(lives, followed), observed=lives <= followed)


@pytest.mark.parametrize(("learner", "error"), [(LinearHazard(), 0.015), (BoostedHazard(), 0.04)])
def test_it_learns_the_true_risks_and_is_stored_and_explained(learner, error):
    X, target = exponential()
    scores = learner.fit(X, target).predictions(X)
    truth = 1 - np.exp(-6 * np.exp(-3 + 0.8 * X["x"]))
    assert np.abs(Curves.of(scores).risk(10, 6) - truth).mean() < error
    again = restored(join_state(*split_state(stored(learner))))
    np.testing.assert_array_equal(again.predictions(X), scores)
    without_x = predictions_of(again, X[:5], X[9:10])[:5]
    np.testing.assert_allclose(without_x, learner.predictions(X[:5].assign(x=X["x"][9])), rtol=1e-5)


def test_late_entrants_do_not_flatter_the_curve():
    X, target = exponential()
    entry = np.random.default_rng(1).integers(0, 15, len(X)).astype(float)
    seen = target.values > entry
    late = Target(target.values, observed=target.observed, entry=entry).take(seen)
    curves = Curves.of(LinearHazard().fit(X[seen], late).predictions(X.assign(x=0.0)))
    assert curves.risk(0, 12).mean() == pytest.approx(1 - np.exp(-12 * np.exp(-3)), abs=0.03)


def test_a_weight_counts_as_so_many_rows():
    X, target = exponential(600)
    weight, learner = 1 + 3 * ~target.observed, LinearHazard(bands=Bands.learn(target), ridge=1e-3)
    rows = np.arange(len(X)).repeat(weight)
    weighted = learner.fit(
        X, Target(target.values, observed=target.observed, weight=weight)
    ).predictions(X)
    np.testing.assert_allclose(
        weighted, learner.fit(X.take(rows), target.take(rows)).predictions(X), rtol=0.01
    )


def test_a_renewal_gets_a_band_and_a_stage_of_its_own():
    table = demo_subscribers()
    bands = Bands.learn(
        Target(table["months"].to_numpy(float), observed=table["churn"].to_numpy(bool))
    )
    assert {11, 12, 23, 24} <= set(bands.ends)
    assert (
        bands.stages[bands.ends.index(12)]
        == bands.stages[bands.ends.index(24)]
        == max(bands.stages)
    )


def test_the_expected_life_is_the_area_under_the_curve():
    curves = Curves(np.array([2.0, 5.0, 9.0]), np.array([[0.3, 0.01, 0.1]]))
    area = np.mean([1 - curves.risk(1, time)[0] for time in np.arange(0.005, 20, 0.01)]) * 20
    assert curves.expected_life(1, 20)[0] == pytest.approx(area, rel=1e-4)


@pytest.mark.parametrize("shape", [1.0, 1000.0])
def test_the_tail_gives_lives_beyond_the_data_whether_or_not_the_hazard_falls(shape):
    random = np.random.default_rng(0)
    lives = np.ceil(random.exponential(1 / random.gamma(shape, 0.08 / shape, 30_000)))
    target = Target(np.minimum(lives, 12), observed=lives <= 12)
    X = pd.DataFrame({"noise": random.normal(size=len(lives))})
    member = LinearHazard().fit(X, target).predictions(X)
    curves = Curves.of(fit_hazard_blend([member], target).blend.apply([member]))
    truth = np.minimum(lives[lives > 12] - 12.5, 24).mean()
    assert curves.expected_life(12, 24).mean() == pytest.approx(truth, rel=0.06)


def test_censoring_does_not_raise_the_share_of_windows_with_a_leaver():
    random = np.random.default_rng(0)
    lives, followed = random.geometric(0.03, 40_000), random.integers(1, 18, 40_000)
    target = Target(np.minimum(lives, followed).astype(float), observed=lives <= followed)
    for windows in Windows.throughout(target, 8), Windows.from_entry(target, 8):
        assert windows.left.mean() == pytest.approx(1 - 0.97**8, abs=0.01)
