"""Whatever release 0.1.0 offered to a program is still there."""

import json
import shlex
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import typer
from mlflow.projects.utils import load_project

from churnflow.cli.app import build_app
from churnflow.cli.arguments import SWITCHES, plain_flags
from churnflow.options.base import flag
from tests.released.session import python_names, run_session, surface
from tests.workspace import PROJECT

RELEASED = json.loads((Path(__file__).parent / "surface_0.1.0.json").read_text())
PYTHON = json.loads((Path(__file__).parent / "python_0.1.0.json").read_text())

RENAMED = {f"config params: {name}" for name in ("rate", "max_features", "class_weight")}
"""The changelog gives their new names."""


@pytest.mark.integration
def test_commands_flags_json_keys_and_logged_names(workspace):
    today = surface(workspace, run_session(workspace))
    missing = {group: set(was) - set(today[group]) - RENAMED for group, was in RELEASED.items()}
    assert {group: names for group, names in missing.items() if names} == {}


@pytest.mark.integration
@pytest.mark.parametrize("group", [group for group in RELEASED if group.endswith(" entry point")])
def test_each_parameter_of_mlflow_run_means_what_its_flag_does(group):
    entry = load_project(str(PROJECT)).get_entry_point(group.split()[0])
    commands = typer.main.get_command(build_app()).commands

    def parsed(given, *more):
        words = [*shlex.split(entry.compute_command(given, None))[3:], *more]
        name, *arguments = plain_flags(words)
        values = commands[name].make_context(name, arguments).params
        return {key: value for key, value in values.items() if value not in ("", (), [], None)}

    for parameter in sorted(set(RELEASED[group]) - set(entry.parameters)):
        values = ("true", "false") if flag(parameter) in SWITCHES else ("-1", "a_b,it's c", "true")
        for value in values:
            assert parsed({parameter: value}) == parsed({}, f"{flag(parameter)}={value}")
        assert parsed({parameter: values[0]}) != parsed({})
        assert parsed({parameter: ""}) == parsed({})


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
