"""Options of `pipeline` and `backtest`. What the job does is in its file."""

from pathlib import Path

from pydantic import Field

from churnflow.options.files import Day
from churnflow.options.reports import TrackingOptions
from churnflow.options.running import WorkerOptions


class JobOptions(TrackingOptions):
    file: Path
    """YAML file with the model's `name`, the `recipe`, and options under `run` and `score`."""


class PipelineOptions(JobOptions):
    """Do what is due on a day: follow up, retrain if need be, and write the period's list."""

    everyday = ("as_of",)

    as_of: Day | None = None
    """Act as on this day, as 2024-01-31. Default: today."""


class BacktestOptions(WorkerOptions, JobOptions):
    """Replay the pipeline over past periods, to see what its lists would have earned."""

    everyday = ("periods",)

    periods: int = Field(default=12, ge=1)
    """How many periods to replay: the latest whose outcomes are known."""
