"""How long work reports on itself, without knowing about terminals."""


class Progress:
    """Listens and does nothing. The command line's subclass draws a bar."""

    def begin(self, stage: str, steps: float | None = None) -> None:
        """A new stage starts. Its steps should each take about as long."""

    def advance(self, steps: float, *, reused: bool = False) -> None:
        """Steps are done, or were `reused` from the cache and took no time."""

    def note(self, text: str) -> None:
        """Something that is of use while the work lasts."""


SILENT = Progress()
