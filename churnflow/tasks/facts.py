"""What a report's first screen states of the outcome, and of a campaign's arms."""

import re

from churnflow.lists.window import horizon_in_words
from churnflow.schema.schema import Schema
from churnflow.schema.treatment import LISTED_ARM, NO_YES, Treatment

MEANINGS = {
    "churn": "no purchase",
    "partial": "a sharp fall in spending",
    "spend": "purchases less returns",
    "contract": "the contract ends",
    "next": "the first category bought",
}
"""By the kind of label, which a snapshot's definition starts with."""


def positive_label(schema: Schema) -> str:
    """Return the class whose probability is predicted, as "churn = Yes"."""
    return f"{schema.target} = {schema.labels[1]}"


def within(schema: Schema) -> str:
    """Return the label's window as " within 30 days", or nothing if nobody stated it."""
    horizon = horizon_in_words(schema.label, schema.period)
    return f" within {horizon}" if horizon else ""


def outcome_fact(schema: Schema, outcome: str) -> str:
    """Return the outcome with what a snapshot means by it, and its window."""
    kind = re.split(r"\W", schema.label.definition or "")[0]
    if kind in MEANINGS:
        outcome = f"{outcome} ({MEANINGS[kind]})"
    if window := within(schema):
        return f"{outcome},{window}."
    return f"{outcome}. The table does not say within how many days."


def arms_fact(treatment: Treatment, share: float) -> str:
    """Return which `share` of the customers got the offer, and how the table marks each arm."""
    if treatment.column == LISTED_ARM:
        return f"{share:.0%} were to be called, and the others were held out at random."
    control, offer = treatment.labels or NO_YES
    return (
        f"{share:.0%} got the offer ({treatment.column} = {offer}), and the others are controls"
        f" ({treatment.column} = {control})."
    )
