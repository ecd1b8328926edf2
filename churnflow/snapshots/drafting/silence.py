"""What customers' silence says about their contracts, whatever the columns are called."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ends import Day, Ends, status_of
from churnflow.snapshots.drafting.export import Activity, Sightings
from churnflow.snapshots.drafting.joins import start_of
from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, NEARLY_ALL, QUARTER, WEEK
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.tables import Condition, Draft

NO_ENDS = (vocabulary.MOVING, vocabulary.LOADER, vocabulary.PAUSED, vocabulary.INTERRUPTED)


def filled_start(table: Draft) -> str | None:
    """The table's start, unless many rows lack it. A table's only date would pass for one."""
    start = start_of(table)
    return start if start and table.profile.days(start).notna().mean() > 0.8 else None


def possible_ends(table: Draft, seen: Activity) -> dict[str, pd.Series]:
    """By column and customer, the dates of their latest row that some who are active lack."""
    profile, start = table.profile, filled_start(table)
    days = profile.values[profile.dates] // 1
    days = days.sort_values(start, kind="stable") if start else days
    customers = table.customers[days.index].dropna().drop_duplicates(keep="last")
    days = days.loc[customers.index].set_axis(pd.Index(customers))
    is_active = seen.since(days.index.to_series(), seen.today - QUARTER)
    return {
        column: days[column].dropna()
        for column in profile.dates
        if not any(column in names for names in NO_ENDS)
        if not seen or is_active[days[column].isna()].sum() >= FEWEST
        if not start or (days[column] - days[start]).median() > 3 * WEEK
    }


def silencing_dates(table: Draft, logs: list[Draft], today: int) -> dict[str, float]:
    """By column, the share of the customers now silent for whom it says when they fell so."""
    seen = Activity([each for each in logs if each is not table], today)
    everyone = table.customers.dropna().drop_duplicates()
    silent = everyone[seen.since(everyone, 0) & ~seen.since(everyone, today - QUARTER)]
    return {
        column: float(silent.isin(days.index).sum() / max(len(silent), 1))
        for column, days in possible_ends(table, seen).items()
        if seen.fall_silent(days)
    }


def cut_short(days: pd.Series, table: Draft, last_days: pd.Series) -> pd.Series:
    """The days that lie in a customer's last contract, and over a month before its end."""
    begun = table.days.groupby(table.customers).max().reindex(days.index)
    last = last_days.fillna(np.inf).groupby(table.customers).max().reindex(days.index)
    return days[(days >= begun) & (days < last - MONTH)]


def add_unnamed_end(table: Draft, ends: Ends, seen: Sightings) -> Ends:
    """The ends, with any date after which customers are silent though their term runs on.

    A policy's surrender is such a date.
    """
    running = table.customers[status_of(table).running]
    for column, days in possible_ends(table, seen).items():
        early = cut_short(days, table, ends.last_days)
        is_notice = ends.notice and ends.notice.column == column
        is_denied = early.index.isin(running).sum() > len(early) / 2
        if not (is_notice or is_denied) and seen.have_left(early):
            if ends.cancelled:
                table.drop(column)
            return replace(ends, cancelled=Day.of(table, column).otherwise(ends.cancelled))
    return ends


def undo_ends(table: Draft, ends: Ends, seen: Activity, answers: Answers) -> Ends:
    """The ends, without the cancellations that a contract kept when it was taken up again."""
    if not (end := ends.cancelled):
        return ends
    is_last = table.days == table.days.groupby(table.customers).transform("max")
    has_passed = is_last & (end.days < seen.today - 2 * MONTH)
    goes_on = seen.since(table.customers, end.days + MONTH)
    for undone in _signs_of_undoing(table, end):
        rows = undone.rows & has_passed
        is_some = FEWEST <= rows.sum() <= 0.5 * has_passed.sum()
        if not is_some or (seen and goes_on[rows].mean() <= 0.5):
            continue
        # An end that is scheduled, or that a later row follows, must not be lost with them.
        is_needed = undone.rows & end.days.notna() & (~is_last | (end.days > seen.today))
        choices = {"left": "they left on that day"}
        if not ends.notice and not is_needed.any():
            choices["stayed"] = "the end was undone"
        question = (
            f"In table {table.name!r}, {rows.sum():,} contracts have an end that has long passed, "
            f"but seem to run on ({undone.sql}). An end that was undone should be blank. Did they "
            "leave?"
        )
        if (seen and "stayed" in choices) or answers.ask("undone", question, choices) == "stayed":
            return replace(ends, cancelled=end.only_if(~undone))
    return ends


def _signs_of_undoing(table: Draft, end: Day) -> list[Condition]:
    """The rows that were restarted after their end, and those whose status says that they run."""
    restarts = [Day.of(table, each) for each in vocabulary.RESTART.among(table.profile.dates)]
    signs = [Condition.of(f"{each.sql} >= {end.sql}", each.days >= end.days) for each in restarts]
    for column in vocabulary.OWN_STATUS.among(table.profile.columns)[:1]:
        signs += filter(None, [table.saying(column, vocabulary.RUNNING)])
    return signs


def leave_out_unused(table: Draft, last_days: pd.Series, seen: Activity) -> None:
    """A status whose contracts never end, and were never used or paid, says that none began."""
    was_seen = seen.since(table.customers, table.days - 1)[table.days < seen.today - MONTH]
    for column in vocabulary.OWN_STATUS.among(table.features)[:1]:
        statuses = table.profile.texts[column]
        use, ended = was_seen.groupby(statuses), last_days.notna().groupby(statuses).any()
        is_unused = (use.mean() < 1 - NEARLY_ALL) & (use.size() >= FEWEST)
        levels = [each for each in is_unused.index[is_unused] if not ended[each]]
        unused = table.holding(column, [each for each in levels if each not in vocabulary.RUNNING])
        if unused and was_seen[~unused.rows].mean() > 0.8:
            table.leave_out(unused)
