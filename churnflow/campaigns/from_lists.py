"""The campaign that lists with controls stand for. `monitor` and `campaign` both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.campaigns.measuring import Assigned, measure
from churnflow.data.loading import read_extra_columns
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.lists.call_list import AS_WRITTEN, CallList
from churnflow.lists.columns import ARM, EFFECT, KEY, PROBABILITY, VALUE
from churnflow.lists.customer_table import CustomerTable
from churnflow.schema.treatment import TREATED
from churnflow.terms import COSTS, Terms

ROW, DRAW = "row", "draw"

SURELY_SOME = 10
"""Where so many churners are expected, none at all is no luck."""


@dataclass(frozen=True, eq=False)
class OutcomeTable:
    """What the customers of a table did."""

    table: CustomerTable
    labels: Ints
    outcome: Outcome
    group: str | None = None
    """The column whose rows count together."""


def measure_lists(
    lists: Sequence[CallList],
    outcomes: OutcomeTable,
    *,
    given: Mapping[str, Any] | None = None,
    default: Terms | None = None,
    by: Sequence[str] = (),
    flaw: str | None = None,
) -> MeasuredCampaign:
    """The terms that are `given` go before a list's own, and a list without any has `default`."""
    _refuse_called_controls(lists)
    table, stated = (
        outcomes.table,
        [each.terms or default or Terms(assumed=COSTS) for each in lists],
    )
    terms = [each.overridden(given or {}) for each in stated]
    parts = [_arms(each, own, outcomes) for each, own in zip(lists, terms, strict=True)]
    rows = _once_each(pd.concat(parts, keys=range(len(parts)), names=["list", "place"]), table)
    found = rows[ROW].to_numpy()
    y, treated = np.append(outcomes.labels, -1)[found], np.asarray(rows[ARM] == TREATED)
    if PROBABILITY in rows and not (y == 1).any() and rows[PROBABILITY][y >= 0].sum() > SURELY_SOME:
        raise InputError(
            f"In {table.name}, nobody of either arm has {outcomes.outcome.target} ="
            f" {outcomes.outcome.classes[1]}, so it is from before the campaign or lacks those who"
            " do. Give the outcomes of all, once the window has closed."
        )
    names = {PROBABILITY: "risk", EFFECT: "predicted effect"}
    scores = rows.filter(names).dropna(axis="columns")
    assigned = Assigned(
        y,
        treated,
        rows[VALUE].to_numpy(),
        _groups(rows, outcomes),
        pd.factorize(rows[DRAW])[0],
        ranked={names[name]: column.to_numpy() for name, column in scores.items()},
        segments={name: _segments(name, rows, lists, table) for name in by},
    )
    stayed = treated & (y == (outcomes.outcome.sign > 0))
    pooled = _pooled([terms[number] for number in rows.index.unique("list")], rows, stayed)
    expected = rows["expected"][y >= 0].mean(skipna=False)
    expected = None if np.isnan(expected) else float(expected)
    return measure(assigned, pooled, outcomes.outcome, table.name, flaw=flaw, expected=expected)


def _arms(listed: CallList, terms: Terms, outcomes: OutcomeTable) -> pd.DataFrame:
    """The list's two arms, with each customer's ROW among the outcomes and their terms."""
    if not listed.held_out.any():
        raise InputError(
            f"{listed.name} has no control group, so it cannot show what the offer did. `score"
            " --control` holds one out."
        )
    if deleted := listed.deleted_rows:
        raise InputError(
            f"The ranks show that {deleted:,} rows were deleted from {listed.name}, which may bias"
            " the effect. Give the list as `score` wrote it, or let `campaign` take it from the"
            " contact history."
        )
    table = outcomes.table
    rows = listed.rows.assign(
        **{ROW: listed.join(table, outcomes.labels), DRAW: str(listed.window)}
    )
    if isinstance(terms.value, str) and (terms.value != VALUE or VALUE not in rows):
        columns = read_extra_columns(table.raw, pd.DataFrame(), [terms.value], table.options)
        rows[VALUE] = np.append(terms.for_rows(columns).value, 0)[rows[ROW]]
    elif terms.value != VALUE:
        rows[VALUE] = terms.value
    rows["expected"] = rows.get(EFFECT, terms.acceptance * rows.get(PROBABILITY, np.nan))
    rows = rows.assign(offer_cost=terms.offer_cost, contact_cost=terms.contact_cost)
    return rows[(listed.called | listed.held_out) & (listed.keys != "")]


def _once_each(rows: pd.DataFrame, table: CustomerTable) -> pd.DataFrame:
    """A period that was scored again has its customers in several lists. The last one counts."""
    if (rows.groupby([DRAW, KEY])[ARM].nunique() > 1).any():
        raise InputError(
            "Some customers are controls in one list and called in another of the same period, so"
            " the arms cannot be compared. Give only the list that was used."
        )
    rows = rows[~rows.duplicated([DRAW, KEY], keep="last")]
    if rows[ROW][rows[ROW] >= 0].duplicated().any():
        raise InputError(
            f"Some customers were in several campaigns, and {table.name} has one outcome for them"
            " all. Give it a row for each period, and name that column in --time."
        )
    return rows


def _refuse_called_controls(lists: Sequence[CallList]) -> None:
    for listed, later in permutations(lists, 2):
        own, its = listed.window, later.window
        if own and its and own.start < its.start < own.end:
            reached = listed.keys[listed.held_out].isin(later.keys[later.called]).sum()
            if reached:
                raise InputError(
                    f"{later.name} calls {reached:,} controls of {listed.name} while its window is"
                    " open, so that campaign has no control group left."
                )


def _pooled(terms: Sequence[Terms], rows: pd.DataFrame, stayed: Mask) -> Terms:
    """One set of terms under which the lists together cost what they did."""
    values = rows[VALUE][rows[ROW] >= 0]
    value = float(values.iloc[0]) if values.nunique() == 1 else VALUE
    assumed = [name for name in COSTS[:-1] if any(name in each.assumed for each in terms)]
    pooled = replace(terms[-1], value=value, assumed=tuple(assumed))
    if len({(each.offer_cost, each.contact_cost) for each in terms}) == 1 or not stayed.any():
        return pooled
    called = rows[(rows[ARM] == TREATED) & (rows[ROW] >= 0)]
    offers, contacts = rows["offer_cost"][stayed].mean(), called["contact_cost"].mean()
    return replace(pooled, offer_cost=offers, contact_cost=contacts)


def _groups(rows: pd.DataFrame, outcomes: OutcomeTable) -> Ints | None:
    groups = outcomes.table.groups(outcomes.group)
    if groups is not None:
        return np.asarray(groups[rows[ROW]])
    return pd.factorize(rows[KEY])[0] if rows[KEY].duplicated().any() else None


def _segments(
    name: str, rows: pd.DataFrame, lists: Sequence[CallList], table: CustomerTable
) -> pd.Categorical:
    """A list has a column as it stood on the day of scoring, so that goes first."""
    raw = lists[0].raw
    if len(lists) == 1 and raw is not None and raw.find(name):
        return segments_of(raw.take(rows.index.get_level_values("place")), name, AS_WRITTEN)
    # A row without an outcome gets any segment, as it is left out later.
    return segments_of(table.raw.take(rows[ROW].to_numpy()), name, table.options)
