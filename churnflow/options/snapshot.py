"""How a transaction log becomes a customer table."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from churnflow.options.base import Names
from churnflow.options.files import FileOptions
from churnflow.options.source import Source


class SnapshotOptions(FileOptions):
    """The log's columns, the cutoffs, and what counts as the outcome."""

    id: str
    """Customer id column."""
    date: str
    """Purchase date column."""
    amount: str
    """Column with each line's amount, or its unit price if --quantity is given."""
    quantity: str | None = None
    """Column that multiplies --amount."""
    category: str | None = None
    """Product category column."""
    category_digits: int | None = Field(None, gt=0)
    """Keep only this many leading characters of --category, to group product codes."""
    cutoffs: Names = ()
    """Days on which features end and outcomes start: 2024-01-01,2024-04-01. Default: the latest."""
    horizon: int = Field(90, gt=0, le=36_500)
    """Days from the cutoff in which the outcome is observed."""
    label: Literal["churn", "partial", "next", "none"] = "churn"
    """Outcome: no purchase, spend below --share of the usual, next category, or none to score."""
    share: float = Field(0.5, gt=0, le=1)
    """For --label partial, the share of a customer's usual spend below which they defect."""
    classes: int = Field(9, ge=2, le=100)
    """For --label next, how many of the most frequent next categories to keep."""
    active: int | None = Field(None, gt=0)
    """Keep only customers who bought in this many days before the cutoff."""


class SnapshotCommandOptions(SnapshotOptions):
    """Turn a transaction log into a customer table."""

    log: Source
    """Transaction log: CSV, gzip, xlsx or Parquet."""
    output: Path | None = None
    """The customer table to write: .csv, .xlsx or .parquet."""
