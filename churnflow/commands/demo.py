"""`demo`: generated customers and a `run` on them, or a generated company's database."""

import shlex
from dataclasses import replace
from pathlib import Path

from churnflow.commands.result import CommandResult
from churnflow.commands.run import run_command
from churnflow.datasets import demo_customers
from churnflow.demo_company import DemoCompany
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.sql.write import write_database
from churnflow.io.write import atomic, write_table
from churnflow.options.search import DemoOptions
from churnflow.options.source import Database
from churnflow.progress import Progress


def demo_command(options: DemoOptions, progress: Progress) -> CommandResult:
    if options.company:
        return _company(options.company, options.seed)
    customers = demo_customers(seed=options.seed)
    if not options.data.exists():
        write_table([customers], options.data)
    elif list(read_file(options.data, options, []).cells) != list(customers):
        raise InputError(f"{options.data} holds other data. Name another file for the demo.")
    roles = {"target": options.target or "churn", "id": options.id or "customer_id"}
    published = run_command(options.model_copy(update=roles), progress, "demo")
    return replace(published, links={"Customers": str(options.data.absolute())} | published.links)


def _company(path: Path, seed: int) -> CommandResult:
    if path.exists():
        raise InputError(f"{path} exists. Name a new file for --company.")
    tables = DemoCompany(seed=seed).tables
    with atomic(path) as temporary:
        for name, table in tables.items():
            days = {column: table[column].dt.date for column in table.select_dtypes("datetime")}
            write_database([table.assign(**days)], Database(f"sqlite:///{temporary}", name))
    url = f"sqlite:///{path}"
    drafting = shlex.join(["churnflow", "snapshot", url, "--output", "recipe.yaml"])
    summary = f"Wrote a made-up company's tables to {path}: {', '.join(tables)}."
    return CommandResult({"output": url}, summary, links={"To draft a recipe": drafting})
