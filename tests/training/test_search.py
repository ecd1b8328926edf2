from dataclasses import replace

import numpy as np
import pytest
from optuna.distributions import IntDistribution
from sklearn.base import BaseEstimator

from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.optimizer import Optimizer
from churnflow.evaluation.runner import Resources
from churnflow.families.base import Grid, Problem, Range, SearchSpace, m_grid
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.tasks import CHURN, NEXT_PRODUCT
from churnflow.training.search import PLATEAU, Search
from churnflow.training.search_report import search_history, search_section, tuning_verdict
from churnflow.training.space import FamilySpace, family_spaces
from churnflow.training.tune import FULL_SWEEP, SHORT_SWEEP, run_search, study
from experiments.benchmarks.synthetic import customers
from tests.tables import churners, dataset, shoppers

DATA = dataset(churners(500))
SETTINGS = ("sampling_rate", "churner_weight", "mtry", "m")


def spaces(data=DATA, task=CHURN, **given):
    found = family_spaces(
        task.families, Problem(data, task.remedies(data.target), TuneOptions(data="", **given))
    )
    return {space.name: space for space in found}


def search(options, sweep, data=DATA, task=CHURN, jobs=None):
    with Resources(jobs).runner(task, data, 0) as runner:
        return run_search(task, runner, options, sweep)


class Blurred(BaseEstimator):
    """Scores by one column, with as much noise as `knob` is far from `best`."""

    def __init__(self, knob=0.0, best=0.0, blur=0.0):
        self.knob, self.best, self.blur = knob, best, blur

    def fit(self, X, y):
        if self.knob < 0:
            raise ValueError("below zero")
        return self

    def predict_proba(self, X):
        noise = np.random.default_rng(0).normal(size=len(X))
        score = X["noise"].to_numpy() + (self.blur + abs(self.knob - self.best)) * noise
        return np.column_stack([-score, score])


class ToySpace(FamilySpace):
    def candidate(self, name, params):
        return replace(super().candidate(name, params), extract=None)


def toy(name, build, knob=None, cost=1):
    knob = knob or Range(0.0, 4.0, log=False)
    swept = ["knob"] * isinstance(knob, Grid)
    space = SearchSpace(build, {"knob": knob}, {name: {"knob": 0.0}}, swept, cost)
    return ToySpace(name, space, CHURN.remedies(DATA.target))


def flat(blur):
    return lambda knob: Blurred(0, 0, blur)


def toy_search(families, trials, **resources):
    data = replace(DATA, X=DATA.X.assign(noise=DATA.y.astype(float)))
    with Resources(1, **resources).runner(CHURN, data, 0) as runner:
        objective = CHURN.objective(data, TuneOptions(data=""))
        found = Search(families, runner, cross_validation(data, 1, 5, 0), objective)
        found.run(trials, FULL_SWEEP)
    return found


def test_the_grids_are_ordered_and_cover_the_papers():
    wide = dataset(customers(300, 100, 0.2), id="customer")
    grids = spaces(wide)["RF"].grids | spaces(wide)["RMNL"].grids
    assert all(list(grid.values) == sorted(set(grid.values)) for grid in grids.values())
    features = wide.X.shape[1]
    for name in "mtry", "m":
        assert {1, *m_grid(features), features} <= set(grids[name].values)
    rates, weights = grids["sampling_rate"].values, grids["churner_weight"].values
    assert (rates[0], rates[-1]) == (pytest.approx(wide.y.mean(), abs=1e-4), 0.95)
    assert weights[0] < 1 < 4 * (1 / wide.y.mean() - 1) <= weights[-1]


def test_a_trials_settings_reach_its_estimator():
    params = {"mtry": 2, "churner_weight": 8.0, "sampling_rate": 0.9, "min_samples_leaf": 3}
    sampled = spaces()["RF"].candidate("it", params)
    assert sampled.sampling_rate == 0.9
    assert (sampled.estimator.max_features, sampled.estimator.class_weight) == (2, {0: 1, 1: 8})

    products = dataset(shoppers(300))
    params = {"mtry": 2, "balancing": 0.5, "min_samples_leaf": 3}
    weights = spaces(products, NEXT_PRODUCT)["RF"].candidate("it", params).estimator.class_weight
    products = np.array(list(weights.values())) ** 2 * np.bincount(products.y)
    np.testing.assert_allclose(products, products[0], rtol=0.02)


@pytest.mark.parametrize("sweep", [SHORT_SWEEP, FULL_SWEEP])
@pytest.mark.parametrize("length", [1, 2, 5, 6, 40])
def test_a_sweep_has_as_many_values_as_the_grid_allows(sweep, length):
    for log in True, False:
        space = toy("it", flat(1), Grid([float(each) for each in range(length)], log))
        for known in space.grids["knob"].values:
            assert len({known, *space.spread("knob", known, sweep)}) == min(length, len(sweep))


@pytest.mark.integration
@pytest.mark.parametrize(
    ("options", "sweep"), [(TuneOptions, FULL_SWEEP), (RunOptions, SHORT_SWEEP)]
)
def test_the_default_search_tries_each_setting_and_charts_it(options, sweep):
    found = search(options(data="", trees=10), sweep)
    charts = {chart.key: chart for chart in search_section(found).charts}
    for setting in SETTINGS:
        for line in charts[f"auc_by_{setting}"].lines:
            assert len(set(line.x)) >= len(sweep)
    spans = charts["parameter_importance"].frame.iloc[:, 0]
    assert spans["RF: mtry"] == np.ptp(charts["auc_by_mtry"].lines[0].y)
    assert {trial.stage for trial in found.trials} == {"initial", "sweep", "TPE"}
    assert len({trial.candidate.signature for trial in found.trials}) == len(found.trials)


def test_with_many_classes_the_balancing_is_searched():
    options = TuneOptions(data="", trees=5, families="RF", trials=8)
    found = search(options, FULL_SWEEP, dataset(shoppers(200)), NEXT_PRODUCT)
    assert len({trial.params.get("balancing") for trial in found.trials[1:]}) >= 5


def test_families_limit_the_search_but_leave_the_baseline():
    found = search(TuneOptions(data="", trees=5, families="rnb"), FULL_SWEEP)
    assert [trial.name for trial in found.trials if trial.family.name != "RNB"] == ["LR"]
    with pytest.raises(InputError, match="takes LR, RNB, RMNL, GBM and RF here, not 'forest'"):
        spaces(families="RF,forest")


@pytest.mark.integration
def test_the_search_keeps_to_its_trials_whatever_the_workers():
    options = RunOptions(data="", trees=10, trials=18)
    one, two = (search(options, SHORT_SWEEP, jobs=jobs) for jobs in (1, 2))
    assert [(t.params, t.value) for t in one.trials] == [(t.params, t.value) for t in two.trials]
    initial = [trial for trial in one.trials if trial.stage == "initial"]
    assert len(one.trials) == len(initial) + 18
    assert {trial.state for trial in initial} == {"complete"}
    hurried = search(options.model_copy(update={"timeout": 1e-9}), SHORT_SWEEP)
    assert len(hurried.trials) == len(initial)


def test_trials_go_to_the_cheap_and_the_promising_until_they_level_off():
    def tried(*families):
        found = toy_search(families, trials=110)
        return [len(found.of(family)) - 1 for family in families]

    good, poor = tried(toy("good", flat(1)), toy("poor", flat(1.02)))
    assert 0 < 3 * poor <= good
    assert good + poor < 30
    assert tried(toy("good", flat(1)), toy("weak", flat(2)))[1] == 0
    assert tried(toy("dear", flat(1), cost=5))[0] <= good / 3


def test_every_point_of_a_grid_is_suggested_once():
    optimizer = Optimizer({"m": IntDistribution(1, 16, log=True)}, seed=1, random_trials=3)
    while point := optimizer.suggest():
        optimizer.tell(point, -abs(point["m"] - 2))
    assert sorted(point["m"] for point in optimizer.tried) == list(range(1, 17))


def test_on_noise_tune_says_that_nothing_beats_guessing():
    options = TuneOptions(data="", families="LR", trials=10)
    for strength in 0, 1:
        split = holdout_split(dataset(churners(400, strength=strength)), None, 0)
        verdict = study(CHURN, split, options, Resources()).verdict
        assert verdict.startswith("No trial is clearly better") == (strength == 0)


def test_a_far_optimum_is_found_and_called_a_gain():
    found = toy_search([toy("it", lambda knob: Blurred(knob, 3, 0.5))], trials=20)
    assert found.leaders()[found.families[0]].params["knob"] == pytest.approx(3, abs=0.3)
    assert tuning_verdict(found)[0].startswith("Tuning beat the defaults")
    assert tuning_verdict(toy_search([toy("it", flat(1))], 3))[0].startswith("Tuning did not")


def test_a_pruned_trial_is_placed_behind_its_leader_and_a_failed_one_leaves_no_gap():
    records = []
    family = toy("it", lambda knob: Blurred(knob, 0, 1), Grid([-1.0, 0.0, 3.0]))
    found = toy_search([family], trials=9, log_trial=records.append)
    leader, failed, pruned = found.trials
    assert [record.state for record in records] == ["complete", "failed", "pruned"]
    assert "below zero" in records[1].failure
    gap = (leader.folds["auc"] - pruned.folds["auc"]).mean()
    assert (len(pruned.folds), pruned.value) == (2, pytest.approx(leader.value - gap))
    assert np.isnan(failed.value)
    assert search_history(found)["search/value"] == [leader.value, leader.value, pruned.value]


@pytest.mark.parametrize(("rows", "refit"), [(500, True), (5000, False)])
def test_boosting_fits_a_fold_twice_only_where_churners_are_few(rows, refit):
    family = spaces(dataset(churners(rows)))["GBM"]
    for name, params in family.initial_trials.items():
        assert family.candidate(name, params).estimator.refit is refit


def test_a_family_with_one_hyperparameter_levels_off_after_a_third_of_the_patience():
    found = toy_search([toy("flat", flat(0.5), Range(0.0, 1.0, log=False))], 50)
    assert [trial.stage for trial in found.trials].count("TPE") == (0.4 * 50 - PLATEAU) / 3
