"""A campaign's terms in words."""

from collections.abc import Mapping
from typing import Any

from churnflow.options.base import flag
from churnflow.schema.parsing import spell_number
from churnflow.terms import Terms
from churnflow.text import listed, number, percent


def costs_sentence(terms: Terms) -> str:
    if isinstance(terms.value, int | float):
        worth = number(terms.value)
    elif terms.is_predicted:
        worth = f"{percent(terms.profit_margin)} of their predicted {terms.value}"
    else:
        worth = f"their {terms.value}" if terms.value_columns else "their own value"
    return (
        f"A retained customer is worth {worth}, an offer costs {number(terms.offer_cost)} and a"
        f" call {number(terms.contact_cost)}."
    )


def as_flags(terms: Mapping[str, Any]) -> str:
    """Terms as the user would give them.

    >>> as_flags({"value": "fee", "offer_cost": 10.0})
    '--value fee and --offer-cost 10'
    """
    return listed(
        f"{flag(name)} {figure if isinstance(figure, str) else spell_number(figure)}"
        for name, figure in terms.items()
    )


def placeholder_flags(terms: Terms) -> str:
    return as_flags({name: getattr(terms, name) for name in terms.assumed})


def placeholder_sentences(terms: Terms) -> list[str]:
    """What follows a profit, if nobody gave its costs."""
    if not terms.assumed:
        return []
    return [f"That rests on placeholders ({placeholder_flags(terms)}). Give your own figures."]
