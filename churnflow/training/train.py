"""Search, choose, calibrate, test once on the holdout, and say what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.report import groups_section, joined, segment_effects
from churnflow.data.dataset import Dataset
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.dominance import dominance
from churnflow.inspection.importance import drivers_table
from churnflow.inspection.plausibility import leak_caveats
from churnflow.inspection.segments import Segments
from churnflow.inspection.similarity import grouped
from churnflow.model.deployable import Model
from churnflow.model.ensemble import shifted
from churnflow.model.profile import profile_columns
from churnflow.monitoring.performance import stored_metrics
from churnflow.options.run import RunOptions
from churnflow.report.content import Section
from churnflow.stats.paired import paired_test
from churnflow.stats.qini import changes
from churnflow.studies.result import StudyResult, conclude
from churnflow.tasks import Task
from churnflow.training.latest_rate import require_complete_outcomes, shift_notice, shift_to_holdout
from churnflow.training.refit import Recipe
from churnflow.training.report import (
    against_baseline,
    choice_section,
    headlines,
    holdout_section,
    no_better_than_guessing,
)
from churnflow.training.rivals import Rival, rivals_section
from churnflow.training.search_report import search_history, search_section
from churnflow.training.selection import (
    assemble,
    calibrated_finalists,
    simplest_of_the_best,
)
from churnflow.training.tune import SHORT_SWEEP, failures, run_search


@dataclass(frozen=True, eq=False)
class Trained:
    result: StudyResult
    model: Model
    recipe: Recipe
    tables: dict[str, pd.DataFrame]
    """`segments` and `against`, if they were asked for."""


def train_model(
    task: Task,
    split: HoldoutSplit,
    options: RunOptions,
    resources: Resources,
    rivals: Sequence[Rival] = (),
) -> Trained:
    train, test, base_rate = split.train, split.test, options.base_rate
    if task.risk_class is not None and not base_rate:
        require_complete_outcomes(split)
    with resources.runner(task, train, options.seed) as runner:
        search = run_search(task, runner, options, SHORT_SWEEP)
        resources.progress.begin("Blending and testing")
        finalists = calibrated_finalists(task, search)
        winner = finalists[-1] if task.always_blends else simplest_of_the_best(finalists)
        ensemble, out_of_fold = assemble(task, winner, search, base_rate)
        logistic, _ = assemble(task, finalists[0], search, base_rate)

        unshifted, logistic_rows = (
            ScoredRows(test.y, scores, train.y.mean(), test.groups, base_rate)
            for scores in (ensemble.scores(test.X), logistic.scores(test.X))
        )
        shift = shift_to_holdout(task, split, unshifted)
        since = float(test.times.max()) if shift and test.times is not None else None
        ensemble = replace(ensemble, shift=shift, calibrated_on=since)
        rows = replace(unshifted, scores=shifted(unshifted.scores, shift))
        tested, baseline = HoldoutEvaluation(task, rows), HoldoutEvaluation(task, logistic_rows)
        policy = task.fit_policy(train, out_of_fold, options)
        if shift:
            policy = policy.recalibrated()
        summary = task.summary(winner.name, tested, split, policy, options)
        unreliable = no_better_than_guessing(task, tested)
        doubts = unreliable or leak_caveats(
            ensemble, split, rows.scores, shifted(out_of_fold, shift), options.seed
        )
        caveats = [*doubts, *summary.caveats]
        model = Model(
            task,
            train.schema,
            ensemble,
            split.fingerprints,
            grouped(profile_columns(train, base_rate), train),
            summary.policy,
            stored_metrics(task.untreated, _of_the_untreated(task, test, tested)) | tested.figures,
            [caveat for caveat in caveats if caveat.lasting],
        )
        drivers = drivers_table(model, train, base_rate, options.seed)

    figures = tested.figures
    for key, own in tested.influences.items():
        figures[f"lr_{key}"] = baseline.metrics[key]
        figures[f"{key}_p_against_lr"] = paired_test(own, baseline.influences[key]).pvalue
    findings = [*summary.sentences, against_baseline(winner.name, tested, baseline)]
    verdict = [*(unreliable or findings), *summary.facts]
    comparison = search.compare([each.predictions for each in finalists])
    if task.risk_class is not None and not unreliable:
        carried, within = dominance(train, test, tested)
        verdict, figures = [*verdict, *carried], figures | within
    tables, asked = {}, []
    if test.segments:
        tables["segments"], section = _by_segment(model, split, tested)
        asked.append(section)
    if rivals:
        tables["against"] = pd.DataFrame(rival.figures(tested) for rival in rivals)
        asked.append(rivals_section(tables["against"], rivals))
    verdict = [*verdict, *(section.text for section in asked)]
    sections = [
        *summary.sections,
        holdout_section(
            task,
            split,
            winner.name,
            tested,
            baseline,
            summary,
            refit=options.refit,
            shifted=bool(shift),
        ),
        *asked,
        choice_section(comparison, finalists, winner, ensemble, search.objective.title),
        search_section(search),
    ]
    warnings = [*split.warnings, *failures(search), *summary.warnings]
    warnings += [warning for rival in rivals for warning in rival.warnings]
    if shift:
        # The rate that was predicted before the holdout's was known is the one worth reporting.
        figures |= task.calibration(unshifted) | {"shift": shift}
        warnings.append(shift_notice(split, unshifted))
    result = conclude(task, summary.title, verdict, sections, comparison, warnings, caveats)
    content = replace(
        result.content,
        subject=f"{result.content.subject} Tested on {len(test):,} more: {split.description}.",
        headlines=[*(() if unreliable else summary.headlines), *headlines(task, tested)],
        opening=Section("", tables=[drivers], charts=[summary.picture]),
    )
    result = replace(
        result,
        content=content,
        test=figures | dict(summary.figures),
        winner=winner.name,
        usable=not unreliable,
    )
    members = {member.name for member in ensemble.members}
    recipe = Recipe([trial.candidate for trial in winner.trials if trial.name in members], test)
    return Trained(result.measuring(search_history(search)), model, recipe, tables)


def _of_the_untreated(task: Task, test: Dataset, tested: HoldoutEvaluation) -> HoldoutEvaluation:
    if test.untreated.all():
        return tested
    rows = tested.rows.take(test.untreated)
    scores = task.untreated_scores(rows.scores)
    return HoldoutEvaluation(task.untreated, replace(rows, scores=scores, depth=scores.mean()))


def _by_segment(
    model: Model, split: HoldoutSplit, tested: HoldoutEvaluation
) -> tuple[pd.DataFrame, Section]:
    test, scores = split.test, tested.rows.scores
    if test.schema.randomised:
        rows = CampaignRows.of_cells(test.y, model.sign, test.groups)
        tables = segment_effects(rows, test.segments, model.sign * changes(scores))
        return joined(tables), groups_section(tables)
    called = model.policy.called(test, scores, split.customers)
    segments = Segments(model.task.untreated, tested.rows, test.segments, called)
    return segments.table, segments.section
