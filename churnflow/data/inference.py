"""Deciding, from the training file, what kind of column each one is."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from churnflow.arrays import Floats
from churnflow.data.cells import Cells, matches
from churnflow.data.columns import Column
from churnflow.data.headers import UNNAMED, listing
from churnflow.data.levels import learn_levels
from churnflow.data.limits import MAX_LEVELS
from churnflow.data.numbers import currency
from churnflow.data.parsing import DATE, NUMBER, Parsed
from churnflow.errors import InputError
from churnflow.options.files import FileOptions

FEWEST_VALUES = 5
"""With fewer distinct numbers than this beside a word, all of them are levels."""
MOST_WORDS = 3
MOST_TYPOS = 20
FEWEST_IDS = 20
ID_NAME = re.compile(
    rf"(?i:(^|[\W_])(id|key|rownames|index)$)|[a-z]I[dD]$|^{UNNAMED}|^Unnamed: |^__index"
)
READINGS = {"comma": "decimal comma", "dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class Finding:
    """How one column was read. `kind` is "id" or "ignored" if it is no use as a feature."""

    kind: str
    missing: int
    note: str = ""
    warnings: tuple[str, ...] = ()
    column: Column | None = None
    values: Floats | pd.Categorical | None = None


def examine(cells: Cells, options: FileOptions, *, categorical: bool, keep: bool) -> Finding:
    """Type a column. `categorical` forces a category; `keep` overrules the test for ids."""
    blanks = cells.rows_with(cells.blank)
    if cells.blank.all():
        return Finding("ignored", blanks, "empty")
    doubts: tuple[str, ...] = ()
    if not categorical and not _has_leading_zeros(cells):
        for notation in (NUMBER, DATE):
            parsed = Parsed(cells, notation)
            if _fits_well_enough(parsed):
                return _unless_constant(_measured(parsed, options, keep=keep))
            doubts += _doubts(parsed)
    finding = _category(cells, options, keep=keep or categorical)
    return _unless_constant(replace(finding, warnings=doubts + finding.warnings))


def _has_leading_zeros(cells: Cells) -> bool:
    """Whole numbers such as 01234 are codes."""
    if cells.numeric:
        return False
    zero_led = cells.texts.filter(pc.starts_with(cells.texts, "0"))
    return bool(matches(zero_led, r"^0\d+$").any() and not matches(cells.texts, r"\d[.,]\d").any())


def _fits_well_enough(parsed: Parsed) -> bool:
    """All cells fit, or all but a few words for "missing", or all but one in a hundred."""
    cells, odd = parsed.cells, parsed.odd
    if not odd.any():
        return bool(parsed.fits.any())
    if parsed.fits.sum() < FEWEST_VALUES or odd.sum() > MOST_TYPOS:
        return False
    typos = odd.copy()
    figures = matches(cells.texts.filter(odd), r"\d")
    if (~figures).sum() <= MOST_WORDS:
        typos[odd] = figures
    return cells.rows_with(typos) <= max(1, cells.rows_with(parsed.fits) // 100)


def _doubts(parsed: Parsed) -> tuple[str, ...]:
    if parsed.fits.sum() < max(FEWEST_IDS, 2 * parsed.odd.sum()):
        return ()
    place, _ = parsed.cells.first(parsed.odd)
    return (
        f"Column {parsed.cells.name!r} is mostly {parsed.notation.kind}s but was read as text, "
        f"since {parsed.cells.rows_with(parsed.odd):,} cells are not, the first on {place}.",
    )


def _measured(parsed: Parsed, options: FileOptions, *, keep: bool) -> Finding:
    cells, kind = parsed.cells, parsed.notation.kind
    choice = parsed.choose(options, {})
    values = parsed.values(choice)
    missing = cells.rows_with(np.isnan(values))
    if kind == NUMBER.kind and not keep and _is_serial(cells, values):
        return Finding("id", missing, "a different whole number in every row")
    habits = parsed.habits(choice)
    notes = [READINGS[choice]] if habits and choice in READINGS else []
    warnings = _unreadable(parsed)
    percent = "fraction"
    if kind == NUMBER.kind:
        signs = _signs(parsed)
        percent = "sign" if "%" in signs else "points" if (values > 2).any() else percent
        if signs or (~parsed.fits & ~cells.blank).any():
            notes.insert(0, " ".join(["numbers stored as text", *signs]))
        if len(signs) > 1:
            warnings.append(f"Column {cells.name!r} mixes {listing(signs)}; none was converted.")
    words = tuple(sorted(set(parsed.odd_words())))
    column = Column(cells.name, kind, missing_words=words, habits=habits, percent=percent)
    return Finding(kind, missing, ", ".join(notes), tuple(warnings), column, values[cells.codes])


def _signs(parsed: Parsed) -> list[str]:
    """The currency and percent signs among a column's numbers."""
    if parsed.cells.numeric:
        return []
    texts = parsed.cells.texts.filter(parsed.fits)
    dressed = texts.filter(matches(texts, r"[^\d.,eE+-]"))
    if not len(dressed):
        return []
    found = pc.extract_regex(dressed, f"(?P<sign>%|{currency()})").drop_null()
    return sorted(found.field("sign").unique().to_pylist())


def _unreadable(parsed: Parsed) -> list[str]:
    """Warn of cells that became blanks. Only words are quoted: a figure may be someone's data."""
    cells, kind = parsed.cells, parsed.notation.kind
    lost = parsed.odd | np.isinf(next(iter(parsed.readings.values())))
    if not lost.any():
        return []
    common = parsed.odd & (cells.counts > 1)
    words = [text for text in cells.texts.filter(common).to_pylist() if not re.search(r"\d", text)]
    return [
        f"Column {cells.name!r} holds {kind}s stored as text. What is no {kind}"
        f"{f' ({listing(words)})' if words else ''} was read as missing: {cells.rows_with(lost):,} "
        f"of its cells, the first on {cells.first(lost)[0]}. --categorical keeps them as levels."
    ]


def _is_serial(cells: Cells, values: Floats) -> bool:
    """Distinct whole numbers are ids if named so, close to consecutive, or long and alike."""
    rows = len(cells.codes)
    if rows < FEWEST_IDS or len(values) < 0.95 * rows or not (values % 1 == 0).all():
        return False
    low, high = values.min(), values.max()
    alike = low >= 1e6 and int(np.log10(low)) == int(np.log10(high))
    return bool(ID_NAME.search(cells.name) or high - low < 2 * rows or alike)


def _category(cells: Cells, options: FileOptions, *, keep: bool) -> Finding:
    blanks, distinct = cells.rows_with(cells.blank), int((~cells.blank).sum())
    if not keep and distinct >= max(FEWEST_IDS, 0.9 * (len(cells.codes) - blanks)):
        return Finding("id", blanks, "a different text in nearly every row")
    if distinct > MAX_LEVELS:
        raise InputError(
            f"{cells.export.name}: column {cells.name!r} has {distinct:,} levels, and the limit "
            f"is {MAX_LEVELS:,}. Name it in --drop, or in --id if it is the customer."
        )
    column = Column(cells.name, "category", learn_levels(cells))
    note = f"{len(column.levels):,} levels"
    if len(column.levels) < len(pc.unique(cells.texts.filter(~cells.blank))):
        note += ", after joining spellings that differ only in case or spacing"
    return Finding("category", blanks, note, (), column, column.read(cells, options))


def _unless_constant(finding: Finding) -> Finding:
    """One value and some blanks is not constant: being blank may tell something."""
    values = finding.values
    if values is None:
        return finding
    if finding.missing == len(values):
        return Finding("ignored", finding.missing, "empty")
    if not finding.missing and (values == values[0]).all():
        return Finding("ignored", 0, "constant")
    return finding
