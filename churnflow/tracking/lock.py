"""A lock on a registered model, made of tags on the model itself.

MLflow has no compare-and-set. So each contender writes a claim of its own and then reads the
others', and holds the lock if there are none: of two that write at once, at least one sees the
other. The later one withdraws. Nobody ever removes a claim but by its unique key, so any number of
waiters may clear the same stale one, and whoever may edit the model may do so.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

from mlflow import MlflowClient

from churnflow.errors import StorageError
from churnflow.tracking.failures import STORE_ERRORS
from churnflow.tracking.processes import at_work, has_ended
from churnflow.tracking.store import announced

CLAIM = "churnflow.lock."

STALE_SECONDS = 60
"""A lock covers a few writes. A claim this old belonged to a process that died."""

WAIT_SECONDS = 180

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Claim:
    """One contender's tag on the registered model. Keys sort by the time of asking."""

    client: MlflowClient
    name: str
    key: str
    owner: str

    def acquire(self) -> None:
        deadline, pause = time.monotonic() + WAIT_SECONDS, POLL_SECONDS
        rivals: list[str] = []
        while time.monotonic() < deadline:
            if any(rival < self.key for rival in rivals):
                self.withdraw()  # an earlier claim goes first
                rivals = self._rivals()
            else:
                self.write()
                rivals = self._rivals()
                if not rivals:
                    return
            time.sleep(pause)
            pause = min(1.5 * pause, 1)
        raise StorageError(
            f"Other commands have kept the model {self.name!r} locked for {WAIT_SECONDS} seconds."
            " The champion is as they left it. Run the same command when they have finished."
        )

    def confirm(self) -> None:
        """Check and renew the claim, since a holder that stalled may have been taken for dead."""
        if self.key not in self.client.get_registered_model(self.name).tags:
            raise StorageError(
                f"This command stalled and lost its lock on {self.name!r}, so it did not change the"
                " champion. Run it again."
            )
        self.write()

    def write(self) -> None:
        value = json.dumps({"owner": self.owner, "at": time.time()})
        self.client.set_registered_model_tag(self.name, self.key, value)

    def withdraw(self) -> None:
        self.client.delete_registered_model_tag(self.name, self.key)

    def _rivals(self) -> list[str]:
        """Return the keys of the others' claims, and remove those that are stale."""
        live = []
        for key, value in self.client.get_registered_model(self.name).tags.items():
            if key.startswith(CLAIM) and key != self.key:
                claim = json.loads(value)
                if abs(time.time() - claim["at"]) > STALE_SECONDS or has_ended(claim["owner"]):
                    self.client.delete_registered_model_tag(self.name, key)
                else:
                    live.append(key)
        return live


@contextmanager
def locked(client: MlflowClient, name: str) -> Iterator[Claim]:
    """Hold the lock on the registered model `name`."""
    with at_work() as owner:
        claim = Claim(client, name, f"{CLAIM}{time.time_ns()}.{uuid4().hex[:8]}", owner)
        try:
            with announced(f"another command to finish with {name!r}, {WAIT_SECONDS} s at most"):
                claim.acquire()
            yield claim
        finally:
            with suppress(*STORE_ERRORS):  # a claim that is left goes stale
                claim.withdraw()
