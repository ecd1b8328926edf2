"""Options that say what a campaign costs and earns, with the only defaults for that."""

from pydantic import Field

from churnflow.options.base import Heading, Options, Share

VALUE, OFFER_COST, CONTACT_COST, ACCEPTANCE = 200.0, 10.0, 1.0, 0.3
PROFIT_MARGIN = 1.0

ACCEPTANCE_CERTAINTY = 20
"""EMPC draws the acceptance rate from a Beta with this a + b: Beta(6, 14) at the usual 0.3."""


class CostOptions(Options):
    """The defaults are the literature's placeholders, and a report that uses them says so."""

    heading = Heading.MONEY

    # A number is tried first, so "400" is a figure and "spend" a column.
    value: float | str = Field(VALUE, union_mode="left_to_right")
    """What a retained customer is worth: a figure, or a column. The default is a placeholder."""
    offer_cost: float = Field(OFFER_COST, ge=0)
    """Cost of an offer that is taken."""
    contact_cost: float = Field(CONTACT_COST, ge=0)
    """Cost of one call."""
    profit_margin: float = Field(PROFIT_MARGIN, gt=0, le=1)
    """Share of a predicted spend or lifetime value that is profit. It replaces --value."""

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The column that --value names, if it names one."""
        return (self.value,) if isinstance(self.value, str) else ()


class MoneyOptions(CostOptions):
    heading = Heading.MONEY

    acceptance: Share = ACCEPTANCE
    """Share of called churners who take the offer and stay."""
