import re

import pytest
from typer.testing import CliRunner

from churnflow.cli.app import build_app
from churnflow.options.base import Heading, flag
from churnflow.options.commands import COMMANDS, Purpose


def panels(*arguments):
    """Return the first word of each entry of the help, by the title of its panel."""
    shown = CliRunner().invoke(build_app(), [*arguments, "--help"]).output
    boxes = re.findall(r"╭─ (.+?) ─+╮\n(.*?)╰", shown, re.DOTALL)
    return {title: re.findall(r"^│ (\S+)", body, re.MULTILINE) for title, body in boxes}


def test_the_commands_are_grouped_by_what_a_user_is_doing():
    shown = panels()
    assert list(shown) == ["Options", *Purpose]
    assert shown[Purpose.TRAIN] == ["run", "promote", "rollback"]


def test_a_command_shows_its_everyday_options_first_and_the_rest_in_groups():
    shown = panels("score")
    assert list(shown)[:3] == ["Arguments", "Options", Heading.LIST]
    assert shown["Options"] == [*map(flag, COMMANDS["score"].options.everyday), "--help"]
    costs = ["--value", "--offer-cost", "--contact-cost", "--profit-margin", "--acceptance"]
    assert shown[Heading.MONEY] == costs


@pytest.mark.parametrize("name", COMMANDS)
def test_the_everyday_options_are_few_and_include_the_required_ones(name):
    command = COMMANDS[name]
    required = {option for option, field in command.fields.items() if field.is_required()}
    assert required <= {*command.arguments, *command.options.everyday}
    assert len(command.options.everyday) <= 8
