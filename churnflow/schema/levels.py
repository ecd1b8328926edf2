"""The levels of a category: which spellings are one level, in training and afterwards."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.io.headers import fold, tidy
from churnflow.io.raw_column import RawColumn

POINT_ZERO = re.compile(r"^(-?\d+)[.,]0{1,2}$")
MIDNIGHT = re.compile(r"^(\d{4}-\d\d-\d\d)[ t]00:00:00(\.0+)?$")

RARE = "(rare)"
"""Stands for every text that too few customers share. A model that has it reads new ones as it."""

PSEUDONYM = re.compile(r"\(rare( [0-9a-f]{10})?\)")
"""RARE, or one of the hashes that format 3 stored in its place."""


def level_key(text: str) -> str:
    """Return a key that all spellings of one level share.

    >>> level_key(" Fibre"), level_key("2.0"), level_key("02")
    ('fibre', '2', '02')
    """
    return MIDNIGHT.sub(r"\1", POINT_ZERO.sub(r"\1", fold(text)))


def level_spelling(text: str) -> str:
    """Return a level as it is shown."""
    return POINT_ZERO.sub(r"\1", tidy(text))


def pseudonym(text: str) -> str:
    """Return a hash by which stored models know a text. Whoever guesses the text can confirm it.

    >>> pseudonym("Ask for Ann"), pseudonym("007") == pseudonym("7")
    ('(rare ab61b35938)', True)
    """
    digest = blake2b(str(_retyped(level_key(text))).encode(), digest_size=5)
    return f"(rare {digest.hexdigest()})"


def learn_levels(cells: RawColumn) -> tuple[str, ...]:
    """Return the column's levels, sorted by key, each in its most frequent spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(cells.texts.to_pylist(), cells.counts.tolist(), strict=True):
        spellings[level_key(text)][level_spelling(text)] += count
    spellings.pop("", None)
    # Sorting the spellings settles ties, so that the rows' order does not matter.
    return tuple(max(sorted(seen), key=seen.__getitem__) for _, seen in sorted(spellings.items()))


class Levels:
    """Finds a known level however a later file spells it, and also by its pseudonym."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = list(known)
        self._by_key = {level_key(level): position for position, level in enumerate(known)}
        # A spreadsheet turns 007 into 7. That finds the level unless 07 is a level too.
        retyped = Counter(map(_retyped, self._by_key))
        self._by_value = {
            value: position
            for key, position in self._by_key.items()
            if retyped[value := _retyped(key)] == 1
        }

    def position(self, text: str) -> int | None:
        """Return where a level is among the known ones, or None if it is new."""
        key = level_key(text)
        if key in self._by_key:
            return self._by_key[key]
        return self._by_key.get(pseudonym(key), self._by_value.get(_retyped(key)))

    def categorical(self, cells: RawColumn) -> pd.Categorical:
        """Code the column over the known levels, followed by any new ones."""
        texts = cells.texts.to_pylist()
        positions = [self.position(text) for text in texts]
        new: dict[str, int] = {}
        levels = list(self.known)
        for value, text in enumerate(texts):
            if positions[value] is None:
                key = level_key(text)
                if key and key not in new:
                    new[key] = len(levels)
                    levels.append(level_spelling(text))
                positions[value] = new.get(key, -1)
        codes = np.array(positions, dtype=np.int32)[cells.codes]
        return pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str"))


def pooled(cells: pd.Categorical, known: Sequence[str]) -> pd.Categorical:
    """Return the cells with RARE for every level that is not known.

    >>> list(pooled(pd.Categorical(["Ask for Ann", "gold", None]), ["gold"]))
    ['(rare)', 'gold', nan]
    """
    if cells.categories.isin(known).all():
        return cells
    levels = pd.Index([*known, RARE], dtype="str").unique()
    places = levels.get_indexer(cells.categories)
    places[places < 0] = levels.get_loc(RARE)
    # A blank has the code -1, which picks the -1 at the end.
    return pd.Categorical.from_codes(np.append(places, -1)[cells.codes], levels)


def unexpected(words: Sequence[str], missing_words: Sequence[str]) -> list[bool]:
    """Flag the words among numbers that training did not meet. Each RARE excuses any one.

    >>> unexpected(["ask ann"], [RARE]), unexpected(["1 gb", "2 gb"], [RARE])
    ([False], [True, True])
    """
    new = {word for word in words if {word, pseudonym(word)}.isdisjoint(missing_words)}
    excused = len(new) <= missing_words.count(RARE)
    return [word in new and not excused for word in words]


def _retyped(key: str) -> str | float:
    """Return a level as a program leaves it that takes it for a number: 007 is 7, True is 1."""
    if re.fullmatch(r"-?\d{1,15}([.,]\d+)?", key):
        return float(key.replace(",", "."))
    return {"true": 1.0, "false": 0.0}.get(key, key)
