"""The search as a study: `tune`, and the first half of `run`."""

from collections.abc import Sequence
from dataclasses import replace

from churnflow.errors import InputError
from churnflow.evaluation.folds import Folds, cross_validation
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.runner import Resources, Runner
from churnflow.families.base import Problem
from churnflow.families.remedies import Remedies
from churnflow.notices import Notice
from churnflow.options.run import TuneOptions
from churnflow.studies.result import StudyResult, conclude
from churnflow.tasks import Task
from churnflow.training.search import Search, Trial
from churnflow.training.search_report import (
    OPTIMISTIC,
    guessing_verdict,
    search_history,
    search_section,
    spelled,
    tuning_verdict,
)
from churnflow.training.space import family_spaces

FOLDS = 5

FULL_SWEEP = (0.0, 0.25, 0.5, 0.75, 1.0)
"""Where `tune` tries each of the papers' settings, from the start of its grid to the end."""

SHORT_SWEEP = (0.2, 0.5, 0.85)
"""Where `run` does. The ends are rarely best, and all features at once cost most."""


def study(
    task: Task, split: HoldoutSplit, options: TuneOptions, resources: Resources
) -> StudyResult:
    with resources.runner(task, split.train, options.seed) as runner:
        search = run_search(task, runner, options, FULL_SWEEP)
    trials = finalists(search)
    comparison = search.compare([trial.predictions for trial in trials])
    best = max(trials, key=lambda trial: trial.value)
    verdict = [
        *guessing_verdict(comparison, len(search.trials)),
        f"{best.name} is the best of {len(search.trials)} trials"
        f" ({search.objective.title} {best.value:.4f}).",
        f"Its hyperparameters are {spelled(best)}.",
        *tuning_verdict(search),
    ]
    sections = [search_section(search)]
    warnings = [*split.warnings, *failures(search)]
    result = conclude(
        task, "Which hyperparameters are best?", verdict, sections, comparison, warnings
    ).adding(f"{OPTIMISTIC} The run command tests on the holdout: {split.description}.")
    return replace(result, winner=best.name, figures=search_history(search))


def run_search(
    task: Task,
    runner: Runner,
    options: TuneOptions,
    sweep: Sequence[float],
    folds: Folds | None = None,
    remedies: Remedies | None = None,
) -> Search:
    """Search on the runner's table. A sample is given the whole table's `folds` and `remedies`."""
    dataset = runner.dataset
    objective = task.objective(dataset, options)
    folds = folds or cross_validation(dataset, 1, FOLDS, options.seed)
    problem = Problem(dataset, remedies or task.remedies(dataset.target), options)
    families = family_spaces(task.families, problem)
    search = Search(families, runner, folds, objective, options.base_rate)
    search.run(options.trials, sweep, options.timeout)
    if reason := search.trials[0].predictions.failure:
        raise InputError(f"{dataset.name}: even {task.baseline.title} fails on it, with {reason}")
    return search


def finalists(search: Search) -> list[Trial]:
    """The baseline and each family's best, simplest first."""
    return list(dict.fromkeys([search.trials[0], *search.leaders().values()]))


def failures(search: Search) -> list[Notice]:
    """The trials that failed. One that merely did not converge matters only as a finalist."""
    failed = [trial.predictions for trial in search.trials if trial.state == "failed"]
    return [warning for each in failed for warning in each.warnings]
