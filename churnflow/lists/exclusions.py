"""The customers who must never be called. Each barred id is honoured, or the command stops."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.arrays import Mask
from churnflow.errors import InputError
from churnflow.lists.barred_ids import BarredIds, barred_ids
from churnflow.notices import Notice
from churnflow.options.source import Source
from churnflow.schema.ids import loosely

MANY_BARRED, MANY_CUSTOMERS = 100, 1000
"""If none of so many barred ids is among so many customers, they are another kind of id."""

PUNCTUATION = r"\s!-/:-@\[-`{-~"


class Exclusions:
    """Give `among` all the customers, a batch at a time, and then call `check`."""

    def __init__(self, sources: Sequence[Source], id: str) -> None:
        self.id, self._customers = id, _Customers()
        self._files = [
            (source.name, [_Sheet(ids) for ids in barred_ids(source, id)]) for source in sources
        ]

    def among(self, keys: pd.Series) -> Mask:
        """Mark the customers who are in any table. Loosely equal keys must come in one batch."""
        batch, found = _Spellings(pd.Index(keys, dtype="str")), np.zeros(len(keys), bool)
        self._customers.see(batch)
        for _, sheets in self._files:
            for sheet in sheets:
                found |= sheet.among(batch)
        return found

    def check(self) -> list[Notice]:
        """Stop if a table may bar some customers whom `among` did not match."""
        notices = []
        for name, sheets in self._files:
            for sheet in sheets:
                sheet.check(self._customers, self.id)
            barred = sum(len(sheet.ids.keys) for sheet in sheets)
            if any(sheet.has_match for sheet in sheets):
                continue
            unmatched = f"--exclude: no {self.id!r} of {name} is among these customers"
            if barred >= MANY_BARRED and self._customers.count >= MANY_CUSTOMERS:
                raise InputError(
                    f"{unmatched}, though it has {barred:,}. They may be another kind of number: "
                    "give the customers' ids, or leave the file out if all of them have left."
                )
            notices.append(Notice("nobody_excluded", f"{unmatched}."))
        return notices


class _Spellings:
    """Some ids, in the forms in which they are compared."""

    def __init__(self, keys: pd.Index) -> None:
        self.keys, self.loose, self.bare = keys, loosely(keys), _bare(keys)
        self.digits = keys.str.replace(r"\D", "", regex=True).str.lstrip("0")
        self.patterns = _patterns(keys)


@dataclass
class _Customers:
    """What the customers' ids look like."""

    count: int = 0
    kinds: set[str] = field(default_factory=set)
    longest: int = 0
    prefix: str | None = None
    """What they all start with, before any digit."""

    def see(self, batch: _Spellings) -> None:
        keys = batch.keys[batch.keys != ""].str.lower()
        if len(keys):
            self.count += len(keys)
            self.kinds.update(_kinds(batch.patterns.unique()))
            self.longest = max(self.longest, int(keys.str.len().max()))
            earlier = [] if self.prefix is None else [self.prefix]
            starts = keys.str.replace(r"\d.*", "", regex=True)
            # What the first and the last in the alphabet share, all of them share.
            ends = [starts.min(), starts.max(), *earlier]
            self.prefix = os.path.commonprefix(ends)  # noqa: RUF071

    def could_include(self, keys: pd.Index) -> Mask:
        """Mark the keys with the same sorts of characters, and at most one character more."""
        return np.asarray(
            _kinds(_patterns(keys)).isin(self.kinds) & (keys.str.len() <= self.longest + 1)
        )


class _Sheet:
    """One table of barred ids, and what the customers have shown of it so far."""

    def __init__(self, ids: BarredIds) -> None:
        self.ids, keys, self._own = ids, ids.keys, _Spellings(ids.keys)
        self._words = pd.Series(keys).str.split(r"[\s,;|/@]+", regex=True).explode()
        # Of each entry: whether it is a customer's id, whether it is one but for punctuation or
        # other words around it, and whether some customer's id has its pattern.
        self._matched, self._respelled, self._usual = np.zeros((3, len(keys)), bool)
        self._elsewhere = dict.fromkeys(ids.other_columns, 0)
        self.has_match = False

    def among(self, batch: _Spellings) -> Mask:
        """Mark the batch's customers who are barred, and note what they show of the entries."""
        entries, listed = self._own, self.ids.keys.append(self.ids.captions)
        # A spreadsheet drops leading zeros, and calling one too few is the smaller fault.
        inexact = loosely(listed[~_is_in(listed, batch.keys)])
        own = (_is_in(batch.keys, listed) | _is_in(batch.loose, inexact)) & (batch.keys != "")
        self.has_match |= bool(own.any())

        self._matched |= _is_in(entries.loose, batch.loose[own])
        self._usual |= _is_in(entries.patterns, batch.patterns)
        self._respelled |= _is_in(entries.bare, batch.bare) | _is_in(entries.bare, batch.digits)
        self._respelled |= _is_in(entries.digits, batch.bare) & (entries.digits != "")
        within = _is_in(self._words, batch.keys[batch.keys != ""])
        self._respelled[self._words.index[within]] = True
        for name, keys in self.ids.other_columns.items():
            self._elsewhere[name] += int(_is_in(loosely(keys), batch.loose).sum())
        return np.asarray(own)

    def check(self, customers: _Customers, id: str) -> None:
        """Stop if the ids are in another column, or if entries mean customers in other words."""
        keys, where, matches = self.ids.keys, self.ids.name, int(self._matched.sum())
        for name, count in self._elsewhere.items():
            # A code or a count is some customer's number too, but few rows have one of their own.
            if count > max(2 * matches, len(keys) / 2, 2):
                raise InputError(
                    f"--exclude: {where} has the customers' ids in {name!r}, and not in {id!r}. "
                    f"Name that column {id!r}, or give it alone."
                )
        # An entry that matches nobody is usually a customer who has left, and looks like the rest.
        unlike = ~self._matched & ~customers.could_include(keys)
        if not matches:
            unlike |= ~keys.str.lower().str.startswith(customers.prefix or "")
        suspect = ~self._matched & self._respelled & ~self._usual
        suspect |= unlike & keys.str.contains("[@\ufffd]")  # an email address, or a wrong encoding
        if 2 * unlike.sum() > len(keys):
            suspect |= unlike
        if customers.count and suspect.any():
            raise InputError(
                f"--exclude: {where} has {suspect.sum():,} entries that are not written as the "
                f"customers' {id!r} is, the first in row {self.ids.rows[suspect][0]}. Whoever they "
                "mean would be called. Give each one's id as the customers' table has it."
            )


def _is_in(keys: pd.Index | pd.Series, others: pd.Index) -> Mask:
    # Pandas' `isin` would make a Python string of each of the others.
    own, known = (pa.array(each, pa.large_string()) for each in (keys, others))
    return np.asarray(pc.is_in(own, value_set=known))


def _bare(keys: pd.Index) -> pd.Index:
    """Return the keys without case, punctuation, and the zeros that pad a number.

    >>> _bare(pd.Index(["C-00120", "c120"])).tolist()
    ['c120', 'c120']
    """
    plain = keys.str.lower().str.replace(f"[{PUNCTUATION}]", "", regex=True)
    return plain.str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)


def _patterns(keys: pd.Index) -> pd.Index:
    """Return the keys with each digit as a 9, and each letter as an a.

    >>> _patterns(pd.Index(["C-0012"])).tolist()
    ['a-9999']
    """
    letters = keys.str.replace(f"[^0-9{PUNCTUATION}]", "a", regex=True)
    return letters.str.replace(r"\d", "9", regex=True)


def _kinds(patterns: pd.Index) -> pd.Index:
    """Return the sorts of characters in each, whatever their order and number."""
    return patterns.map(lambda pattern: "".join(sorted(set(pattern))))
