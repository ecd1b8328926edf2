import json
from itertools import count
from operator import methodcaller

import pytest

from churnflow.commands.promote import put_to_gate
from churnflow.errors import InputError, StorageError
from churnflow.options.promote import PromoteOptions
from churnflow.tracking.registry import HISTORY, Registry
from churnflow.tracking.runs import tracked_run
from churnflow.training.decisions import Decision

pytestmark = pytest.mark.integration

PASSED = Decision(True, "It is better.", {"p_value": 0.01})


@pytest.fixture
def registry(workspace):
    workspace.client.create_registered_model("churn")
    for _ in range(3):
        workspace.client.create_model_version("churn", str(workspace.folder))
    return Registry(workspace.client, "churn")


def crown(registry, *versions):
    for version in versions:
        assert registry.record_decision(
            version, registry.alias("champion"), PASSED, "promoted", "better"
        )


def test_rollbacks_walk_back_through_the_promotions(registry):
    crown(registry, 1, 2, 1, 3)
    assert [registry.rollback() for _ in range(2)] == [(3, 1), (1, 2)]
    crown(registry, 3)
    assert [registry.rollback() for _ in range(2)] == [(3, 2), (2, 1)]
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback()
    assert registry.alias("champion") == 1
    assert len(registry.history()) == 9


def story(registry, version):
    """A version's description, newest paragraph first and without the days."""
    description = registry.client.get_model_version("churn", str(version)).description
    return [paragraph.rpartition(" (")[0] for paragraph in description.split("\n\n")]


def test_a_version_tells_its_whole_story(registry):
    crown(registry, 1, 2)
    registry.rollback()
    promoted = "Promoted. It is better."
    assert story(registry, 2) == ["Rolled back to version 1.", promoted]
    assert story(registry, 1) == [
        "Champion again, after a rollback.",
        "Replaced by version 2.",
        promoted,
    ]

    for _ in range(2):
        registry.record_decision(2, 1, Decision(False, "It is worse."), "refused", "better")
    assert story(registry, 2) == ["Refused. It is worse.", "Rolled back to version 1.", promoted]
    tags = registry.client.get_model_version("churn", "2").tags
    assert (tags["gate.decision"], tags["promotion.decision"]) == ("refused", "promoted")
    assert ("gate.p_value" in tags, tags["promotion.p_value"]) == (False, "0.01")


def test_a_decision_against_a_champion_who_has_gone_is_not_recorded(registry):
    crown(registry, 1, 2)
    assert not registry.record_decision(3, 1, PASSED, "promoted", "better")
    assert registry.alias("champion") == 2
    assert registry.client.get_model_version("churn", "3").tags == {}


def test_a_champion_set_by_hand_is_not_rolled_back_by_guesswork(registry):
    crown(registry, 1, 2)
    registry.client.set_registered_model_alias("churn", "champion", "3")
    with pytest.raises(InputError, match="made champion outside churnflow"):
        registry.rollback()


def test_a_rollback_passes_deleted_versions(registry):
    crown(registry, 1, 2, 3)
    registry.client.delete_model_version("churn", "2")
    assert registry.rollback() == (3, 1)
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback()


def test_a_deleted_champion_gives_way_to_the_one_before(registry):
    crown(registry, 1, 2, 3)
    registry.client.delete_model_version("churn", "3")
    assert registry.alias("champion") is None
    assert [registry.rollback() for _ in range(2)] == [(3, 2), (2, 1)]


def test_a_rollback_that_was_made_by_hand_is_recorded(registry):
    crown(registry, 1, 2, 3)
    registry.client.set_registered_model_alias("churn", "champion", "2")
    assert [registry.rollback() for _ in range(2)] == [(3, 2), (2, 1)]


class Killed(BaseException):
    pass


class Mortal:
    """A client that makes so many writes, and then none, like a process that is killed."""

    def __init__(self, client, writes):
        self.client, self.writes = client, writes

    def __getattr__(self, name):
        if name.startswith(("create_", "set_", "update_", "delete_")):
            self.writes -= 1
            if self.writes < 0:
                raise Killed
        return getattr(self.client, name)


def stopped_at_each_write(client, source, change):
    """Yields a registry, with the champions 1, 2 and 3, each time that `change` was stopped."""
    for writes in count():
        name = f"stopped after {writes}"
        client.create_registered_model(name)
        for version in (1, 2, 3):
            client.create_model_version(name, source)
            event = {"action": "forced", "version": version, "previous": version - 1 or None}
            client.set_registered_model_tag(name, f"{HISTORY}{version:05d}", json.dumps(event))
        client.set_registered_model_alias(name, "champion", "3")
        stopped, registry = Registry(Mortal(client, writes), name), Registry(client, name)
        try:
            change(stopped)
        except Killed:
            champion = registry.alias("champion")
            assert ("has changed" in stopped.notice) == (champion != 3)
            assert registry.history()[-1]["version"] in (3, champion)
            yield registry
        else:
            assert writes > 3
            return


def actions(registry):
    """What the history has gained, given that nothing else is left on the model."""
    tags = registry.client.get_registered_model(registry.name).tags
    assert all(key.startswith(HISTORY) for key in tags)
    return [(event["action"], event["version"]) for event in registry.history()[3:]]


def promote(registry):
    return registry.record_decision(1, 3, Decision(True, "It is better."), "promoted", "better")


def decision_on_the_first(registry):
    return registry.client.get_model_version(registry.name, "1").tags.get("gate.decision")


def test_a_stopped_promotion_can_be_given_again_or_rolled_back(workspace):
    for registry in stopped_at_each_write(workspace.client, str(workspace.folder), promote):
        if registry.alias("champion") == 3:
            registry.recover()
            assert decision_on_the_first(registry) in (None, "stopped")
            assert promote(registry)
        # A webhook on the alias finds the gate's tags, whichever write comes next.
        assert decision_on_the_first(registry) == "promoted"
        assert registry.rollback() == (1, 3)
        assert actions(registry) == [("promoted", 1), ("rollback", 3)]
        assert decision_on_the_first(registry) == "promoted"


def test_a_stopped_rollback_that_is_given_again_goes_back_one_step_in_all(workspace):
    folder = str(workspace.folder)
    for registry in stopped_at_each_write(workspace.client, folder, Registry.rollback):
        assert registry.rollback() == (3, 2)
        assert actions(registry) == [("rollback", 2)]


def test_a_stopped_registration_can_be_given_again(workspace):
    with tracked_run("run", "table", None) as run:
        model = run.client.create_logged_model(run.experiment_id).model_id
        register = methodcaller("register", model, run.id)
        for registry in stopped_at_each_write(run.client, str(workspace.folder), register):
            assert register(registry) == registry.alias("challenger")
            assert (registry.alias("champion"), actions(registry)) == (3, [])


def test_checking_a_new_name_creates_that_model_and_no_other(workspace):
    registry = Registry(Mortal(workspace.client, writes=1), "new")
    assert registry.check("any run") is None
    assert [each.name for each in workspace.client.search_registered_models()] == ["new"]


def test_the_gate_gives_up_on_a_champion_that_keeps_changing(registry, monkeypatch):
    def overtaken(*arguments):
        crown(registry, 1 if registry.alias("champion") == 2 else 2)
        return PASSED

    monkeypatch.setattr("churnflow.commands.promote._decision", overtaken)
    with pytest.raises(StorageError, match="changed 5 times"):
        put_to_gate(registry, 3, None, None, PromoteOptions(name="churn", version=3))
    assert registry.alias("champion") != 3


@pytest.mark.parametrize(
    "environment",
    [
        {"MLFLOW_TRACKING_URI": "databricks"},
        {"MLFLOW_TRACKING_URI": "databricks://profile"},
        {"MLFLOW_REGISTRY_URI": "databricks-uc"},
        {"MLFLOW_REGISTRY_URI": "uc:http://127.0.0.1:1"},
    ],
)
def test_unity_catalog_is_refused_before_anything_is_opened(workspace, monkeypatch, environment):
    monkeypatch.setattr("churnflow.tracking.store.MlflowClient", None)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    for command in ("run absent.csv --target churn --name a.b.c", "rollback a.b.c"):
        assert "Unity Catalog" in workspace.error(command)
