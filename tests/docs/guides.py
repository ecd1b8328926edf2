"""Following a guide as a reader does."""

import re
import shlex

from tests.workspace import PROJECT

GUIDES = PROJECT / "docs" / "guides"


def blocks(guide, language):
    """Return the text of each of a guide's code blocks in this language."""
    return re.findall(rf"```{language}\n(.*?)```", (GUIDES / guide).read_text(), re.DOTALL)


def follow(workspace, guide, **quicker):
    """Run a guide's commands in order, and return the JSON of each that is churnflow's.

    `quicker` has further options by command, such as fewer trees for `run`.
    """
    answers = []
    for line in "".join(blocks(guide, "sh")).replace("\\\n", "").splitlines():
        program, command, *arguments = shlex.split(line)
        if program == "python":
            exec(*arguments, {})  # `python -c`, without the seconds that a new process would take
        else:
            words = shlex.join([command, *arguments])
            answers.append(workspace.json(f"{words} {quicker.get(command, '')}"))
    return answers
