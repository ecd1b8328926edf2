"""What the trials say: how each of the papers' settings matters, and whether tuning paid."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.families.remedies import SAMPLING_RATE
from churnflow.report.content import BarChart, Chart, Line, LineChart, Scale, Section, Table
from churnflow.text import number, p_is
from churnflow.training.search import FIRST_FOLDS, Search, Trial

OPTIMISTIC = "These figures come from the search itself, so they are optimistic for its winner."

SETTINGS: dict[str, tuple[str, str, Scale]] = {
    # key: its name in a title, its axis, and the axis's scale
    SAMPLING_RATE: ("the sampling rate", "Churners' share after under-sampling", "percent"),
    "churner_weight": ("the churners' weight", "Weight of a churner, where a stayer has 1", "log"),
    "balancing": ("the balancing", "Strength of the class weights, where 1 is balanced", "plain"),
    "mtry": ("mtry", "mtry: random features at each split", "log"),
    "m": ("m", "m: random features in each member", "log"),
}


def search_history(search: Search) -> dict[str, Sequence[float]]:
    """One step a trial. MLflow hides a series that ends in NaN, so one that failed repeats the
    step before it."""
    values = pd.Series([trial.value for trial in search.trials]).ffill()
    return {"search/value": values.tolist(), "search/best": values.cummax().tolist()}


def spelled(trial: Trial) -> str:
    words = {
        name: f"{name} = {number(value, 3) if isinstance(value, float) else value}"
        for name, value in trial.params.items()
    }
    if trial.params.get(SAMPLING_RATE, -1) == trial.family.remedies.own_rate:
        words[SAMPLING_RATE] = "no sampling"
    return ", ".join(words.values())


def guessing_verdict(finalists: Comparison, trials: int) -> list[str]:
    if finalists.beats_guessing(trials):
        return []
    return ["No trial is clearly better than guessing, so the best may be so by luck."]


def tuning_verdict(search: Search) -> list[str]:
    """One sentence, unless there were only initial trials."""
    tuned = sum(trial.stage != "initial" for trial in search.trials)
    if not tuned:
        return []
    default, best = _default_and_best(search.trials)
    if best is default:
        return [f"Tuning did not beat the defaults: none of {tuned} trials passed {default.name}."]
    comparison = search.compare([best.predictions, default.predictions])
    return [gain_sentence(comparison, search.objective.key, tuned)]


def gain_sentence(comparison: Comparison, objective: str, tuned: int) -> str:
    """How the best of `tuned` trials compares with the best default.

    That trial was picked by looking, so its p-value gets Bonferroni's correction. An objective with
    no paired test is judged by the task's first metric.
    """
    best, default = comparison.predictions
    metric = objective if objective in comparison.tested_metrics else comparison.metric
    title = comparison.scoring.titles[metric]
    gain = comparison.difference(best, default, metric)
    pvalue = min(1.0, gain.pvalue * tuned)
    finding = "beat" if pvalue < ALPHA and gain.difference > 0 else "is not shown to beat"
    instead = (
        "" if metric == objective else f" That is by {title}, as {objective} has no paired test."
    )
    return (
        f"Tuning {finding} the defaults by more than noise: {best} differs from the best default"
        f" ({default}) by {gain.difference:+.4f} in {title}"
        f" ({p_is(pvalue)}, corrected for {tuned} trials).{instead}"
    )


def search_section(search: Search) -> Section:
    trials = pd.DataFrame(
        {"trial": trial.number, "name": trial.name, "state": trial.state, "stage": trial.stage}
        | {f"search_{search.objective.key}": trial.value}
        | dict(trial.candidate.params)
        | {"hyperparameters": spelled(trial)}
        for trial in search.trials
    )
    folds = pd.concat(
        {(trial.number, trial.name): trial.folds for trial in search.trials if len(trial.folds)},
        names=["trial", "name", "fold"],
    )
    estimated = (
        f"A pruned trial has {FIRST_FOLDS} folds only. Its figure is that of its family's best at"
        " the time, less its gap on those folds."
    )
    shown = [*trials.columns[:5], "hyperparameters"]
    tables = [
        Table("tuning", "The best of each family", _family_table(search)),
        Table(
            "trials", "Every trial", trials.convert_dtypes(), estimated, folded=True, shown=shown
        ),
        Table("trial_folds", "Every trial's folds", folds.reset_index(), folded=True),
    ]
    sweeps = [chart for setting in SETTINGS for chart in _setting_chart(search, setting)]
    pruned = (trials["state"] == "pruned").sum()
    text = [
        *tuning_verdict(search),
        f"There were {len(trials)} trials, the defaults included, on {len(search.folds)} folds of"
        f" {len(search.runner.dataset):,} rows, and {pruned} were pruned. {OPTIMISTIC}",
    ]
    if sweeps:
        text.append(
            "Along a line in the charts, only that one setting changes. Small points are pruned"
            " trials, whose figures are rougher."
        )
    charts = [*sweeps, _history_chart(search), *_importance_chart(search)]
    return Section("The search", " ".join(text), tables, charts)


def _default_and_best(trials: Sequence[Trial]) -> tuple[Trial, Trial]:
    ranked = sorted((t for t in trials if t.state == "complete"), key=lambda trial: -trial.value)
    return next(trial for trial in ranked if trial.stage == "initial"), ranked[0]


def _family_table(search: Search) -> pd.DataFrame:
    title, rows = search.objective.title, []
    for family in search.leaders():
        default, best = _default_and_best(search.of(family))
        rows.append(
            {"Family": family.name, "Trials": len(search.of(family))}
            | {f"Default {title}": default.value, f"Best {title}": best.value}
            | {"Its hyperparameters": spelled(best)}
        )
    return pd.DataFrame(rows)


def _series(trials: Sequence[Trial], setting: str) -> list[Trial]:
    """The longest series of one family's trials that differ in this setting alone."""
    alike = defaultdict(list)
    for trial in trials:
        if setting in trial.params and trial.state != "failed":
            alike[tuple((trial.params | {setting: None}).values())].append(trial)
    longest: list[Trial] = max(alike.values(), key=len, default=[])
    return sorted(longest, key=lambda trial: trial.params[setting])


def _setting_chart(search: Search, setting: str) -> list[Chart]:
    lines = []
    for colour, family in enumerate(search.families):
        trials = _series(search.of(family), setting)
        if len(trials) > 1:
            x, y = np.array([(trial.params[setting], trial.value) for trial in trials]).T
            complete = np.array([trial.state == "complete" for trial in trials])
            lines.append(Line(family.name, x, y, "points", complete, colour))
    (name, axis, scale), objective = SETTINGS[setting], search.objective
    key, title = f"{objective.key}_by_{setting}", f"{objective.title} against {name}"
    return [LineChart(key, title, axis, objective.title, lines, scale)] if lines else []


def _history_chart(search: Search) -> Chart:
    lines = []
    for family in search.leaders():
        complete = [trial for trial in search.of(family) if trial.state == "complete"]
        x, y = np.array([(trial.number, trial.value) for trial in complete]).T
        lines.append(Line(family.name, x, y, "dots", colour=search.families.index(family)))
    best = np.array(search_history(search)["search/best"])
    lines.append(Line("best so far", np.arange(len(best)), best, "guide"))
    title = search.objective.title
    return LineChart("search_history", "History of the search", "Trial", title, lines)


def _importance_chart(search: Search) -> list[Chart]:
    """From the series themselves. Optuna's estimates need far more trials than these."""
    spans = {
        f"{family.name}: {setting}": np.ptp([trial.value for trial in trials])
        for family in search.families
        for setting in family.distributions
        if len(trials := _series(search.of(family), setting)) > 1
    }
    label = f"Range of {search.objective.title} where only this one changed"
    frame = pd.DataFrame({label: spans}).sort_values(label, ascending=False)
    title = "Which hyperparameters mattered"
    return [BarChart("parameter_importance", title, label, frame)] if spans else []
