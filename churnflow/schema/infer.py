"""Deciding, from the training file, what kind of column each one is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.limits import MAX_LEVELS
from churnflow.io.raw_column import UNKNOWN, RawColumn, matches
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.schema import personal
from churnflow.schema.columns import Column
from churnflow.schema.epochs import SERIAL, names_a_date, with_serials_spelled
from churnflow.schema.levels import RARE, learn_levels, pooled
from churnflow.schema.numbers import signs_among
from churnflow.schema.parsing import DATE, NUMBER, Parsed
from churnflow.schema.placeholders import placeholder_days, placeholder_numbers
from churnflow.schema.units import common_unit, unread_figures, without_unit

FEWEST_VALUES = 5
"""With fewer distinct numbers than this beside a word, all of them are levels."""
MOST_WORDS, MOST_TYPOS = 3, 20
"""How many different words for "missing", and how many stray texts in all, numbers may have."""
FEWEST_TO_WARN = 20
COMPACT_DATE = r"^((19|20)\d\d|2999|9999)(0[1-9]|1[0-2])[0-3]\d(\.0)?$"
READINGS = {"comma": "decimal comma", "dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class InferredColumn:
    """How one column was read. `kind` is "id" or "ignored" if it is no use as a feature."""

    kind: str
    missing: int
    note: str = ""
    warnings: tuple[Notice, ...] = ()
    column: Column | None = None
    values: Floats | pd.Categorical | None = None


class Measurement(NamedTuple):
    """A column read as numbers or as dates, and the unit that was taken off its cells."""

    parsed: Parsed
    unit: str = ""


def infer_column(
    cells: RawColumn,
    options: FileOptions,
    *,
    categorical: bool,
    keep: bool,
    customers: Ints | None = None,
) -> InferredColumn:
    """Type a column. `categorical` forces a category; `keep` overrules the tests for personal data.

    `customers` has a code a row where a customer has several rows.
    """
    blanks = cells.rows_with(cells.blank)
    if cells.blank.all():
        return InferredColumn("ignored", blanks, "empty")
    warnings: tuple[Notice, ...] = ()
    if not categorical and not _has_leading_zeros(cells):
        for parsed, unit in _attempts(cells):
            if _fits_well_enough(parsed):
                inferred = _measured(parsed, options, unit, customers)
                if inferred.kind == NUMBER.kind and not keep:
                    values = parsed.values(parsed.choose(options, {}))
                    if reason := personal.id_like_numbers(cells, values, customers):
                        return InferredColumn("id", inferred.missing, reason)
                return _unless_constant(inferred)
            warnings = warnings or _mostly_parsed_warnings(parsed)
        warnings = warnings or _unknown_spelling(cells)
    if not (keep or categorical) and (reason := personal.id_like_text(cells, customers)):
        return InferredColumn("id", blanks, reason, warnings)
    inferred = _category(cells, options, customers, keep=keep)
    return _unless_constant(replace(inferred, warnings=warnings))


def measurement_of(cells: RawColumn) -> Measurement | None:
    """Read a column as numbers or dates, as `infer_column` does. Returns None for categories."""
    fitting = (each for each in _attempts(cells) if _fits_well_enough(each.parsed))
    return None if _has_leading_zeros(cells) else next(fitting, None)


def _attempts(cells: RawColumn) -> Iterator[Measurement]:
    """Yield the ways to read a column. Dates that are written as numbers must come first."""
    numbers = Parsed(cells, NUMBER)
    if _are_compact_dates(numbers):
        yield Measurement(Parsed(cells, DATE))
    may_be_serials = names_a_date(cells.name) and numbers.fits.sum() >= FEWEST_VALUES
    if may_be_serials and (dates := with_serials_spelled(cells)) is not cells:
        yield Measurement(Parsed(dates, DATE), SERIAL)
    yield Measurement(numbers)
    yield Measurement(Parsed(cells, DATE))
    if unit := common_unit(cells):
        yield Measurement(Parsed(without_unit(cells, unit), NUMBER), unit)


def _are_compact_dates(numbers: Parsed) -> bool:
    """Whether every number is one such as 20240131."""
    values = numbers.readings["point"][numbers.fits]
    if len(values) < FEWEST_VALUES or values.min() < 19_000_000:
        return False
    return bool(matches(numbers.cells.texts.filter(numbers.fits), COMPACT_DATE).all())


def _has_leading_zeros(cells: RawColumn) -> bool:
    """Whole numbers such as 01234 are codes."""
    if cells.numeric:
        return False
    zero_led = cells.texts.filter(pc.starts_with(cells.texts, "0"))
    return bool(matches(zero_led, r"^0\d+$").any() and not matches(cells.texts, r"\d[.,]\d").any())


def _fits_well_enough(parsed: Parsed) -> bool:
    """Whether all cells fit, or all but a few words for "missing", or all but one in a hundred."""
    cells, unparsed = parsed.cells, parsed.unparsed
    if not unparsed.any():
        return bool(parsed.fits.any())
    if parsed.fits.sum() < FEWEST_VALUES or unparsed.sum() > MOST_TYPOS:
        return False
    # A few words may fill any number of rows. A text with a digit in it is always a typo.
    typos = unparsed.copy()
    figures = matches(cells.texts.filter(unparsed), r"\d")
    if (~figures).sum() <= MOST_WORDS:
        typos[unparsed] = figures
    return cells.rows_with(typos) <= max(1, cells.rows_with(parsed.fits) // 100)


def _mostly_parsed_warnings(parsed: Parsed) -> tuple[Notice, ...]:
    if parsed.fits.sum() < max(FEWEST_TO_WARN, 2 * parsed.unparsed.sum()):
        return ()
    place = parsed.cells.first(parsed.unparsed).place
    text = (
        f"Column {parsed.cells.name!r} is mostly {parsed.notation.kind}s but was read as text, "
        f"since {parsed.cells.rows_with(parsed.unparsed):,} cells are not, the first on {place}."
    )
    return (Notice("read_as_text", text),)


def _unknown_spelling(cells: RawColumn) -> tuple[Notice, ...]:
    named = personal.ID_NAME.search(cells.name) or personal.PHONE_NAME.search(cells.name)
    if named or (figures := unread_figures(cells)) is None:
        return ()
    text = (
        f"Column {cells.name!r} looks like dates or amounts in a spelling that is not understood "
        f"(see {cells.first(figures).place}), and was read as text. If it is, write it as "
        "2024-01-31 or 1234.5. If it holds codes, name it in --categorical or --drop."
    )
    return (Notice("read_as_text", text),)


def _measured(
    parsed: Parsed, options: FileOptions, unit: str, customers: Ints | None
) -> InferredColumn:
    """Make a column of numbers or dates, with a note of all that was done to its cells."""
    cells, kind = parsed.cells, parsed.notation.kind
    choice = parsed.choose(options, {})
    values, formats = parsed.values(choice), parsed.formats(choice)
    words = personal.shared_words(parsed, customers)
    column = Column(cells.name, kind, missing_words=words, formats=formats, unit=unit)
    notes = [READINGS[choice]] if formats and choice in READINGS else []
    warnings = []
    if kind == DATE.kind:
        column = replace(column, placeholders=placeholder_days(values, cells.counts))
        if unit:
            notes.append("dates stored as numbers")
    else:
        signs = [] if cells.numeric else signs_among(cells.texts.filter(parsed.fits))
        # Values above 2 are no fractions, so a later 12.5% will mean 12.5 here.
        percent = "sign" if "%" in signs else "points" if (values > 2).any() else "fraction"
        if unit or signs or (~parsed.fits & ~cells.blank).any():
            notes.insert(0, " ".join(["numbers stored as text", *signs, unit]).strip())
        if len(signs) > 1:
            text = f"Column {cells.name!r} mixes {listing(signs)}; none was converted."
            warnings.append(Notice("mixed_units", text))
        # 999 may be a price, or stand for "never", which is rightly the far end of a column.
        nines = placeholder_numbers(values)
        column = replace(column, percent=percent, placeholders=tuple(nines[nines < 0].tolist()))
        if (nines > 0).any():
            notes.append(f"{_spelled(parsed, nines[nines > 0])} may be a placeholder, and is kept")
    placeholders = np.isin(np.floor(values), column.placeholders)
    if placeholders.any():
        notes.append(f"the placeholder {_spelled(parsed, values[placeholders])} is read as missing")
        values[placeholders] = np.nan
    stock = _stock_words(parsed)
    if stock.any():
        notes.append(f"{listing(cells.texts.filter(stock).to_pylist())} is read as missing")
    warnings += _unreadable(parsed, stock)
    if kind == NUMBER.kind and cells.raw.cells[cells.name].dtype == "category":
        text = (
            f"Column {cells.name!r} is stored as categories, and read as numbers. If they are"
            " codes, name it in --categorical."
        )
        warnings.append(Notice("codes_as_numbers", text))
    missing = cells.rows_with(np.isnan(values))
    return InferredColumn(
        kind, missing, ", ".join(notes), tuple(warnings), column, _by_row(values, cells)
    )


def _by_row(values: Floats, cells: RawColumn) -> Floats:
    """Each row's value, in as little memory as may be."""
    source = cells.raw.cells[cells.name]
    if source.dtype == pd.ArrowDtype(pa.float64()) and values.tobytes() == cells.typed.tobytes():
        return np.asarray(pa.array(source))  # the file's own numbers, which need no copy
    # Arrow gives freed columns back to the system, where the C library would keep them.
    return np.asarray(pa.array(values).take(cells.codes))


def _spelled(parsed: Parsed, values: Floats) -> str:
    return listing(map(parsed.notation.spell, np.unique(np.floor(values))))


def _stock_words(parsed: Parsed) -> Mask:
    """Return which values are what people write where they have none."""
    stock = parsed.unparsed.copy()
    stock[parsed.unparsed] = [word in UNKNOWN for word in parsed.unparsed_words()]
    return stock


def _unreadable(parsed: Parsed, stock_words: Mask) -> list[Notice]:
    """Warn of cells that became blanks. They may be personal, and are not quoted."""
    cells, kind = parsed.cells, parsed.notation.kind
    lost = (parsed.unparsed & ~stock_words) | np.isinf(next(iter(parsed.readings.values())))
    if not lost.any():
        return []
    holds = "infinities" if cells.numeric else f"{kind}s stored as text"
    text = (
        f"Column {cells.name!r} holds {holds}. What is no {kind} was read as "
        f"missing: {cells.rows_with(lost):,} of its cells, the first on "
        f"{cells.first(lost).place}. --categorical keeps them as levels."
    )
    return [Notice("unreadable_cells", text)]


def _category(
    cells: RawColumn, options: FileOptions, customers: Ints | None, *, keep: bool
) -> InferredColumn:
    distinct = int((~cells.blank).sum())
    if distinct > MAX_LEVELS:
        raise InputError(
            f"{cells.raw.name}: column {cells.name!r} has {distinct:,} levels, and the limit "
            f"is {MAX_LEVELS:,}. Name it in --drop, or in --id if it is the customer."
        )
    levels = learn_levels(cells)
    note = f"{len(levels):,} levels"
    if len(levels) < len(pc.unique(cells.texts.filter(~cells.blank))):
        note += ", after joining spellings that differ only in case or spacing"
    stored = levels if keep else personal.shared_levels(levels, cells, customers)
    if rare := len(set(levels) - set(stored)):
        note += f"; {rare:,} rare, pooled as {RARE}"
    column = Column(cells.name, "category", stored)
    values = pooled(column.read(cells, options), stored)
    return InferredColumn("category", cells.rows_with(cells.blank), note, (), column, values)


def _unless_constant(inferred: InferredColumn) -> InferredColumn:
    """One value and some blanks is not constant: being blank may tell something."""
    values = inferred.values
    if values is None:
        return inferred
    if inferred.missing == len(values):
        return InferredColumn("ignored", inferred.missing, "empty")
    if not inferred.missing and (values == values[0]).all():
        note = "only rare values" if values[0] == RARE else "constant"
        return InferredColumn("ignored", 0, note, inferred.warnings)
    return inferred
