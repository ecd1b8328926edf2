"""The commands. The command line and the MLproject file are both made from this list."""

from dataclasses import dataclass
from pathlib import Path

from churnflow.options.base import Options
from churnflow.options.registry import (
    MonitorOptions,
    PromoteOptions,
    RollbackOptions,
    ScoreOptions,
    UiOptions,
)
from churnflow.options.search import DemoOptions, RunOptions, TuneOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.studies import (
    AuditOptions,
    CubeOptions,
    LearnersOptions,
    MulticlassOptions,
    UndersamplingOptions,
)


class SnapshotJobOptions(SnapshotOptions):
    log: Path
    """Transaction log: CSV, gzip, xlsx or Parquet."""
    output: Path
    """The customer table to write: .csv, .xlsx or .parquet."""


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    options: type[Options]
    module: str
    """The module of `churnflow.commands` that has NAME_job. It is imported only when it runs."""
    arguments: tuple[str, ...] = ("data",)
    """The options that are given by position."""


COMMANDS = (
    Command("run", "Search, test on untouched rows, report and log a model.", RunOptions, "run"),
    Command("demo", "The same as run, on generated customers.", DemoOptions, "run"),
    Command("audit", "Show how each column is read, and what looks wrong.", AuditOptions, "audit"),
    Command(
        "undersampling",
        "Does under-sampling help, and at which rate?",
        UndersamplingOptions,
        "comparisons",
    ),
    Command("cube", "Does CUBE beat random under-sampling?", CubeOptions, "comparisons"),
    Command("learners", "Which learner is really best?", LearnersOptions, "comparisons"),
    Command(
        "multiclass",
        "Which model predicts the next product best?",
        MulticlassOptions,
        "comparisons",
    ),
    Command("tune", "Run the Optuna search alone.", TuneOptions, "comparisons"),
    Command("promote", "Put a version to the gate.", PromoteOptions, "promote", ("name",)),
    Command("rollback", "Restore the previous champion.", RollbackOptions, "promote", ("name",)),
    Command("score", "Write the ranked call list.", ScoreOptions, "score"),
    Command(
        "monitor",
        "Hold a past list against its outcomes.",
        MonitorOptions,
        "monitor",
        ("scores", "outcomes"),
    ),
    Command(
        "snapshot",
        "Turn a transaction log into a customer table.",
        SnapshotJobOptions,
        "snapshot",
        ("log",),
    ),
    Command("ui", "Start the MLflow UI, and link to the newest leaderboard.", UiOptions, "ui", ()),
)
