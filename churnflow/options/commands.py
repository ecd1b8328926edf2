"""The commands. The command line, the functions and the MLproject file follow this list."""

from dataclasses import dataclass
from pathlib import Path

from pydantic.fields import FieldInfo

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
from churnflow.options.source import Source
from churnflow.options.studies import (
    AuditOptions,
    CubeOptions,
    LearnersOptions,
    MulticlassOptions,
    UndersamplingOptions,
)


class SnapshotCommandOptions(SnapshotOptions):
    log: Source
    """Transaction log: CSV, gzip, xlsx or Parquet."""
    output: Path | None = None
    """The customer table to write: .csv, .xlsx or .parquet."""


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    options: type[Options]
    module: str
    """The module of `churnflow.commands` that has NAME_command. It is imported on first use."""
    arguments: tuple[str, ...] = ("data",)
    """The options that are given by position."""

    @property
    def fields(self) -> dict[str, FieldInfo]:
        """The arguments first."""
        fields = self.options.model_fields
        return {name: fields[name] for name in (*self.arguments, *fields)}


_COMMANDS = (
    Command("run", "Search, test on a holdout, report and log a model.", RunOptions, "run"),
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
        SnapshotCommandOptions,
        "snapshot",
        ("log",),
    ),
    Command("ui", "Start the MLflow UI, and link to the newest leaderboard.", UiOptions, "ui", ()),
)

COMMANDS = {command.name: command for command in _COMMANDS}

COMMON = {
    "config": "YAML file of options. Those given directly win over it.",
    "directory": "Work as if started in this folder.",
}
