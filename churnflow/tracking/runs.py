"""A command's MLflow run, from start to end. None is left RUNNING."""

import getpass
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from mlflow import MlflowClient
from mlflow.entities import Dataset, Metric, Param, RunTag

from churnflow.errors import InputError, interruptible
from churnflow.tracking import ADOPTED_RUN, autologging_paused
from churnflow.tracking.experiments import experiment_name, open_experiment
from churnflow.tracking.failures import DENIED, STORE_ERRORS, ignoring
from churnflow.tracking.processes import at_work, has_ended, place
from churnflow.tracking.store import open_store
from churnflow.version import __version__

OWNER = "churnflow.owner"
"""A tag that names the lock file which the run's process holds for as long as it lives."""

DESCRIPTION = "mlflow.note.content"

LONGEST_PARAM = 6000
LONGEST_TAG = 5000


@dataclass(frozen=True)
class Run:
    """A run that is being logged. It is named by its id, never by MLflow's active run."""

    client: MlflowClient
    id: str
    experiment_id: str
    owner: str
    dataset: Dataset | None = None
    """The table that a model's metrics are of."""

    def log(
        self,
        metrics: Mapping[str, float | Sequence[float]] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        model_id: str | None = None,
    ) -> None:
        """Log one batch. A metric that is a sequence is logged as steps.

        Metrics are linked to the model if the user may edit it, and are logged in any case.
        """
        now = int(time.time() * 1000)
        send = partial(
            self.client.log_batch,
            self.id,
            params=[Param(key, str(each)[:LONGEST_PARAM]) for key, each in (params or {}).items()],
            tags=[RunTag(key, str(each)[:LONGEST_TAG]) for key, each in (tags or {}).items()],
            synchronous=True,
        )
        points = [
            (key, float(value), now, step)
            for key, values in (metrics or {}).items()
            for step, value in enumerate(values if isinstance(values, Sequence) else [values])
        ]
        if model_id:
            # The UI takes a model's data sets from its metrics.
            table = (self.dataset.name, self.dataset.digest) if self.dataset else (None, None)
            with ignoring(DENIED):
                send([Metric(*point, model_id, *table) for point in points])
                return
        send([Metric(*point) for point in points])

    def describe(self, text: str) -> None:
        """Set the description that the UI shows on the run's page."""
        self.log(tags={DESCRIPTION: markdown_text(text)})

    def describe_models(self, text: str) -> None:
        """Set the description of each model that this run has logged."""
        outputs = self.client.get_run(self.id).outputs
        tags = {DESCRIPTION: markdown_text(text)[:LONGEST_TAG]}
        for model in outputs.model_outputs if outputs else ():
            self.client.set_logged_model_tags(model.model_id, tags)

    def child(self, name: str, tags: Mapping[str, str]) -> Self:
        tags = {**tags, OWNER: self.owner, "mlflow.parentRunId": self.id}
        created = self.client.create_run(self.experiment_id, tags=tags, run_name=name)
        return replace(self, id=created.info.run_id)

    def end(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)


@contextmanager
def tracked_run(command: str, subject: str, experiment: str | None) -> Iterator[Run]:
    """Yield a new run, or the one that `mlflow run` made. It ends FINISHED, FAILED or KILLED."""
    experiment_name(experiment)  # a name that cannot work is refused before connecting
    with open_store(create=True) as client, at_work() as owner, autologging_paused():
        run = _start(client, f"{command}: {subject}", experiment, owner)
        try:
            run.log(tags={"level": "study", "study": command, "churnflow.version": __version__})
            _end_abandoned(run)
            with interruptible():
                yield run
        except BaseException as error:
            # If the store is what failed, the next command finds these runs abandoned.
            with suppress(*STORE_ERRORS):
                status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                for unfinished in _running(run, f"= '{run.owner}'"):
                    unfinished.end(status)
            raise
        run.end()


def _start(client: MlflowClient, name: str, given: str | None, owner: str) -> Run:
    if adopted := ADOPTED_RUN.get():
        run = Run(client, adopted, client.get_run(adopted).info.experiment_id, owner)
        if given and given != client.get_experiment(run.experiment_id).name:
            raise InputError(f"Under `mlflow run`, give it --experiment-name {given!r} instead.")
        run.log(tags={OWNER: owner, "mlflow.runName": name})
        return run
    experiment = open_experiment(client, experiment_name(given))
    tags = {OWNER: owner, "mlflow.source.name": "churnflow", "mlflow.source.type": "LOCAL"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    created = client.create_run(experiment.experiment_id, tags=tags, run_name=name)
    return Run(client, created.info.run_id, experiment.experiment_id, owner)


def _end_abandoned(run: Run) -> None:
    """End the runs of processes that were killed outright, which shows in their lock files."""
    for other in _running(run, f"LIKE '{place()}:%'"):
        if has_ended(other.owner):
            other.end("KILLED")


def _running(run: Run, owner_is: str) -> list[Run]:
    query = f"attributes.status = 'RUNNING' AND tags.`{OWNER}` {owner_is}"
    found = run.client.search_runs([run.experiment_id], query)
    return [replace(run, id=each.info.run_id, owner=each.data.tags[OWNER]) for each in found]


def markdown_text(text: str) -> str:
    r"""Escape whatever Markdown would make a link, an image, a tag or emphasis of.

    >>> print(markdown_text("[a](b) is <b>*best*</b>, p < 0.001, RMNL_10"))
    \[a\](b) is &lt;b>\*best\*&lt;/b>, p < 0.001, RMNL_10
    """
    escaped = re.sub(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"<(?! )", "&lt;", escaped.replace("&", "&amp;"))
