"""Numbers as people write them, read with a decimal point and with a decimal comma."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from babel.numbers import get_currency_symbol, list_currencies

from churnflow.arrays import Floats
from churnflow.io.raw_column import matches, rewrite


def _grammar(decimal: str, group: str) -> str:
    """Groups must be whole thousands (or lakhs): that is what tells 1,234 from 1,23."""
    plain = rf"(\d+{decimal}?\d*|{decimal}\d+)([eE][-+]?\d+)?"
    thousands = rf"[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"^[-+]?({plain}|({thousands})({decimal}\d*)?)$"


GRAMMARS = {"point": _grammar(r"\.", ","), "comma": _grammar(",", r"\.")}
ONLY_A_POINT, SAMPLE = r"\.(\d\d?|\d{4,})$|^-?0\.\d", 1000
"""Numbers that a decimal comma cannot explain, and among how many one is looked for."""

SYMBOLS = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark of each reading, and its mark between thousands."""

SPAN = r"^-?\d{1,5} days? \+?\d\d:\d\d:\d\d(\.\d{1,9})?$"
"""How pandas writes the time between two moments. It is a number of days, as when it is typed."""


@cache
def _currency() -> str:
    """Return a pattern for a currency's sign or code."""
    codes = "|".join(sorted(list_currencies()))
    return rf"[A-Z]{{0,2}}\$|\p{{Sc}}|\b(?:{codes}|kr|Fr|Rs)\b\.?|zł|Kč"


def signs_among(numbers: pa.Array) -> list[str]:
    """Return the currency and percent signs that some numbers carry.

    >>> signs_among(pa.array(["$5", "7 EUR", "1.5", "$6"]))
    ['$', 'EUR']
    """
    signed = numbers.filter(matches(numbers, r"[^\d.,eE+-]"))
    if not len(signed):
        return []
    found = pc.extract_regex(signed, f"(?P<sign>%|{_currency()})").drop_null()
    return sorted(found.field("sign").unique().to_pylist())


def currencies_among(numbers: pa.Array) -> list[str]:
    """Return the currencies that some numbers name, taking a code and its sign for one.

    >>> currencies_among(pa.array(["€5", "7 EUR", "US$6", "$2", "3"]))
    ['$', '€']
    """
    signs = (sign.replace("US$", "$").rstrip(".") for sign in signs_among(numbers) if sign != "%")
    return sorted({get_currency_symbol(sign, "en_US") for sign in signs})


def plain_numbers(column: pd.Series) -> Floats | None:
    """Return the cells' values if each is a finite number or empty, and has no other reading.

    This is a shortcut for scoring: on a column of amounts, Arrow's cast is over twenty times as
    fast as `read_numbers`.

    >>> plain_numbers(pd.Series(["1.234", "", "0.5"]))
    array([1.234,   nan, 0.5  ])
    >>> plain_numbers(pd.Series(["1.234", "7"])) is None
    True
    """
    if column.dtype.kind in "iu":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "f" and column.dtype.itemsize == 8:
        values = column.to_numpy(float, na_value=np.nan) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return None if np.isinf(values).any() else np.asarray(values)
    if not (column.dtype == "str" or column.dtype == pd.ArrowDtype(pa.string())):
        return None
    texts = pa.array(column, from_pandas=True)
    empty = pc.equal(pc.binary_length(texts), 0)
    if pc.any(empty).as_py():
        texts = pc.if_else(empty, None, texts)
    try:
        values = np.asarray(texts.cast(pa.float64())) + 0.0
    except pa.ArrowInvalid:
        return None
    if np.isfinite(values).sum() + texts.null_count < len(values):
        return None
    proved = matches(texts[:SAMPLE].fill_null(""), ONLY_A_POINT).any()
    return values if proved or not pc.any(pc.match_substring(texts, ".")).as_py() else None


def read_numbers(texts: pa.Array) -> dict[str, Floats]:
    """Return each text's value under either decimal mark, or NaN where it does not fit.

    >>> read_numbers(pa.array(["1.234", "(1,50 €)", "12.5%"]))["comma"].tolist()
    [1234.0, -1.5, nan]
    """
    # Most columns have nothing but digits and marks, and skip the costly patterns.
    has_symbols = matches(texts, r"[^\d.,-]|.-")
    if has_symbols.any():
        has_symbols = has_symbols & matches(texts, r"\p{Nd}")
    percent, days = np.zeros(len(texts), dtype=bool), np.full(len(texts), np.nan)
    if has_symbols.any():
        is_span = matches(texts, SPAN)
        spans = pd.to_timedelta(texts.filter(is_span).to_pylist(), errors="coerce")
        days[is_span] = spans / pd.Timedelta(days=1)
        bare = _strip_currency(texts.filter(has_symbols))
        percent[has_symbols] = matches(bare, r"^[^eE]*\d%$")
        bare = pc.replace_substring_regex(bare, r"^([^eE]*\d)%$", r"\1")
        texts = pc.replace_with_mask(texts, has_symbols, bare)
    readings = {}
    for mark, (decimal, group) in SYMBOLS.items():
        fits = matches(texts, GRAMMARS[mark])
        digits = texts.filter(fits)
        for symbol in (group, " ", "'") if has_symbols.any() else (group,):
            digits = pc.replace_substring(digits, symbol, "")
        if decimal != ".":
            digits = pc.replace_substring(digits, decimal, ".")
        if percent.any():
            # An exponent, unlike a division, makes 12.3% exactly the number that 0.123 is.
            digits = pc.binary_join_element_wise(digits, pc.if_else(percent[fits], "e-2", ""), "")
        readings[mark] = days.copy()
        readings[mark][fits] = digits.cast(pa.float64())
    return readings


def _strip_currency(texts: pa.Array) -> pa.Array:
    """Take off the currency, and put the sign in front."""
    return rewrite(
        pc.utf8_normalize(texts, "NFKC"),
        (r"[\x{2212}\x{2013}]", "-"),
        (r"\x{2019}", "'"),
        (rf"^([-+(]?) ?(?:{_currency()}) ?", r"\1"),
        (rf" ?(?:{_currency()})([-)]?)$", r"\1"),
        (r"^\( ?(.*?) ?\)$|^(.*\d) ?-$", r"-\1\2"),  # Accountants write (5) or 5- for -5.
        (r" %$", "%"),
    )
