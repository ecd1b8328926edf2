"""One registered model: its champion and challenger aliases, and the history of its champions."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from churnflow.errors import InputError, did_you_mean
from churnflow.model.deployable import Model
from churnflow.model.gate import Decision
from churnflow.tracking.models import load_model
from churnflow.tracking.runs import LONGEST_TAG
from churnflow.tracking.store import is_missing, unless_it_exists
from churnflow.tracking.studies import markdown_text

CHAMPION, CHALLENGER = "champion", "challenger"

HISTORY = "churnflow.history."
"""Each change of champion is one more tag of the registered model, and none is ever rewritten."""

LOCK_SECONDS = 60
"""A lock covers a few writes. One that stays this long belonged to a process that died."""


class Registry:
    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client, self.name = client, name

    def register(self, model_id: str, run_id: str) -> int:
        """Add a logged model as a new version, and as the challenger."""
        with unless_it_exists():
            self.client.create_registered_model(self.name)
        with self._locked():
            source = f"models:/{model_id}"
            created = self.client.create_model_version(self.name, source, run_id, model_id=model_id)
            self.client.set_registered_model_alias(self.name, CHALLENGER, created.version)
        return int(created.version)

    def alias(self, alias: str) -> int | None:
        version = self._registered().aliases.get(alias)
        return None if version is None else int(version)

    def load(self, version: int) -> Model:
        return load_model(self.client, f"models:/{self.name}/{version}").model

    def require(self, version: int) -> None:
        self._registered()
        try:
            self.client.get_model_version(self.name, str(version))
        except MlflowException as error:
            if not is_missing(error):
                raise
            raise InputError(f"The model {self.name!r} has no version {version}.") from error

    def settle(
        self, version: int, champion: int | None, decision: Decision, outcome: str, policy: str
    ) -> bool:
        """Record a decision and act on it, unless `champion` has been replaced meanwhile."""
        with self._locked():
            if self.alias(CHAMPION) != champion:
                return False
            figures = {key: f"{value:.6g}" for key, value in decision.figures.items()}
            record = {"decision": outcome, "reason": decision.reason, "policy": policy}
            record["against"] = str(champion or "chance")
            self._forget("gate.", version)
            self.tag(version, {f"gate.{key}": value for key, value in (record | figures).items()})
            description = markdown_text(f"{outcome.capitalize()}. {decision.reason}")
            self.client.update_model_version(self.name, str(version), description)
            if outcome != "refused":
                self._crown(version, champion, outcome)
                if self.alias(CHALLENGER) == version:
                    self.client.delete_registered_model_alias(self.name, CHALLENGER)
        return True

    def rollback(self) -> tuple[int, int]:
        """Undo the promotion of the present champion. Returns its version and the restored one."""
        self._registered()
        with self._locked():
            champion = self.alias(CHAMPION)
            standing: list[dict[str, Any]] = []
            for event in self.history():
                if event["action"] == "rollback":
                    standing.pop()
                else:
                    standing.append(event)
            if champion is None or not standing or standing[-1]["previous"] is None:
                raise InputError(f"The model {self.name!r} has no earlier champion to go back to.")
            if standing[-1]["version"] != champion:
                raise InputError(
                    f"Version {champion} of {self.name!r} was made champion outside churnflow, so"
                    " there is no promotion to undo. Use `promote --force` to name a champion."
                )
            previous = standing[-1]["previous"]
            self.require(previous)
            self._crown(previous, champion, "rollback")
            self.tag(champion, {"gate.rolled_back": _now()})
        return champion, previous

    def history(self) -> list[dict[str, Any]]:
        tags = self._registered().tags
        return [json.loads(tags[key]) for key in sorted(tags) if key.startswith(HISTORY)]

    def tag(self, version: int, tags: Mapping[str, Any]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(
                self.name, str(version), key, str(value)[:LONGEST_TAG]
            )

    def _forget(self, prefix: str, version: int) -> None:
        for key in self.client.get_model_version(self.name, str(version)).tags:
            if key.startswith(prefix):
                self.client.delete_model_version_tag(self.name, str(version), key)

    def _crown(self, version: int, previous: int | None, action: str) -> None:
        event = {"action": action, "version": version, "previous": previous, "at": _now()}
        key = f"{HISTORY}{len(self.history()) + 1:05d}"
        self.client.set_registered_model_alias(self.name, CHAMPION, str(version))
        self.client.set_registered_model_tag(self.name, key, json.dumps(event))

    def _registered(self) -> Any:
        try:
            return self.client.get_registered_model(self.name)
        except MlflowException as error:
            if not is_missing(error):
                raise
            known = [each.name for each in self.client.search_registered_models()]
            nearest = did_you_mean(self.name, known)
            raise InputError(f"No model is registered as {self.name!r}.{nearest}") from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Only one client can create a given name, on any store, so a spare name is a lock."""
        lock = f"{self.name}.churnflow-lock"
        holder, since = None, time.monotonic()
        while not self._created(lock):
            with suppress(MlflowException):  # the holder may let go at any moment
                created = self.client.get_registered_model(lock).creation_timestamp
                if created != holder:
                    holder, since = created, time.monotonic()
                elif time.monotonic() - since > LOCK_SECONDS:
                    self.client.delete_registered_model(lock)
            time.sleep(0.2)
        try:
            yield
        finally:
            self.client.delete_registered_model(lock)

    def _created(self, name: str) -> bool:
        with unless_it_exists():
            self.client.create_registered_model(name, description="A champion is being changed.")
            return True
        return False


def tag_versions(client: MlflowClient, model_id: str, tags: Mapping[str, Any]) -> None:
    """Tag each registered version of a logged model."""
    for each in client.search_model_versions(f"source_path = 'models:/{model_id}'"):
        Registry(client, each.name).tag(int(each.version), tags)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
