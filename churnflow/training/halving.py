"""Successive halving: ever fewer trials get ever more rows, for as long as they gain from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import sem

from churnflow.arrays import Mask
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.options.run import RunOptions
from churnflow.tasks import Task
from churnflow.training.samples import GROWTH, Sample, growing_samples
from churnflow.training.search import Search, Trial
from churnflow.training.selection import NEAR, Round, worth_their_cost
from churnflow.training.tune import FOLDS, SHORT_SWEEP, finalists, run_search
from churnflow.training.validation import CrossValidation

CONTENDING = 0.005
"""A family goes on from the search if its best is within this share of the best of all."""

RACING_ROWS = 2000
"""Contenders are compared on as few folds as hold so many rows of the scarcest stratum."""

FOLDS_A_HEAT = 2
"""Those that are left are compared again after so many more."""

LEAST_GAIN = 0.0015
"""A sample is the last if the next would clearly gain less than this share. The model gains less
still, as it averages the folds."""


def search_in_rounds(
    task: Task, train: Dataset, options: RunOptions, resources: Resources
) -> tuple[Search, list[Round]]:
    """The search, and its rounds. The first is the search's own, and a small table has no other."""
    folds = cross_validation(train, 1, FOLDS, options.seed)
    remedies = task.remedies(train.target).for_rows(len(train))
    samples = growing_samples(train, folds, remedies.fitted_share, options.seed)
    if task.always_blends:  # Its figures are too noisy to drop a trial, even on all rows.
        samples = iter([Sample.whole(train, folds)])

    sample = next(samples)
    if sample.dataset is not train:
        sample = sample.in_two_folds()
    with resources.runner(task, sample.dataset, options.seed) as runner:
        search = run_search(task, runner, options, SHORT_SWEEP, sample.folds, remedies)
    defaults = [trial for trial in search.trials if trial.is_default]
    rounds = [Round(search, list(dict.fromkeys([*defaults, *finalists(search)])))]

    for larger in samples:
        earlier = rounds[-1]
        contenders = _contenders(task, search, earlier)
        objective = task.objective(larger.dataset, options)
        with resources.runner(task, larger.dataset, options.seed) as runner:
            validation = CrossValidation(runner, larger.folds, objective, options.base_rate)
            # From the third round on, the folds' average does what a blend of one family would.
            rounds.append(
                _race(task, validation, search.trials[0], contenders, one_a_family=len(rounds) > 1)
            )
        if _has_levelled_off(earlier, rounds[-1], sample.rows[larger.rows], len(train)):
            break
        sample = larger
    return search, rounds


def _contenders(task: Task, search: Search, earlier: Round) -> list[Trial]:
    strong = earlier.singles
    if earlier.validation is search:
        leaders = list(search.leaders().values())
        best = max(trial.value for trial in leaders)
        blended = worth_their_cost(task, search, leaders)
        strong = [t for t in leaders if t in blended or t.value >= best - CONTENDING * abs(best)]
    # Large trees lose on a sample, and may win once there are rows to fill their leaves.
    growing = [t for t in search.trials if t.is_default and t.family.grows_with_rows]
    return list({trial.number: trial for trial in [*strong, *growing]}.values())


def _race(
    task: Task,
    validation: CrossValidation,
    baseline: Trial,
    contenders: Sequence[Trial],
    *,
    one_a_family: bool,
) -> Round:
    """All contenders fit the first folds, and those that add to the others go on to more."""
    runner, folds = validation.runner, validation.folds
    rows = len(runner.dataset)
    raced = int(np.ceil(len(folds) * RACING_ROWS / runner.dataset.target.scarcest().rows))
    while len(contenders) > 1 and raced < len(folds):
        runner.progress.begin(f"Trying the best on {rows:,} rows", len(contenders) * raced)
        started = _fitted(validation, contenders, raced)
        if one_a_family:
            started = Round(validation, started).singles
        # One that adds less would be fitted only to lose to a single model in the end.
        kept = {trial.number for trial in worth_their_cost(task, validation, started, NEAR)}
        contenders = [trial for trial in contenders if trial.number in kept]
        raced += FOLDS_A_HEAT

    # The baseline always gets the same rows, or beating it would mean little.
    chosen = [baseline, *(t for t in contenders if t.number != baseline.number)]
    runner.progress.begin(f"Fitting the finalists on {rows:,} rows", len(chosen) * len(folds))
    finished = _fitted(validation, chosen, len(folds))
    if not finished or finished[0].number != baseline.number:
        raise InputError(f"{runner.dataset.name}: {task.baseline.title} fails on {rows:,} rows.")
    return Round(validation, finished)


def _fitted(validation: CrossValidation, trials: Sequence[Trial], folds: int) -> list[Trial]:
    """The trials that do not fail, with their figures on the first folds of another table."""
    candidates = [trial.candidate for trial in trials]
    predicted = validation.runner.predict(candidates, validation.folds[:folds], extras=False)
    return [
        replace(trial, predictions=each, value=float(validation.values(each).mean()))
        for trial, each in zip(trials, predicted, strict=True)
        if not each.failure
    ]


def _has_levelled_off(earlier: Round, later: Round, shared: Mask, rows: int) -> bool:
    """Whether more of the table's `rows` would be fitted in vain.

    The best of each round are compared on the rows that both have, which takes out most noise.
    What is still to gain is taken to fall with the square root of the rows.
    """
    validation = earlier.validation
    before = validation.values(earlier.best.predictions)
    after = validation.values_of(later.best.out_of_fold[shared], validation.folds)
    gained = (after - before).mean() + sem(after - before)
    sizes = [shared.sum(), len(shared), min(GROWTH * len(shared), rows)]
    past, present, coming = np.power(sizes, -0.5)
    return bool(gained * (present - coming) < LEAST_GAIN * abs(before.mean()) * (past - present))
