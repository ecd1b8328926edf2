"""A list's control group: who is in it, and what a group of that size can show."""

import math
from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from churnflow.arrays import Ints
from churnflow.data.lists import TERM_COLUMNS
from churnflow.policy.targeting import WHY_NOT, CallPolicy
from churnflow.report.text import points
from churnflow.schema.offers import CALL, CONTROL
from churnflow.stats.effects import power

POWER = 0.8

MOST_CUSTOMERS = 1e9


def with_controls(ranked: pd.DataFrame, share: float, seed: str) -> pd.DataFrame:
    """The draw depends on the customers and their probabilities, so each list has its own, and
    scoring the same file again gives the same one. The first column names the customers."""
    chosen = ranked[ranked[CALL]].sort_values(["probability", ranked.columns[0]])
    content = chosen.iloc[:, 0].to_csv(index=False) + str(chosen["probability"].round(6).tolist())
    random = np.random.default_rng(list(blake2b(f"{seed} {content}".encode()).digest()))
    count = math.ceil(round(share * len(chosen), 6))
    held_out = ranked.index.isin(chosen.index[stratified_draw(len(chosen), count, random)])
    outside = ~ranked.index.isin(chosen.index)
    terms = {name: ranked[name].mask(outside) for name in TERM_COLUMNS.values()}
    why = ranked[WHY_NOT].mask(held_out, "in the control group")
    return ranked.assign(
        **{CALL: ranked[CALL] & ~held_out, CONTROL: held_out, WHY_NOT: why}, **terms
    )


def stratified_draw(rows: int, count: int, random: np.random.Generator) -> Ints:
    """One row from each of `count` runs of neighbours. If that is most of them, one is left out."""
    if 2 * count > rows:
        return np.setdiff1d(np.arange(rows), stratified_draw(rows, rows - count, random))
    edges = np.arange(count + 1) * rows // max(count, 1)
    return random.integers(edges[:-1], edges[1:])


def detectable_effect(rate: float, sign: int, treated: float, controls: float) -> float | None:
    """None if even the largest possible one would often be missed."""
    largest = rate if sign < 0 else 1 - rate

    def excess(effect: float) -> float:
        return power(rate, sign * effect, treated, controls) - POWER

    return float(brentq(excess, 0, largest)) if largest and excess(largest) > 0 else None


def customers_needed(rate: float, change: float, share: float) -> float | None:
    """In both arms together, with this share of controls."""

    def excess(size: float) -> float:
        return power(rate, change, (1 - share) * size, share * size) - POWER

    return float(brentq(excess, 1e-6, MOST_CUSTOMERS)) if excess(MOST_CUSTOMERS) > 0 else None


def control_outlook(
    policy: CallPolicy, listed: pd.DataFrame, sign: int
) -> tuple[dict[str, float | None], list[str]]:
    chosen = listed[listed[CALL] | listed[CONTROL]]
    size, controls = len(chosen), int(listed[CONTROL].sum())
    figures: dict[str, float | None] = {"controls": controls}
    figures |= dict.fromkeys(("detectable_effect", "controls_needed", "customers_needed"))
    if not 0 < controls < size:
        return figures, ["Too few are worth calling to compare them with a control group."]
    rate, expected = chosen["probability"].mean(), float(policy.effects(chosen).mean())
    detectable = detectable_effect(rate, sign, size - controls, controls)
    sizes = range(1, size // 2 + 1)
    enough = next((k for k in sizes if power(rate, sign * expected, size - k, k) >= POWER), None)
    total = customers_needed(rate, sign * expected, controls / size)
    total = total and math.ceil(total)
    figures |= {"detectable_effect": detectable, "controls_needed": enough}
    reach = f"an effect of {points(detectable)} or more" if detectable else "no effect"
    need = f"takes {enough:,} controls ({enough / size:.0%})" if enough else "is beyond this list"
    if total and not enough:
        need += f": at this share it takes {total:,} customers, over several lists"
    return figures | {"customers_needed": total}, [
        f"{controls:,} more are the control group: do not contact them. A group of that size shows"
        f" {reach} four times in five. To show the {points(expected)} that the list expects {need}."
    ]
