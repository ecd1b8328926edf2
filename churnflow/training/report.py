"""What `run` says of its model in every task: the test on the holdout, and how it was chosen."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.sections import paper_table
from churnflow.notices import Notice
from churnflow.report.content import Headline, Section, Table
from churnflow.stats.paired import paired_test
from churnflow.studies.result import StudyResult, conclude
from churnflow.tasks.base import Findings
from churnflow.text import listed, p_is
from churnflow.training.search_report import OPTIMISTIC, search_history, search_section
from churnflow.training.selection import BLEND, NEAR
from churnflow.training.testing import Tested
from churnflow.training.tune import failures

REFITTED = (
    "The logged model was then fitted again with the holdout's rows, so these figures and the gate"
    " are of the model before that."
)


def run_result(
    tested: Tested,
    asked: Sequence[Section],
    warnings: Sequence[Notice],
    *,
    refit: bool,
) -> StudyResult:
    """`asked` has the sections that options asked for, whose text joins the verdict."""
    task, summary, split, search = tested.task, tested.summary, tested.split, tested.choice.search
    verdict, headlines, findings = [], metric_headlines(tested), Findings()
    if tested.is_usable:
        verdict = [*summary.sentences, _strength(tested)]
        headlines = [*summary.headlines, *headlines]
        findings = task.findings(split, tested.evaluation)
    verdict += [
        *tested.who.sentences,
        *summary.facts,
        *findings.sentences,
        *(section.text for section in asked),
    ]

    comparison = search.compare([each.predictions for each in tested.choice.finalists])
    sections = [
        *tested.who.sections,
        *summary.sections,
        holdout_section(tested, refit=refit),
        *asked,
        choice_section(tested, comparison),
        search_section(search),
    ]
    warnings = [*split.warnings, *failures(search), *summary.warnings, *warnings]
    if tested.shift:
        warnings.append(tested.shift.notice)
    result = conclude(task, summary.title, verdict, sections, comparison, warnings, tested.caveats)
    holdout = f"Tested on {len(split.test):,} more: {split.description}."
    content = replace(
        result.content,
        subject=f"{result.content.subject} {holdout}",
        headlines=headlines,
        opening=Section("", charts=[summary.picture]),
    )
    return replace(
        result,
        content=content,
        figures=search_history(search),
        test=tested.figures | dict(findings.figures),
        winner=tested.choice.winner.name,
        usable=tested.is_usable,
    )


def _strength(tested: Tested) -> str:
    winner, title = tested.choice.winner, tested.task.baseline.title
    if winner is tested.choice.baseline:
        return f"Nothing beats {title} here, which has {tested.evaluation.in_words}."
    return against_baseline(winner.name, tested.evaluation, title, tested.baseline)


def against_baseline(
    name: str, test: HoldoutEvaluation, title: str, baseline: HoldoutEvaluation
) -> str:
    metric = test.scoring.metrics[0]
    gain = paired_test(test.influences[metric.key], baseline.influences[metric.key])
    relation = "which cannot be told from"
    if gain.pvalue < ALPHA:
        relation = f"significantly {'better' if gain.difference > 0 else 'worse'} than"
    subject = "A blend of models" if name == BLEND else f"The chosen model, {name},"
    size = f"({gain.difference:+.{metric.digits}f}, {p_is(gain.pvalue)})"
    return f"{subject} has {test.in_words}, {relation} plain {title} {size}."


def metric_headlines(tested: Tested) -> list[Headline]:
    task, test = tested.task, tested.evaluation
    return [
        Headline(
            task.titles[key],
            shown.format(test.metrics[key]),
            f"95% interval {shown} to {shown}".format(*test.intervals[key]),
        )
        for key, shown in task.headlines.items()
    ]


def holdout_section(tested: Tested, *, refit: bool) -> Section:
    task, split, calibration = tested.task, tested.split, tested.summary.calibration
    logged = REFITTED if refit else "The model that is logged is exactly the one that was tested."
    if tested.shift:
        logged = f"Only their churn rate was taken over. {logged}"
    text = (
        f"No search or fit saw these rows, and they were scored once: {split.description}."
        f" {logged}{calibration.text}"
    )
    name, rows = tested.choice.winner.name, tested.evaluation.rows
    figures = tested.evaluation.table({task.baseline.title.capitalize(): tested.baseline.metrics})
    tests = {
        name: [(rows.y, rows.scores)],
        tested.choice.baseline.name: [(rows.y, tested.baseline.rows.scores)],
    }
    charts = [*task.curves(tests, rows.base_rate), *calibration.charts]
    tables = [Table("test", name, figures)]
    return Section("On the holdout", " ".join([text, *split.notes]), tables, charts)


def choice_section(tested: Tested, comparison: Comparison) -> Section:
    choice, ensemble = tested.choice, tested.model.ensemble
    objective = choice.search.objective.title
    values = listed(f"{each.name} ({each.value:.4f})" for each in choice.finalists)
    rule = (
        f"The best search {objective} wins, unless a simpler finalist with default hyperparameters"
        f" is within {NEAR} of it."
    )
    if tested.task.always_blends:
        rule = f"It always is, as {objective} is too noisy to pick one learner by."
    text = (
        f"{choice.winner.name} was chosen. {rule} From the simplest, they have: {values}."
        f" {OPTIMISTIC}"
    )
    members = pd.DataFrame(
        {"Member": [member.name for member in ensemble.members], "Weight": ensemble.blend.weights}
    )
    columns = {each.name: each.name for each in choice.finalists}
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
