"""Options of the commands that write a report and log a run."""

from pathlib import Path

from churnflow.options.base import Heading, Names, Options
from churnflow.options.databases import OverwriteOptions


class ExperimentOptions(Options):
    heading = Heading.OUTPUT

    experiment: str | None = None
    """MLflow experiment to log to. By default MLFLOW_EXPERIMENT_NAME, else 'churnflow'."""


class TrackingOptions(OverwriteOptions, ExperimentOptions):
    heading = Heading.OUTPUT

    report: Path | None = None
    """Where to put the report. Default: churnflow-reports/, and as churnflow-COMMAND.html."""


class SegmentOptions(Options):
    heading = Heading.OUTPUT

    by: Names = ()
    """Columns whose segments get figures of their own: a,b. They need not be features."""
