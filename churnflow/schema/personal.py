"""Which columns and values single out a customer, and so must stay out of a model.

All of it is counted by customer: in a panel, one person's address fills many rows.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.io.headers import UNNAMED
from churnflow.io.raw_column import NO_VALUE, UNKNOWN, RawColumn, matches
from churnflow.schema.columns import Column
from churnflow.schema.levels import RARE, Levels, level_key, pooled, pseudonym
from churnflow.schema.parsing import Parsed

FEWEST_IDS = 20
FEWEST_CUSTOMERS = 5
"""A level that fewer customers have is stored as RARE, and a figure only roughly."""

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|rownames|index|no|nr|number)$)|[a-z](I[dD]|No|Number)$"
    rf"|^{UNNAMED}|^Unnamed: |^__index"
)
PERSON_NAME = re.compile(
    r"(cust|customer|client|account|member|user|subscriber)[\W_]*(id|no|nr|number|key|name)"
    r"|(first|last|full|sur|given|family|contact)[\W_]*name|e[\W_]?mail([\W_]*address)?"
    r"|id|name|customer|client|msisdn|iban|ssn",
    re.IGNORECASE,
)
"""Column names that leave no doubt, however often their values repeat."""
PHONE_NAME = re.compile(r"phone|mobile?$|(^|[\W_])tel", re.IGNORECASE)

EMAIL = r"[^\s@]@[^\s@]+\.\pL{2}"
PHONE = r"^\+?([ ()./-]{0,2}\d){9,15}$"


def id_like_text(cells: RawColumn, customers: Ints | None) -> str | None:
    """Say why a column of text identifies customers, if it does."""
    filled = ~matches(cells.texts, NO_VALUE)
    if _mostly(cells, filled, EMAIL):
        return "e-mail addresses"
    if filled.sum() < FEWEST_IDS:
        return None
    if filled.sum() >= 0.9 * _customer_counts(cells.codes, customers)[filled].sum():
        return "a different text for nearly every customer"
    if PERSON_NAME.fullmatch(cells.name):
        return "named as a customer's id or name"
    return "phone or account numbers" if _mostly(cells, filled, PHONE) else None


def id_like_numbers(cells: RawColumn, values: Floats, customers: Ints | None) -> str | None:
    """Say why a column of numbers identifies customers, if it does.

    Whole numbers that differ between customers do if they are named so, close to consecutive, or
    long and alike. The commonest value is overlooked, since 0 often stands for "has none".
    """
    own = ~np.isnan(values)
    if own.sum() < FEWEST_IDS or (values[own] % 1).any():
        return None
    if own.sum() > FEWEST_IDS:
        own[np.where(own, cells.counts, 0).argmax()] = False
    low, high, count = values[own].min(), values[own].max(), own.sum()
    if PERSON_NAME.fullmatch(cells.name) or (low >= 1e6 and PHONE_NAME.search(cells.name)):
        return "named as a customer's id or phone number"
    # Nine digits, or seven and all of one length, are too many for a count or a price.
    alike = low >= 1e8 or (low >= 1e6 and int(np.log10(low)) == int(np.log10(high)))
    if not (ID_NAME.search(cells.name) or high - low < 2 * count or alike):
        return None
    distinct = count >= 0.95 * _customer_counts(cells.codes, customers)[own].sum()
    return "a different whole number for every customer" if distinct else None


def shared_levels(
    levels: tuple[str, ...], cells: RawColumn, customers: Ints | None
) -> tuple[str, ...]:
    """Return the levels, with RARE in place of all that are rare or hold an e-mail address."""
    # Adding 1 moves the blanks from -1 to 0, where they can be counted.
    codes = Levels(levels).categorical(cells).codes.astype(np.int64) + 1
    private = _customer_counts(codes, customers) < FEWEST_CUSTOMERS
    private[codes[matches(cells.texts, EMAIL)[cells.codes]]] = True
    shown = {RARE if hidden else level for level, hidden in zip(levels, private[1:], strict=True)}
    return tuple(sorted(shown, key=level_key))


def shared_words(parsed: Parsed, customers: Ints | None) -> tuple[str, ...]:
    """Return a column's `missing_words`, with one RARE for each that may be about one customer."""
    words = parsed.unparsed_words()
    if not words:
        return ()
    counts = _customer_counts(parsed.cells.codes.astype(np.int64), customers)[parsed.unparsed]
    shared = {word for word, count in zip(words, counts, strict=True) if count >= FEWEST_CUSTOMERS}
    stored = (pseudonym(word) if word in shared | UNKNOWN else RARE for word in set(words))
    return tuple(sorted(stored))


def with_rare_pooled(X: pd.DataFrame, columns: Iterable[Column]) -> pd.DataFrame:
    """Return `X` with RARE for each level of these columns that the schema does not know."""
    X = X.copy(deep=False)
    for column in columns:
        if column.kind == "category":
            X[column.name] = pooled(X[column.name].array, column.levels)
    return X


def _customer_counts(codes: Ints, customers: Ints | None) -> Ints:
    """Count the customers who have each code."""
    if customers is None:
        return np.bincount(codes)
    # Each pair of a customer and a code becomes one number, so that it counts once.
    size = int(codes.max()) + 1
    return np.bincount(pd.unique(customers * size + codes) % size)


def _mostly(cells: RawColumn, filled: Mask, pattern: str) -> bool:
    return 2 * cells.rows_with(filled & matches(cells.texts, pattern)) > cells.rows_with(filled)
