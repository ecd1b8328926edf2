"""A model in a local folder. Reading one does not import MLflow, which takes seconds."""

import os
import re
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import yaml

from churnflow.errors import InputError
from churnflow.model.deployable import Model
from churnflow.model.formats import ARRAYS, DESCRIPTION
from churnflow.redaction import without_secrets

PINNED = re.compile(r"(.+)#([0-9a-f]{12})")
"""ROOT#DIGEST: the model at ROOT, provided that it is still the one with that digest."""

ARTIFACT = "model"

DATA = f"artifacts/{ARTIFACT}"


class ForeignModelError(InputError):
    """An MLflow model that churnflow did not make."""


@dataclass(frozen=True, eq=False)
class LoggedModel:
    model: Model
    id: str | None
    digest: str
    """A short hash of the model's two data files."""
    uri: str
    """It can never mean another model, as an alias or a folder may."""
    run_id: str | None

    def checked(self, digest: str | None) -> "LoggedModel":
        if digest not in (None, self.digest):
            raise InputError(
                f"{self.uri.rpartition('#')[0]} now holds another model: its digest is"
                f" {self.digest}, not {digest}. Name the place where that model is now."
            )
        return self


def unpinned(uri: str) -> tuple[str, str | None]:
    pinned = PINNED.fullmatch(uri)
    return (pinned[1], pinned[2]) if pinned and not Path(uri).is_dir() else (uri, None)


def read_local(folder: Path, root: str) -> LoggedModel:
    """The model in `folder`, which the user knows as `root`."""
    if not os.access(folder / "MLmodel", os.F_OK):
        raise no_model(root, f"{folder} is not a folder with an MLmodel file")
    return read_folder(folder, folder.resolve().as_uri())


def read_folder(folder: Path, root: str) -> LoggedModel:
    try:
        if not is_ours(folder):
            raise ForeignModelError(f"{root} is not a model that churnflow made.")
        digest = digest_of(folder)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The model at {root} is not whole: {error}.") from error
    described, model = _described(folder), Model.load(folder / DATA)
    uri = f"{root}#{digest}"
    return LoggedModel(model, described.get("model_id"), digest, uri, described.get("run_id"))


def digest_of(folder: Path) -> str:
    contents = b"".join((folder / DATA / name).read_bytes() for name in (DESCRIPTION, ARRAYS))
    return blake2b(contents, digest_size=6).hexdigest()


def is_ours(folder: Path) -> bool:
    return "churnflow_format" in (_described(folder).get("metadata") or {})


def _described(folder: Path) -> dict[str, Any]:
    described = yaml.safe_load((folder / "MLmodel").read_bytes())
    return described if isinstance(described, dict) else {}


def no_model(uri: str, cause: str) -> InputError:
    return InputError(
        without_secrets(f"There is no model at {uri} ({cause}).", uri)
        + " Give the URI that `run` printed or models:/NAME@champion, with the same working"
        " directory or MLFLOW_TRACKING_URI."
    )
