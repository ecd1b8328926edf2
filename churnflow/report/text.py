"""Figures as they are put in a sentence."""

from collections.abc import Iterable


def listed(items: Iterable[str]) -> str:
    """Join as prose does.

    >>> listed(["LR", "RF", "GBM"]), listed(["LR"])
    ('LR, RF and GBM', 'LR')
    """
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def p_is(pvalue: float) -> str:
    """State a p-value.

    >>> p_is(0.0312), p_is(1e-9)
    ('p = 0.031', 'p < 0.001')
    """
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"


def percent(share: float) -> str:
    """A share with no more digits than it has.

    >>> percent(0.3), percent(0.025)
    ('30%', '2.5%')
    """
    return f"{100 * share:.10g}%"
