"""Write the two reference pages that follow from the options and the docstrings: `make docs`."""

import re
from collections import defaultdict
from importlib import import_module
from inspect import Signature, getdoc, isclass, signature
from pathlib import Path
from textwrap import fill

import churnflow
from churnflow import api, datasets, errors
from churnflow.cli.parameters import JSON_HELP, metavar
from churnflow.options.base import Heading, flag
from churnflow.options.commands import COMMANDS, COMMON, Purpose
from churnflow.options.config import describe

FOLDER = Path(__file__).parent.parent / "docs" / "reference"

COMMANDS_HEADER = """\
# Commands and options

`make docs` writes this page from the code. `churnflow COMMAND --help` shows the same options, and
[Results](results.md) has what the commands give back. An option can be given in four ways:

| Where | An option | A list | A switch |
|---|---|---|---|
| Command line | `--offer-cost 15` | `--drop a,b` | `--force` |
| Python | `offer_cost=15` | `drop=["a", "b"]` | `force=True` |
| A `--config` file | `offer_cost: 15` | `drop: [a, b]` | `force: true` |
| `mlflow run . -e COMMAND` | `-P offer_cost=15` | `-P drop=a,b` | `-P force=true` |

In a list, quote an item that holds a comma as CSV does: `--drop '"a,b",c'`. Paths in a config
file are relative to that file. `python -m churnflow` is the same as `churnflow`.

For `mlflow run`, the entry point of `run` is `main`, and `ui` has none. Paths are relative to where
you typed the command, and the experiment is MLflow's own `--experiment-name`. `--env-manager local`
uses the active environment, while `uv` and `conda` build one from `conda.yaml`.

The examples take `customers` to be `demo_customers()`, and `purchases` to be `demo_purchases()`."""

PYTHON_HEADER = """\
# Python library

`make docs` writes this page from the docstrings. [The guide](../guides/python.md) is the
introduction, and the commands' functions are in [Commands and options](commands.md)."""

METHODS = ("fit", "fit_resample")


def link(title):
    return f"[{title}](#{title.lower().replace(' ', '-')})"


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(paragraph):
    """Turn one paragraph of a docstring, which may be an example or a section, into Markdown."""
    title, underlined, body = re.match(r"(?:(\w+)\n(-+)\n)?(.*)", paragraph, re.DOTALL).groups()
    if body.startswith(">>>"):
        body = f"```pycon\n{body}\n```"
    elif underlined:
        body = re.sub(r"^(\w[\w, ]*?)(?: :|\n) +", r"- `\1`: ", body, flags=re.MULTILINE)
        body = re.sub(r"\n +", " ", body)
    return f"{title}:\n\n{body}" if title else body


def option_row(name, field):
    value = "" if field.annotation is bool else f" {metavar(field.annotation)}"
    return f"`{flag(name)}{value}`", describe(field)


def command_entry(name, command):
    """Yield a command's section, with the options that belong to no group."""
    yield f"### {name}"
    yield f"    {' '.join(['churnflow', name, *map(str.upper, command.arguments)])}"
    yield command.options.__doc__

    own, headings = [], set()
    for option, field in command.fields.items():
        heading = command.options.heading_of(option)
        if option in command.arguments:
            own.append((f"`{option.upper()}`", field.description))
        elif heading is Heading.OWN:
            own.append(option_row(option, field))
        else:
            headings.add(heading)
    if own:
        yield table(["Argument or option", "Meaning"], own)
    if headings:
        everyday = ", ".join(f"`{flag(option)}`" for option in command.options.everyday)
        groups = ", ".join(link(heading) for heading in Heading if heading in headings)
        yield f"Everyday options: {everyday}. Groups: {groups}."

    # The function's docstring ends with every option, which this page says only once.
    introduction = getdoc(getattr(api, name)).partition("\n\nParameters\n")[0]
    yield from map(markdown, f"**In Python.** {introduction}".split("\n\n"))


def option_groups():
    """Yield a table for each group, with a row for each option and the commands that take it."""
    takers = defaultdict(lambda: defaultdict(list))
    for name, command in COMMANDS.items():
        for option, field in command.fields.items():
            if option not in command.arguments:
                takers[command.options.heading_of(option)][option_row(option, field)].append(name)
    takers[Heading.OUTPUT]["`--json`", JSON_HELP] = ["all"]
    for option, text in COMMON.items():
        takers[Heading.RUNNING][f"`{flag(option)} PATH`", text] = ["all"]
    for heading in Heading:
        if heading is not Heading.OWN:
            rows = [(*row, ", ".join(names)) for row, names in sorted(takers[heading].items())]
            yield f"### {heading}"
            yield table(["Option", "Meaning", "Commands"], rows)


def commands_page():
    yield COMMANDS_HEADER
    names = {
        purpose: [name for name, command in COMMANDS.items() if command.purpose is purpose]
        for purpose in Purpose
    }
    yield "## Commands"
    yield table(["To", "Use"], [(each, ", ".join(map(link, names[each]))) for each in Purpose])
    for name, command in COMMANDS.items():
        yield from command_entry(name, command)
    yield "## Options"
    yield from option_groups()


def public_names():
    """Yield each public module's name, and its public objects by their names."""
    yield "churnflow", {"compare": churnflow.compare}
    for package in "learners", "sampling", "metrics", "stats":
        module = import_module(f"churnflow.{package}")
        yield module.__name__, {name: getattr(module, name) for name in module.__all__}
    for module, pattern in (datasets, r"demo_\w+"), (errors, r"\w+Error"):
        yield module.__name__, {k: v for k, v in vars(module).items() if re.fullmatch(pattern, k)}


def call(name, thing):
    """Spell a signature without its annotations, whose aliases would mean nothing here."""
    parameters = signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return fill(f"{name}{Signature(plain)}", 100, subsequent_indent="    ", break_on_hyphens=False)


def python_entry(name, thing):
    yield f"### {name}"
    if not (isclass(thing) and issubclass(thing, Exception)):
        methods = [call(f"{name}.{m}", getattr(thing, m)) for m in METHODS if hasattr(thing, m)]
        yield "\n".join(["```text", call(name, thing), *methods, "```"])
    yield from map(markdown, getdoc(thing).split("\n\n"))


def python_page():
    yield PYTHON_HEADER
    for module, names in public_names():
        yield f"## {module}"
        yield " · ".join(map(link, names))
        for name, thing in names.items():
            yield from python_entry(name, thing)


def pages():
    """Return each page's text by its path."""
    parts = {"commands.md": commands_page(), "python.md": python_page()}
    return {FOLDER / name: "\n\n".join(each) + "\n" for name, each in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
