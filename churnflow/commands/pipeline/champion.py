"""The registered champion, and whether it goes with a job's recipe."""

from dataclasses import dataclass

from churnflow.commands.champion import GUESS
from churnflow.commands.pipeline.snapshots import SnapshotFile
from churnflow.errors import InputError
from churnflow.model.deployable import Model
from churnflow.tracking.registry import CHAMPION, open_registry
from churnflow.training.gate import BARRING


@dataclass(frozen=True, eq=False)
class Champion:
    version: int
    uri: str
    """Of this very version, since the alias may move while a period's work lasts."""
    model: Model

    @property
    def guess(self) -> float | None:
        """The acceptance that it was given, even if `run` put a measured one in its place."""
        given = self.model.policy.given_terms.get("acceptance")
        return self.model.test_metrics.get(GUESS, given)

    def can_score(self, today: SnapshotFile) -> bool:
        return set(self.model.schema.features) <= set(today.columns)

    def require_label_of(self, today: SnapshotFile) -> None:
        """No gate could compare two models of different outcomes, so a new label needs a name."""
        own = self.model.schema.label.definition
        if own and own != today.label_definition:
            raise InputError(
                f"The recipe's label is {today.label_definition!r}, and {self.uri} predicts"
                f" {own!r}. Change the recipe back, or give the pipeline another `name`."
            )


def current_champion(name: str) -> Champion | None:
    """Return None if there is none. One that cannot be read is an error."""
    version = None
    try:
        with open_registry(name) as registry:
            version = registry.alias(CHAMPION)
            if version is None:
                return None
            return Champion(version, registry.uri(version), registry.load(version))
    except InputError:
        if version is None:  # nothing is registered under that name, or there is no store yet
            return None
        raise


def barring_caveats(name: str, version: int) -> set[str]:
    """Return the codes of what keeps a version from being champion, however well it tests."""
    with open_registry(name) as registry:
        return BARRING & {caveat.code for caveat in registry.load(version).caveats}
