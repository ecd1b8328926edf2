"""What every family of learners must do, in every task."""

from typing import get_args

import numpy as np
import optuna
import pytest

from churnflow.evaluation.folds import holdout
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.families import CLASSIFIERS, META_LEARNERS, PRESETS
from churnflow.families.base import Problem
from churnflow.learners.base import predictions_of
from churnflow.learners.kinds import KINDS
from churnflow.model.ensemble import Member
from churnflow.options.run import TuneOptions
from churnflow.options.studies import Learner, LearnersOptions
from churnflow.serialization import join_state, split_state
from churnflow.tasks import CHURN, NEXT_PRODUCT, UPLIFT
from churnflow.training.space import family_spaces
from tests.tables import campaign, churners, dataset, offers, shoppers

TABLES = [
    (CHURN, dataset(churners(600, strength=2)), {}),
    (NEXT_PRODUCT, dataset(shoppers(400)), {"attributes": "price"}),
    (UPLIFT[-1], campaign(offers(2000, effect=2)), {}),
]
CASES = {
    f"{space.name}-{task.key}": (task, data, space)
    for task, data, options in TABLES
    for space in family_spaces(
        task.families,
        Problem(data, task.remedies(data.target), TuneOptions(data="", trees=10, **options)),
    )
}
each_case = pytest.mark.parametrize(("task", "data", "space"), CASES.values(), ids=CASES)


def fitted(task, data, space, params, jobs=1):
    """On the first half, with the test rows."""
    tested = np.arange(len(data)) >= len(data) // 2
    with Resources(jobs).runner(task, data, 0) as runner:
        (found,) = runner.predict([space.candidate("it", params)], holdout(data, tested, ""))
    assert found.failure is None
    return found.results[0], data.take(tested)


def first_trial(space):
    """One common odds ratio cannot tell who responds."""
    return next(each for each in space.initial_trials.values() if each.get("method") != "risk")


def test_names_are_unique_and_the_options_know_every_preset():
    for families in CLASSIFIERS, META_LEARNERS:
        assert len({family.name for family in families}) == len(families)
    assert sorted(PRESETS) == sorted(get_args(Learner))
    assert {space.name for *_, space in CASES.values()} == {family.name for family in CLASSIFIERS}


@pytest.mark.parametrize("family", CLASSIFIERS, ids=lambda family: family.name)
def test_presets_can_be_stored_and_leave_their_seed_to_the_runner(family):
    for preset in family.presets.values():
        estimator = preset.build(LearnersOptions(data=""))
        assert type(estimator) in KINDS.values()
        assert estimator.get_params().get("random_state") is None


@each_case
def test_initial_trials_lie_in_the_search_space(task, data, space):
    study = optuna.create_study()
    for params in space.initial_trials.values():
        study.add_trial(
            optuna.trial.create_trial(
                params=space.to_optuna(params), distributions=space.distributions, value=0
            )
        )
    assert study.trials


@each_case
def test_it_learns_and_repeats_itself_on_any_number_of_workers(task, data, space):
    result, test = fitted(task, data, space, first_trial(space))
    figures = task.measure(ScoredRows(test.target, result.scores, 0.2))
    assert figures["auc"] > 0.65 if "auc" in figures else figures["qini"] > 0.04
    np.testing.assert_array_equal(
        result.scores, fitted(task, data, space, first_trial(space), 2)[0].scores
    )


@each_case
def test_random_points_of_its_space_can_be_fitted_stored_restored_and_explained(task, data, space):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(3):
        result, test = fitted(
            task, data, space, space.from_optuna(study.ask(space.distributions).params)
        )
        text, arrays = split_state({"name": "it", "folds": [result.extras]})
        (restored,) = Member.from_state(join_state(text.encode(), arrays)).learners
        np.testing.assert_array_equal(
            task.output.to_scores(restored.predictions(test.X)), result.scores
        )
        alone = test.X[:1]
        unchanged = np.repeat(restored.predictions(alone), alone.shape[1], axis=0)
        np.testing.assert_allclose(predictions_of(restored, alone, alone), unchanged, atol=1e-5)
