"""Options of `monitor` and `recalibrate`, which join a past list to its outcomes."""

from churnflow.options.base import Heading
from churnflow.options.campaigns import HistoryOptions
from churnflow.options.databases import DatabaseOptions
from churnflow.options.files import FileOptions
from churnflow.options.promote import ForceOptions, ModelName
from churnflow.options.reports import ExperimentOptions, SegmentOptions, TrackingOptions
from churnflow.options.source import Source


class OutcomeOptions(HistoryOptions, DatabaseOptions, FileOptions):
    """These name a past list, and the table of what its customers did."""

    heading = Heading.LIST

    scores: Source
    """A list that `score` wrote."""
    outcomes: Source
    """What those customers did."""
    scores_table: str | None = None
    """The list's table, if SCORES is a database's URL."""
    model: str | None = None
    """URI of the model that wrote the list, if the list does not say or it has moved."""
    id: str | None = None
    """Id column of both files, if it is not the one that the model was trained with."""
    target: str | None = None
    """Outcome column, if it is not the one that the model was trained with."""
    offered: str | None = None
    """Yes/no column of either file that marks customers who got an offer. They are left out."""


class MonitorOptions(TrackingOptions, SegmentOptions, OutcomeOptions):
    """Compare a past list with its outcomes, and say whether to keep the model."""

    everyday = ("by", "exit_code")

    exit_code: bool = False
    """Exit with status 4 to retrain, 5 to recalibrate, and 6 if the list cannot tell."""


class RecalibrateOptions(ForceOptions, ExperimentOptions, OutcomeOptions):
    """Shift the champion's probabilities to a past list's churn rate, and apply the gate."""

    everyday = ("name",)

    name: ModelName | None = None
    """Registered model. By default the one whose version wrote the list."""
