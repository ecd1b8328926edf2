"""The two files that hold a model: a description in JSON, and its arrays with a checksum."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from churnflow.arrays import Array, State
from churnflow.errors import InputError
from churnflow.learners.checks import check_stored
from churnflow.schema.label import Label
from churnflow.serialization import join_state, split_state

FORMAT_VERSION = 4

DESCRIPTION, ARRAYS = "model.json", "arrays.npz"

CHECKSUM = "checksum"
"""One more of the arrays, from format 4 on."""

OPENINGS = {
    "Do not rely": "unreliable",
    "Nobody stands out": "unreliable",
    "This may be too good": "implausible",
    "This model learned only": "selective",
    "The model predicts": "miscalibrated",
}
"""How each caveat began in formats 1 to 3, and its code."""

OLDER_SCHEMA: State = {"relative_dates": None, "owned": [], "other_classes": False, "offers": None}
OLDER_COLUMN: State = {"unit": "", "placeholders": []}
OLDER_ENSEMBLE: State = {"averages_first": True, "shift": 0.0, "calibrated_on": None}
"""What a model meant that was stored before these keys existed."""

UNREADABLE = (BadZipFile, EOFError, OSError, RuntimeError, LookupError, TypeError, ValueError)
"""What zipfile, NumPy, json and our `from_state` methods raise at contents that make no sense."""


def write_state(folder: Path, state: State) -> None:
    text, arrays = split_state({"format_version": FORMAT_VERSION} | state)
    contents: dict[str, Any] = arrays | {CHECKSUM: _checksum(text, arrays)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DESCRIPTION).write_text(text, encoding="ascii")
    np.savez(folder / ARRAYS, **contents)


def read_state(folder: Path) -> State:
    text = (folder / DESCRIPTION).read_text(encoding="ascii")
    with (folder / ARRAYS).open("rb") as file, np.load(file) as archive:
        arrays = dict(archive)
    state, checksum = join_state(text, arrays), arrays.pop(CHECKSUM, None)
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This model is stored in format {state['format_version']}, and this churnflow"
            f" reads up to format {FORMAT_VERSION}. Upgrade churnflow."
        )
    if checksum is not None or state["format_version"] >= 4:
        intact = checksum is not None and np.array_equal(checksum, _checksum(text, arrays))
        check_stored(intact, "its files have changed since they were written")
    return state if state["format_version"] >= 4 else _in_format_4(state)


def _in_format_4(state: State) -> State:
    """An older format's state, with what it left unsaid filled in. No other code reads those."""
    schema = upgraded_schema(state["schema"])
    fingerprints = state["fingerprints"]
    if not isinstance(fingerprints, dict):
        # Formats 1 and 2 stored the rows' hashes alone, each with its period hashed in.
        fingerprints = {"rows": fingerprints, "labels_end": None, "include_periods": True}
    period = schema["period"]
    if period and fingerprints["labels_end"] is not None:
        # The horizon shows only in how far the labels reached past the last period.
        last, end = (np.array([fingerprints[key]]) for key in ("last_period", "labels_end"))
        schema["label"] = Label.of(last, end, is_date=period["kind"] == "date").to_state()
    for member in state["ensemble"]["members"]:
        member["folds"] = [upgraded_fold(fold) for fold in member["folds"]]
    return state | {
        "task": state.get("task", "churn" if len(schema["classes"]) == 2 else "next_product"),
        "schema": schema,
        "fingerprints": fingerprints,
        "ensemble": OLDER_ENSEMBLE | state["ensemble"],
        "policy": state["policy"] and {"typical_value": None} | state["policy"],
        "caveats": [[_caveat_code(text), text] for text in state.get("doubts", ())],
        "audience": None,
    }


def upgraded_schema(older: State) -> State:
    schema = OLDER_SCHEMA | older
    period, dates = schema["period"], schema["relative_dates"]
    return schema | {
        "columns": [OLDER_COLUMN | column for column in schema["columns"]],
        "period": period and OLDER_COLUMN | period,
        "relative_dates": dates and {"training": None} | dates,
        "label": Label().to_state(),
    }


def upgraded_fold(older: State) -> State:
    # Formats 1 and 2 matched levels by their exact text, and gave every tree an equal vote.
    defaults: State = {"literal_levels": True}
    if older["kind"] == "forest":
        defaults["vote_weights"] = np.ones(len(older["learner"]["classes"]))
    return older | {"learner": defaults | older["learner"]}


def _caveat_code(text: str) -> str:
    return next((code for opening, code in OPENINGS.items() if text.startswith(opening)), "caveat")


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Whatever cannot be read inside the block is reported as a damaged model."""
    try:
        yield
    except InputError:
        raise
    except UNREADABLE as error:
        check_stored(False, f"it cannot be read ({type(error).__name__}: {str(error)[:200]})")


def _checksum(text: str, arrays: Mapping[str, Array]) -> Array:
    digest = blake2b(text.encode(), digest_size=16)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
