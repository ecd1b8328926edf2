import pytest

from churnflow.errors import InputError
from churnflow.model.gate import Decision
from churnflow.tracking import registry as module
from churnflow.tracking.registry import Registry

PASSED = Decision(True, "It is better.", {"p_value": 0.01})


@pytest.fixture
def registry(workspace):
    workspace.client.create_registered_model("churn")
    for _ in range(3):
        workspace.client.create_model_version("churn", str(workspace.folder))
    return Registry(workspace.client, "churn")


def crown(registry, *versions):
    for version in versions:
        assert registry.settle(version, registry.alias("champion"), PASSED, "promoted", "better")


def test_rollbacks_walk_back_through_the_promotions(registry):
    crown(registry, 1, 2, 1, 3)
    assert [registry.rollback() for _ in range(2)] == [(3, 1), (1, 2)]
    crown(registry, 3)
    assert [registry.rollback() for _ in range(2)] == [(3, 2), (2, 1)]
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback()
    assert registry.alias("champion") == 1
    assert len(registry.history()) == 9


def test_a_decision_against_a_champion_who_has_gone_is_not_recorded(registry):
    crown(registry, 1, 2)
    assert not registry.settle(3, 1, PASSED, "promoted", "better")
    assert registry.alias("champion") == 2
    assert registry.client.get_model_version("churn", "3").tags == {}


def test_a_champion_set_by_hand_is_not_rolled_back_by_guesswork(registry):
    crown(registry, 1, 2)
    registry.client.set_registered_model_alias("churn", "champion", "3")
    with pytest.raises(InputError, match="made champion outside churnflow"):
        registry.rollback()


def test_the_lock_of_a_process_that_died_is_broken(registry, monkeypatch):
    monkeypatch.setattr(module, "LOCK_SECONDS", 0.3)
    registry.client.create_registered_model("churn.churnflow-lock")
    crown(registry, 1)
    assert [each.name for each in registry.client.search_registered_models()] == ["churn"]
