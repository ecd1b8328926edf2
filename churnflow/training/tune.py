"""The search as a study: `tune`, and the first half of `run`."""

from collections.abc import Sequence

import numpy as np
import optuna
import pandas as pd

from churnflow.errors import InputError
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.runner import Resources, Runner
from churnflow.evaluation.scoring import ScoredRows
from churnflow.families.base import Problem
from churnflow.families.logistic import BASELINE
from churnflow.options.search import TuneOptions
from churnflow.report.content import BarChart, Chart, Line, LineChart, Section, Table
from churnflow.studies.result import StudyResult, conclude
from churnflow.tasks import Task
from churnflow.training.search import Search, Trial
from churnflow.training.space import family_spaces

FOLDS = 5

FEWEST_FOR_IMPORTANCE = 3

OPTIMISTIC = "These figures come from the search itself, so they are optimistic for its winner."


def study(
    task: Task, split: HoldoutSplit, options: TuneOptions, resources: Resources
) -> StudyResult:
    with resources.runner(task, split.train, options.seed) as runner:
        search = run_search(task, runner, options)
    trials = finalists(search)
    comparison = search.compare([trial.predictions for trial in trials], options.base_rate)
    best = max(trials, key=lambda trial: trial.value)
    params = ", ".join(f"{name} = {_short(value)}" for name, value in best.params.items())
    verdict = [
        f"{best.candidate.name} is the best of {len(search.trials)} trials, with a search"
        f" {search.objective.title} of {best.value:.4f}.",
        f"Its hyperparameters are {params}.",
        f"{OPTIMISTIC} `run` tests on the holdout: {split.description}.",
    ]
    sections = [search_section(search, options)]
    warnings = [*split.warnings, *failures(search)]
    result = conclude(
        task, "Which hyperparameters are best?", verdict, sections, comparison, warnings
    )
    return result.measuring(search_history(search))


def run_search(task: Task, runner: Runner, options: TuneOptions) -> Search:
    dataset = runner.dataset
    objective = task.objective(dataset, options)
    folds = cross_validation(dataset, 1, FOLDS, options.seed)
    search = Search(family_spaces(Problem(dataset, task, options)), runner, folds, objective)
    search.run(options.trials, options.timeout)
    if reason := search.trials[0].predictions.failure:
        raise InputError(f"{dataset.name}: even logistic regression fails on it, with {reason}")
    return search


def finalists(search: Search) -> list[Trial]:
    """Plain logistic regression and each family's best, simplest first."""
    baseline = next(trial for trial in search.trials if trial.candidate.name == BASELINE)
    return list(dict.fromkeys([baseline, *search.leaders().values()]))


def failures(search: Search) -> list[str]:
    failed = [trial.predictions for trial in search.trials if trial.state == "failed"]
    unconverged = [warning for trial in search.trials for warning in trial.predictions.warnings]
    return [*(f"{each.name} failed: {each.failure}" for each in failed), *unconverged]


def search_history(search: Search) -> dict[str, Sequence[float]]:
    values = [trial.value if trial.state == "complete" else np.nan for trial in search.trials]
    return {"search/value": values, "search/best": np.fmax.accumulate(values).tolist()}


def search_section(search: Search, options: TuneOptions) -> Section:
    title = search.objective.title
    trials = pd.DataFrame(
        {"trial": trial.number, "name": trial.candidate.name, "state": trial.state}
        | {f"search_{options.metric}": trial.value if trial.values.size else np.nan}
        | dict(trial.candidate.params)
        for trial in search.trials
    )
    tables = [
        Table(
            "trials",
            "Every trial",
            trials.convert_dtypes(),
            "A pruned trial has two folds only.",
            folded=True,
        ),
        Table("trial_folds", "Every trial's folds", _trial_folds(search, options), folded=True),
    ]
    complete = trials[trials["state"] == "complete"]
    lines = [
        Line(str(family), rows["trial"].to_numpy(), rows.iloc[:, 3].to_numpy(), "dots")
        for family, rows in complete.groupby("family", sort=False)
    ]
    best = np.array(search_history(search)["search/best"])
    lines.append(Line("best so far", np.arange(len(best)), best, "guide"))
    history = LineChart("search_history", "History of the search", "Trial", title, lines)
    pruned = (trials["state"] == "pruned").sum()
    text = (
        f"{len(trials)} trials on {FOLDS} folds, the initial ones included; {pruned} were"
        f" pruned. {OPTIMISTIC}"
    )
    return Section("The search", text, tables, [history, *_importance_chart(search)])


def _trial_folds(search: Search, options: TuneOptions) -> pd.DataFrame:
    scoring, y = search.runner.scoring, search.runner.dataset.y
    return pd.DataFrame(
        {"trial": trial.number, "name": trial.candidate.name, "fold": fold.number}
        | scoring.measure(ScoredRows.in_fold(y, fold.tested, result.scores, options.base_rate))
        | {options.metric: value}
        for trial in search.trials
        for fold, result, value in zip(
            search.folds, trial.predictions.results, trial.values, strict=False
        )
    )


def _importance_chart(search: Search) -> list[Chart]:
    shares: dict[str, float] = {}
    for family, study in search.studies.items():
        values = {trial.value for trial in study.trials} - {None}
        if len(family.distributions) > 1 and len(values) >= FEWEST_FOR_IMPORTANCE:
            found = optuna.importance.get_param_importances(study)
            shares |= {f"{family.name}: {name}": share for name, share in found.items()}
    title, label = "Which hyperparameters mattered", "Importance within the family"
    frame = pd.DataFrame({label: shares})
    return [BarChart("parameter_importance", title, label, frame)] if shares else []


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
