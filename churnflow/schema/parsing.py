"""Choosing between the two readings of a column: 1.234 and 01/02/2024 each have two values."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Floats, Mask
from churnflow.errors import InputError
from churnflow.io.headers import fold
from churnflow.io.raw_column import NO_VALUE, RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.schema.dates import read_dates, spell_date
from churnflow.schema.numbers import read_numbers

SYMBOLS = ".,/-"


class AmbiguityError(InputError):
    """A value has two readings, and nothing in its file decides."""


def spell_number(value: float) -> str:
    """Spell a number without the noise of its last digits.

    >>> spell_number(12.0), spell_number(0.1 + 0.2)
    ('12', '0.3')
    """
    return f"{value + 0.0:.15g}"


@dataclass(frozen=True)
class Notation:
    """A kind of value, its two readings, and the option that picks one."""

    kind: str
    option: str
    read: Callable[[pa.Array], dict[str, Floats]]
    spell: Callable[[float], str]


NUMBER = Notation("number", "decimal", read_numbers, spell_number)
DATE = Notation("date", "date_order", read_dates, spell_date)
NOTATIONS = {notation.kind: notation for notation in (NUMBER, DATE)}


class Parsed:
    """A column's distinct values under both readings of one notation."""

    def __init__(self, cells: RawColumn, notation: Notation) -> None:
        self.cells, self.notation = cells, notation
        if notation is NUMBER and cells.numeric:
            self.readings = {"point": cells.typed, "comma": cells.typed}
        else:
            self.readings = notation.read(cells.texts)
            if notation is NUMBER:  # A sheet's typed numbers have one reading, whatever its text.
                for values in self.readings.values():
                    np.copyto(values, cells.typed, where=~np.isnan(cells.typed))
        one, other = self.readings.values()
        self.fits: Mask = ~np.isnan(one) | ~np.isnan(other)
        self.ambiguous: Mask = ~np.isnan(one) & ~np.isnan(other) & (one != other)
        self.evidence = {
            choice: only_fit
            for choice, rival in zip(self.readings, (other, one), strict=True)
            if (only_fit := self.fits & np.isnan(rival)).any()
        }
        """For each reading that alone fits some values, those values."""

    @cached_property
    def unparsed(self) -> Mask:
        """The values that fit neither reading, and are no usual word for a missing value."""
        unparsed = ~self.fits & ~self.cells.blank
        if unparsed.any():
            unparsed[unparsed] = ~matches(self.cells.texts.filter(unparsed), NO_VALUE)
        return unparsed

    def unparsed_words(self) -> list[str]:
        """Return the unparsed values, folded."""
        if not self.unparsed.any():
            return []
        return [fold(text) for text in self.cells.texts.filter(self.unparsed).to_pylist()]

    def choose(self, options: FileOptions, formats: Mapping[str, str]) -> str:
        """Pick a reading, or raise an error that names the option which would.

        It is the one that the column proves, else the one that the option names, else the one
        that the file's other columns prove, else the one that training saw with this symbol.
        """
        if len(self.evidence) > 1:
            raise self._mixed_error()
        if self.evidence or not self.ambiguous.any():
            return next(iter(self.evidence or self.readings))
        raw, given = self.cells.raw, getattr(options, self.notation.option)
        # A chunk cannot trust the option yet: its column may prove otherwise in another chunk.
        proved = {} if given and raw.reread is None else _file_evidence(raw, self.notation)
        example = self.cells.first(self.ambiguous).text
        for choices in (
            proved.get(self.cells.name, set()),
            {given} - {None},
            set().union(*proved.values()),
            {choice for symbol, choice in formats.items() if symbol in example.lstrip("-")},
        ):
            if len(choices) == 1:
                return str(next(iter(choices)))
        raise self._ambiguity_error()

    def values(self, choice: str) -> Floats:
        """Return each distinct value under one reading. An infinity is as good as missing."""
        values = self.readings[choice]
        return np.where(np.isfinite(values), values + 0.0, np.nan)

    def formats(self, choice: str) -> dict[str, str]:
        """Return the symbols whose meaning this column shows, for a file that leaves it open."""
        if self.cells.numeric:
            return {".": "point"} if (self.values(choice) % 1 > 0).any() else {}
        telling = self.cells.texts.filter(self.evidence.get(choice, False) | self.ambiguous)
        symbols = SYMBOLS[:2] if self.notation is NUMBER else SYMBOLS
        return {s: choice for s in symbols if pc.any(pc.match_substring(telling, s)).as_py()}

    def _mixed_error(self) -> InputError:
        one, other = self.evidence.values()
        place, text = self.cells.first(other)
        return InputError(
            f"{self.cells.cite(one)} and {text!r} on {place} write a {self.notation.kind} in "
            "opposite ways. Write the column in one way, or name it in --categorical or --drop."
        )

    def _ambiguity_error(self) -> InputError:
        value = self.cells.codes[self.ambiguous[self.cells.codes].argmax()]
        flag = "--" + self.notation.option.replace("_", "-")
        ways = " or ".join(
            f"{flag} {choice} for {self.notation.spell(values[value])}"
            for choice, values in self.readings.items()
        )
        return AmbiguityError(
            f"{self.cells.cite(self.ambiguous)} is ambiguous, and the rest of the file does not "
            f"settle it. Set {ways}."
        )


def _file_evidence(raw: RawTable, notation: Notation) -> dict[str, set[str]]:
    """Return the readings that each column proves anywhere in the file. Text proves nothing."""
    if notation.kind not in raw.file_evidence:
        proved: dict[str, set[str]] = defaultdict(set)
        textual: set[str] = set()
        for part in raw.reread() if raw.reread else [raw]:
            for name in part.cells.columns.difference(list(textual)):
                parsed = Parsed(RawColumn(part, name), notation)
                proved[name].update(parsed.evidence)
                if parsed.unparsed.sum() > max(3, parsed.fits.sum()):
                    textual.add(name)
        raw.file_evidence[notation.kind] = {n: proved[n] for n in proved if n not in textual}
    return raw.file_evidence[notation.kind]
