"""A model that rests on a column which a snapshot could only take as it stands today.

A running total, or a status that is rewritten in place, knows what happened after the cutoff.
"""

import re
from collections.abc import Collection

from churnflow.inspection.reliance import Reliance
from churnflow.notices import Notice
from churnflow.text import listed

LEAST_LOSS = 0.03
"""A leak that gives less AUC leaves the choice of a champion and its list much as they were."""

SETTLED = re.compile(
    r"(?i)(^|_)(region|country|city|town|province|(zip|post|postal)_?(code)?|gender|sex|language"
    r"|locale|currency|birth\w*|dob|age|industry|channel|source|plan|product|price|interval)"
    r"(_(id|code|name|type|group|band))?(_(current|changed?|mean|sum_of_running))?$"
)
"""What a customer is or signed up for, which their leaving does not change."""

RUNNING = re.compile(r"(?i)total|lifetime|last|cancel|churn|account_age")
"""Words that make a name suspect even if it also matches SETTLED, as `last_plan` does."""


def undated_caveats(reliance: Reliance, undated: Collection[str]) -> list[Notice]:
    """A lasting caveat if the model rests on `undated` features, which nobody has vouched for."""
    suspects = [name for name in undated if RUNNING.search(name) or not SETTLED.search(name)]
    if not suspects or reliance.auc - reliance.auc_without(suspects) < LEAST_LOSS:
        return []
    # Columns that stand in for one another lose little singly, so they are let off one at a time.
    harmless: list[str] = []
    for name in sorted(suspects, key=lambda name: -reliance.auc_without([name])):
        if reliance.auc - reliance.auc_without([*harmless, name]) < LEAST_LOSS / 2:
            harmless.append(name)
    named = [name for name in suspects if name not in harmless]
    text = (
        f"The model rests on {listed(map(repr, named))}, which the snapshot could not date:"
        f" shuffled, the AUC falls from {reliance.auc:.2f} to {reliance.auc_without(named):.2f}."
        " A value that changes after the cutoff, as a running total does, gives the outcome away."
        " Name such a column in --drop, and one that never changes in --keep."
    )
    return [Notice("undated", text, lasting=True)]
