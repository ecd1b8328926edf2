"""A model in a local folder. Reading one does not import MLflow, which takes seconds."""

import os
import re
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import yaml

from churnflow.errors import InputError
from churnflow.model.deployable import Model
from churnflow.model.formats import ARRAYS, DESCRIPTION
from churnflow.redaction import without_secrets

PINNED = re.compile(r"(.+)#([0-9a-f]{12})")
"""ROOT#DIGEST names the model at ROOT, provided that it is still the one with that digest."""

ARTIFACT = "model"

DATA = f"artifacts/{ARTIFACT}"
"""Where MLflow puts the model's two data files, inside its folder."""


class ForeignModelError(InputError):
    """An MLflow model that churnflow did not make."""


@dataclass(frozen=True, eq=False)
class LoggedModel:
    """A model, and where it came from."""

    model: Model
    id: str | None
    digest: str
    """A short hash of the model's two data files."""
    uri: str
    """Unlike an alias or a folder, this URI can never come to mean another model."""
    run_id: str | None

    def checked(self, digest: str | None) -> Self:
        """Return this model, unless a pinned URI asked for another digest."""
        if digest not in (None, self.digest):
            raise InputError(
                f"{self.uri.rpartition('#')[0]} now holds another model: its digest is"
                f" {self.digest}, not {digest}. Name the place where that model is now."
            )
        return self


def unpinned(uri: str) -> tuple[str, str | None]:
    """Split ROOT#DIGEST into its root and its digest, which is None for any other URI."""
    pinned = PINNED.fullmatch(uri)
    # A folder's own name may end like a digest.
    return (pinned[1], pinned[2]) if pinned and not Path(uri).is_dir() else (uri, None)


def read_folder(folder: Path, asked_for: str, origin: str | None = None) -> LoggedModel:
    """Read the model that the user `asked_for`. A download has the URI of its `origin`."""
    if not os.access(folder / "MLmodel", os.F_OK):
        raise no_model(asked_for, f"{folder} is not a folder with an MLmodel file")
    origin = origin or folder.resolve().as_uri()
    try:
        if not is_ours(folder):
            raise ForeignModelError(f"{origin} is not a model that churnflow made.")
        digest = digest_of(folder)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The model at {origin} is not whole: {error}.") from error
    mlmodel, model = _mlmodel(folder), Model.load(folder / DATA)
    uri = f"{origin}#{digest}"
    return LoggedModel(model, mlmodel.get("model_id"), digest, uri, mlmodel.get("run_id"))


def digest_of(folder: Path) -> str:
    contents = b"".join((folder / DATA / name).read_bytes() for name in (DESCRIPTION, ARRAYS))
    return blake2b(contents, digest_size=6).hexdigest()


def is_ours(folder: Path) -> bool:
    return "churnflow_format" in (_mlmodel(folder).get("metadata") or {})


def _mlmodel(folder: Path) -> dict[str, Any]:
    content = yaml.safe_load((folder / "MLmodel").read_bytes())
    return content if isinstance(content, dict) else {}


def no_model(uri: str, cause: str) -> InputError:
    return InputError(
        without_secrets(f"There is no model at {uri} ({cause}).", uri)
        + " Give the URI that `run` printed or models:/NAME@champion, with the same working"
        " directory or MLFLOW_TRACKING_URI."
    )
