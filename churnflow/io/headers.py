"""Column names: how they are cleaned and matched, and which row of a file holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from churnflow.errors import InputError, did_you_mean
from churnflow.io.formulas import GUARDED
from churnflow.io.limits import check_size

HEAD_ROWS = 100
"""How far down a file or a sheet the header is looked for."""

UNNAMED = "unnamed column "
FIGURE = re.compile(r"[-+.,\s]*\d[-+.,\d\s]*")


class Row(NamedTuple):
    """A row of a file or a sheet, and the line on which it starts, counted from 1."""

    line: int
    cells: list[Any]


def tidy(text: str) -> str:
    """Return text without padding or invisible marks, its accents composed."""
    return unicodedata.normalize("NFC", text).strip("\0\ufeff\u200b").strip()


def fold(text: str) -> str:
    """Return what two spellings of one name or level have in common.

    >>> fold(" Call  FAILURE") == fold("call failure")
    True
    """
    # A model may have learned a level from a CSV with the apostrophe that guarded it.
    plain = re.sub(GUARDED, r"\1", tidy(text)) if "'" in text else tidy(text)
    return " ".join(unicodedata.normalize("NFKC", plain).casefold().split())


def listing(names: Iterable[str], most: int = 8) -> str:
    """Quote some names for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(name[:100]) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def column_names(header: Sequence[str], where: str) -> list[str]:
    """Return the cleaned names of a header row, which must all differ."""
    check_size(where, 0, len(header))
    names = [tidy(cell) or f"{UNNAMED}{number}" for number, cell in enumerate(header, start=1)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{where}: the header has duplicate column names: {listing(repeated)}. "
            "Give each column a name of its own."
        )
    return names


def find(name: str, names: Collection[str]) -> str | None:
    """Return `name` if it is there, else the only one that differs from it in case or spacing."""
    if name in names:
        return name
    key = fold(name)
    alike = [candidate for candidate in names if fold(candidate) == key]
    return alike[0] if len(alike) == 1 else None


def require(wanted: Iterable[str], names: Collection[str], where: str) -> list[str]:
    """Return the column that each wanted name means, or raise an error that suggests one."""
    found = {name: find(name, names) for name in wanted}
    missing = [name for name, match in found.items() if match is None]
    if not missing:
        return [match for match in found.values() if match is not None]
    advice = did_you_mean(missing[0], [name for name in names if name not in found.values()])
    if len(names) == 1:
        advice = " It reads as one column: set --separator ('spaces' for aligned columns)."
    raise InputError(
        f"{where} has no column {listing(missing)}.{advice or f' It has {listing(names, 20)}.'}"
    )


def names_held(row: Iterable[str], wanted: Collection[str]) -> int:
    """Count the wanted names that are in a row."""
    return len({fold(cell) for cell in row} & {fold(name) for name in wanted})


def header_among(top: Sequence[Row], wanted: Collection[str]) -> Row:
    """Pick the header from a table's first rows, none of them blank.

    Titles are narrower than the table, or of another length, so it is the first row that is
    neither, unless another row that looks like a header holds more of the wanted names.
    """
    rows = [row.cells for row in top]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # Counted from the bottom, so that a tie between titles and data goes to the data.
    usual_length = Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]
    widest = max(n for n, row in zip(filled, rows, strict=True) if len(row) == usual_length)
    wide = [position for position, count in enumerate(filled) if 2 * count > widest]
    named = [position for position in _rows_of_names(rows) if filled[position] > 1]
    first = next(position for position in wide if len(rows[position]) == usual_length)
    # Of equally good candidates, the earliest in this list wins.
    candidates = [first if first in named else wide[0], first, *named]
    return top[max(candidates, key=lambda position: names_held(rows[position], wanted))]


def _rows_of_names(rows: Sequence[Sequence[str]]) -> Iterator[int]:
    """Yield the rows with no figure, and no word that recurs down its column as a level does."""
    seen = Counter(cell for row in rows for cell in enumerate(row) if cell[1].strip())
    for position, row in enumerate(rows):
        if not any(
            seen[column, cell] > 2 or FIGURE.fullmatch(cell) for column, cell in enumerate(row)
        ):
            yield position
