"""The names of a list's columns. Users' lists and programs depend on them."""

from churnflow.schema.treatment import CALL, CONTROL

__all__ = ["CALL", "CONTROL"]

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""

PROBABILITY, EFFECT, RANK = "probability", "effect", "rank"
EXPECTED_PROFIT, WHY_NOT = "expected_profit", "why_not_called"

BUDGET_SPENT = "the budget is spent"

MODEL, SCORED_ON, WINDOW_END = "model", "scored_on", "window_end"

AS_OF = "as_of"
"""The day of --as-of, where the scored table states no period."""

DAYS = (AS_OF, SCORED_ON)
"""What dates a list that has no period, the better first."""

VALUE = "value_if_saved"
TERM_COLUMNS = {
    "value": VALUE,
    "offer_cost": "offer_cost",
    "contact_cost": "contact_cost",
    "acceptance": "acceptance",
}
"""By option: where a list with controls states its terms. They are filled in for both arms."""

ALREADY_CHURNED = "already_churned"
"""Only if the scored table says so of somebody."""

PLACEHOLDERS = "placeholder_costs"
"""The options among those that nobody gave, if there are any."""

# These are never written. No user's column starts with a space.
KEY, PERIOD = " key", " period"
"""Whose row it is, and of when."""
ARM = " arm"
"""TREATED or HELD_OUT, for a customer who is in a campaign."""
BARRED = " barred"
"""Why a customer must not be called, whatever that would earn."""
