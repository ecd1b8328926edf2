"""Recognising the row of sums that a report puts under its table."""

import re
from collections.abc import Iterable

CAPTION = re.compile(
    r"(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|gesamtsumme)\b[\s:]*(\(.*\))?",
    re.IGNORECASE,
)
WORD = re.compile(r"[^\W\d]{4}|^[^\W\d]+$")
"""Four letters, or a cell of nothing but letters. A currency's code beside a figure is no word."""


def is_totals(cells: Iterable[str]) -> bool:
    """Whether a row is a caption such as "Total" with nothing but figures beside it.

    >>> is_totals(["Total:", "", "1,204.50 EUR"]), is_totals(["Total", "Yes", "12"])
    (True, False)
    """
    words = [cell.strip() for cell in cells if WORD.search(cell.strip())]
    return len(words) == 1 and CAPTION.fullmatch(words[0]) is not None
