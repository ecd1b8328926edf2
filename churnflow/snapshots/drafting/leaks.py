"""Columns that hold today's value, and so would tell an earlier cutoff what came after it."""

import pandas as pd

from churnflow.io.headers import listing
from churnflow.schema.epochs import names_a_date
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ends import MONTH
from churnflow.snapshots.drafting.label import Label
from churnflow.snapshots.drafting.links import is_distinctive
from churnflow.snapshots.drafting.profiles import MOST_LEVELS, NEARLY_ALL, is_unix_time
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import thing

FEWEST_CUSTOMERS = 20
HARDLY = 0.05
"""Of the stayers, or the leavers, that one would expect among some customers."""
CORRELATED, SUSPICIOUSLY, NEARLY_EQUAL = 0.3, 0.7, 0.9
"""Rank correlations. The first is enough for a column whose name suggests a total."""


def drop_undatable(table: Draft, label: Label, tables: list[Draft]) -> None:
    """First by their names, and then by what their values know of each customer's fate."""
    profile = table.profile
    table.drop(*(column for column in table.features if _is_named_undatable(table, column)))
    table.drop(*(column for column in table.features if _is_no_feature(table, column)))
    if table.is_log:
        _drop_telling(table, _rewritten_in_every_row(table, label))
    if table.customer is None or table.is_log or ("parent" in table.keys and not table.is_contract):
        return
    rows = table.days.sort_values(kind="stable").index if table.is_contract else profile.texts.index
    customers = table.customers[rows].dropna().drop_duplicates(keep="last")
    customers = customers[customers.isin(label.fates.index)]
    fates = label.fates.loc[customers].set_axis(customers.index)
    totals = (
        _totals([each for each in tables if each.is_log]).reindex(customers).set_axis(fates.index)
    )
    telling = []
    for column in table.features:
        is_telling = column not in profile.dates and _gives_away(
            profile.texts[column], fates["gone"]
        )
        # An agreed term has a row of its own, whose numbers and dates are that term's.
        if column in profile.values and "term_end" not in table.keys:
            values = profile.values[column][fates.index]
            is_date = column in profile.dates
            is_telling |= (
                _follows(values, fates) if is_date else _grows(column, values, fates, totals)
            )
        if is_telling:
            telling.append(column)
    _drop_telling(table, telling)


def _drop_telling(table: Draft, columns: list[str]) -> None:
    if columns:
        table.drop(*columns)
        table.notes.append(f"today's {listing(columns, len(columns))} could give the label away")


def _rewritten_in_every_row(log: Draft, label: Label) -> list[str]:
    """A customer's present segment, say, that was joined to a log: the first row knows the end."""
    customers = log.customers[log.days.dropna().sort_values(kind="stable").index]
    customers = customers[customers.isin(label.fates.index) & customers.duplicated(keep=False)]
    first, last = (customers.drop_duplicates(keep=end).sort_values() for end in ("first", "last"))
    gone = label.fates["gone"].loc[first].set_axis(first.index)
    words = log.profile.texts[[each for each in log.features if each not in log.profile.values]]
    then, now = words.loc[first.index].fillna(""), words.loc[last.index].fillna("")
    is_fixed = (then == now.set_axis(first.index))[gone].mean() > NEARLY_ALL
    return [column for column in words if is_fixed[column] and _gives_away(then[column], gone)]


def lists_by_fate(table: Draft, label: Label) -> bool:
    """Whether merely being in a table without dates tells who has left."""
    is_listed = pd.Series(label.fates.index.isin(table.customers), label.fates.index)
    return _gives_away(is_listed, label.fates["gone"])


def has_lost_leavers(table: Draft, label: Label) -> bool:
    """Whether those who left while a dated table was kept have no rows in it, as others do."""
    gone, first = label.fates["gone"], table.profile.span(table.keys["date"]).first
    is_listed = pd.Series(gone.index.isin(table.customers), gone.index)
    leavers = is_listed[gone & (label.fates["last"] > first + 3 * MONTH)]
    expected = len(leavers) * is_listed[~gone].mean()
    return bool(expected >= FEWEST_CUSTOMERS / 2 and leavers.sum() <= HARDLY * expected)


def _is_named_undatable(table: Draft, column: str) -> bool:
    if column in vocabulary.LOADER or column in vocabulary.MOVING or column in vocabulary.VERSION:
        return True
    if column in table.profile.dates and "date" in table.keys:
        # A dated row's other date is hidden until it has come, which is safe unless it moves on.
        is_restart = column in vocabulary.PERIOD or vocabulary.START.rank(column) == 0
        return column in vocabulary.VALIDITY or (table.is_contract and is_restart)
    if (
        table.is_log
        and thing(table.name) in vocabulary.INVOICES
        and column in vocabulary.SETTLED_LATER
    ):
        return True
    is_state = column in vocabulary.STATUS and vocabulary.words(column).endswith("state")
    levels = table.profile.levels(column)
    says_state = any(level in vocabulary.OVER or level in vocabulary.SOUND for level in levels)
    return column in vocabulary.REWRITTEN or (is_state and says_state)


def _is_no_feature(table: Draft, column: str) -> bool:
    """Someone's name or address, a remark, or the id of a thing that has only this row."""
    profile = table.profile
    if column in profile.values:  # a time that the snapshot would take for a number
        cells = pd.to_numeric(profile.texts[column], errors="coerce").to_numpy(float)
        return is_unix_time(cells) and not names_a_date(column)
    texts = profile.texts[column].dropna()
    is_varied = texts.nunique() > max(MOST_LEVELS, len(texts) / 2)
    is_contract_id = thing(column) in vocabulary.CONTRACT and is_distinctive(texts)
    return (
        is_varied
        or is_contract_id
        or (column in vocabulary.PERSONAL and not profile.levels(column))
    )


def _totals(logs: list[Draft]) -> pd.DataFrame:
    """Each customer's rows in each log, and their amounts' sum. An account's users are no log."""
    logs = [log for log in logs if thing(log.name) not in vocabulary.CUSTOMER]
    totals = [log.customers.value_counts() for log in logs]
    for log in logs:
        for column in vocabulary.AMOUNT.among(log.profile.numbers)[:1]:
            totals.append(log.profile.values[column].groupby(log.customers).sum())
    return pd.DataFrame(dict(enumerate(totals)))


def _grows(column: str, values: pd.Series, fates: pd.DataFrame, totals: pd.DataFrame) -> bool:
    """Whether a number rises with how long, or how much, a customer has been one."""
    is_named = column in vocabulary.TOTAL or column in vocabulary.SETTLED_LATER
    stays = fates["days"].where(fates["gone"])
    with_stay = _correlation(values, stays)
    with_totals = max((_correlation(values, totals[each]) for each in totals), default=0.0)
    if not is_named:
        return with_stay > SUSPICIOUSLY or with_totals > NEARLY_EQUAL
    return max(with_stay, with_totals) > CORRELATED or stays.count() < FEWEST_CUSTOMERS


def _follows(days: pd.Series, fates: pd.DataFrame) -> bool:
    """Whether a date is the last of something, and so stops when the customer does."""
    apart = (days - fates["last"])[fates["gone"] & (fates["days"] > 4 * MONTH)].dropna()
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
    cases = [(leavers, usual), (seen["size"] - leavers, seen["size"] - usual)]
    return any(
        ((found <= HARDLY * expected) & (expected >= FEWEST_CUSTOMERS / 2)).any()
        for found, expected in cases
    )
