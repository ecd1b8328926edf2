"""Print the MLproject file, which follows from the option models. `make MLproject` saves it."""

from churnflow.options.base import flag
from churnflow.options.commands import COMMANDS

HEADER = """\
# Written by `make MLproject`. See `churnflow COMMAND --help` for what the parameters mean.
#
# Only the everyday options are declared, since MLflow logs every declared parameter on the run.
# Give any other option in the same way, as in `-P seed=1`, and MLflow passes it on.
#
# An empty default means "not given", so that a value in `config` or the command's own default
# shows through. MLflow starts the command in the project's folder, but resolves `directory` to the
# caller's, and so every relative path means what the caller meant.
name: churnflow
conda_env: conda.yaml

entry_points:"""


def entry_point(command_name, command):
    everyday = [name for name in command.options.everyday if name not in command.arguments]
    options = [*everyday, "config", "json"]
    words = [f"{{{name}}}" for name in command.arguments]
    words += [f"{flag(name)}={{{name}}}" for name in ["directory", *options]]
    return [
        f"  {'main' if command_name == 'run' else command_name}:",
        "    parameters:",
        *(
            f'      {name}: {{type: string, default: ""}}'
            for name in [*command.arguments, *options]
        ),
        "      directory: {type: path, default: .}",
        "    command: >-",
        f"      python -m churnflow {command_name}",
        *(f"      {' '.join(words[start : start + 3])}" for start in range(0, len(words), 3)),
    ]


def mlproject():
    entries = (
        "\n".join(entry_point(name, each)) for name, each in COMMANDS.items() if name != "ui"
    )
    return HEADER + "\n" + "\n\n".join(entries) + "\n"


if __name__ == "__main__":
    print(mlproject(), end="")
