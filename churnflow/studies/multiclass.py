"""Which model predicts the next product best? All of Prinzie and Van den Poel's comparison.

Whatever is chosen (m, the MNL's blocks, the SVM's C and gamma) is chosen on the training rows.
"""

from dataclasses import replace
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
from churnflow.options.studies import MulticlassOptions
from churnflow.schema.schema import Schema
from churnflow.studies import multiclass_report
from churnflow.studies.max_features_search import Ensembles, MaxFeaturesSearch, best_tenth
from churnflow.studies.plan import Plan
from churnflow.studies.result import StudyResult, conclude, ranking_verdict

SNAPSHOT_BLOCKS = ("general_", "order_", "duration_")


def study(plan: Plan, options: MulticlassOptions) -> StudyResult:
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
                if points == len(grid):
                    search.walk(grid)
                else:
                    search.explore(grid, options.trials)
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
    notes = svm.results[0].extras["notes"] if svm.results else []
    notes += [
        f"{each.name} has no importances: {each.failure}" for each in importances if each.failure
    ]
    result = conclude(
        plan.task, "Which model predicts the next product?", verdict, sections, comparison, notes
    )
    result = replace(result, winner=comparison.ranked()[0])
    return result.measuring({"proportional_chance": proportional_chance(dataset.y)})


def _ensembles(options: MulticlassOptions) -> list[Ensembles]:
    shared: dict[str, Any] = {"random_state": None, "oob_score": True}
    return [
        Ensembles(
            "RF",
            lambda m: RandomForest(options.trees, m, "balanced", **shared),
            {"RF": None},
            "mtry",
            balancing=1.0,
        ),
        Ensembles(
            "RMNL",
            lambda m: RandomMNL(options.members, m, **shared),
            {"RMNL_100": None, "RMNL_10": best_tenth},
        ),
        Ensembles(
            "RNB",
            lambda m: RandomNB(options.members, m, **shared),
            {"RNB_100": None, "RNB_10": best_tenth},
        ),
    ]


def _single_models(schema: Schema, options: MulticlassOptions) -> list[Candidate]:
    svm = RadialSVM(
        options.svm_rows, options.seed, grid="full" if options.grid == "full" else "light"
    )
    blocks = _blocks(schema, options)
    candidates = [
        Candidate("SVM", svm, {"max_rows": svm.max_rows, "grid": svm.grid}, extract=_svm_choice),
        Candidate("MNL", BlockLogit(blocks), {"blocks": ",".join(blocks)}, extract=_block_choice)
        if blocks
        else Candidate("MNL", MultinomialLogit()),
        Candidate("NB", NaiveBayes()),
    ]
    if conditional := conditional_logit(schema, options):
        params = {"attributes": ",".join(options.attributes)}
        candidates.append(Candidate("Conditional logit", conditional, params, extract=_utilities))
    return candidates


def _blocks(schema: Schema, options: MulticlassOptions) -> dict[str, list[str]]:
    blocks = {
        prefix.rstrip("_.*"): [
            name for name in schema.features if name.startswith(prefix.rstrip("*"))
        ]
        for prefix in options.blocks or SNAPSHOT_BLOCKS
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
    """Each fold's own choice as one candidate. Its parameters are the first fold's."""
    failure = next((each.failure for each in by_fold if each.failure), None)
    results = [] if failure else [each.results[0] for each in by_fold]
    folds = [each.folds[0] for each in by_fold]
    return replace(by_fold[0], folds=folds, results=results, failure=failure)
