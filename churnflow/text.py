"""Figures as they are put in a sentence."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Join as prose does.

    >>> listed(["LR", "RF", "GBM"]), listed(["LR"])
    ('LR, RF and GBM', 'LR')
    """
    *most, last = items
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def p_value(pvalue: float) -> str:
    return "< 0.001" if pvalue < 0.001 else f"{pvalue:.3f}"


def p_is(pvalue: float) -> str:
    """State a p-value.

    >>> p_is(0.0312), p_is(1e-9)
    ('p = 0.031', 'p < 0.001')
    """
    return f"p = {p_value(pvalue)}".replace("= <", "<")


def percent(share: float) -> str:
    """A share with no more digits than it has.

    >>> percent(0.3), percent(0.025)
    ('30%', '2.5%')
    """
    return f"{100 * share:.10g}%"


def number(value: float, digits: int = 10) -> str:
    """With no exponent, and no more than `digits` digits that count.

    >>> number(1_500_000), number(12.5), number(0.00001234, 2), number(1234.56, 3)
    ('1,500,000', '12.5', '0.000012', '1,230')
    """
    return f"{Decimal(f'{value:.{digits}g}'):,f}"


def points(effect: float) -> str:
    """A difference of two shares.

    >>> points(0.0312), points(-0.0042)
    ('3.1 points', '-0.42 points')
    """
    return f"{100 * effect:.{1 if abs(effect) >= 0.01 else 2}f} points"


def with_interval(row: Mapping[str, float], key: str, text: str) -> str:
    """A figure in the format `text`, and its limits if the row has them."""
    if math.isnan(row[key]):
        return ""
    limits = [text.format(row[end]) for end in (f"{key}_low", f"{key}_high") if end in row]
    return text.format(row[key]) + (f" ({' to '.join(limits)})" if limits else "")
