"""Options of `retention`."""

from churnflow.options.base import Names
from churnflow.options.reports import TrackingOptions
from churnflow.options.snapshot import SnapshotCommandOptions
from churnflow.options.source import Destination, Source


class RetentionOptions(TrackingOptions, SnapshotCommandOptions):
    """Report customers won and lost, revenue retention, cohorts and survival. It needs no model."""

    everyday = ("recipe", "id", "date", "amount", "horizon", "revenue", "by", "report")

    log: Source | None = None
    """Transaction log: a file, or a URL with --table. A folder or a bare URL is read as drafted."""
    cutoffs: Names = ()
    """Days on which periods start: 2024-01-01,2024-04-01. Default: the recipe's, or regular."""
    revenue: str | None = None
    """Column with each contract's recurring revenue, all in one unit such as a month's."""
    by: Names = ()
    """Columns whose segments get figures of their own: plan,customers.region."""
    output: Destination | None = None
    """Where to write the table of periods: a .csv, .xlsx or .parquet file, or a SQLAlchemy URL."""

    @property
    def needs_output(self) -> bool:
        return False
