"""A list's control group: who is in it, and how the list records the draw."""

import math
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.arrays import Ints
from churnflow.lists import columns
from churnflow.lists.columns import (
    ARM,
    BUDGET_SPENT,
    CALL,
    CONTROL,
    KEY,
    PROBABILITY,
    VALUE,
    WHY_NOT,
)
from churnflow.schema.treatment import HELD_OUT, TREATED
from churnflow.terms import Terms


def with_controls(listed: pd.DataFrame, share: float, terms: Terms, seed: str) -> pd.DataFrame:
    """Draw an arm for each of those worth calling who has none yet.

    The draw depends on the customers and their probabilities, so each list has its own, and scoring
    the same file again gives the same one. A customer without an id could never be followed up, and
    is called outside the campaign. The first column has the ids.
    """
    arms = listed[ARM].copy() if ARM in listed else pd.Series(np.nan, listed.index)
    new = listed[listed[CALL] & arms.isna() & (listed[KEY] != "")]
    new = new.sort_values([PROBABILITY, new.columns[0]])
    content = new.iloc[:, 0].to_csv(index=False) + str(new[PROBABILITY].round(6).tolist())
    random = np.random.default_rng(list(blake2b(f"{seed} {content}".encode()).digest()))
    count = math.ceil(round(share * len(new), 6))
    if arms.notna().any():
        # Latecomers may be one or two, and rounding up would make controls of them all.
        count = math.floor(share * len(new) + random.random())
        room = terms.affordable_calls - (listed[CALL] & (arms == TREATED)).sum()
        count = int(np.clip(len(new) - room, count, len(new)))
    arms[new.index] = TREATED
    arms[new.index[stratified_draw(len(new), count, random)]] = HELD_OUT

    held_out = arms == HELD_OUT
    called = listed[CALL] & ~held_out
    # A smaller budget than the period's first ends both arms at one rank, so they stay comparable.
    unpaid = called.cumsum() > terms.affordable_calls
    why = listed[WHY_NOT].mask(called & unpaid, BUDGET_SPENT).mask(held_out, "in the control group")
    listed = listed.assign(**{ARM: arms.mask(unpaid), CALL: called & ~unpaid, WHY_NOT: why})
    return _stating(listed.assign(**{CONTROL: held_out}), terms)


def _stating(listed: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """With the terms in the rows of both arms, and only there."""
    stated = {column: getattr(terms, name) for name, column in columns.TERM_COLUMNS.items()}
    stated[VALUE] = listed[VALUE]
    if terms.assumed:
        stated[columns.PLACEHOLDERS] = " ".join(terms.assumed)
    drawn = listed[ARM].notna()
    figures = {name: pd.Series(each, listed.index).where(drawn) for name, each in stated.items()}
    return listed.drop(columns=VALUE).assign(**figures)


def stratified_draw(rows: int, count: int, random: np.random.Generator) -> Ints:
    """One row from each of `count` runs of neighbours. If that is most of them, one is left out."""
    if 2 * count > rows:
        return np.setdiff1d(np.arange(rows), stratified_draw(rows, rows - count, random))
    edges = np.arange(count + 1) * rows // max(count, 1)
    return random.integers(edges[:-1], edges[1:])
