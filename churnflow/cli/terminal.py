"""Answers go to stdout, and all else to stderr. A user's text is never taken for markup."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from churnflow.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from churnflow.commands.result import CommandResult


LOG_EVERY_SECONDS = 30
"""How often progress is told where stderr is not a terminal."""

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


class Bar(Progress):
    """Time left comes from the pace of the steps that were computed, not those from the cache."""

    started: float
    logged: float

    def __init__(self, display: progress.Progress) -> None:
        self.display, self.task = display, display.add_task("Starting", total=None, left="")
        self._restart("Starting", None)

    def begin(self, stage: str, steps: int | None = None) -> None:
        self._restart(stage, steps)
        self.display.remove_task(self.task)
        self.task = self.display.add_task(stage, total=steps, left="")
        if steps and not stderr.is_terminal:
            stderr.print(f"{stage}: {steps} fits")

    def advance(self, steps: int, *, reused: bool = False) -> None:
        self.done += steps
        self.computed += 0 if reused else steps
        if not (self.steps and self.computed):
            return
        seconds = (monotonic() - self.started) / self.computed * max(self.steps - self.done, 0)
        left = f"{self.done}/{self.steps}, {timedelta(seconds=round(seconds))} left"
        self.display.update(self.task, completed=self.done, left=left)
        if not stderr.is_terminal and monotonic() - self.logged > LOG_EVERY_SECONDS:
            stderr.print(f"{self.stage}: {left}")
            self.logged = monotonic()

    def _restart(self, stage: str, steps: int | None) -> None:
        self.stage, self.steps, self.done, self.computed = stage, steps, 0, 0
        self.started = self.logged = monotonic()


@contextmanager
def progress_bar() -> Iterator[Progress]:
    display = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[left]}"),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        disable=not stderr.is_terminal,
    )
    with display:
        yield Bar(display)


def show_answer(answer: "CommandResult", *, as_json: bool) -> None:
    for warning in answer.warnings:
        stderr.print(Text.assemble(("Warning: ", "yellow"), _printable(warning)))
    if as_json:
        print(json.dumps(_jsonable(answer.fields | {"warnings": answer.warnings})), flush=True)
        return
    if answer.table is not None:
        stdout.print(_table(answer.table))
    for number, line in enumerate(answer.summary.splitlines()):
        style = None if number else "bold"
        stdout.print(_printable(line), style=style, soft_wrap=not stdout.is_terminal)
    for label, pointer in answer.links.items():
        stdout.print(f"{label}: {pointer}", soft_wrap=True)


def show_error(message: str) -> None:
    stderr.print(Text.assemble(("Error: ", "bold red"), _printable(message)))


def _table(frame: "pd.DataFrame") -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name, column in frame.items():
        table.add_column(
            name, justify="right" if column.dtype.kind in "fi" else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    return table


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4f}"
    return _printable("" if value is None else str(value))


def _printable(text: str) -> str:
    """Without control characters, by which a file's text could drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def _jsonable(value: Any) -> Any:
    """JSON has no NaN, and knows nothing of NumPy."""
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
