"""Options of `demo`."""

from pathlib import Path

from pydantic import Field

from churnflow.options.run import RunOptions


class DemoOptions(RunOptions):
    """Try `run` on generated customers, or the pipeline on a generated company's year."""

    everyday = ("customers", "year", "company", "export")

    data: Path = Path("demo_customers.csv")
    """Where to write the generated customers. If they are there already, they are used."""
    year: Path | None = None
    """Run a generated company's year by the pipeline, from its raw tables, in this new folder."""
    company: Path | None = None
    """Only write a generated company's tables to this new SQLite file, to try a recipe on."""
    export: Path | None = None
    """Only write a generated company's raw billing export, as CSV files, to this new folder."""
    customers: int | None = Field(default=None, ge=500, le=1_000_000)
    """How many customers to generate. By default 6,000, or 3,000 for --company and --export."""
