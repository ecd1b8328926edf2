"""Options that say how a transaction log, or a company's tables, become a customer table."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from churnflow.options.base import Heading, Names, Options
from churnflow.options.databases import DatabaseOptions, OutputOptions
from churnflow.options.duration import Duration, Horizon
from churnflow.options.files import Day, FileOptions
from churnflow.options.running import ClusterOptions
from churnflow.options.source import Database, S3Path, Source

Outcome = Literal["churn", "partial", "spend", "next", "contract", "event", "duration", "none"]


class LabelOptions(Options):
    """Each is a flag, and a key of a recipe's `label`."""

    heading = Heading.SNAPSHOT

    amount: str | None = None
    """Column with each line's amount, or its unit price if --quantity is given."""
    quantity: str | None = None
    """Column that multiplies --amount."""
    category: str | None = None
    """Product category column."""
    category_digits: int | None = Field(default=None, gt=0)
    """Keep only this many leading characters of --category, to group product codes."""
    share: float = Field(default=0.5, gt=0, le=1)
    """For --label partial, the share of a customer's usual spend below which they defect."""
    classes: int = Field(default=9, ge=2, le=100)
    """For --label next, how many of the most frequent next categories to keep."""
    active: int | None = Field(default=None, gt=0)
    """Keep only customers who bought in this many days before the cutoff. Default: --horizon."""
    due: int | None = Field(default=None, gt=0)
    """Keep only customers whose contract's term ends within this many days of the cutoff."""


class SnapshotOptions(LabelOptions, FileOptions):
    """These name the tables, the cutoffs, and what counts as the outcome."""

    heading = Heading.SNAPSHOT

    recipe: Path | dict[str, Any] | None = None
    """YAML file that describes several tables, in place of one log. Flags win over it."""
    id: str | None = None
    """Customer id column."""
    date: str | None = None
    """The log's purchase date column."""
    cutoffs: Names = ()
    """Days on which features end and outcomes start: 2024-01-01,2024-04-01. Default: latest."""
    horizon: Horizon = Duration(days=90)
    """Days from the cutoff in which the outcome is observed, or calendar months: '1 month'."""
    label: Outcome = "churn"
    """Outcome: no purchase, a fall in spend, spend, next category, an ending, or the days to it."""
    until: Day | None = None
    """See the tables as they stood before this day, as 2024-01-31."""


class SnapshotCommandOptions(OutputOptions, DatabaseOptions, SnapshotOptions):
    """What `snapshot` and `retention` have in common."""

    heading = Heading.SNAPSHOT
    everyday = ("output", "recipe", "id", "date", "amount", "cutoffs", "horizon", "label")

    log: Source | None = None
    """Transaction log: a file, or a URL with --table. A folder or a bare URL drafts a recipe."""
    answer: Names = ()
    """Answers to a draft's questions, as they spell them: end=ended_at."""

    @property
    def needs_output(self) -> bool:
        """A draft is printed if it has nowhere to go."""
        return not self.drafting

    @property
    def drafting(self) -> bool:
        """Whether a whole folder or database was given, with nothing to say how it is read."""
        if isinstance(self.log, Database):
            return not (self.recipe or self.date or self.table or self.query)
        if self.recipe or self.date:
            return False
        if isinstance(self.log, S3Path):
            return not Path(self.log.key).suffix
        return isinstance(self.log, Path) and self.log.is_dir()


class TakeSnapshotOptions(ClusterOptions, SnapshotCommandOptions):
    """Turn a transaction log, or a company's tables, into a customer table."""
