"""Columns that hold today's value, and so would tell an earlier cutoff what came after it."""

from collections.abc import Iterator

import pandas as pd

from churnflow.io.headers import listing
from churnflow.schema.epochs import names_a_date
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ids import is_distinctive
from churnflow.snapshots.drafting.label import DraftLabel
from churnflow.snapshots.drafting.profiles import MONTH, MOST_LEVELS, NEARLY_ALL, is_unix_time
from churnflow.snapshots.drafting.tables import Draft

FEWEST_CUSTOMERS = 20
HARDLY = 0.05
"""A group with this share of the stayers, or leavers, that one would expect has hardly any."""
CORRELATED, SUSPICIOUSLY, NEARLY_EQUAL = 0.3, 0.7, 0.9
"""Rank correlations. The first is enough for a column whose name suggests a total."""


def drop_undatable(table: Draft, label: DraftLabel, tables: list[Draft]) -> None:
    """Drop columns first by their names, and then by what their values know of who has left."""
    table.drop(*(column for column in table.features if _is_named_undatable(table, column)))
    table.drop(*(column for column in table.features if _is_no_feature(table, column)))
    if table.is_lookup or ("parent" in table.keys and "date" not in table.keys):
        return
    if table.is_log:
        telling = _rewritten_in_every_row(table, label)
    else:
        telling = _telling_in_last_row(table, label, [each for each in tables if each.is_log])
    if telling:
        table.drop(*telling)
        table.notes.append(f"today's {listing(telling, len(telling))} could give the label away")


def _telling_in_last_row(table: Draft, label: DraftLabel, logs: list[Draft]) -> list[str]:
    """The columns of a customer's own row, or last contract, that go with their outcome."""
    rows = table.rows_by_date if table.is_contract else table.rows
    customers = table.customers[rows].dropna().drop_duplicates(keep="last")
    customers = customers[customers.isin(label.gone.index)]
    gone, last = customers.map(label.gone), customers.map(label.last_days)
    stays = (last - customers.map(label.first_days)).where(gone)
    totals = [customers.map(each) for each in _totals(logs)]

    def is_telling(column: str) -> bool:
        profile, is_date = table.profile, column in table.profile.dates
        if not is_date and _gives_away(profile.texts[column], gone):
            return True
        # An agreed term has a row of its own, whose numbers and dates are that term's.
        if column not in profile.values or "term_end" in table.keys:
            return False
        values = profile.values[column][customers.index]
        return _follows(values, last, stays) if is_date else _grows(column, values, stays, totals)

    return list(filter(is_telling, table.features))


def _rewritten_in_every_row(log: Draft, label: DraftLabel) -> list[str]:
    """The columns whose first row knows the end, as a customer's present segment in a log does."""
    customers = log.customers[log.days.dropna().sort_values(kind="stable").index]
    customers = customers[customers.isin(label.gone.index) & customers.duplicated(keep=False)]
    first, last = (customers.drop_duplicates(keep=end).sort_values() for end in ("first", "last"))
    gone = label.gone.loc[first].set_axis(first.index)
    words = log.profile.texts[[each for each in log.features if each not in log.profile.values]]
    then, now = words.loc[first.index].fillna(""), words.loc[last.index].fillna("")
    is_fixed = (then == now.set_axis(first.index))[gone].mean() > NEARLY_ALL
    return [column for column in words if is_fixed[column] and _gives_away(then[column], gone)]


def lists_by_outcome(table: Draft, label: DraftLabel) -> bool:
    """Whether merely being in a table without dates tells who has left."""
    return _gives_away(label.gone.index.to_series().isin(table.customers), label.gone)


def has_lost_leavers(table: Draft, label: DraftLabel) -> bool:
    """Whether those who left while a dated table was kept have no rows in it, as others do."""
    gone, first = label.gone, table.profile.span(table.keys["date"]).first
    is_listed = gone.index.to_series().isin(table.customers)
    leavers = is_listed[gone & (label.last_days > first + 3 * MONTH)]
    expected = len(leavers) * is_listed[~gone].mean()
    return bool(expected >= FEWEST_CUSTOMERS / 2 and leavers.sum() <= HARDLY * expected)


def _is_named_undatable(table: Draft, column: str) -> bool:
    if column in vocabulary.LOADER or column in vocabulary.MOVING or column in vocabulary.VERSION:
        return True
    if column in table.profile.dates and "date" in table.keys:
        # A dated row's other date is hidden until it has come, which is safe unless it moves on.
        is_restart = column in vocabulary.PERIOD or vocabulary.START.rank(column) == 0
        return column in vocabulary.VALIDITY or (table.is_contract and is_restart)
    if table.is_log and table.noun in vocabulary.INVOICES and column in vocabulary.SETTLED_LATER:
        return True
    # A `state` may be a status or part of an address, which only its values show.
    is_state = column in vocabulary.STATUS and vocabulary.words(column).endswith("state")
    levels = table.profile.levels(column)
    says_state = any(level in vocabulary.OVER or level in vocabulary.SOUND for level in levels)
    return column in vocabulary.REWRITTEN or (is_state and says_state)


def _is_no_feature(table: Draft, column: str) -> bool:
    """Whether it is a name, an address, a remark, or the id of what has only this row."""
    profile = table.profile
    if column in profile.values:  # a time that the snapshot would take for a number
        cells = pd.to_numeric(profile.texts[column], errors="coerce").to_numpy(float)
        return is_unix_time(cells) and not names_a_date(column)
    texts = profile.texts[column].dropna()
    is_varied = texts.nunique() > max(MOST_LEVELS, len(texts) / 2)
    is_contract_id = vocabulary.noun(column) in vocabulary.CONTRACT and is_distinctive(texts)
    is_personal = column in vocabulary.PERSONAL and not profile.levels(column)
    return is_varied or is_contract_id or is_personal


def _totals(logs: list[Draft]) -> Iterator[pd.Series]:
    """Each customer's number of rows in each log, and the sum of their amounts."""
    for log in logs:
        if log.noun not in vocabulary.CUSTOMER:  # an account's users are no log
            yield log.customers.value_counts()
            if log.amount:
                yield log.profile.values[log.amount].groupby(log.customers).sum()


def _grows(column: str, values: pd.Series, stays: pd.Series, totals: list[pd.Series]) -> bool:
    """Whether a number rises with how long leavers stayed, or with how much customers did."""
    with_stay = _correlation(values, stays)
    with_totals = max((_correlation(values, each) for each in totals), default=0.0)
    if column in vocabulary.TOTAL or column in vocabulary.SETTLED_LATER:
        return max(with_stay, with_totals) > CORRELATED or stays.count() < FEWEST_CUSTOMERS
    return with_stay > SUSPICIOUSLY or with_totals > NEARLY_EQUAL


def _follows(days: pd.Series, last_days: pd.Series, stays: pd.Series) -> bool:
    """Whether a date is the last of something, and so stops when the customer does."""
    apart = (days - last_days)[stays > 4 * MONTH].dropna()
    return bool(len(apart) >= FEWEST_CUSTOMERS and (apart.abs() < 2 * MONTH).mean() > 0.8)


def _correlation(one: pd.Series, other: pd.Series) -> float:
    both = pd.DataFrame({"one": one, "other": other}).dropna()
    if len(both) < FEWEST_CUSTOMERS or (both.nunique() < 2).any():
        return 0.0
    return float(abs(both.rank().corr().iloc[0, 1]))


def _gives_away(values: pd.Series, gone: pd.Series) -> bool:
    """Whether some value, or a blank, is only ever that of leavers, or never that of one."""
    levels = values.astype(str).fillna("")
    seen = gone.groupby(levels).agg(["size", "mean"])
    leavers, usual = seen["size"] * seen["mean"], seen["size"] * gone.mean()
    # The same test is put to each value's leavers and to its stayers.
    found, expected = (pd.concat([each, seen["size"] - each]) for each in (leavers, usual))
    return bool(((found <= HARDLY * expected) & (expected >= FEWEST_CUSTOMERS / 2)).any())
