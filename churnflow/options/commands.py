"""The commands. The command line, the functions and the MLproject file follow this list."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic.fields import FieldInfo

from churnflow.options import (
    campaigns,
    demo,
    monitor,
    pipeline,
    promote,
    retention,
    run,
    score,
    snapshot,
    studies,
    ui,
)
from churnflow.options.base import Heading, Options


class Purpose(StrEnum):
    """What a user is doing. `--help` and the reference group the commands by it."""

    START = "Look around"
    PREPARE = "Prepare the data"
    TRAIN = "Train a model"
    CALL = "Decide whom to call"
    FOLLOW_UP = "Follow up"
    AUTOMATE = "Do it all, every period"
    COMPARE = "Compare methods"


@dataclass(frozen=True)
class Command:
    purpose: Purpose
    options: type[Options]
    """Its docstring is the command's help."""
    module: str
    """The module of `churnflow.commands` that has NAME_command. It is imported on first use."""
    arguments: tuple[str, ...] = ("data",)
    """The options that are given by position."""

    @property
    def fields(self) -> dict[str, FieldInfo]:
        """The options in the order of the help: arguments, everyday options, then each group."""
        fields, headings = self.options.model_fields, list(Heading)
        grouped = sorted(fields, key=lambda name: headings.index(self.options.heading_of(name)))
        return {name: fields[name] for name in (*self.arguments, *self.options.everyday, *grouped)}


COMMANDS = {
    "demo": Command(Purpose.START, demo.DemoOptions, "demo"),
    "ui": Command(Purpose.START, ui.UiOptions, "ui", ()),
    "audit": Command(Purpose.PREPARE, studies.AuditOptions, "audit"),
    "snapshot": Command(Purpose.PREPARE, snapshot.TakeSnapshotOptions, "snapshot", ("log",)),
    "retention": Command(Purpose.START, retention.RetentionOptions, "retention", ("log",)),
    "run": Command(Purpose.TRAIN, run.RunOptions, "run"),
    "promote": Command(Purpose.TRAIN, promote.PromoteOptions, "promote", ("name",)),
    "rollback": Command(Purpose.TRAIN, promote.RollbackOptions, "promote", ("name",)),
    "score": Command(Purpose.CALL, score.ScoreOptions, "score"),
    "contacts": Command(Purpose.CALL, campaigns.ContactsOptions, "contacts", ()),
    "monitor": Command(
        Purpose.FOLLOW_UP, monitor.MonitorOptions, "monitor", ("scores", "outcomes")
    ),
    "campaign": Command(Purpose.FOLLOW_UP, campaigns.CampaignOptions, "campaign"),
    "recalibrate": Command(
        Purpose.FOLLOW_UP, monitor.RecalibrateOptions, "recalibrate", ("scores", "outcomes")
    ),
    "pipeline": Command(Purpose.AUTOMATE, pipeline.PipelineOptions, "pipeline", ("file",)),
    "backtest": Command(Purpose.AUTOMATE, pipeline.BacktestOptions, "backtest", ("file",)),
    "learners": Command(Purpose.COMPARE, studies.LearnersOptions, "comparisons"),
    "undersampling": Command(Purpose.COMPARE, studies.UndersamplingOptions, "comparisons"),
    "cube": Command(Purpose.COMPARE, studies.CubeOptions, "comparisons"),
    "multiclass": Command(Purpose.COMPARE, studies.MulticlassOptions, "comparisons"),
    "tune": Command(Purpose.COMPARE, run.TuneOptions, "comparisons"),
}

COMMON = {
    "config": "YAML file of options. Those given directly win over it.",
    "directory": "Work as if started in this folder.",
}
"""Every command takes these too. They say where its options come from, so no model has them."""
