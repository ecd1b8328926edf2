"""The campaign that lists with controls ran. `campaign`, `monitor` and `run` all come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.campaigns.measured import RISK_SCORE, MeasuredCampaign, Outcome
from churnflow.campaigns.measuring import Assigned, measure
from churnflow.data.loading import read_extra_columns
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.lists.call_list import CallList
from churnflow.lists.columns import ARM, EFFECT, KEY, PROBABILITY, VALUE
from churnflow.lists.customer_table import CustomerTable
from churnflow.lists.list_files import AS_WRITTEN, deleted_rows
from churnflow.schema.ids import id_keys, ids_of
from churnflow.schema.treatment import TREATED
from churnflow.terms import COSTS, TERMS, Terms

ROW, DRAW, EXPECTED = "row", "draw", "expected"
"""A customer's row among the outcomes, their list's period, and the effect that it expected."""

SURELY_SOME = 10
"""Where so many churners are expected, none at all is no luck."""


@dataclass(frozen=True, eq=False)
class OutcomeTable:
    """What the customers of a table did."""

    table: CustomerTable
    labels: Ints
    """Each row's class, or -1 if it has none."""
    outcome: Outcome
    group: str | None = None
    """The column whose rows count together."""

    def groups(self, rows: Ints) -> Ints | None:
        """Return a code for each of these rows' group, if the table has that column."""
        if not (self.group and self.table.raw.find(self.group)):
            return None
        keys = id_keys(ids_of(self.table.raw, self.group))
        alone = -1 - np.arange(len(keys))
        return np.where(keys == "", alone, pd.factorize(keys)[0])[rows]

    def segments(
        self, by: Sequence[str], rows: Ints, listed: RawTable | None
    ) -> dict[str, pd.Categorical]:
        """Return the segments of these rows, which are the `listed` ones in a list.

        The list has a column as it stood on the day of scoring, so that goes before the table's.
        """
        return {
            name: segments_of(listed, name, AS_WRITTEN)
            if listed is not None and listed.find(name)
            else segments_of(self.table.raw.take(rows), name, self.table.options)
            for name in by
        }


def measure_lists(
    lists: Sequence[CallList],
    outcomes: OutcomeTable,
    *,
    given: Mapping[str, Any] | None = None,
    default: Terms | None = None,
    by: Sequence[str] = (),
    flaw: str | None = None,
) -> MeasuredCampaign:
    """Pool the lists into one campaign, and measure it.

    The terms that are `given` go before a list's own, and a list without any has the `default`.
    """
    _refuse_called_controls(lists)
    table, default = outcomes.table, default or Terms(assumed=COSTS)
    terms = [(listed.terms or default).overridden(given or {}) for listed in lists]
    parts = [_arms(listed, own, outcomes) for listed, own in zip(lists, terms, strict=True)]
    rows = _last_rows(pd.concat(parts, keys=range(len(parts)), names=["list", "place"]), table)
    # A customer without an outcome is at row -1. They get the label -1, and any group or segment.
    found = rows[ROW].to_numpy()
    y, treated = np.append(outcomes.labels, -1)[found], np.asarray(rows[ARM] == TREATED)
    if PROBABILITY in rows and not (y == 1).any() and rows[PROBABILITY][y >= 0].sum() > SURELY_SOME:
        raise InputError(
            f"In {table.name}, nobody of either arm has {outcomes.outcome.target} ="
            f" {outcomes.outcome.classes[1]}, so it is from before the campaign or lacks those who"
            " do. Give the outcomes of all, once the window has closed."
        )
    groups = outcomes.groups(found)
    if groups is None and rows[KEY].duplicated().any():  # a customer of several periods
        groups = pd.factorize(rows[KEY])[0]
    raw = lists[0].raw if len(lists) == 1 else None
    listed = None if raw is None else raw.take(rows.index.get_level_values("place"))
    names = {PROBABILITY: RISK_SCORE, EFFECT: "predicted effect"}
    scores = rows.filter(names).dropna(axis="columns")
    assigned = Assigned(
        y,
        treated,
        rows[VALUE].to_numpy(),
        groups,
        draws=pd.factorize(rows[DRAW])[0],
        ranked={names[name]: column.to_numpy() for name, column in scores.items()},
        segments=outcomes.segments(by, found, listed),
    )
    took_offer = treated & (y == (outcomes.outcome.sign > 0))
    pooled = _pooled([terms[number] for number in rows.index.unique("list")], rows, took_offer)
    expected = rows[EXPECTED][y >= 0].mean(skipna=False)
    expected = None if np.isnan(expected) else float(expected)
    return measure(assigned, pooled, outcomes.outcome, table.name, flaw=flaw, expected=expected)


def _arms(listed: CallList, terms: Terms, outcomes: OutcomeTable) -> pd.DataFrame:
    """Return the list's two arms, with each customer's ROW among the outcomes and their terms."""
    if not listed.held_out.any():
        raise InputError(
            f"{listed.name} has no control group, so it cannot show what the offer did. `score"
            " --control` holds one out."
        )
    if deleted := deleted_rows(listed):
        raise InputError(
            f"The ranks show that {deleted:,} rows were deleted from {listed.name}, which may bias"
            " the effect. Give the list as `score` wrote it, or let `campaign` take it from the"
            " contact history."
        )
    table = outcomes.table
    rows = listed.rows.assign(offer_cost=terms.offer_cost, contact_cost=terms.contact_cost)
    rows[ROW], rows[DRAW] = listed.join(table, outcomes.labels), str(listed.window)
    # The value is a column of the outcomes, or one figure, or else stays as the list states it.
    if isinstance(terms.value, str) and (terms.value != VALUE or VALUE not in rows):
        columns = read_extra_columns(table.raw, pd.DataFrame(), [terms.value], table.options)
        rows[VALUE] = np.append(terms.for_rows(columns).value, 0)[rows[ROW]]
    elif terms.value != VALUE:
        rows[VALUE] = terms.value
    else:  # a margin can be given only for a list that was written without one
        rows[VALUE] *= terms.profit_margin
    rows[EXPECTED] = rows.get(EFFECT, terms.acceptance * rows.get(PROBABILITY, np.nan))
    return rows[listed.in_an_arm & (listed.keys != "")]


def _last_rows(rows: pd.DataFrame, table: CustomerTable) -> pd.DataFrame:
    """Keep each customer's last row of a period: one that was scored again has several lists."""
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


def _pooled(terms: Sequence[Terms], rows: pd.DataFrame, took_offer: Mask) -> Terms:
    """Return one set of terms under which the lists together cost what they did."""
    values = rows[VALUE][rows[ROW] >= 0]
    column = next(iter(terms[-1].value_columns), VALUE)
    value = float(values.iloc[0]) if values.nunique() == 1 else column
    # The acceptance is measured, so it is no placeholder here.
    placeholders = {name for each in terms for name in each.assumed} - {"acceptance"}
    assumed = [name for name in TERMS if name in placeholders]
    pooled = replace(terms[-1], value=value, assumed=tuple(assumed))
    if len({(each.offer_cost, each.contact_cost) for each in terms}) == 1 or not took_offer.any():
        return pooled
    called = rows[(rows[ARM] == TREATED) & (rows[ROW] >= 0)]
    offers, contacts = rows["offer_cost"][took_offer].mean(), called["contact_cost"].mean()
    return replace(pooled, offer_cost=offers, contact_cost=contacts)
