"""The arguments that `mlflow run` passes: a value for every parameter, even for a switch."""

from collections.abc import Sequence

from churnflow.options.base import flag
from churnflow.options.commands import COMMANDS

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

SWITCHES = {"--json"} | {
    flag(name)
    for command in COMMANDS.values()
    for name, field in command.options.model_fields.items()
    if field.annotation is bool
}


def plain_flags(words: Sequence[str]) -> list[str]:
    """Rewrite such arguments as a person would have typed them.

    >>> plain_flags(["cube", "--seed=", "--fold_runs=true", "--stepwise", "False", "--id=a_b"])
    ['cube', '--fold-runs', '--no-stepwise', '--id=a_b']
    """
    plain: list[str] = []
    for word in words:
        name, equals, value = word.partition("=")
        name = name.replace("_", "-")
        if not word.startswith("--"):
            _add(plain, word)
        elif name in SWITCHES and value.lower() in TRUTH:
            plain.append(name)
            _add(plain, value)
        elif value or not equals:  # `--seed=` means that no seed was given
            plain.append(name + equals + value)
    return plain


def _add(plain: list[str], word: str) -> None:
    """Add a word, unless it is the value of the switch before it."""
    follows_a_switch = bool(plain) and plain[-1] in SWITCHES
    if follows_a_switch and not word:
        plain.pop()  # as with `--seed=`, it was not given
    elif not (follows_a_switch and word.lower() in TRUTH):
        plain.append(word)
    elif not TRUTH[word.lower()]:
        plain[-1] = plain[-1].replace("--", "--no-", 1)
