"""What customers' silence says about their contracts, whatever the columns are called."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.activity import Activity, Sightings
from churnflow.snapshots.drafting.ends import FEWEST, MONTH, Day, Ends, status_of
from churnflow.snapshots.drafting.joins import start_of
from churnflow.snapshots.drafting.profiles import NEARLY_ALL
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft

WEEK, QUARTER = 7, 90
MOST_CONTRACTS = 3
"""Of a customer, on average, in a table that no name shows to hold contracts."""
NO_ENDS = (vocabulary.MOVING, vocabulary.LOADER, vocabulary.PAUSED, vocabulary.INTERRUPTED)


def has_few_rows_each(table: Draft) -> bool:
    return bool(len(table.profile) <= MOST_CONTRACTS * table.customers.nunique())


def filled_start(table: Draft) -> str | None:
    """A table's only date passes for a start, unless most rows lack it."""
    start = start_of(table.profile, table.customer)
    return start if start and table.profile.days(start).notna().mean() > 0.8 else None


def possible_ends(table: Draft, seen: Activity, today: int) -> dict[str, pd.Series]:
    """By column and customer, the dates of their latest row that some who are active lack."""
    profile, start = table.profile, filled_start(table)
    days = profile.values[profile.dates] // 1
    days = days.sort_values(start, kind="stable") if start else days
    customers = table.customers[days.index].dropna().drop_duplicates(keep="last")
    days = days.loc[customers.index].set_axis(pd.Index(customers))
    is_active = seen.count(days.index.to_series(), today - QUARTER, today) > 0
    return {
        column: days[column].dropna()
        for column in profile.dates
        if not any(column in names for names in NO_ENDS)
        if not seen or is_active[days[column].isna()].sum() >= FEWEST
        if not start or (days[column] - days[start]).median() > 3 * WEEK
    }


def fall_silent(days: pd.Series, seen: Activity, today: int) -> bool | None:
    """Whether customers are hardly seen after their day. None if too little was seen before it."""
    days = days[days < today - MONTH]
    customers, window = days.index.to_series(), np.minimum(QUARTER, today - WEEK - days)
    before = seen.count(customers, days - window, days).sum()
    after = seen.count(customers, days + WEEK, days + WEEK + window).sum()
    return bool(after < 0.1 * before) if len(days) >= FEWEST and before >= 2 * FEWEST else None


def have_left(days: pd.Series, seen: Sightings, today: int) -> bool | None:
    """Whether both use and payments stop. Only of frequent payments can that be seen."""
    is_unused, is_unpaid = (fall_silent(days, each, today) for each in (seen.usage, seen.payments))
    if is_unused is False or is_unpaid is False:
        return False
    paid = seen.payments.count(days.index.to_series(), days - QUARTER, days)
    return is_unused or (is_unpaid if paid.median() >= 2 else None)


def has_blank_dates(table: Draft) -> bool:
    return bool(table.profile.values[table.profile.dates].isna().any(axis=None))


def silencing_dates(table: Draft, logs: list[Draft], today: int) -> dict[str, float]:
    """By column, the share of the customers now silent for whom it says when they fell so."""
    if not has_blank_dates(table):
        return {}
    seen = Activity([each for each in logs if each is not table])
    everyone = table.customers.dropna().drop_duplicates()
    was_seen, is_seen = (seen.count(everyone, day, today) > 0 for day in (0, today - QUARTER))
    silent = everyone[was_seen & ~is_seen]
    return {
        column: float(silent.isin(days.index).sum() / max(len(silent), 1))
        for column, days in possible_ends(table, seen, today).items()
        if fall_silent(days, seen, today)
    }


def cut_short(days: pd.Series, table: Draft, last_days: pd.Series) -> pd.Series:
    """The days that lie in a customer's last contract, and over a month before its end."""
    begun = table.days.groupby(table.customers).max().reindex(days.index)
    last = last_days.fillna(np.inf).groupby(table.customers).max().reindex(days.index)
    return days[(days >= begun) & (days < last - MONTH)]


def with_unnamed_ends(table: Draft, ends: Ends, seen: Sightings, today: int) -> Ends:
    """Such as a policy's surrender, after which its holder is silent though the term runs on."""
    _, running = status_of(table)
    for column, days in possible_ends(table, seen.both, today).items():
        early = cut_short(days, table, ends.known_days)
        is_notice = ends.notice and ends.notice.column == column
        is_denied = early.index.isin(table.customers[running]).sum() > len(early) / 2
        if not (is_notice or is_denied) and have_left(early, seen, today):
            end = Day.of(table, column)
            if ends.cancelled:
                table.drop(column)
                end = end.otherwise(ends.cancelled)
            return replace(ends, cancelled=end)
    return ends


def without_undone_ends(
    table: Draft, ends: Ends, seen: Activity, today: int, answers: Answers
) -> Ends:
    """A contract that is taken up again in its own row may keep the day of its cancellation."""
    if not (end := ends.cancelled):
        return ends
    is_last = table.days == table.days.groupby(table.customers).transform("max")
    has_passed = is_last & (end.days < today - 2 * MONTH)
    goes_on = seen.count(table.customers, end.days + MONTH, today) > 0
    for undone in _signs_of_undoing(table, end):
        rows = undone.rows & has_passed
        if rows.sum() < FEWEST or rows.sum() > 0.5 * has_passed.sum():
            continue
        if seen and goes_on[rows].mean() <= 0.5:
            continue
        # An end that is scheduled, or that a later row follows, must not be lost with them.
        is_needed = undone.rows & end.days.notna() & (~is_last | (end.days > today))
        choices = {"left": "they left on that day"}
        if not ends.notice and not is_needed.any():
            choices["stayed"] = "the end was undone"
        question = (
            f"In table {table.name!r}, {rows.sum():,} contracts have an end that has long passed, "
            f"but seem to run on ({undone.sql}). An end that was undone should be blank. Did they "
            "leave?"
        )
        is_plain = seen and "stayed" in choices
        if is_plain or answers.ask("undone", question, choices) == "stayed":
            return replace(ends, cancelled=end.only_if(~undone))
    return ends


def _signs_of_undoing(table: Draft, end: Day) -> list[Condition]:
    tests = {
        f"{table.date_sql(column)} >= {end.sql}": table.profile.days(column) >= end.days
        for column in vocabulary.RESTART.among(table.profile.dates)
    }
    signs = [Condition(test, rows, f"({test}) IS NOT TRUE") for test, rows in tests.items()]
    for column in vocabulary.OWN_STATUS.among(table.profile.columns)[:1]:
        signs += filter(None, [table.saying(column, vocabulary.RUNNING)])
    return signs


def leave_out_unused(table: Draft, last_days: pd.Series, seen: Activity, today: int) -> None:
    """A status whose contracts never end, and were never used or paid, says that none began."""
    is_old = table.days < today - MONTH
    was_seen = (seen.count(table.customers, table.days - 1, today) > 0)[is_old]
    for column in vocabulary.OWN_STATUS.among(table.features)[:1]:
        statuses = table.profile.texts[column]
        use, ended = was_seen.groupby(statuses), last_days.notna().groupby(statuses).any()
        is_unused = (use.mean() < 1 - NEARLY_ALL) & (use.size() >= FEWEST)
        levels = [each for each in is_unused.index[is_unused] if not ended[each]]
        unused = table.holding(column, [each for each in levels if each not in vocabulary.RUNNING])
        if unused and was_seen[~unused.rows].mean() > 0.8:
            table.leave_out(unused)
