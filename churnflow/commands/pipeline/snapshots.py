"""A period's snapshots. They see the tables as these stood on its first day, however late the run.

So a repeat makes the same list, and a replay sees nothing of the future.
"""

from dataclasses import dataclass
from datetime import date
from math import ceil
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow.parquet

from churnflow.commands.pipeline.job import Job
from churnflow.commands.result import CommandResult
from churnflow.commands.snapshot import snapshot_command
from churnflow.evaluation.holdout import FEWEST_TO_GATE
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.options.snapshot import TakeSnapshotOptions
from churnflow.progress import Progress
from churnflow.schema.durations import in_stated_horizon
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.label import CUTOFF, DURATION, LABEL_DEFINITION, LABEL_END, LABEL_HORIZON
from churnflow.snapshots.labels.base import LABELS, SPEND
from churnflow.snapshots.snapshot import WINDOW_OPEN
from churnflow.target import Target, minority_rows

HOLDOUT_CHURNERS = 2 * FEWEST_TO_GATE
"""Twice what the gate needs, since those who got an offer are left out of the test."""


@dataclass(frozen=True, eq=False)
class SnapshotFile:
    path: Path
    columns: list[str]
    cutoffs: list[date]
    """Those at which there are customers, and whose outcomes are all in."""
    warnings: list[Notice]

    @classmethod
    def take(cls, job: Job, path: Path, progress: Progress, **options: Any) -> Self:
        result = _snapshot(job, progress, output=path, overwrite=True, **options)
        table = result.fields["cutoffs"].query("customers > 0")
        days = table[CUTOFF][~table[WINDOW_OPEN]] if WINDOW_OPEN in table else table[CUTOFF]
        cutoffs = list(map(date.fromisoformat, days))
        return cls(path, pyarrow.parquet.read_schema(path).names, cutoffs, list(result.warnings))

    @property
    def target(self) -> str:
        return next(name for name in LABELS if name in self.columns)

    @property
    def label_columns(self) -> list[str]:
        """All that it takes to tell each row's outcome, beside its cutoff."""
        of_durations = [DURATION, LABEL_HORIZON] if LABEL_HORIZON in self.columns else []
        return [self.target, LABEL_END, *of_durations]

    @property
    def label_definition(self) -> str:
        return str(self.read([LABEL_DEFINITION]).iloc[0, 0])

    def read(self, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.path, columns=columns)

    def rows_of(self, cutoff: date, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.path, columns=columns, filters=[(CUTOFF, "==", str(cutoff))])


def unlabelled(job: Job, cutoff: date, path: Path, progress: Progress) -> SnapshotFile:
    """Take the snapshot of the customers to score."""
    options: dict[str, Any] = {"cutoffs": str(cutoff), "label": "none", "until": cutoff}
    if job.recipe.label.kind == "next" and not job.recipe.label.active:
        # Such a model has learned from buyers alone, and knows nothing of those who left long ago.
        options["active"] = ceil(job.recipe.horizon.mean_days)
    return SnapshotFile.take(job, path, progress, **options)


def gone_since(job: Job, today: SnapshotFile, day: date, progress: Progress) -> set[str]:
    """Return the keys of those whose contract has ended between the cutoff and a later day.

    Nobody can be said to have left a shop on some day, so a log has none.
    """
    if day == today.cutoffs[0] or job.recipe.label.kind != "contract":
        return set()
    # Without `due`, since whoever has renewed is no longer due, and has not left.
    later = _snapshot(job, progress, cutoffs="latest", label="none", until=day, due=None)
    id = job.recipe.id
    return _keys(today.read([id]), id) - _keys(later.table[[id]], id)


def holdout_periods(job: Job, history: SnapshotFile) -> int:
    """Return how many periods to hold out, so that a small company's models can pass the gate."""
    rows, cutoffs = history.read([CUTOFF, *history.label_columns]), history.cutoffs
    labels = rows[history.target]
    is_amount = history.target == SPEND
    classes = Target(labels.to_numpy()).codes() if is_amount else pd.factorize(labels, sort=True)[0]
    classes = in_stated_horizon(RawTable.from_frame(rows), classes, FileOptions())
    classes, days = classes[classes >= 0], rows[CUTOFF][classes >= 0].astype(str)
    for count in range(1, len(cutoffs)):
        is_enough = minority_rows(classes[days >= str(cutoffs[-count])]) >= HOLDOUT_CHURNERS
        # Training loses the periods whose windows reach into the holdout, and must keep the most.
        left = [each for each in cutoffs if job.timetable.known_on(each) <= cutoffs[-count - 1]]
        if is_enough or len(left) <= count:
            return count
    return 1


def _snapshot(job: Job, progress: Progress, **options: Any) -> CommandResult:
    return snapshot_command(TakeSnapshotOptions(recipe=job.recipe_file, **options), progress)


def _keys(table: pd.DataFrame, id: str) -> set[str]:
    return set(id_keys(ids_of(RawTable.from_frame(table), id)))
