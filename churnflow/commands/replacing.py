"""Telling a list or a snapshot of churnflow's from anything else, and what others added to it.

Each is known by its columns and values alone, so it stays known when it is copied or moved.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from churnflow.arrays import Floats, Mask
from churnflow.io.checksum import CHECKSUM, is_unchanged
from churnflow.io.existing import Existing
from churnflow.io.headers import fold, listing
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.lists import columns
from churnflow.lists.columns import CALL, CONTROL, WHY_NOT
from churnflow.schema.label import (
    CUTOFF,
    DURATION,
    LABEL_DEFINITION,
    LABEL_END,
    LABEL_HORIZON,
    LABEL_MONTHS,
    LABEL_REVENUE,
)

LIST_MARKS = (columns.PROBABILITY, columns.RANK, columns.MODEL, columns.SCORED_ON)
LIST_COLUMNS = re.compile(
    "|".join(
        [
            *LIST_MARKS,
            *(columns.ROW, columns.AS_OF, columns.WINDOW_END, columns.ALREADY_CHURNED),
            *(columns.HORIZON_DAYS, columns.HORIZON, columns.DURATION_SO_FAR),
            *(columns.EXPECTED_SPEND, columns.VALUE_IF_RETAINED),
            *(columns.EXPECTED_LIFETIME, columns.LIFETIME_VALUE, columns.VALUE_AT_RISK),
            *(columns.EFFECT, columns.EXPECTED_PROFIT, CALL, CONTROL, WHY_NOT, r"reason_\d+"),
            *(*columns.TERM_COLUMNS.values(), columns.PLACEHOLDERS),
            *("prediction", "second", "third", "probability_.+"),
        ]
    )
)
TICKED = r"(?i)^(true|1)$"
FLAG = r"(?i)^(true|false|1|0|)$"
"""How files and databases spell a flag. Agents may untick a call, and so leave it blank."""

SNAPSHOT_MARK = re.compile(r"(.+)_(?:days_since_first|longest_break_days)|(duration)_since_first")
"""A feature that each dated table gives, and the prefix that its other features share."""
SHORTENED = re.compile(r"_[0-9a-f]{4}_")
"""What stands for the middle of a feature's name that was too long."""
LONG_NAME = 57
"""A name that was shortened has at least this many bytes."""
LOG_PREFIXES = ("general", "order", "duration")
SNAPSHOT_KEYS = re.compile(
    "|".join(
        [
            CHECKSUM,
            CUTOFF,
            LABEL_END,
            LABEL_DEFINITION,
            LABEL_HORIZON,
            LABEL_MONTHS,
            LABEL_REVENUE,
            DURATION,
            "churn",
            "next_category",
            "spend",
        ]
    )
)


@dataclass
class Contents:
    """What a list or a snapshot holds."""

    own_columns: list[str]
    additions: list[str] = field(default_factory=list)
    """What others put there and a new one would lack, in words."""
    has_controls: bool = False


def list_in(
    existing: Existing, carried: Collection[str], input_columns: Iterable[str]
) -> Contents | None:
    """Return what a list holds, or None if it is no list.

    `carried` are the user's columns that the new list will have.
    """
    names = {fold(name): name for name in existing.columns}
    if not names.keys() >= set(LIST_MARKS):
        return None
    flags = [name for name in (CALL, CONTROL, WHY_NOT) if name in names]
    rows = _ListRows()
    for chunk in existing.read([*LIST_MARKS, *flags]):
        rows.see(chunk)
    if not any(":/" in uri for uri in rows.models):  # a table of phones has models too
        return None

    written = set(map(fold, carried))
    own = [name for key, name in names.items() if LIST_COLUMNS.fullmatch(key) or key in written]
    # The id and the columns of --carry come first, and may have been others last time.
    leading = existing.columns[: existing.columns.index(names[columns.PROBABILITY])]
    earlier = {fold(name) for name in leading if name not in own}
    own += [names[key] for key in _found(earlier, input_columns, str.__eq__)]
    additions = [*existing.extras, *_added_columns(existing, own), *rows.additions()]
    copied = [name for name in leading[1:] if not _is_generated(name)]
    # A note that was typed over a copied cell cannot be told from the copy.
    if existing.is_resaved and copied and not additions:
        additions.append(f"whatever was typed into {listing(copied)} before it was saved again")
    return Contents(own, additions, rows.has_controls and columns.VALUE in names)


def snapshot_in(existing: Existing, id: str, input_columns: Iterable[str]) -> Contents | None:
    """Return what a snapshot holds, or None if it is no snapshot."""
    names = {fold(name): name for name in existing.columns}
    marks = [mark for key in names if (mark := SNAPSHOT_MARK.fullmatch(key))]
    if CUTOFF not in names or not marks:
        return None
    tables = [table for mark in marks for table in ([mark[1]] if mark[1] else LOG_PREFIXES)]
    prefixes = tuple(f"{table}_" for table in tables)
    keys = [key for key in names if SNAPSHOT_KEYS.fullmatch(key) or key == fold(id)]
    others = {key for key in names if key not in keys and not key.startswith(prefixes)}
    others -= {key for key in others if SHORTENED.search(key) and len(key.encode()) >= LONG_NAME}
    others -= _found(others, input_columns, _is_named_after)
    own = [name for key, name in names.items() if key not in others]
    additions = [*existing.extras, *_added_columns(existing, own)]
    if LABEL_DEFINITION not in names:  # Release 0.1.0 wrote neither that nor a checksum.
        if any(map(_has_other_rows, existing.read([CUTOFF]))):
            additions.append("rows")
    elif not (additions or (CHECKSUM in names and is_unchanged(existing.read(own)))):
        additions.append("rows or cells that were added or changed")
    return Contents(own, additions)


@dataclass
class _ListRows:
    """What was seen in a list's rows. As written, they share a model and a day, and no rank."""

    models: set[str] = field(default_factory=set)
    days: set[str] = field(default_factory=set)
    ranks: list[Floats] = field(default_factory=list)
    has_totals: bool = False
    has_notes: bool = False
    has_controls: bool = False

    def see(self, chunk: RawTable) -> None:
        self.models.update(RawColumn(chunk, columns.MODEL).texts.to_pylist())
        self.days.update(RawColumn(chunk, columns.SCORED_ON).texts.to_pylist())
        ranks = RawColumn(chunk, columns.RANK)
        numbers = pc.if_else(matches(ranks.texts, r"^\d+$"), ranks.texts, None).cast("float64")
        self.ranks.append(numbers.to_numpy(zero_copy_only=False)[ranks.codes])
        self.has_totals |= _had_totals(chunk)
        if chunk.find(CONTROL):
            self.has_controls |= bool(_ticked(chunk, CONTROL).any())
        if chunk.find(CALL) and chunk.find(WHY_NOT):
            why = RawColumn(chunk, WHY_NOT)
            self.has_notes |= bool((_ticked(chunk, CALL) & ~why.blank[why.codes]).any())
            self.has_notes |= not matches(RawColumn(chunk, CALL).texts, FLAG).all()

    def additions(self) -> Iterator[str]:
        ranks = np.concatenate(self.ranks)
        is_ranked = not np.isnan(ranks).any() and len(np.unique(ranks)) == len(ranks)
        if len(self.models) > 1 or len(self.days) > 1 or self.has_totals or not is_ranked:
            yield "rows"
        elif self.has_notes:
            yield "notes in its cells"


def _is_named_after(feature: str, column: str) -> bool:
    """Return whether a feature is a customer's column, perhaps with a prefix or a number.

    >>> [_is_named_after(name, "born") for name in ("days_since_born", "born_2", "stubborn")]
    [True, True, False]
    """
    return re.search(rf"(^|_){re.escape(column)}(_\d+)?$", feature) is not None


def _is_generated(name: str) -> bool:
    return bool(LIST_COLUMNS.fullmatch(fold(name)) or SNAPSHOT_KEYS.fullmatch(fold(name)))


def _ticked(chunk: RawTable, name: str) -> Mask:
    cells = RawColumn(chunk, name)
    return np.asarray(matches(cells.texts, TICKED)[cells.codes])


def _had_totals(chunk: RawTable) -> bool:
    return any(note.code == "totals_row" for note in chunk.notes)


def _has_other_rows(chunk: RawTable) -> bool:
    return _had_totals(chunk) or bool(RawColumn(chunk, CUTOFF).blank.any())


def _added_columns(existing: Existing, own: Collection[str]) -> list[str]:
    added = [name for name in existing.columns if name not in own and not existing.survives(name)]
    if not added:
        return []
    return [f"the {'column' if len(added) == 1 else 'columns'} {listing(added)}"]


def _found(keys: set[str], names: Iterable[str], alike: Callable[[str, str], bool]) -> set[str]:
    """Return the keys that are like one of the names, reading no more of those than it takes."""
    missing, remaining = set(keys), map(fold, names)
    while missing and (name := next(remaining, None)) is not None:
        missing -= {key for key in missing if alike(key, name)}
    return keys - missing
