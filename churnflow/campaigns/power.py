"""What a control group of some size can show."""

import math
from typing import NamedTuple

import scipy

from churnflow.stats.effects import power
from churnflow.text import points

POWER = 0.8

MOST_CUSTOMERS = 1e9


class Outlook(NamedTuple):
    """What to expect of a list, for the JSON and in words."""

    figures: dict[str, float | None]
    sentences: list[str]


def detectable_effect(rate: float, sign: int, treated: float, controls: float) -> float | None:
    """Return the least effect that such arms show with that POWER, if there is any."""
    largest = rate if sign < 0 else 1 - rate

    def excess(effect: float) -> float:
        return power(rate, sign * effect, treated, controls) - POWER

    is_within_reach = largest and excess(largest) > 0
    return float(scipy.optimize.brentq(excess, 0, largest)) if is_within_reach else None


def customers_needed(rate: float, change: float, share: float) -> float | None:
    """Return how many, in both arms together, show this change with that `share` of controls."""

    def excess(size: float) -> float:
        return power(rate, change, (1 - share) * size, share * size) - POWER

    is_within_reach = excess(MOST_CUSTOMERS) > 0
    return float(scipy.optimize.brentq(excess, 1e-6, MOST_CUSTOMERS)) if is_within_reach else None


def control_outlook(size: int, controls: int, rate: float, expected: float, sign: int) -> Outlook:
    """Say what a list with `size` customers in its two arms will be able to show.

    `rate` is that of the outcome without the offer, and `expected` the effect that it predicts.
    """
    figures: dict[str, float | None] = {"controls": controls}
    figures |= dict.fromkeys(("detectable_effect", "controls_needed", "customers_needed"))
    if not 0 < controls < size:
        return Outlook(figures, ["Too few are worth calling to compare them with a control group."])
    detectable = detectable_effect(rate, sign, size - controls, controls)
    sizes = range(1, size // 2 + 1)  # more controls than treated would only lose power
    enough = next((k for k in sizes if power(rate, sign * expected, size - k, k) >= POWER), None)
    total = customers_needed(rate, sign * expected, controls / size)
    total = total and math.ceil(total)
    figures.update(detectable_effect=detectable, controls_needed=enough, customers_needed=total)
    reach = f"an effect of {points(detectable)} or more" if detectable else "no effect"
    need = f"takes {enough:,} controls ({enough / size:.0%})" if enough else "is beyond this list"
    if total and not enough:
        need += f": at this share it takes {total:,} customers, over several lists"
    sentence = (
        f"{controls:,} more are the control group: do not contact them. A group of that size shows"
        f" {reach} four times in five. To show the {points(expected)} that the list expects {need}."
    )
    return Outlook(figures, [sentence])
