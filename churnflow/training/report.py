"""What `run` says of its model in every task: the test on the holdout, and how it was chosen."""

import pandas as pd

from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.sections import paper_table
from churnflow.families.logistic import BASELINE
from churnflow.model.ensemble import Ensemble
from churnflow.notices import Notice
from churnflow.report.content import Headline, Section, Table
from churnflow.stats.paired import paired_test
from churnflow.tasks import Task
from churnflow.tasks.base import Summary
from churnflow.text import listed, p_is
from churnflow.training.gate import against_chance
from churnflow.training.search_report import OPTIMISTIC
from churnflow.training.selection import BLEND, NEAR, Finalist

REFITTED = (
    "The logged model was then fitted again with the holdout's rows, so these figures and the gate"
    " are of the model before that."
)


def no_better_than_guessing(task: Task, test: HoldoutEvaluation) -> list[Notice]:
    """The caveat that says so, or none."""
    if against_chance(test.scoring, test.rows).passed:
        return []
    return [Notice("unreliable", task.guessing.format(_figure(test)), lasting=True)]


def against_baseline(name: str, test: HoldoutEvaluation, baseline: HoldoutEvaluation) -> str:
    if name == BASELINE:
        return f"Nothing beats logistic regression here, which has {_figure(test)}."
    key, digits = test.scoring.metrics[0].key, test.scoring.metrics[0].digits
    gain = paired_test(test.influences[key], baseline.influences[key])
    rival = "which cannot be told from"
    if gain.pvalue < ALPHA:
        rival = f"significantly {'better' if gain.difference > 0 else 'worse'} than"
    subject = "A blend of models" if name == BLEND else f"The chosen model, {name},"
    size = f"({gain.difference:+.{digits}f}, {p_is(gain.pvalue)})"
    return f"{subject} has {_figure(test)}, {rival} plain logistic regression {size}."


def _figure(test: HoldoutEvaluation) -> str:
    metric = test.scoring.metrics[0]
    figures = test.metrics[metric.key], *test.intervals[metric.key]
    value, low, high = (f"{each:.{metric.digits}f}" for each in figures)
    rows = len(test.rows.y)
    return f"{metric.title} {value} (95% interval {low} to {high}) on {rows:,} holdout rows"


def headlines(task: Task, test: HoldoutEvaluation) -> list[Headline]:
    return [
        Headline(
            task.titles[key],
            shown.format(test.metrics[key]),
            f"95% interval {shown} to {shown}".format(*test.intervals[key]),
        )
        for key, shown in task.headlines.items()
    ]


def holdout_section(
    task: Task,
    split: HoldoutSplit,
    name: str,
    test: HoldoutEvaluation,
    baseline: HoldoutEvaluation,
    summary: Summary,
    *,
    refit: bool,
    shifted: bool,
) -> Section:
    logged = REFITTED if refit else "The model that is logged is exactly the one that was tested."
    if shifted:
        logged = f"Only their churn rate was taken over. {logged}"
    text = (
        f"No search or fit saw these rows, and they were scored once: {split.description}."
        f" {logged}{summary.calibration.text}"
    )
    text = " ".join([text, *split.notes])
    table = Table("test", name, test.table({"Logistic regression": baseline.metrics}))
    rows = test.rows
    tests = {name: [(rows.y, rows.scores)], BASELINE: [(rows.y, baseline.rows.scores)]}
    charts = [*task.curves(tests, rows.base_rate), *summary.calibration.charts]
    return Section("On the holdout", text, [table], charts)


def choice_section(
    comparison: Comparison,
    finalists: list[Finalist],
    winner: Finalist,
    ensemble: Ensemble,
    objective: str,
) -> Section:
    values = listed(f"{each.name} ({each.value:.4f})" for each in finalists)
    rule = (
        f"The best search {objective} wins, unless a simpler finalist with default hyperparameters"
        f" is within {NEAR} of it."
    )
    if ensemble.task.always_blends:
        rule = f"It always is, as {objective} is too noisy to pick one learner by."
    text = f"{winner.name} was chosen. {rule} From the simplest, they have: {values}. {OPTIMISTIC}"
    members = pd.DataFrame(
        {"Member": [member.name for member in ensemble.members], "Weight": ensemble.blend.weights}
    )
    columns = {each.name: each.name for each in finalists}
    tables = [
        paper_table(comparison, "finalists", "The finalists in the search, calibrated", columns),
        Table(
            "members",
            "What the model is made of",
            members,
            "The model averages five folds, and each fold has every member.",
        ),
    ]
    return Section("How it was chosen", text, tables)
