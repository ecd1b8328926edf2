"""Search, choose, calibrate, test once on the holdout, and say what to do."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.runner import Resources
from churnflow.evaluation.workers import local_workers
from churnflow.model.deployable import Model
from churnflow.options.run import RunOptions
from churnflow.studies.result import StudyResult
from churnflow.tasks import Task
from churnflow.training.halving import search_in_rounds
from churnflow.training.report import run_result
from churnflow.training.rivals import Rival, rivals_section
from churnflow.training.selection import choose
from churnflow.training.testing import judge_on_holdout


@dataclass(frozen=True, eq=False)
class Trained:
    result: StudyResult
    model: Model
    members: list[Candidate]
    """The model's members before they were fitted, from which it can be made again."""
    tables: dict[str, pd.DataFrame]
    """`groups`, and `segments` and `against` if they were asked for."""


def train_model(
    task: Task,
    split: HoldoutSplit,
    options: RunOptions,
    resources: Resources,
    rivals: Sequence[Rival] = (),
) -> Trained:
    task.check_holdout(split, options.base_rate)
    search, rounds = search_in_rounds(task, split.train, options, resources)
    resources.progress.begin("Blending and testing")
    with local_workers(resources.threads):
        choice = choose(task, search, rounds)
        tested = judge_on_holdout(task, choice, split, options)

    tables = {"groups": pd.DataFrame(group.record for group in tested.who.groups)}
    asked = []
    if split.test.segments:
        tables["segments"], section = task.segments(tested.model, split, tested.evaluation)
        asked.append(section)
    if rivals:
        tables["against"] = pd.DataFrame(rival.figures(tested.evaluation) for rival in rivals)
        asked.append(rivals_section(tables["against"], rivals))
    warnings = [warning for rival in rivals for warning in rival.warnings]
    result = run_result(tested, asked, warnings, refit=options.refit)
    names = {member.name for member in tested.model.ensemble.members}
    members = [trial.candidate for trial in choice.winner.trials if trial.name in names]
    return Trained(result, tested.model, members, tables)
