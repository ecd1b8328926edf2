"""Options of `demo`."""

from pathlib import Path

from pydantic import Field

from churnflow.options.run import RunOptions


class DemoOptions(RunOptions):
    """Try `run` on generated customers, or write a generated company's tables."""

    everyday = ("customers", "company", "export")

    data: Path = Path("demo_customers.csv")
    """Where to write the generated customers. If they are there already, they are used."""
    company: Path | None = None
    """Only write a generated company's tables to this new SQLite file, to try a recipe on."""
    export: Path | None = None
    """Only write a generated company's raw billing export, as CSV files, to this new folder."""
    customers: int | None = Field(None, ge=500, le=1_000_000)
    """How many customers to generate. By default 6,000, or 3,000 for a company."""
