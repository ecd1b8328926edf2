"""The main job: search, choose, calibrate, test once on untouched rows, and say what to do."""

from dataclasses import replace

import pandas as pd

from churnflow.arrays import Floats
from churnflow.evaluation.comparison import ALPHA, Comparison
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import TITLES
from churnflow.families.base import BASELINE
from churnflow.inspection.importance import drivers_table
from churnflow.inspection.plausibility import doubt, too_good_in_either
from churnflow.model.deployable import Model
from churnflow.model.ensemble import Ensemble
from churnflow.model.gate import against_chance
from churnflow.model.profile import profile_columns
from churnflow.monitoring.performance import promise_of
from churnflow.options.search import RunOptions
from churnflow.policy.profit import choose_policy, measure_earnings, placeholder_warnings
from churnflow.report.content import Chart, Headline, Section, Table
from churnflow.report.sections import confusion_chart, curve_charts, paper_table
from churnflow.report.text import listed, p_is
from churnflow.stats.paired import Difference, paired_test
from churnflow.studies.result import StudyResult, conclude
from churnflow.training.selection import (
    BLEND,
    NEAR,
    Finalist,
    assemble,
    calibrated_finalists,
    simplest_of_the_best,
)
from churnflow.training.tune import (
    FLATTERING,
    failures,
    run_search,
    search_folds,
    search_history,
    search_section,
)


def train_model(
    split: HoldoutSplit, options: RunOptions, resources: Resources
) -> tuple[StudyResult, Model]:
    train, test = split.train, split.test
    folds = search_folds(train, options)
    with resources.runner(train, options.seed) as runner:
        search = run_search(runner, folds, options)
        resources.progress.begin("Blending and testing")
        finalists = calibrated_finalists(search)
        winner = simplest_of_the_best(finalists)
        ensemble, out_of_fold = assemble(winner, search, options.base_rate)
        baseline, _ = assemble(finalists[0], search, options.base_rate)

        tested, baseline_tested = (
            HoldoutEvaluation(
                test.y, each.scores(test.X), train.y.mean(), test.groups, options.base_rate
            )
            for each in (ensemble, baseline)
        )
        profiles = profile_columns(train, options.base_rate)
        policy = choose_policy(train, out_of_fold, options) if tested.scores.ndim == 1 else None
        doubts = _doubts(ensemble, split, tested, out_of_fold, options.seed)
        bias = _bias(tested, split)
        lasting = doubts if split.random else doubts + bias
        model = Model(
            train.schema,
            ensemble,
            split.fingerprints,
            profiles,
            policy,
            promise_of(tested),
            lasting,
        )
        drivers = drivers_table(model, train, options.base_rate, options.seed)

    gains = {
        key: paired_test(own, baseline_tested.influences[key])
        for key, own in tested.influences.items()
    }
    verdict, headlines = _verdict(winner.name, tested, gains), _headlines(tested)
    figures = tested.figures | _gain_figures(gains, baseline_tested)
    warnings = [*split.warnings, *failures(search), *bias]
    sections = [_test_section(split, winner.name, tested, baseline_tested)]
    if policy:
        earnings = measure_earnings(policy, split, tested.scores, options)
        if not _unreliable(tested):
            verdict.insert(1, earnings.sentence)
            headlines = [*earnings.headlines, *headlines]
        figures |= earnings.figures
        warnings += placeholder_warnings(policy) + policy.blank_warnings(
            train.extra_columns, test.extra_columns
        )
        sections.insert(0, earnings.section)
        picture: Chart = earnings.chart
    else:
        picture = confusion_chart(winner.name, test.y, tested.scores, train.schema.classes)

    comparison = Comparison(
        train, folds, [each.predictions for each in finalists], options.base_rate
    )
    sections += [
        _choice_section(comparison, finalists, winner, ensemble, options),
        search_section(search, options),
    ]
    title = "Whom to call" if policy else "What to offer next"
    result = conclude(title, verdict, sections, comparison, warnings, doubts)
    content = replace(
        result.content,
        subject=f"{result.content.subject} Tested on {len(test):,} more: {split.description}.",
        headlines=headlines,
        opening=Section("", tables=[drivers], charts=[picture]),
    )
    return replace(result, content=content, test=figures, winner=winner.name).measuring(
        search_history(search)
    ), model


def _doubts(
    ensemble: Ensemble,
    split: HoldoutSplit,
    tested: HoldoutEvaluation,
    out_of_fold: Floats,
    seed: int,
) -> list[str]:
    """Whether the model is too poor to use, or too good to believe."""
    if sentence := _unreliable(tested):
        return [sentence]
    if reason := too_good_in_either(tested.y, tested.scores, split.train.y, out_of_fold):
        return [doubt(reason, ensemble.scores, split.test.X, split.test.y, seed)]
    return []


def _bias(tested: HoldoutEvaluation, split: HoldoutSplit) -> list[str]:
    """The latest period is only tested on, so a churn rate that moved in it is not learned."""
    if not tested.miscalibration:
        return []
    remedy = f" If that rate has come to stay, train again with --base-rate {tested.y.mean():.3g}."
    return [tested.miscalibration + ("" if tested.base_rate or split.random else remedy)]


def _unreliable(tested: HoldoutEvaluation) -> str | None:
    if against_chance(tested.y, tested.scores, tested.groups).passed:
        return None
    return f"Do not rely on this model: with {_figure(tested)}, it is not clearly above guessing."


def _figure(tested: HoldoutEvaluation) -> str:
    metric = next(iter(tested.influences))
    low, high = tested.intervals[metric]
    return (
        f"{TITLES[metric]} {tested.metrics[metric]:.3f} (95% interval {low:.3f} to {high:.3f}) on"
        f" {len(tested.y):,} untouched rows"
    )


def _verdict(name: str, tested: HoldoutEvaluation, gains: dict[str, Difference]) -> list[str]:
    """What a manager wants first, and then what an analyst does."""
    if sentence := _unreliable(tested):
        return [sentence]
    figure, gain = _figure(tested), next(iter(gains.values()))
    if tested.scores.ndim == 1:
        times = tested.metrics["top_decile_lift"]
        opening = f"The model's riskiest tenth churn {times:.1f} times as often as the average."
    else:
        opening = f"The model names the next product of {tested.metrics['pcc']:.0%} of customers."
    size = f"({gain.difference:+.3f}, {p_is(gain.pvalue)})"
    if name == BASELINE:
        return [opening, f"Nothing beats logistic regression here, which has {figure}."]
    if gain.pvalue >= ALPHA:
        rival = "which cannot be told from"
    else:
        rival = f"significantly {'better' if gain.difference > 0 else 'worse'} than"
    subject = "A blend of models" if name == BLEND else f"The chosen model, {name},"
    return [opening, f"{subject} has {figure}, {rival} plain logistic regression {size}."]


def _headlines(tested: HoldoutEvaluation) -> list[Headline]:
    formats = {"top_decile_lift": "{:.1f}", "auc": "{:.3f}"}
    if tested.scores.ndim > 1:
        formats = {"pcc": "{:.1%}", "top3": "{:.1%}", "wpcc": "{:.1%}", "auc": "{:.3f}"}
    return [
        Headline(
            TITLES[name],
            shown.format(tested.metrics[name]),
            f"95% interval {shown} to {shown}".format(*tested.intervals[name]),
        )
        for name, shown in formats.items()
    ]


def _gain_figures(gains: dict[str, Difference], baseline: HoldoutEvaluation) -> dict[str, float]:
    figures: dict[str, float] = {}
    for name, gain in gains.items():
        figures |= {f"lr_{name}": baseline.metrics[name], f"{name}_p_against_lr": gain.pvalue}
    return figures


def _test_section(
    split: HoldoutSplit, name: str, tested: HoldoutEvaluation, baseline: HoldoutEvaluation
) -> Section:
    text = (
        f"These rows were set aside before anything else and scored once: {split.description}."
        " The model that is logged is exactly the one that was tested."
    )
    frame = tested.table({"Logistic regression": baseline.metrics})
    charts: list[Chart] = []
    if tested.scores.ndim == 1:
        predicted, rate, _, _ = tested.calibration.values()
        text += f" It predicts {predicted:.1%} churn, and {rate:.1%} churned."
        tests = {name: [(tested.y, tested.scores)], BASELINE: [(tested.y, baseline.scores)]}
        charts = [*curve_charts(tests, tested.base_rate), tested.calibration_chart()]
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
