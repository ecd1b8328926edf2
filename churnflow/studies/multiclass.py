"""Which model predicts the next product best? All of Prinzie and Van den Poel's comparison.

Whatever is chosen (m, the MNL's blocks, the SVM's C and gamma) is chosen on the training rows.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from churnflow.arrays import Ints, State
from churnflow.errors import InputError
from churnflow.evaluation.candidates import Candidate, Predictions
from churnflow.evaluation.comparison import Comparison
from churnflow.families.base import m_grid
from churnflow.families.conditional_logit import conditional_logit
from churnflow.learners import MultinomialLogit, NaiveBayes, RandomForest, RandomMNL, RandomNB
from churnflow.learners.blocks import BlockLogit
from churnflow.learners.svm import RadialSVM
from churnflow.metrics.multiclass import proportional_chance
from churnflow.notices import Notice
from churnflow.options.studies import MulticlassOptions
from churnflow.schema.schema import Schema
from churnflow.studies import multiclass_report
from churnflow.studies.max_features_search import Ensembles, MaxFeaturesSearch, best_tenth
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, ranking_verdict

SNAPSHOT_BLOCKS = ("general_", "order_", "duration_")
"""The paper's three blocks of features, as `snapshot` names them."""


def study(plan: Plan, options: MulticlassOptions) -> StudyResult:
    """Compare the single models with the ensembles, each at the m that its fold chose."""
    dataset, progress = plan.dataset, plan.resources.progress
    singles, families = _single_models(dataset.schema, options), _ensembles(options)
    grid = m_grid(dataset.X.shape[1])
    points = len(grid) if options.grid == "full" else min(len(grid), options.trials + 1)
    fits = len(singles) + points * sum(len(family.variants) for family in families)
    progress.begin("Fitting", fits * len(plan.folds) + len(families))

    with plan.resources.runner(plan.task, dataset, plan.seed) as runner:
        predictions = runner.predict(singles, plan.folds)
        searches = [
            [MaxFeaturesSearch(family, runner, fold) for fold in plan.folds] for family in families
        ]
        for family, by_fold in zip(families, searches, strict=True):
            for search in by_fold:
                search.explore(grid, points - 1)
            predictions += [_joined([s.best(name) for s in by_fold]) for name in family.variants]
        first = [by_fold[0] for by_fold in searches]
        importances = [search.importances(list(search.family.variants)[-1]) for search in first]

    progress.begin("Testing the differences")
    comparison = Comparison(plan.task, dataset, plan.folds, predictions)
    ranking = multiclass_report.importance_table(importances, comparison)
    sections = [
        multiclass_report.test_section(comparison),
        multiclass_report.estimation_section(first, comparison),
        multiclass_report.importance_section(ranking),
    ]
    verdict = [*ranking_verdict(comparison), *multiclass_report.randomness_verdict(comparison)]
    if comparison.beats_guessing():
        verdict += multiclass_report.importance_verdict(ranking)
    svm = comparison.predictions["SVM"]
    notes = [Notice("svm", note) for fit in svm.results[:1] for note in fit.extras["notes"]]
    for each in importances:
        if each.failure:
            notes += [Notice("no_importances", f"{each.name} has no importances: {each.failure}")]
    title = "Which model predicts the next product?"
    result = conclude(plan.task, title, verdict, sections, comparison, notes)
    figures = {"proportional_chance": proportional_chance(dataset.y)}
    return replace(result, winner=comparison.ranked()[0], figures=figures)


def _ensembles(options: MulticlassOptions) -> list[Ensembles]:
    shared: dict[str, Any] = {"random_state": None, "oob_score": True}
    forest = partial(RandomForest, options.trees, class_weight="balanced", **shared)
    logits = partial(RandomMNL, options.members, **shared)
    bayes = partial(RandomNB, options.members, **shared)
    return [
        Ensembles("RF", forest, {"RF": None}, "mtry", balancing=1.0),
        Ensembles("RMNL", logits, {"RMNL_100": None, "RMNL_10": best_tenth}),
        Ensembles("RNB", bayes, {"RNB_100": None, "RNB_10": best_tenth}),
    ]


def _single_models(schema: Schema, options: MulticlassOptions) -> list[Candidate]:
    rows, grid = options.svm_rows, "full" if options.grid == "full" else "light"
    machine = RadialSVM(rows, options.seed, grid=grid)
    svm = Candidate("SVM", machine, {"max_rows": rows, "grid": grid}, extract=_svm_choice)
    candidates = [svm, _logit(_blocks(schema, options)), Candidate("NB", NaiveBayes())]
    if conditional := conditional_logit(schema, options):
        params = {"attributes": ",".join(options.attributes)}
        candidates.append(Candidate("Conditional logit", conditional, params, extract=_utilities))
    return candidates


def _logit(blocks: dict[str, list[str]]) -> Candidate:
    if not blocks:
        return Candidate("MNL", MultinomialLogit())
    return Candidate("MNL", BlockLogit(blocks), {"blocks": ",".join(blocks)}, extract=_block_choice)


def _blocks(schema: Schema, options: MulticlassOptions) -> dict[str, list[str]]:
    """Return the features of each block, or nothing if this table has no blocks."""
    prefixes = [prefix.rstrip("*") for prefix in options.blocks or SNAPSHOT_BLOCKS]
    blocks = {
        prefix.rstrip("_.*"): [name for name in schema.features if name.startswith(prefix)]
        for prefix in prefixes
    }
    empty = [name for name, columns in blocks.items() if not columns]
    if empty and options.blocks:
        raise InputError(f"--blocks: no feature's name starts with {empty[0]!r}.")
    return {} if empty else blocks


def _svm_choice(fitted: RadialSVM, X: Any, y: Ints) -> State:
    return {"C": fitted.C_, "gamma": fitted.gamma_, "notes": fitted.notes_}


def _block_choice(fitted: BlockLogit, X: Any, y: Ints) -> State:
    return {"combinations": fitted.combinations_, "chosen": fitted.chosen_}


def _utilities(fitted: Any, X: Any, y: Ints) -> State:
    return {"beta": dict(zip(fitted.attributes, fitted.beta_.tolist(), strict=True))}


def _joined(by_fold: list[Predictions]) -> Predictions:
    """Return each fold's own choice as one candidate, with the first fold's parameters."""
    failure = next((each.failure for each in by_fold if each.failure), None)
    results = [] if failure else [each.results[0] for each in by_fold]
    folds = [each.folds[0] for each in by_fold]
    return replace(by_fold[0], folds=folds, results=results, failure=failure)
