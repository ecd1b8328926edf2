"""What the tables leave open, where a wrong guess would change the label."""

import shlex
from collections.abc import Collection, Iterable, Mapping

from churnflow.errors import InputError

TOPICS = ("schema", "label", "end", "undone", "deleted", "trials", "void", "refund")


class OpenQuestionError(InputError):
    """The draft needs an answer. `choices` has what each possible one would mean."""

    def __init__(self, topic: str, text: str, choices: Mapping[str, str]) -> None:
        self.topic, self.choices = topic, choices
        lines = [f"\n  {_flag(topic, choice)}: {meaning}" for choice, meaning in choices.items()]
        super().__init__(f"{text} Draft again with your answer:{''.join(lines)}")


class Answers:
    """The items of --answer, each as topic=choice."""

    def __init__(self, items: Iterable[str]) -> None:
        self._given: dict[str, list[str]] = {}
        for item in items:
            topic, _, choice = item.partition("=")
            if topic not in TOPICS or not choice:
                raise InputError(
                    f"--answer {item!r} answers no question. Write it as the question does, such "
                    "as end=ended_at, with commas between several."
                )
            self._given.setdefault(topic, []).append(choice)

    def given(self, topic: str, choices: Collection[str]) -> list[str]:
        return [choice for choice in self._given.get(topic, []) if choice in choices]

    def ask(self, topic: str, text: str, choices: Mapping[str, str]) -> str:
        """The user's choice. Stop with the question if they have made none."""
        if given := self.given(topic, choices):
            return given[0]
        raise OpenQuestionError(topic, text, choices)


def _flag(topic: str, choice: str) -> str:
    """The flag that gives an answer. An item that holds a comma is quoted, as in CSV."""
    if topic == "id":
        return f"--id {shlex.quote(choice)}"
    item = f"{topic}={choice}"
    quoted = '"{}"'.format(item.replace('"', '""')) if "," in item else item
    return f"--answer {shlex.quote(quoted)}"
