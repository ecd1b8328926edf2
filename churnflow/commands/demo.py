"""`demo`: generated customers and a `run` on them, or a generated company's tables or year."""

import shlex
from dataclasses import replace
from pathlib import Path

from churnflow.commands.demo_year import demo_year
from churnflow.commands.result import CommandResult
from churnflow.commands.run import run_command
from churnflow.datasets import demo_customers
from churnflow.datasets.company import DemoCompany
from churnflow.datasets.export import DemoExport
from churnflow.errors import InputError
from churnflow.io.atomic import atomic, check_writable
from churnflow.io.read import read_file
from churnflow.io.sql.write import write_database
from churnflow.io.write import write_table
from churnflow.options.demo import DemoOptions
from churnflow.options.files import FileOptions
from churnflow.options.source import Database, Source
from churnflow.progress import Progress
from churnflow.schema.columns import numbers_of
from churnflow.schema.treatment import CALL, marked


def demo_command(options: DemoOptions, progress: Progress) -> CommandResult:
    if options.year:
        return demo_year(options.year, options, progress)
    if options.company:
        return _company(options.company, options)
    if options.export:
        return _export(options.export, options)
    customers = demo_customers(options.customers or 6000, options.seed)
    if _is_free(options.data, options):
        write_table([customers], options.data)
    elif list(read_file(options.data, options, []).cells) != list(customers):
        raise InputError(f"{options.data} holds other data. Name another file, or set --overwrite.")
    roles = {"target": options.target or "churn", "id": options.id or "customer_id"}
    published = run_command(options.model_copy(update=roles), progress, "demo")
    return replace(published, links={"Customers": str(options.data.absolute())} | published.links)


def _is_free(path: Path, options: DemoOptions) -> bool:
    return options.overwrite or not path.exists() or not path.stat().st_size


def _called(source: Source) -> list[int]:
    """Return the ids of the company's customers whom a list says to call."""
    listed = read_file(source, FileOptions(), [CALL])
    ids = numbers_of(listed, "customer_id", FileOptions())
    return [int(id) for id in ids[marked(listed, CALL)]]


def _company(path: Path, options: DemoOptions) -> CommandResult:
    if not _is_free(path, options):
        raise InputError(f"{path} exists. Name a new file for --company, or set --overwrite.")
    check_writable(path)
    offered = [id for source in options.lists for id in _called(source)]
    # A January campaign's outcomes are known in March, after the horizon and the grace.
    until = "2026-03" if options.lists else "2025-12"
    tables = DemoCompany(options.customers or 3000, options.seed, until, offered).tables
    with atomic(path) as temporary:
        for name, table in tables.items():
            days = {column: table[column].dt.date for column in table.select_dtypes("datetime")}
            write_database([table.assign(**days)], Database(f"sqlite:///{temporary}", name))
    url = f"sqlite:///{path}"
    drafting = shlex.join(["churnflow", "snapshot", url, "--output", "recipe.yaml"])
    summary = f"Wrote a made-up company's tables to {path}: {', '.join(tables)}."
    if options.lists:
        summary += f" It made {len(offered):,} offers on 1 January 2026, and went on to March."
    return CommandResult({"output": url}, summary, links={"To draft a recipe": drafting})


def _export(folder: Path, options: DemoOptions) -> CommandResult:
    if folder.is_file() or (not options.overwrite and any(folder.glob("*"))):
        raise InputError(f"{folder} is in use. Name a new folder for --export, or set --overwrite.")
    if not folder.exists():
        check_writable(folder)
        folder.mkdir()
    tables = DemoExport(options.customers or 3000, options.seed).tables
    for name, table in tables.items():
        write_table([table], folder / f"{name}.csv")
    drafting = shlex.join(["churnflow", "snapshot", str(folder), "--output", "recipe.yaml"])
    summary = f"Wrote a made-up company's raw export to {folder}: {', '.join(tables)}."
    return CommandResult({"output": str(folder)}, summary, links={"To draft a recipe": drafting})
