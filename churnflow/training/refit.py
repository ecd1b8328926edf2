"""The chosen recipe, fitted again with the holdout's rows."""

from dataclasses import replace

from churnflow.data.dataset import Dataset
from churnflow.data.fingerprints import Fingerprints
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.inspection.similarity import grouped
from churnflow.model.deployable import Model
from churnflow.model.profile import profile_columns
from churnflow.options.search import RunOptions
from churnflow.tasks.calibration import MISCALIBRATED
from churnflow.training.selection import blended
from churnflow.training.tune import FOLDS


def refitted(
    tested: Model,
    candidates: list[Candidate],
    rows: Dataset,
    options: RunOptions,
    resources: Resources,
) -> Model:
    """Its members, blend and cut are new. Its test figures stay those of the tested model."""
    task, base_rate = tested.task, options.base_rate
    folds = cross_validation(rows, 1, FOLDS, options.seed)
    resources.progress.begin("Refitting", len(candidates) * FOLDS)
    with resources.runner(task, rows, options.seed) as runner:
        scores = [each.by_row()[0] for each in runner.fitted(candidates, folds, extras=False)]
        ensemble, out_of_fold = blended(task, candidates, scores, runner, list(folds), base_rate)
    return replace(
        tested,
        ensemble=ensemble,
        fingerprints=Fingerprints.of(rows),
        profiles=grouped(profile_columns(rows, base_rate), rows),
        policy=task.fit_policy(rows, out_of_fold, options),
        doubts=[doubt for doubt in tested.doubts if not doubt.startswith(MISCALIBRATED)],
    )
