"""Progress on stderr: a bar in a terminal, and now and then a line elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich import progress
from rich.console import Console

from churnflow.progress import Progress

LOG_EVERY_SECONDS = 30

stderr = Console(
    markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True, force_jupyter=False
)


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

    def note(self, text: str) -> None:
        stderr.print(text)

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
