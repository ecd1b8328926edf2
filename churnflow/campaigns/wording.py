"""A rate and its changes in words.

An effect is positive in the wanted direction, so a rise in churn is a negative effect. That suits
programs. People are told which way the rate itself went.
"""

from collections.abc import Sequence

from churnflow.campaigns.effects import CampaignRows
from churnflow.schema.classes import CHURNS
from churnflow.schema.levels import level_key
from churnflow.text import p_is, points


def rate_name(target: str, classes: Sequence[str]) -> str:
    """Name the share of customers who have the second class.

    >>> rate_name("churn", ["0", "1"]), rate_name("status", ["active", "closed"])
    ('the churn rate', 'the share with status = closed')
    """
    if CHURNS.get(level_key(classes[1])):
        return f"the {target} rate"
    return f"the share with {target} = {classes[1]}"


def change_in_words(change: float) -> str:
    """Word a difference of two rates.

    >>> change_in_words(0.036), change_in_words(-0.0042), change_in_words(-1e-6)
    ('3.6 points higher', '0.42 points lower', 'the same')
    """
    if not round(change, 4):
        return "the same"
    return f"{points(abs(change))} {'higher' if change > 0 else 'lower'}"


def limits_in_words(low: float, high: float, below: str, above: str, spec: str) -> str:
    """Word an interval without a minus sign, by a word for each side of 0.

    >>> limits_in_words(-9, 90, "lost", "saved", ".0f"), limits_in_words(-90, -9, "lost", "", ".0f")
    ('9 lost to 90 saved', '9 to 90 lost')
    """
    if low >= 0:
        return f"{abs(low):{spec}} to {high:{spec}} {above}"
    if high <= 0:
        return f"{abs(high):{spec}} to {-low:{spec}} {below}"
    return f"{-low:{spec}} {below} to {high:{spec}} {above}"


def decimals(rows: CampaignRows) -> int:
    """Return those that a campaign's percentages need, so that a small effect still shows."""
    return 1 if abs(rows.effect["effect"]) >= 0.01 else 2


def change_interval(rows: CampaignRows) -> str:
    low, high = sorted(100 * rows.sign * rows.effect[end] for end in ("effect_low", "effect_high"))
    return f"95% interval {limits_in_words(low, high, 'lower', 'higher', f'.{decimals(rows)}f')}"


def comparison(rows: CampaignRows) -> str:
    """Word the two arms' rates and their difference, to follow "the rate was"."""
    treated, control = (f"{rate:.{decimals(rows)}%}" for rate in rows.rates)
    change, pvalue = change_in_words(rows.sign * rows.effect["effect"]), rows.effect["p_value"]
    return (
        f"{treated} with the offer and {control} without: {change} ({change_interval(rows)},"
        f" {p_is(pvalue)})"
    )
