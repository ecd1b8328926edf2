"""Progress on stderr: a bar in a terminal, and now and then a line elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich import progress
from rich.console import Console

from churnflow.progress import Progress

LOG_EVERY_SECONDS = 30

WARM_UP_SHARE, WARM_UP_SECONDS = 0.1, 60
"""The pace says little at first, since the first steps load kernels and fill the workers."""

stderr = Console(
    markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True, force_jupyter=False
)


class Bar(Progress):
    """Time left comes from the pace of the steps that were computed, not those from the cache."""

    def __init__(self, display: progress.Progress) -> None:
        self.display, self.task = display, display.add_task("", left="")
        self.begin("Starting")

    def begin(self, stage: str, steps: float | None = None) -> None:
        self.stage, self.steps, self.done, self.computed = stage, steps, 0.0, 0.0
        self.started = self.logged = monotonic()
        self.display.remove_task(self.task)
        # Without a total the bar pulses, until a computed step shows the pace.
        self.task = self.display.add_task(stage, total=None, left="")

    def advance(self, steps: float, *, reused: bool = False) -> None:
        self.done += steps
        self.computed += 0 if reused else steps
        if not (self.steps and self.computed):
            return
        left = f"{min(self.done / self.steps, 1):.0%}"
        seconds = self.seconds_left
        if seconds is not None:
            left += f", about {timedelta(seconds=round(seconds))} left"
        self.display.update(self.task, total=self.steps, completed=self.done, left=left)
        if not stderr.is_terminal and monotonic() - self.logged > LOG_EVERY_SECONDS:
            stderr.print(f"{self.stage}: {left}")
            self.logged = monotonic()

    @property
    def seconds_left(self) -> float | None:
        """The time that the stage still needs, or None until its pace is known."""
        steps, seconds = self.steps or 0, monotonic() - self.started
        if self.computed < WARM_UP_SHARE * steps and seconds < WARM_UP_SECONDS:
            return None
        return seconds / self.computed * max(steps - self.done, 0)

    def note(self, text: str) -> None:
        stderr.print(text)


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
