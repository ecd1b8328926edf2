"""How long work reports on itself, without knowing about terminals."""


class Progress:
    """Listens and does nothing. The command line's subclass draws a bar."""

    def begin(self, stage: str, steps: int | None = None) -> None:
        """A new stage starts. For the runner, a step is one candidate on one fold."""

    def advance(self, steps: int, *, reused: bool = False) -> None:
        """Steps are done, or were `reused` from the cache and took no time."""

    def note(self, text: str) -> None:
        """Something that is of use while the work lasts."""


SILENT = Progress()
