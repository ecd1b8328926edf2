"""The table of contracts: which one it is, and which of its rows make someone a customer."""

from dataclasses import dataclass

import pandas as pd

from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.activity import Activity, Sightings
from churnflow.snapshots.drafting.ends import FEWEST, MONTH, Day, EndReader, Ends, status_of
from churnflow.snapshots.drafting.joins import start_of
from churnflow.snapshots.drafting.links import own_ids
from churnflow.snapshots.drafting.profiles import NEARLY_ALL
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.rows import deletions
from churnflow.snapshots.drafting.silence import (
    has_few_rows_each,
    leave_out_unused,
    with_unnamed_ends,
    without_undone_ends,
)
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.trials import settle_trials
from churnflow.snapshots.drafting.vocabulary import thing, words

SHORTEST_CONTRACT = 27


@dataclass(frozen=True)
class Contracts:
    table: Draft
    last_days: pd.Series
    """Blank for a contract that runs on."""
    pauses: Condition | None
    """The rows that a pause has ended."""


def end_columns(table: Draft) -> list[str]:
    """The dates whose names speak of an end."""
    names = (vocabulary.ENDED, vocabulary.CANCELLED, vocabulary.END)
    return list(
        dict.fromkeys(column for each in names for column in each.among(table.profile.dates))
    )


def _start(table: Draft) -> str:
    return str(start_of(table.profile, table.customer))


def _nameless_ends(table: Draft) -> list[str]:
    """Dates that behave as ends do: months after the start, and blank in some rows."""
    if not has_few_rows_each(table):
        return []
    start = table.profile.days(_start(table))
    lengths = {each: table.profile.days(each) - start for each in table.profile.dates}
    return [
        column
        for column, days in lengths.items()
        if column not in vocabulary.MOVING and not vocabulary.END.excludes(column)
        if days.isna().any() and days.median() >= SHORTEST_CONTRACT and days.quantile(0.02) >= 0
    ]


def _asked_end(table: Draft, answers: Answers) -> Ends | None:
    if end_columns(table) or not (columns := _nameless_ends(table)):
        return None
    question = f"Table {table.name!r} looks like contracts, but no name says which date ends them."
    choices = dict.fromkeys(columns, "that one does") | {"none": "label by another table"}
    choice = answers.ask("end", question, choices)
    return Ends() if choice == "none" else Ends(cancelled=Day.of(table, choice))


def standing(table: Draft) -> int:
    """How surely a table holds contracts, from 0, for one that does not, to 3."""
    profile, own = table.profile, thing(table.name)
    if table.customer is None or table.lists_leavers or not start_of(profile, table.customer):
        return 0
    if own in vocabulary.CONTRACT and own not in vocabulary.NO_CONTRACT:
        return 3 if vocabulary.CONTRACT.rank(own) == 0 else 2
    ends = end_columns(table)
    if any(words(column).split()[0] in vocabulary.CONTRACT for column in ends):
        return 1  # such as payments, each with its `membership_end`
    if own in vocabulary.NO_CONTRACT:
        return 0
    if not ends:
        return int(own not in vocabulary.CUSTOMER and bool(_nameless_ends(table)))
    if own in vocabulary.CUSTOMER and table.links[0] not in own_ids(profile):
        return int("date" not in table.keys or vocabulary.CUSTOMER.rank(own) == 0)
    lengths = profile.days(ends[0]) - profile.days(_start(table))
    return int("date" not in table.keys or lengths.median() >= SHORTEST_CONTRACT)


def logs_beside(tables: list[Draft]) -> list[Draft]:
    """The tables that show when customers were there."""
    return [each for each in tables if each.is_log and not (standing(each) or each.lists_leavers)]


def as_contracts(
    table: Draft, tables: list[Draft], today: int, answers: Answers, end: str | None = None
) -> Contracts | None:
    """Give a table the keys of contracts, unless it turns out to have no ends.

    `end` is a column that is already known to end them.
    """
    start, before = _start(table), (table.profile, dict(table.keys))
    is_chosen = answers.given("label", [table.name]) or not end_columns(table)
    is_guess = standing(table) == 1 and not is_chosen
    sightings = Sightings.of([each for each in logs_beside(tables) if each is not table])
    usage, seen = sightings.usage, sightings.both
    _leave_out_unstarted(table, start)
    _blank_open_ends(table, start)
    _leave_out_aftermath(table, start)
    ends = _settle_deletions(table, start, today, seen, answers)
    ends = ends or (Ends(cancelled=Day.of(table, end)) if end else _asked_end(table, answers))
    ends = ends or EndReader(table, start, today, usage, seen).read(answers)
    last_days = ends.last_days
    if last_days is None or (is_guess and _all_go_on(table, last_days, seen, today)):
        table.profile, table.keys = before
        return None
    table.keys["date"] = start
    ends = with_unnamed_ends(table, ends, sightings, today)
    ends = without_undone_ends(table, ends, seen, today, answers)
    leave_out_unused(table, ends.known_days, seen, today)
    last_days = ends.known_days.loc[table.profile.texts.index]
    for role, day in vars(ends).items():
        if day:
            table.keys[role] = day.column or table.add_column("last_day", day.sql)
    if "key" not in table.keys and (table.has_versions or _is_ledger(table, last_days)):
        table.keys["key"] = table.links[0]
    lengths = last_days.where(last_days < today) - table.days
    settle_trials(table, tables, lengths, today, answers)
    # Another date of the ending would show a leaver's scheduled or rewritten future.
    for names in (vocabulary.ENDED, vocabulary.CANCELLED, vocabulary.END, vocabulary.REASON):
        table.drop(*names.among(table.profile.columns))
    last_days = last_days.loc[table.profile.texts.index]
    return Contracts(table, last_days, _pauses(table, last_days, today))


def _is_ledger(table: Draft, last_days: pd.Series) -> bool:
    """Whether each row sets the customer's end anew, and one that cancels brings it forward."""
    in_order = last_days[table.days.sort_values(kind="stable").index]
    is_earlier = in_order.groupby(table.customers).diff() < 0
    flags = filter(None, map(table.marked, vocabulary.IS_OVER.among(table.profile.columns)))
    return any(is_earlier[flag.rows].mean() > 0.5 for flag in flags)


def _all_go_on(table: Draft, last_days: pd.Series, seen: Activity, today: int) -> bool:
    """Whether most customers are seen long after their last end, which is then not theirs."""
    last = last_days.fillna(today).groupby(table.customers).max()
    last = last[last < today - 4 * MONTH]
    later = seen.count(last.index.to_series(), last + 2 * MONTH, today)
    return bool(len(last) >= FEWEST and (later > 0).mean() > 0.5)


def _blank_open_ends(table: Draft, start: str) -> None:
    """One day that is before the start of many stands for no end: 31-DEC-99 is read as 1999."""
    for column in end_columns(table):
        profile, days = table.profile, table.profile.days(column)
        too_early = days[days < profile.days(start) - MONTH]
        if len(too_early) >= FEWEST and too_early.nunique() == 1:
            table.blank(column, too_early.iloc[0])


def _leave_out_aftermath(table: Draft, start: str) -> None:
    """In a history of states, being cancelled has a row too, from the end of the one before it."""
    over, _ = status_of(table)
    if not over or not (ends := end_columns(table)):
        return
    begins = table.profile.days(start).sort_values(kind="stable")
    end = table.profile.days(ends[0])[begins.index]
    follows = (begins - end.groupby(table.customers).shift()).abs() <= 1
    if follows[over.rows].mean() > 0.9 and end[over.rows].isna().mean() > 0.5:
        table.leave_out(over)


def _leave_out_unstarted(table: Draft, start: str) -> None:
    has_begun = table.profile.days(start).notna()
    if not has_begun.all():
        table.keep_only(sql.is_filled(table.date_sql(start), has_begun))
    for column in vocabulary.OWN_STATUS.among(table.features)[:1]:
        if (found := table.saying(column, vocabulary.NEVER_BEGAN)) and found.rows.mean() < 0.5:
            table.leave_out(found)


def _settle_deletions(
    table: Draft, start: str, today: int, seen: Activity, answers: Answers
) -> Ends | None:
    """A deleted contract was a mistake, unless deleting it is how the system records its end.

    If the day of deletion is the only end that there is, it is returned.
    """
    ends = end_columns(table)
    # A row that is no longer synced keeps the end of the period that it was in.
    ends = [column for column in ends if column not in vocabulary.ROLLING] or ends
    for column, deleted in deletions(table).items():
        if not ends and column in table.profile.dates:
            return Ends(cancelled=Day.of(table, column))
        days = table.profile.values[ends]
        spans = pd.DataFrame({"end": days.where(days < today).max(axis="columns")})
        spans = spans.assign(start=table.profile.days(start), deleted=deleted.rows[spans.index])
        if not _were_real(table, column, spans, seen, answers):
            table.leave_out(deleted)
        table.drop(column)
    return None


def _were_real(
    table: Draft, column: str, spans: pd.DataFrame, seen: Activity, answers: Answers
) -> bool:
    """Deleted contracts may be real if all have ended, after a while, and not by chance."""
    rows, has_ended = spans["deleted"], spans["end"].notna()
    by_chance = has_ended.mean() ** rows.sum() > 0.01
    has_lasted = (spans["end"] - spans["start"])[rows].median() > 1
    if by_chance or has_ended[rows].mean() < NEARLY_ALL or not has_lasted:
        return False
    if rows[has_ended].mean() > 0.8:
        return True
    if table.customers[rows].isin(table.customers[~rows]).mean() > 0.8:  # each was put right
        return False
    if seen:
        were_used = seen.count(table.customers, spans["start"] - 1, spans["end"]) > 0
        return bool(were_used[rows].mean() > 0.5)
    question = (
        f"In table {table.name!r}, the {rows.sum():,} contracts that are marked in {column!r} have "
        "all ended. Were they real?"
    )
    choices = {"real": "they are leavers", "void": "they were mistakes, and are left out"}
    return answers.ask("deleted", question, choices) == "real"


def _pauses(table: Draft, last_days: pd.Series, today: int) -> Condition | None:
    """A word such as `suspended` may mean a debt too, and is believed if customers come back."""
    profile, has_ended = table.profile, last_days < today
    is_followed = table.days < table.days.groupby(table.customers).transform("max")
    recently = max(today - 4 * MONTH, last_days[has_ended].median())
    for column in [*vocabulary.REASON.among(profile.columns), *profile.columns]:
        if column in profile.dates and column in vocabulary.PAUSED:
            paused = table.marked(column)
            if paused and ((last_days - profile.days(column)).abs() <= 1)[paused.rows].mean() > 0.8:
                return paused
        elif column not in profile.values:
            comes_back = is_followed.groupby(profile.texts[column]).mean() > 0.6
            levels = vocabulary.INTERRUPTED.among(profile.levels(column))
            # A state that only the latest endings are in is one that contracts come out of.
            is_passing = last_days.groupby(profile.texts[column]).min() > recently
            is_passing &= column in vocabulary.OWN_STATUS
            levels = [each for each in levels if comes_back[each] or is_passing[each]]
            levels += vocabulary.PAUSED.among(profile.levels(column))
            if (paused := table.holding(column, levels)) and has_ended[paused.rows].any():
                return paused
    return None
