"""Options that say how a command runs: its seed and its workers."""

from pydantic import Field

from churnflow.options.base import Heading, Options


class SeedOptions(Options):
    heading = Heading.RUNNING

    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seed of all that is drawn at random: splits, learners, control groups."""


class ClusterOptions(Options):
    heading = Heading.RUNNING

    cluster: str | None = None
    """Dask scheduler to work on. Needs the `cluster` extra, and this churnflow on each worker."""


class WorkerOptions(ClusterOptions, SeedOptions):
    heading = Heading.RUNNING

    jobs: int | None = Field(default=None, ge=1)
    """Workers. By default one a core, and for `score` at most 4. Results do not depend on it."""
