"""Whatever release 0.1.0 offered to a program is still there."""

import json
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from tests.released.session import python_names, run_session, surface

RELEASED = json.loads((Path(__file__).parent / "surface_0.1.0.json").read_text())
PYTHON = json.loads((Path(__file__).parent / "python_0.1.0.json").read_text())

RENAMED = {f"config params: {name}" for name in ("rate", "max_features", "class_weight")}
"""The changelog gives their new names."""


@pytest.mark.integration
def test_commands_flags_json_keys_and_logged_names(workspace):
    today = surface(workspace, run_session(workspace))
    missing = {group: set(was) - set(today[group]) - RENAMED for group, was in RELEASED.items()}
    assert {group: names for group, names in missing.items() if names} == {}


@pytest.mark.parametrize("name", PYTHON)
def test_python_names_keep_their_arguments_in_order(name):
    was, now = PYTHON[name], python_names()[name]
    assert now["positional"][: len(was["positional"])] == was["positional"]
    assert set(was["keywords"]) <= {*now["positional"], *now["keywords"]}
    assert set(now["required"]) <= set(was["required"])


def test_entry_points():
    (script,) = entry_points(group="console_scripts", name="churnflow")
    (plugin,) = entry_points(group="mlflow.model_evaluator", name="churnflow")
    assert script.value == "churnflow.cli:main"
    assert plugin.value == "churnflow.tracking.evaluator:ChurnflowEvaluator"
    assert callable(script.load())
    assert callable(plugin.load())
