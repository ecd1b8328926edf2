"""A list's control group: who is in it, and how the list records the draw."""

import math
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.lists import columns
from churnflow.lists.columns import ARM, CALL, CONTROL, KEY, PROBABILITY, VALUE, WHY_NOT
from churnflow.schema.treatment import HELD_OUT, TREATED
from churnflow.terms import Terms


def with_controls(listed: pd.DataFrame, share: float, terms: Terms, seed: str) -> pd.DataFrame:
    """Hold out that `share` of those worth calling, and state the terms in the rows of both arms.

    The list's first column has the ids. Whoever already has an arm keeps it.
    """
    arms = _drawn_arms(listed, share, terms, seed)
    held_out = arms == HELD_OUT
    called = listed[CALL] & ~held_out
    # A smaller budget than the period's first ends both arms at one rank, so they stay comparable.
    unpaid = called.cumsum() > terms.affordable_calls
    arms = arms.mask(unpaid)
    why = listed[WHY_NOT].mask(called & unpaid, columns.BUDGET_SPENT)
    why = why.mask(held_out, "in the control group")

    stated = {column: getattr(terms, name) for name, column in columns.TERM_COLUMNS.items()}
    stated[VALUE] = listed[VALUE]
    if terms.assumed:
        stated[columns.PLACEHOLDERS] = " ".join(terms.assumed)
    drawn = {ARM: arms, CALL: called & ~unpaid, WHY_NOT: why, CONTROL: held_out}
    drawn |= {name: pd.Series(stated[name], arms.index).where(arms.notna()) for name in stated}
    return listed.drop(columns=VALUE).assign(**drawn)


def _drawn_arms(listed: pd.DataFrame, share: float, terms: Terms, seed: str) -> pd.Series:
    """Return each row's arm, or NaN if it is outside the campaign."""
    arms = listed[ARM].copy() if ARM in listed else pd.Series(np.nan, listed.index)
    # A customer without an id could never be followed up, and is called outside the campaign.
    new = listed[listed[CALL] & arms.isna() & (listed[KEY] != "")]
    new = new.sort_values([PROBABILITY, new.columns[0]])
    # Seeded by the customers, each list has a draw of its own, and the same file the same draw.
    content = new.iloc[:, 0].to_csv(index=False) + str(new[PROBABILITY].round(6).tolist())
    random = np.random.default_rng(list(blake2b(f"{seed} {content}".encode()).digest()))
    controls = math.ceil(round(share * len(new), 6))
    if arms.notna().any():
        # Latecomers may be one or two, and rounding up would make controls of them all.
        controls = math.floor(share * len(new) + random.random())
        calls_left = terms.affordable_calls - (listed[CALL] & (arms == TREATED)).sum()
        controls = int(np.clip(len(new) - calls_left, controls, len(new)))
    arms[new.index] = TREATED
    arms[new.index[stratified_draw(len(new), controls, random)]] = HELD_OUT
    return arms


def stratified_draw(rows: int, count: int, random: np.random.Generator) -> Ints:
    """Draw one row from each of `count` runs of neighbours, so that both arms have like risks."""
    if 2 * count > rows:  # a run of one row would leave nothing to chance
        return np.setdiff1d(np.arange(rows), stratified_draw(rows, rows - count, random))
    edges = np.arange(count + 1) * rows // max(count, 1)
    return random.integers(edges[:-1], edges[1:])
