"""Figures as they are put in a sentence."""

from collections.abc import Iterable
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
