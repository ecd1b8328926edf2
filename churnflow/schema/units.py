"""Numbers that all carry one unit, such as 284,50 TL, and figures in a spelling that is unknown."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from churnflow.arrays import Mask
from churnflow.io.raw_column import NO_VALUE, RawColumn, matches, rewrite

FEWEST_AMOUNTS = 10
FEWEST_FIGURES = 20
LONGEST_UNIT = 16
"""Not a count in `UNIT`, since that would take 25 ms to compile for each column."""

UNIT = r"[\pL°/][\pL\p{Sc}\p{No}°/. ]*"
UNIT_AFTER = rf"^[-+]?\p{{Sc}}?\d[\d.,'\pZ]*(?P<unit>{UNIT})$"
UNIT_BEFORE = rf"^(?P<unit>{UNIT})[-+]?\d[\d.,'\pZ]*[.,]\d{{2,3}}$"
"""A word before a whole number makes a code, such as Store 12, so this one asks for more."""

CODE = r"^[\pL_# -]*(?P<digits>\d{1,18})$"
MONTH_AND_YEAR = r"(?i)^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*[-./' ]+\d\d$"


def common_unit(cells: RawColumn) -> str:
    """Return the unit that most of a column's numbers have and none lacks, or the empty text."""
    # A bare number may be in another unit, and a leading zero marks a code. Only 0 needs no unit.
    if cells.numeric or matches(cells.texts, r"^0\d|^[-+]?[0.,]*[1-9][\d.,]*$").any():
        return ""
    if matches(cells.texts, r"\d").sum() < FEWEST_AMOUNTS:
        return ""
    for pattern in (UNIT_AFTER, UNIT_BEFORE):
        found = pc.extract_regex(cells.texts, pattern).drop_null().field("unit").to_pylist()
        units = Counter(_singular(unit) for unit in found if len(unit) <= LONGEST_UNIT)
        for unit, count in units.most_common(1):
            if count >= max(FEWEST_AMOUNTS, len(cells.texts) / 3):
                return unit
    return ""


def without_unit(cells: RawColumn, unit: str) -> RawColumn:
    """Return the cells with a unit taken off either end."""
    if not unit or cells.numeric:
        return cells
    spelled = rf"{re.escape(unit)}s?\.?"
    pattern = rf"(?i)^{spelled}\pZ*([-+]?\d)|(\d)\pZ*{spelled}$"
    return cells.respelled(pc.replace_substring_regex(cells.texts, pattern, r"\1\2"))


def unread_figures(cells: RawColumn) -> Mask | None:
    """Flag the values of one shape that fill a column of text, if they look like figures."""
    filled = ~matches(cells.texts, NO_VALUE)
    months = matches(cells.texts, MONTH_AND_YEAR)
    if months.sum() >= max(3, 0.8 * filled.sum()):
        return months
    figures = matches(cells.texts, r"\d")
    if figures.sum() < FEWEST_FIGURES:
        return None
    # "12 GB" and "512 MB" both have the shape "9 a".
    shapes = rewrite(cells.texts, (r"\pL+", "a"), (r"-?\d([\d.,']*\d)?", "9"))
    codes = pd.factorize(shapes.to_pandas())[0]
    alike = codes == np.bincount(codes, cells.counts * figures).argmax()
    if alike.sum() < FEWEST_FIGURES or alike.sum() < 0.6 * filled.sum():
        return None
    texts = cells.texts.filter(alike)
    digits = pc.sum(pc.count_substring_regex(texts, r"\d")).as_py()
    # With less than one digit in six characters it is prose, such as an address.
    if 6 * digits < pc.sum(pc.utf8_length(texts)).as_py() or _are_codes(cells, alike):
        return None
    return np.asarray(alike)


def _are_codes(cells: RawColumn, values: Mask) -> bool:
    """A word and a whole number are a code if the numbers have one length, or leave few gaps."""
    digits = pc.extract_regex(cells.texts.filter(values), CODE).drop_null().field("digits")
    if 2 * len(digits) < values.sum():
        return False
    numbers = np.asarray(digits.cast("int64"))
    return bool(len(pc.unique(pc.utf8_length(digits))) == 1 or np.ptp(numbers) < 2 * len(numbers))


def _singular(unit: str) -> str:
    unit = unit.strip().lower().removesuffix(".")
    return unit.removesuffix("s") if len(unit) > 3 else unit
