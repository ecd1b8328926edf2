"""Print the Python reference, which follows from the docstrings. `make docs` saves it."""

import re
from importlib import import_module
from inspect import Signature, getdoc, isclass, signature
from textwrap import fill

import churnflow
from churnflow import api, datasets, errors
from churnflow.options.commands import COMMANDS

HEADER = """\
# Python reference

`make docs` writes this page from the docstrings. [Python](python.md) is the introduction.
The examples take `customers` to be `demo_customers()` and `purchases` to be `demo_purchases()`.
An option that several commands share is described under the first of them.
"""

METHODS = ("fit", "fit_resample")


def sections():
    yield (
        "churnflow",
        {name: getattr(api, name) for name in COMMANDS} | {"compare": churnflow.compare},
    )
    for package in "learners", "sampling", "metrics", "stats":
        module = import_module(f"churnflow.{package}")
        yield module.__name__, {name: getattr(module, name) for name in module.__all__}
    for module, ending in (datasets, r"demo_\w+"), (errors, r"\w+Error"):
        yield module.__name__, {k: v for k, v in vars(module).items() if re.fullmatch(ending, k)}


def call(name, thing):
    """Without annotations, whose aliases would mean nothing here."""
    parameters = signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return fill(f"{name}{Signature(plain)}", 100, subsequent_indent="    ", break_on_hyphens=False)


def markdown(paragraph):
    title, underlined, body = re.match(r"(?:(\w+)\n(-+)\n)?(.*)", paragraph, re.DOTALL).groups()
    if body.startswith(">>>"):
        body = f"```pycon\n{body}\n```"
    elif underlined:
        body = re.sub(r"^(\w[\w, ]*?)(?: :|\n) +", r"- `\1`: ", body, flags=re.MULTILINE)
        body = re.sub(r"\n +", " ", body)
    return f"{title}:\n\n{body}" if title else body


def entry(name, thing, described):
    yield f"### {name}"
    if not (isclass(thing) and issubclass(thing, Exception)):
        methods = [call(f"{name}.{m}", getattr(thing, m)) for m in METHODS if hasattr(thing, m)]
        yield "\n".join(["```text", call(name, thing), *methods, "```"])
    for paragraph in map(markdown, getdoc(thing).split("\n\n")):
        lines = [line for line in paragraph.split("\n") if line not in described]
        if hasattr(thing, "__signature__"):  # a command
            described.update(line for line in lines if line.startswith("- "))
        if lines[-1]:
            yield "\n".join(lines)


def reference():
    parts, described = [HEADER.rstrip()], set()
    for module, names in sections():
        parts += [f"## {module}", " · ".join(f"[{name}](#{name.lower()})" for name in names)]
        parts += [part for name, thing in names.items() for part in entry(name, thing, described)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
