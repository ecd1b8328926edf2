"""`demo --year`: a generated company exports its tables each month, for the pipeline."""

import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd

from churnflow.commands.pipeline import pipeline_command
from churnflow.commands.result import CommandResult
from churnflow.datasets.company import ChangingCompany, DemoCompany
from churnflow.errors import InputError
from churnflow.io.atomic import check_writable
from churnflow.io.write import write_table
from churnflow.lists.columns import CALL
from churnflow.options.demo import DemoOptions
from churnflow.options.pipeline import PipelineOptions
from churnflow.progress import Progress

RECIPE = """\
source: tables
id: customer_id
horizon: 1 month
cutoffs: {from: 2024-01-01, every: month}
label: {table: subscriptions, kind: contract, grace: 30}
tables:
  customers: {drop: [status]}
  subscriptions: {key: subscription_id, date: starts, term_end: ends, cancelled: cancelled_on}
  tickets: {date: day}
  visits: {date: day}
  payments: {date: day, parent: subscriptions}
  plans: {key: plan_id, describes: [subscriptions]}
"""

PIPELINE = """\
name: crm
recipe: recipe.yaml
run: {value: 400, offer_cost: 15, contact_cost: 2, acceptance: 0.3, trials: 0}
score: {budget: 5000, control: 0.3, reasons: 3, output: "lists/{as_of}.csv"}
"""

MONTHS = pd.date_range("2025-01-01", periods=12, freq="MS").date

STORY = (
    "This company is made up. Twice as many of its customers left in April and May, and from"
    " August other customers left than before."
)


def demo_year(folder: Path, options: DemoOptions, progress: Progress) -> CommandResult:
    # Even --overwrite would not do: the folder's journal would say that the year is over.
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} is in use. Name a new folder for --year.")
    if not folder.exists():
        check_writable(folder)
    (folder / "tables").mkdir(parents=True)
    (folder / "recipe.yaml").write_text(RECIPE, encoding="utf-8")
    file = folder / "pipeline.yaml"
    file.write_text(PIPELINE, encoding="utf-8")

    company = ChangingCompany(options.customers or 6000, options.seed, until="2024-12")
    given = options.model_dump(include={"experiment", "report"}, exclude_none=True)
    months = []
    for day in MONTHS:
        export_tables(company, folder / "tables")
        result = pipeline_command(PipelineOptions(file=file, as_of=day, **given), progress)
        month = {key: result.fields[key] for key in ("as_of", "advice", "champion", "calls")}
        months.append(month | {"steps": ", ".join(result.fields["steps"])})
        progress.note(f"{day}: {months[-1]['steps']}")
        company.live(called_in(result.fields["output"]))

    table = pd.DataFrame(months, dtype=object)
    replaying = shlex.join(["churnflow", "backtest", str(file)])
    return replace(
        result,
        fields=result.fields | {"periods": table},
        summary=f"{result.summary}\n{STORY}",
        table=table,
        shown=list(table),
        links=result.links | {"To replay it": replaying},
    )


def export_tables(company: DemoCompany, folder: Path) -> None:
    for name, table in company.tables.items():
        write_table([table], folder / f"{name}.parquet")


def called_in(listed: str | None) -> list[int]:
    """Return the ids that a list says to call. A month without a list has none."""
    if listed is None:
        return []
    rows = pd.read_csv(listed)
    return list(rows["customer_id"][rows[CALL]])
