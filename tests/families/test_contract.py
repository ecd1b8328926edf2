"""What every family of learners must do, in every task."""

from typing import get_args

import numpy as np
import optuna
import pytest

from churnflow.evaluation.folds import holdout
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.families import FAMILIES, PRESETS
from churnflow.families.base import Problem
from churnflow.learners.base import probabilities_of
from churnflow.model.ensemble import Member
from churnflow.options.run import TuneOptions
from churnflow.options.studies import Learner, LearnersOptions
from churnflow.serialization import join_state, split_state
from churnflow.tasks import CHURN, NEXT_PRODUCT, UPLIFT
from churnflow.training.space import FamilySpace
from tests.tables import campaign, churners, dataset, offers, shoppers

PROBLEMS = [
    Problem(dataset(churners(600, strength=2)), CHURN, TuneOptions(data="", trees=10)),
    Problem(
        dataset(shoppers(400)), NEXT_PRODUCT, TuneOptions(data="", trees=10, attributes="price")
    ),
    Problem(campaign(offers(2000, effect=2)), UPLIFT[-1], TuneOptions(data="")),
]
CASES = {
    f"{family.name}-{problem.task.key}": (
        problem,
        FamilySpace(family.name, space, problem.remedies),
    )
    for family in FAMILIES
    for problem in PROBLEMS
    if family.of_effects == problem.dataset.schema.randomised
    and (space := family.search_space(problem))
}
each_case = pytest.mark.parametrize(("problem", "space"), CASES.values(), ids=CASES)


def fitted(problem, space, params, jobs=1):
    """On the first half, with the test rows."""
    data = problem.dataset
    tested = np.arange(len(data)) >= len(data) // 2
    with Resources(jobs).runner(problem.task, data, 0) as runner:
        (found,) = runner.predict([space.candidate("it", params)], holdout(data, tested, ""))
    assert found.failure is None
    return found.results[0], data.take(tested)


def first_trial(space):
    """One common odds ratio cannot tell who responds."""
    return next(each for each in space.initial_trials.values() if each.get("method") != "risk")


def test_names_and_keys_are_unique_and_the_options_know_every_preset():
    assert (
        len({each.key for each in FAMILIES})
        == len({(each.name, each.of_effects) for each in FAMILIES})
        == len(FAMILIES)
    )
    assert sorted(PRESETS) == sorted(get_args(Learner))
    assert {space.name for _, space in CASES.values()} == {family.name for family in FAMILIES}


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_presets_are_of_the_family_and_leave_their_seed_to_the_runner(family):
    for preset in family.presets.values():
        estimator = preset.build(LearnersOptions(data=""))
        assert type(estimator) is family.estimator
        assert estimator.get_params().get("random_state") is None


@each_case
def test_initial_trials_lie_in_the_search_space(problem, space):
    study = optuna.create_study()
    for params in space.initial_trials.values():
        study.add_trial(
            optuna.trial.create_trial(
                params=space.to_optuna(params), distributions=space.distributions, value=0
            )
        )
    assert study.trials


@each_case
def test_it_learns_and_repeats_itself_on_any_number_of_workers(problem, space):
    result, test = fitted(problem, space, first_trial(space))
    figures = problem.task.measure(ScoredRows(test.y, result.scores, 0.2))
    assert figures["auc"] > 0.65 if "auc" in figures else figures["qini"] > 0.04
    np.testing.assert_array_equal(
        result.scores, fitted(problem, space, first_trial(space), 2)[0].scores
    )


@each_case
def test_random_points_of_its_space_can_be_fitted_stored_restored_and_explained(problem, space):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(3):
        result, test = fitted(
            problem, space, space.from_optuna(study.ask(space.distributions).params)
        )
        text, arrays = split_state({"name": "it", "folds": [result.extras]})
        (restored,) = Member.from_state(join_state(text.encode(), arrays)).learners
        np.testing.assert_array_equal(
            problem.task.to_scores(restored.predict_proba(test.X)), result.scores
        )
        alone = test.X[:1]
        unchanged = np.repeat(restored.predict_proba(alone), alone.shape[1], axis=0)
        np.testing.assert_allclose(probabilities_of(restored, alone, alone), unchanged, atol=1e-5)
