"""What a pipeline has done, period by period. This is what makes it safe to run again.

    churnflow-pipeline/NAME/
        history.parquet, today.parquet      the latest snapshots
        2025-10-01/period.json              the period's `Record`
        2025-10-01/predictions.parquet      everybody's prediction, to follow the list up by

A record is saved after each step, all at once. The folder holds customers' rows, so only its
owner may read it, and it never goes to MLflow.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from churnflow.errors import InputError, StorageError
from churnflow.io.atomic import atomic
from churnflow.io.lake.opening import is_file_there
from churnflow.monitoring.advice import Advice
from churnflow.tracking.store import announced

FOLDER = "churnflow-pipeline"

Figures = dict[str, float | None]


class FollowUp(BaseModel):
    """What became of a period's list, once its outcomes were known."""

    made_in: date
    """The period in which it was followed up."""
    advice: Advice = Advice.KEEP
    conclusive: bool = False
    is_outdated: bool = False
    """Whether the churn rate had moved, but the champion has changed since."""
    expected: Figures = {}
    realised: Figures = {}
    campaign: Figures = {}
    """The offer's effect and profit, if the list had controls."""
    run_id: str | None = None
    """Of `monitor`'s run."""


class Change(BaseModel):
    """An attempt to replace the champion."""

    step: Literal["recalibrate", "run"]
    why: str
    list_of: date | None = None
    """The period whose list called for it."""
    against: int | None
    """The champion's version before it."""
    training_digest: str
    version: int | None = None
    """The challenger's."""
    outcome: str | None = None
    """None until the gate has spoken."""


class Pooled(BaseModel):
    """Some campaigns, measured together."""

    campaigns: int
    figures: Figures
    should_stop: bool
    on_placeholders: bool


class Campaigns(BaseModel):
    """What is known of the campaigns so far."""

    all_offers: Pooled | None = None
    this_offer: Pooled | None = None


class Listing(BaseModel):
    """A period's list, and what was known of the campaigns when it was written."""

    version: int
    output: str
    facts: dict[str, str]
    customers: int
    calls: int | None
    controls: int | None
    expected_profit: float | None
    why_not_called: dict[str, int]
    """How many are not called, though they might be worth it, by the reason."""
    guess: float | None
    """The acceptance in the file, by which one offer is told from another."""
    measured_acceptance: float | None
    """What took the guess's place."""
    campaigns: Campaigns
    digest: str
    training_digest: str


class Record(BaseModel):
    cutoff: date
    store: str
    """The MLflow registry, without any password."""
    change: Change | None = None
    listing: Listing | None = None
    follow_up: FollowUp | None = None
    report: str | None = None
    link: str | None = None
    """To the champion's trend in the MLflow UI."""
    is_finished: bool = False
    """Whether every step succeeded, and the report was written and logged."""


class Journal:
    def __init__(self, folder: Path, name: str) -> None:
        # A model's name may hold anything, so it is escaped. A dot is too, because of "..".
        self.folder = folder / FOLDER / quote(name, safe="").replace(".", "%2E")
        self.history = self.folder / "history.parquet"
        self.today = self.folder / "today.parquet"
        self.records: dict[date, Record] = {}
        """Oldest first. They are read by `opened`."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Wait for any other run of this pipeline to end. A killed one leaves no lock behind."""
        try:
            for folder in self.folder.parent, self.folder:
                folder.mkdir(mode=0o700, exist_ok=True)
            with announced("another run of this pipeline to finish"):
                held = FileLock(self.folder / "lock").acquire()
        except OSError as error:
            raise StorageError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        with held:
            records = map(_read, sorted(self.folder.glob("*/period.json")))
            self.records = {record.cutoff: record for record in records}
            yield

    def save(self, record: Record) -> None:
        self.records = dict(sorted((self.records | {record.cutoff: record}).items()))
        with atomic(self.file_of(record.cutoff, "period.json")) as draft:
            draft.write_text(record.model_dump_json(indent=2), encoding="utf-8")

    def refuse_others_list(self, cutoff: date, output: str) -> None:
        """Two pipelines in one folder would otherwise replace each other's list of a period."""
        for path in self.folder.parent.glob(f"*/{cutoff}/period.json"):
            listing = _read(path).listing
            is_taken = listing and listing.output == output and is_file_there(output)
            if is_taken and self.folder not in path.parents:
                raise InputError(
                    f"{output} is the list of another pipeline in this folder. Give this one an"
                    " `output` of its own under `score`."
                )

    def file_of(self, cutoff: date, name: str) -> Path:
        """Return the path of one of a period's files, in a folder that exists."""
        folder = self.folder / str(cutoff)
        folder.mkdir(exist_ok=True)
        return folder / name

    def predictions_of(self, cutoff: date) -> Path:
        return self.file_of(cutoff, "predictions.parquet")

    @property
    def follow_ups(self) -> dict[date, FollowUp]:
        """By the period of the list, oldest first."""
        return {day: each.follow_up for day, each in self.records.items() if each.follow_up}


def _read(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise StorageError(
            f"Cannot read {path}. Restore it, or delete it: the contact history still has that"
            " period's campaign."
        ) from error
