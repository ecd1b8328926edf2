"""One registered model: its champion and challenger aliases, and the history of its champions.

A change of champion is first written down as pending, then made by moving the alias, and only then
entered in the history. Whoever next takes the lock enters a pending change that was made, and drops
one that was not. So a command may stop anywhere, and the history never tells of a change that did
not happen. The gate's tags come before the alias, for a webhook on it to read.
"""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from churnflow.errors import ChurnflowError, InputError, did_you_mean
from churnflow.model.deployable import Model
from churnflow.notices import Notice
from churnflow.tracking.failures import DENIED, EXISTS, MISSING, STORE_ERRORS, ignoring
from churnflow.tracking.lock import Claim, locked
from churnflow.tracking.models import load_model
from churnflow.tracking.runs import LONGEST_TAG, markdown_text
from churnflow.tracking.store import NoStoreError, is_server, open_store, registry_uri, tracking_uri
from churnflow.tracking.succession import Event, succession
from churnflow.training.decisions import Decision

CHAMPION, CHALLENGER = "champion", "challenger"

HISTORY = "churnflow.history."
"""Each change of champion is one more tag of the registered model, and none is ever rewritten."""

PENDING = "churnflow.pending."
"""A change that is under way has such a tag, with the number that it will have in the history."""

GATE = "gate."
"""A version's tags with this prefix hold the last decision on it."""

STOPPED = "stopped"
"""The decision on a version that passed, if its command ended before it became the champion."""

logger = logging.getLogger(__name__)


class Registry:
    """The versions, aliases and history of the registered model `name`."""

    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client, self.name = client, name
        self.notice = ""
        """What the user must be told if anything fails from now on."""
        self._is_new_and_empty = False

    def check(self, run_id: str) -> int | None:
        """Fail now, if a model of that run could not be registered later. Return the champion."""
        _require_shared_store(run_id)
        with ignoring(MISSING):
            self.client.get_registered_model(self.name)
            self.recover()
            return self.alias(CHAMPION)
        # Only trying shows whether this user may create it. Webhooks would announce a stand-in.
        with ignoring(EXISTS):
            self.client.create_registered_model(self.name)
            self._is_new_and_empty = True
        return None

    def discard_if_unused(self) -> None:
        """Remove a model that `check` made, unless any command has since given it a version."""
        if not self._is_new_and_empty:
            return
        # The command's own failure says more than one here. Versions are added under the lock.
        with suppress(ChurnflowError, *STORE_ERRORS), locked(self.client, self.name):
            if not self._registered().latest_versions:
                self.client.delete_registered_model(self.name)

    def recover(self) -> None:
        """Finish what a command that was stopped has left. This needs the right to write."""
        with locked(self.client, self.name):
            self._resume()

    def register(self, model_id: str, run_id: str) -> int:
        """Add a logged model as a new version, and as the challenger."""
        with ignoring(EXISTS):
            self.client.create_registered_model(self.name)
        with locked(self.client, self.name):
            source = f"models:/{model_id}"
            created = self.client.create_model_version(self.name, source, run_id, model_id=model_id)
            self._is_new_and_empty = False
            self.client.set_registered_model_alias(self.name, CHALLENGER, created.version)
        # Without this tag, the UI calls the logged model "Not registered".
        registered = json.dumps([{"name": self.name, "version": str(created.version)}])
        self.client.set_logged_model_tags(model_id, {"mlflow.modelVersions": registered})
        return int(created.version)

    def alias(self, alias: str) -> int | None:
        version = self._registered().aliases.get(alias)
        return None if version is None else int(version)

    def load(self, version: int) -> Model:
        return load_model(self.client, self.uri(version)).model

    def uri(self, version: int) -> str:
        return f"models:/{self.name}/{version}"

    def exists(self, version: int) -> bool:
        with ignoring(MISSING):
            return bool(self.client.get_model_version(self.name, str(version)))
        return False

    def require(self, version: int) -> None:
        self._registered()
        if not self.exists(version):
            raise InputError(f"The model {self.name!r} has no version {version}.")

    def record_decision(
        self, version: int, champion: int | None, decision: Decision, outcome: str, policy: str
    ) -> bool:
        """Record a decision and act on it, unless `champion` has been replaced meanwhile."""
        record = {key: f"{value:.6g}" for key, value in decision.figures.items()}
        record |= {"reason": decision.reason[: LONGEST_TAG // 2], "policy": policy}
        record |= {"against": str(champion or "chance"), "decision": outcome}
        with locked(self.client, self.name) as claim:
            self._resume()
            if self.alias(CHAMPION) != champion:
                return False
            self.require(version)
            if outcome == "refused":
                self._record_refusal(version, record)
                return True
            pending = self._set_champion(claim, version, champion, outcome, record)
        self.client.delete_registered_model_tag(self.name, pending)
        return True

    def rollback(self) -> tuple[int | None, int]:
        """Undo the promotion of the present champion. Return its version and the restored one.

        After a rollback that was stopped, this finishes that one and goes no further.
        """
        self._registered()
        with locked(self.client, self.name) as claim:
            resumed = self._resume()
            if resumed and resumed["action"] == "rollback":
                return resumed["previous"], resumed["version"]
            removed, restored = self._way_back()
            pending = self._set_champion(claim, restored, removed, "rollback", {})
        self.client.delete_registered_model_tag(self.name, pending)
        return removed, restored

    def history(self) -> list[Event]:
        return list(self._entries(HISTORY).values())

    def champions(self) -> set[int]:
        """Return every version that is or has been the champion."""
        versions = [event[role] for event in self.history() for role in ("version", "previous")]
        return set(filter(None, [*versions, self.alias(CHAMPION)]))

    def tag(self, version: int, tags: Mapping[str, Any]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(
                self.name, str(version), key, str(value)[:LONGEST_TAG]
            )

    def _way_back(self) -> tuple[int | None, int]:
        """Return the champion, even if deleted, and the last one before it that still exists."""
        champion, line = self.alias(CHAMPION), succession(self.history())
        if champion is None:
            champion = line[-1] if line and not self.exists(line[-1]) else None
        elif line and line[-1] != champion:
            if line[-2:-1] == [champion]:  # the rollback was made by hand
                return line[-1], champion
            raise InputError(
                f"Version {champion} of {self.name!r} was made champion outside churnflow, so"
                " there is no promotion to undo. Use `promote --force` to name a champion."
            )
        for version in reversed(line):
            if version != champion and self.exists(version):
                return champion, version
        raise InputError(f"The model {self.name!r} has no earlier champion to go back to.")

    def _set_champion(
        self, claim: Claim, version: int, previous: int | None, action: str, record: dict[str, str]
    ) -> str:
        """Return the key of the pending change, whose removal must be the command's last write."""
        event = Event(action=action, version=version, previous=previous, at=_now())
        number = f"{max(map(int, self._entries(HISTORY)), default=0) + 1:05d}"
        change = json.dumps({"event": event, "record": record}, ensure_ascii=False)
        self.client.set_registered_model_tag(self.name, PENDING + number, change)
        if record:
            self._set_gate_tags(version, record)
        claim.confirm()
        self._note_change(f"may have changed, to version {version}")
        self.client.set_registered_model_alias(self.name, CHAMPION, str(version))
        self._note_change(f"has changed: it is now version {version}")
        self._record_change(number, event, record)
        return PENDING + number

    def _note_change(self, how: str) -> None:
        self.notice = Notice("champion_changed", f"The champion of {self.name!r} {how}.")

    def _resume(self) -> Event | None:
        """Record a pending change that was made, and return it. Drop one that was not."""
        made = None
        for number, change in self._entries(PENDING).items():
            version = change["event"]["version"]
            if self.alias(CHAMPION) == version:
                made = change["event"]
                self._record_change(number, made, change["record"])
            elif change["record"] and self.exists(version):
                self._set_gate_tags(version, change["record"] | {"decision": STOPPED})
            self.client.delete_registered_model_tag(self.name, PENDING + number)
        return made

    def _record_change(self, number: str, event: Event, record: dict[str, str]) -> None:
        self.client.set_registered_model_tag(self.name, HISTORY + number, json.dumps(event))
        version, previous, day = event["version"], event["previous"], event["at"][:10]
        is_rollback = event["action"] == "rollback"
        if is_rollback:
            self._describe(version, "Champion again, after a rollback.", day)
        else:
            self._describe_decision(version, record, day)
            if self.alias(CHALLENGER) == version:
                with ignoring(DENIED):  # a server lets an editor move an alias, but not remove it
                    self.client.delete_registered_model_alias(self.name, CHALLENGER)
        if previous and self.exists(previous):
            fate = "Rolled back to" if is_rollback else "Replaced by"
            self._describe(previous, f"{fate} version {version}.", day)
            if is_rollback:
                self.tag(previous, {"gate.rolled_back": event["at"]})

    def _record_refusal(self, version: int, record: dict[str, str]) -> None:
        earlier = self._gate_tags(version)
        if earlier.get("decision") in ("promoted", "forced"):
            self.tag(version, {f"promotion.{key}": value for key, value in earlier.items()})
        self._set_gate_tags(version, record)
        self._describe_decision(version, record, _now()[:10])

    def _gate_tags(self, version: int) -> dict[str, str]:
        tags = self.client.get_model_version(self.name, str(version)).tags
        return {key.removeprefix(GATE): tags[key] for key in tags if key.startswith(GATE)}

    def _set_gate_tags(self, version: int, record: dict[str, str]) -> None:
        for key in self._gate_tags(version).keys() - record.keys():
            self.tag(version, {GATE + key: ""})
            with ignoring(DENIED):  # nor may an editor remove a version's tag
                self.client.delete_model_version_tag(self.name, str(version), GATE + key)
        self.tag(version, {GATE + key: value for key, value in record.items()})

    def _describe_decision(self, version: int, record: dict[str, str], day: str) -> None:
        self._describe(version, f"{record['decision'].capitalize()}. {record['reason']}", day)

    def _describe(self, version: int, news: str, day: str) -> None:
        """Put a paragraph at the top of a version's description, which so tells its whole story."""
        story = self.client.get_model_version(self.name, str(version)).description or ""
        paragraph = markdown_text(f"{news} ({day})")
        if not story.startswith(paragraph):  # as it does when a stopped change is resumed
            story = f"{paragraph}\n\n{story}".strip()[:LONGEST_TAG]
            self.client.update_model_version(self.name, str(version), story)

    def _entries(self, prefix: str) -> dict[str, Any]:
        """Return the registered model's tags that are `prefix` and a number, in order."""
        tags = self._registered().tags
        keys = sorted(key for key in tags if key.startswith(prefix))
        return {key.removeprefix(prefix): json.loads(tags[key]) for key in keys}

    def _registered(self) -> Any:
        with ignoring(MISSING):
            return self.client.get_registered_model(self.name)
        known = [each.name for each in self.client.search_registered_models()]
        nearest = did_you_mean(self.name, known)
        raise InputError(f"No model is registered as {self.name!r}.{nearest}")


def refuse_unity_catalog() -> None:
    if _is_unity_catalog():
        raise InputError(
            "The model registry is Unity Catalog, whose rules for tags do not allow churnflow's"
            " record of champions. Set MLFLOW_REGISTRY_URI to another registry, or `run` without"
            " --name and register the logged model yourself."
        )


@contextmanager
def open_registry(name: str) -> Iterator[Registry]:
    """Yield the registered model `name`, in a store that must exist."""
    refuse_unity_catalog()
    try:
        with reporting_champion_changes() as watched, open_store() as client:
            watched.append(Registry(client, name))
            yield watched[0]
    except NoStoreError as error:
        raise InputError(f"No model is registered as {name!r}. {error}") from error


@contextmanager
def reporting_champion_changes() -> Iterator[list[Registry]]:
    """If the block fails after a registry in the list has changed its champion, say so.

    However it ends, it leaves no new model that has no version.
    """
    watched: list[Registry] = []
    try:
        yield watched
    except BaseException as error:
        notice = " ".join(each.notice for each in watched if each.notice)
        if notice:
            if isinstance(error, ChurnflowError):
                raise type(error)(f"{error}\n{notice}") from error
            logger.warning(notice)
        raise
    finally:
        for each in watched:
            each.discard_if_unused()


def versions_of(client: MlflowClient, model_id: str) -> list[ModelVersion]:
    """Return the versions under which a logged model is registered."""
    if _is_unity_catalog():
        return []
    return list(client.search_model_versions(f"source_path = 'models:/{model_id}'"))


def _is_unity_catalog() -> bool:
    return registry_uri().partition(":")[0] in ("databricks-uc", "uc")


def _require_shared_store(run_id: str) -> None:
    """Refuse a registry on a server of its own that cannot see this run."""
    server = registry_uri()
    if not is_server(server) or server == tracking_uri():
        return
    with ignoring(MISSING + DENIED):  # a server with authentication denies what it does not have
        MlflowClient(server, server).get_run(run_id)
        return
    raise InputError(
        "The server at MLFLOW_REGISTRY_URI can register only models that were logged to it. Set"
        " MLFLOW_TRACKING_URI to that server too."
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
