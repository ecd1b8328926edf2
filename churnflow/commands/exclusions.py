"""The customers who must never be called."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Mask
from churnflow.errors import InputError
from churnflow.io.excel import SHEET_GUESSED
from churnflow.io.read import NoRowsError, read_file
from churnflow.options.files import FileOptions
from churnflow.options.source import Source
from churnflow.schema.columns import id_keys, ids_of


def excluded(keys: Array, sources: Sequence[Source], id: str) -> tuple[Mask, list[str]]:
    """Which of the customers' keys are in any of the tables, and warnings."""
    customers, found, warnings = pd.Index(keys, dtype="str"), np.zeros(len(keys), bool), []
    for source in sources:
        listed = _keys_in(source, id)
        # A spreadsheet drops leading zeros, and calling one too few is the smaller fault.
        unmatched = _loosely(listed.difference(customers))
        own = customers.isin(listed) | (_loosely(customers).isin(unmatched) & (keys != ""))
        if len(listed) and not own.any():
            warnings.append(f"--exclude: no {id!r} of {source.name} is among these customers.")
        found |= own
    return found, warnings


def _keys_in(source: Source, id: str) -> pd.Index:
    """A file of one column may give it any name, or none, so its first line counts as an id."""
    try:
        ids = list(ids_of(read_file(source, FileOptions(), [id]), id))
    except NoRowsError:
        ids = []
    except InputError as error:
        ids = _only_column(source, error)
    return pd.Index(id_keys(ids), dtype="str").difference([""])


def _only_column(source: Source, error: InputError) -> list[str]:
    try:
        raw = read_file(source, FileOptions(), [])
    except InputError:
        raise InputError(f"--exclude: {error}") from None
    if any(note.endswith(SHEET_GUESSED) for note in raw.notes):
        raise InputError(f"--exclude: {source.name} has several sheets. Put all the ids on one.")
    name, *others = raw.cells
    if others:
        raise InputError(f"--exclude: {error}")
    return [name, *ids_of(raw, name)]


def _loosely(keys: pd.Index) -> pd.Index:
    return keys.str.lower().str.lstrip("0")
