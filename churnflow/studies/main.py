"""The main job: search, choose, calibrate, test once on untouched rows, and say what to do."""

from dataclasses import replace

import pandas as pd

from churnflow.arrays import Floats
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import TITLES
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.gate import against_chance
from churnflow.model.profile import profile_columns
from churnflow.options.search import RunOptions
from churnflow.stats.paired import Difference, paired_test
from churnflow.studies.aside import Split
from churnflow.studies.drivers import drivers_table
from churnflow.studies.examination import Examination
from churnflow.studies.exhibits import Chart, Headline, Section, Table
from churnflow.studies.money import choose_policy, measure_earnings, placeholder_warnings
from churnflow.studies.portfolio import BASELINE
from churnflow.studies.promise import promise_of
from churnflow.studies.result import StudyResult, conclude
from churnflow.studies.sections import confusion_chart, curve_charts, paper_table
from churnflow.studies.selection import (
    BLEND,
    NEAR,
    Finalist,
    assemble,
    calibrated_finalists,
    simplest_of_the_best,
)
from churnflow.studies.suspicion import doubt, too_good_in_either
from churnflow.studies.tuning import (
    FLATTERING,
    failures,
    run_search,
    search_folds,
    search_history,
    search_section,
)
from churnflow.studies.wording import listed, p_is


def study(split: Split, options: RunOptions, resources: Resources) -> tuple[StudyResult, Model]:
    train, test = split.train, split.test
    folds = search_folds(train, options)
    with resources.runner(train, options.seed) as runner:
        search = run_search(runner, folds, options)
        resources.progress.begin("Blending and testing")
        finalists = calibrated_finalists(search)
        winner = simplest_of_the_best(finalists)
        ensemble, out_of_fold = assemble(winner, search, options.base_rate)
        baseline, _ = assemble(finalists[0], search, options.base_rate)

        exam, baseline_exam = (
            Examination(test.y, each.scores(test.X), train.y.mean(), test.groups, options.base_rate)
            for each in (ensemble, baseline)
        )
        profiles = profile_columns(train, options.base_rate)
        policy = choose_policy(train, out_of_fold, options) if exam.scores.ndim == 1 else None
        doubts = _doubts(ensemble, split, exam, out_of_fold, options.seed)
        bias = _bias(exam, split)
        lasting = doubts if split.random else doubts + bias
        model = Model(
            train.schema, ensemble, split.fingerprints, profiles, policy, promise_of(exam), lasting
        )
        drivers = drivers_table(model, train, options.base_rate, options.seed)

    gains = {
        key: paired_test(own, baseline_exam.influences[key]) for key, own in exam.influences.items()
    }
    verdict, headlines = _verdict(winner.name, exam, gains), _headlines(exam)
    figures = exam.figures | _gain_figures(gains, baseline_exam)
    warnings = [*split.warnings, *failures(search), *bias]
    sections = [_test_section(split, winner.name, exam, baseline_exam)]
    if policy:
        earnings = measure_earnings(policy, split, exam.scores, options)
        if not _unreliable(exam):
            verdict.insert(1, earnings.sentence)
            headlines = [*earnings.headlines, *headlines]
        figures |= earnings.figures
        warnings += placeholder_warnings(policy) + policy.blank_warnings(
            train.carried, test.carried
        )
        sections.insert(0, earnings.section)
        picture: Chart = earnings.chart
    else:
        picture = confusion_chart(winner.name, test.y, exam.scores, train.schema.classes)

    comparison = Comparison(
        train, folds, [each.predictions for each in finalists], options.base_rate
    )
    sections += [
        _choice_section(comparison, finalists, winner, ensemble, options),
        search_section(search, options),
    ]
    title = "Whom to call" if policy else "What to offer next"
    result = conclude(title, verdict, sections, comparison, warnings, doubts)
    findings = replace(
        result.findings,
        subject=f"{result.findings.subject} Tested on {len(test):,} more: {split.description}.",
        headlines=headlines,
        opening=Section("", tables=[drivers], charts=[picture]),
    )
    return replace(result, findings=findings, test=figures, winner=winner.name).measuring(
        search_history(search)
    ), model


def _doubts(
    ensemble: Ensemble, split: Split, exam: Examination, out_of_fold: Floats, seed: int
) -> list[str]:
    """Whether the model is too poor to use, or too good to believe."""
    if sentence := _unreliable(exam):
        return [sentence]
    if reason := too_good_in_either(exam.y, exam.scores, split.train.y, out_of_fold):
        return [doubt(reason, ensemble.scores, split.test.X, split.test.y, seed)]
    return []


def _bias(exam: Examination, split: Split) -> list[str]:
    """The latest period is only tested on, so a churn rate that moved in it is not learned."""
    if not exam.miscalibration:
        return []
    remedy = f" If that rate has come to stay, train again with --base-rate {exam.y.mean():.3g}."
    return [exam.miscalibration + ("" if exam.base_rate or split.random else remedy)]


def _unreliable(exam: Examination) -> str | None:
    if against_chance(exam.y, exam.scores, exam.groups).passed:
        return None
    return f"Do not rely on this model: with {_figure(exam)}, it is not clearly above guessing."


def _figure(exam: Examination) -> str:
    metric = next(iter(exam.influences))
    low, high = exam.intervals[metric]
    return (
        f"{TITLES[metric]} {exam.metrics[metric]:.3f} (95% interval {low:.3f} to {high:.3f}) on"
        f" {len(exam.y):,} untouched rows"
    )


def _verdict(name: str, exam: Examination, gains: dict[str, Difference]) -> list[str]:
    """What a manager wants first, and then what an analyst does."""
    if sentence := _unreliable(exam):
        return [sentence]
    figure, gain = _figure(exam), next(iter(gains.values()))
    if exam.scores.ndim == 1:
        times = exam.metrics["top_decile_lift"]
        opening = f"The model's riskiest tenth churn {times:.1f} times as often as the average."
    else:
        opening = f"The model names the next product of {exam.metrics['pcc']:.0%} of customers."
    size = f"({gain.difference:+.3f}, {p_is(gain.pvalue)})"
    if name == BASELINE:
        return [opening, f"Nothing beats logistic regression here, which has {figure}."]
    if gain.pvalue >= ALPHA:
        rival = "which cannot be told from"
    else:
        rival = f"significantly {'better' if gain.difference > 0 else 'worse'} than"
    subject = "A blend of models" if name == BLEND else f"The chosen model, {name},"
    return [opening, f"{subject} has {figure}, {rival} plain logistic regression {size}."]


def _headlines(exam: Examination) -> list[Headline]:
    formats = {"top_decile_lift": "{:.1f}", "auc": "{:.3f}"}
    if exam.scores.ndim > 1:
        formats = {"pcc": "{:.1%}", "top3": "{:.1%}", "wpcc": "{:.1%}", "auc": "{:.3f}"}
    return [
        Headline(
            TITLES[name],
            shown.format(exam.metrics[name]),
            f"95% interval {shown} to {shown}".format(*exam.intervals[name]),
        )
        for name, shown in formats.items()
    ]


def _gain_figures(gains: dict[str, Difference], baseline: Examination) -> dict[str, float]:
    figures: dict[str, float] = {}
    for name, gain in gains.items():
        figures |= {f"lr_{name}": baseline.metrics[name], f"{name}_p_against_lr": gain.pvalue}
    return figures


def _test_section(split: Split, name: str, exam: Examination, baseline: Examination) -> Section:
    text = (
        f"These rows were set aside before anything else and scored once: {split.description}."
        " The model that is logged is exactly the one that was tested."
    )
    frame = exam.table({"Logistic regression": baseline.metrics})
    charts: list[Chart] = []
    if exam.scores.ndim == 1:
        predicted, rate, _, _ = exam.calibration.values()
        text += f" It predicts {predicted:.1%} churn, and {rate:.1%} churned."
        tests = {name: [(exam.y, exam.scores)], BASELINE: [(exam.y, baseline.scores)]}
        charts = [*curve_charts(tests, exam.base_rate), exam.calibration_chart()]
    return Section("On the untouched rows", text, [Table("test", name, frame)], charts)


def _choice_section(
    comparison: Comparison,
    finalists: list[Finalist],
    winner: Finalist,
    ensemble: Ensemble,
    options: RunOptions,
) -> Section:
    title = TITLES[options.metric]
    values = listed(f"{each.name} {each.value:.4f}" for each in finalists)
    text = (
        f"{winner.name} is the simplest finalist within {NEAR} of the best search {title}. From the"
        f" simplest, they have: {values}. {FLATTERING}"
    )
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
