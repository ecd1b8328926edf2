"""The names of a list's columns. Users' lists and programs depend on them.

A model imports this file, so it imports nothing itself.
"""

ROW = "row"
"""Stands in for the id where there is none: the row's number among the file's rows, from 1."""

PROBABILITY, EFFECT, RANK = "probability", "effect", "rank"
EXPECTED_PROFIT, CALL, CONTROL = "expected_profit", "call", "control"

VALUE_AT_RISK = "value_at_risk"
"""The probability times what the model predicts the customer to bring in if they stay."""

EXPECTED_SPEND, VALUE_IF_RETAINED = "expected_spend", "value_if_retained"
EXPECTED_LIFETIME, LIFETIME_VALUE = "expected_lifetime", "lifetime_value"

DURATION_SO_FAR, HORIZON = "duration_so_far", "horizon"
"""Where on a customer's survival curve the window of their probability opens, and its length."""

WHY_NOT = "why_not_called"
BUDGET_SPENT = "the budget is spent"

ALREADY_CHURNED = "already_churned"
"""It is written only if the scored table says so of somebody."""

MODEL, SCORED_ON, WINDOW_END = "model", "scored_on", "window_end"

HORIZON_DAYS = "horizon_days"
"""Within how many days the predicted outcome happens, if the model knows its horizon."""

AS_OF = "as_of"
"""The day of --as-of, where the scored table states no period."""

DAYS = (AS_OF, SCORED_ON)
"""The columns that date a list without a period, the better one first."""

VALUE = "value_if_saved"
TERM_COLUMNS = {
    "value": VALUE,
    "offer_cost": "offer_cost",
    "contact_cost": "contact_cost",
    "acceptance": "acceptance",
}
"""Where a list with controls states each of its terms. They are filled in for both arms."""

PLACEHOLDERS = "placeholder_costs"
"""The names of the terms that nobody gave, if there are any."""

# The rest are never written. They start with a space, which no user's column does.
KEY, PERIOD = " key", " period"
"""The customer's id in the form in which ids are joined, and the row's period as a number."""
ARM = " arm"
"""TREATED or HELD_OUT, for a customer who is in a campaign."""
BARRED = " barred"
"""Why a customer must not be called, whatever that would earn."""
