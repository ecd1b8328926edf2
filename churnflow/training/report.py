"""The report of `run`, in its reader's order. A task supplies the words of its own part."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.sections import paper_table
from churnflow.inspection.drivers import drivers_section
from churnflow.notices import Notice
from churnflow.report.content import Headline, Section, Table
from churnflow.stats.paired import paired_test
from churnflow.studies.result import StudyResult, conclude
from churnflow.tasks.base import Findings, Summary
from churnflow.text import listed, p_is
from churnflow.training.halving import LEAST_GAIN
from churnflow.training.search_report import OPTIMISTIC, search_history, search_section
from churnflow.training.selection import BLEND, NEAR, Choice
from churnflow.training.testing import Tested
from churnflow.training.tune import failures

REFITTED = (
    "The logged model was then fitted again with the holdout's rows, so these figures and the gate"
    " are of the model before that."
)

NO_GROUP = "No one kind of customer stands out clearly enough to be named."


def run_result(
    tested: Tested,
    asked: Sequence[Section],
    warnings: Sequence[Notice],
    *,
    refit: bool,
) -> StudyResult:
    """Tell the decision, who and why, how sure it is, and last how the model was chosen.

    `asked` has the sections that options asked for, whose text joins the verdict.
    """
    task, split, search = tested.task, tested.split, tested.choice.search
    summary, findings = _without_advice(tested.summary), Findings()
    if tested.is_usable:
        summary, findings = tested.summary, task.findings(split, tested.evaluation)
        evidence = [*summary.evidence, _strength(tested), *findings.sentences]
        headlines = summary.headlines or _metric_headlines(tested)
        summary = replace(summary, evidence=evidence, headlines=headlines)

    comparison = tested.choice.validation.compare(
        [each.predictions for each in tested.choice.finalists]
    )
    sections = [
        *_who_sections(tested),
        *summary.sections,
        *asked,
        _how_sure_section(tested, summary.evidence),
        _holdout_section(tested, refit=refit),
        _choice_section(tested, comparison),
        replace(search_section(search), folded=True),
    ]
    warnings = [*split.warnings, *failures(search), *summary.warnings, *warnings]
    if tested.shift:
        warnings.append(tested.shift.notice)
    verdict = [*summary.advice, *summary.observations, *_who_sentences(tested)]
    # What is wrong with the offer comes before what is wrong with the model, which is stored.
    caveats = [*sorted(tested.caveats, key=lambda each: each.lasting), *summary.reservations]
    result = conclude(task, summary.title, verdict, sections, comparison, warnings, caveats)
    tested_on = {} if split.random else {"Tested on": f"Outcomes from {split.description}."}
    content = replace(
        result.content,
        subject=f"From {split.train.name}, as measured on outcomes that the model had not seen.",
        remarks=[*summary.remarks, *summary.evidence, *(section.text for section in asked)],
        headlines=summary.headlines,
        facts={**result.content.facts, **summary.facts, **tested_on},
    )
    return replace(
        result,
        content=content,
        figures=search_history(search),
        test=tested.figures | dict(findings.figures),
        winner=tested.choice.winner.name,
        usable=tested.is_usable,
    )


def _without_advice(summary: Summary) -> Summary:
    """Return what still holds if the model is no better than guessing."""
    return Summary(
        summary.title,
        [],
        summary.picture,
        summary.policy,
        observations=summary.observations,
        warnings=summary.warnings,
    )


def _who_sentences(tested: Tested) -> list[str]:
    who = tested.who
    if who.drivers and tested.is_usable and not who.groups:
        return [NO_GROUP]
    return who.sentences[: tested.task.leading_groups]


def _who_sections(tested: Tested) -> list[Section]:
    who = tested.who
    if tested.is_usable or not who.drivers:
        return who.sections
    # The groups passed a test of their own, but the drivers are the model's.
    drivers = replace(drivers_section(who.drivers), charts=(), folded=True)
    return [*replace(who, drivers=[]).sections, drivers]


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


def _metric_headlines(tested: Tested) -> list[Headline]:
    task, test = tested.task, tested.evaluation
    return [
        Headline(
            task.titles[key],
            shown.format(test.metrics[key]),
            f"95% interval {shown} to {shown}".format(*test.intervals[key]),
        )
        for key, shown in task.headlines.items()
    ]


def _how_sure_section(tested: Tested, evidence: Sequence[str]) -> Section:
    baseline = {tested.task.baseline.title.capitalize(): tested.baseline.metrics}
    figures = Table("test", "The model's figures", tested.evaluation.table(baseline), folded=True)
    text = ["The model was tested on a holdout, which was kept back from training.", *evidence]
    return Section("How sure this is", " ".join(text), [figures], [tested.summary.picture])


def _holdout_section(tested: Tested, *, refit: bool) -> Section:
    split, rows = tested.split, tested.evaluation.rows
    train = tested.choice.validation.runner.dataset
    text = [
        f"The model learned from {len(train):,} rows and {train.X.shape[1]} features.",
        f"No search or fit saw the holdout, and it was scored once: {split.description}.",
    ]
    if tested.shift:
        text.append("Only its churn rate was taken over.")
    text.append(REFITTED if refit else "The model that is logged is the one that was tested.")
    tests = {
        tested.choice.winner.name: [(rows.y, rows.scores)],
        tested.choice.baseline.name: [(rows.y, tested.baseline.rows.scores)],
    }
    charts = tested.task.curves(tests, rows.base_rate)
    return Section("How it was tested", " ".join([*text, *split.notes]), (), charts, folded=True)


def _choice_section(tested: Tested, comparison: Comparison) -> Section:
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
            "The model averages five folds, and each fold has every member. The weights also"
            " calibrate it, so they need not add up to 1.",
        ),
    ]
    if len(choice.rounds) > 1:
        tables.append(_rounds_table(choice, len(tested.split.train)))
    return Section("How it was chosen", text, tables, folded=True)


def _rounds_table(choice: Choice, rows: int) -> Table:
    """The trials that went on from the search, with a column for each sample that they fitted."""
    figures = {
        f"On {len(each.validation.runner.dataset):,} rows": {t.name: t.value for t in each.trials}
        for each in choice.rounds
    }
    went_on = list(dict.fromkeys(t.name for each in choice.rounds[1:] for t in each.trials))
    frame = pd.DataFrame(figures).loc[went_on].rename_axis("Trial").reset_index()
    note = "The search ran on a sample. A trial got more rows if it added to the others."
    if len(choice.validation.runner.dataset) < rows:
        note += (
            f" No trial got all {rows:,} rows, since each larger sample gains less. Going by the"
            " last gain, on the rows that both samples have, the next would improve the figure by"
            f" under {LEAST_GAIN:.2%} of itself."
        )
    return Table("rounds", f"{choice.search.objective.title} as the rows grew", frame, note)
