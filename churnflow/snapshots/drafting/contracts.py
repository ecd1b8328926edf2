"""The table of contracts: which one it is, and which of its rows make someone a customer."""

from dataclasses import dataclass

import pandas as pd

from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.ends import Day, EndReader, Ends, status_of
from churnflow.snapshots.drafting.export import Activity, Export, Sightings
from churnflow.snapshots.drafting.ids import own_ids
from churnflow.snapshots.drafting.joins import start_of
from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, NEARLY_ALL
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.silence import add_unnamed_end, leave_out_unused, undo_ends
from churnflow.snapshots.drafting.tables import Condition, Draft
from churnflow.snapshots.drafting.trials import settle_trials

SHORTEST_CONTRACT = 27


@dataclass(frozen=True)
class ContractTable:
    """A table that has been given the keys of contracts."""

    table: Draft
    last_days: pd.Series
    """Each contract's last day, which is blank while it runs on."""


def end_columns(table: Draft) -> list[str]:
    """The dates whose names speak of an end."""
    kinds = (vocabulary.ENDED, vocabulary.CANCELLED, vocabulary.END)
    return list(dict.fromkeys(each for kind in kinds for each in kind.among(table.profile.dates)))


def contract_score(table: Draft) -> int:
    """How surely a table holds contracts, from 0, for one that does not, to 3."""
    profile, own, ends = table.profile, table.noun, end_columns(table)
    if table.is_lookup or table.lists_leavers or not (start := start_of(table)):
        return 0
    if own in vocabulary.CONTRACT and own not in vocabulary.NO_CONTRACT:
        return 3 if vocabulary.CONTRACT.rank(own) == 0 else 2
    if any(vocabulary.words(column).split()[0] in vocabulary.CONTRACT for column in ends):
        return 1  # such as payments, each with its `membership_end`
    if own in vocabulary.NO_CONTRACT:
        return 0
    if not ends:
        return int(own not in vocabulary.CUSTOMER and bool(_nameless_ends(table)))
    if own in vocabulary.CUSTOMER and table.links[0] not in own_ids(profile):
        return int("date" not in table.keys or vocabulary.CUSTOMER.rank(own) == 0)
    lengths = profile.days(ends[0]) - profile.days(start)
    return int("date" not in table.keys or lengths.median() >= SHORTEST_CONTRACT)


def sightings_beside(table: Draft, export: Export) -> Sightings:
    """When the other tables, bar contracts and lists of leavers, show customers."""
    logs = [each for each in export.tables if each.is_log and each is not table]
    logs = [each for each in logs if not (contract_score(each) or each.lists_leavers)]
    return Sightings(logs, export.today)


def as_contracts(table: Draft, export: Export, end: str | None = None) -> ContractTable | None:
    """Give a table the keys of contracts, unless it turns out to have no ends.

    `end` is a column that is already known to end them.
    """
    answers, seen = export.answers, sightings_beside(table, export)
    is_chosen = answers.given("label", [table.name]) or not end_columns(table)
    is_guess = contract_score(table) == 1 and not is_chosen
    before = table.profile, dict(table.keys)
    table.keys["date"] = start_of(table)
    _leave_out_unstarted(table)
    _blank_open_ends(table)
    _leave_out_aftermath(table)
    end = _settle_deletions(table, seen, answers) or end
    ends = Ends(cancelled=Day.of(table, end)) if end else _read_ends(table, seen, answers)
    if not ends.has_end or (is_guess and _all_go_on(table, ends.last_days, seen)):
        table.profile, table.keys = before
        return None

    ends = undo_ends(table, add_unnamed_end(table, ends, seen), seen, answers)
    leave_out_unused(table, ends.last_days, seen)
    last_days = ends.last_days.loc[table.rows]
    for role, day in vars(ends).items():
        if day:
            table.keys[role] = day.column or table.add_column("last_day", day.sql)
    if "key" not in table.keys and (table.has_versions or _is_ledger(table, last_days)):
        table.keys["key"] = table.links[0]
    settle_trials(table, export, last_days.where(last_days < export.today) - table.days)
    # Another date of the ending would show a leaver's scheduled or rewritten future.
    for names in (vocabulary.ENDED, vocabulary.CANCELLED, vocabulary.END, vocabulary.REASON):
        table.drop(*names.among(table.profile.columns))
    return ContractTable(table, last_days.loc[table.rows])


def paused_rows(table: Draft, last_days: pd.Series, today: int) -> Condition | None:
    """The contracts that a pause has ended, and whose customers have therefore not left."""
    profile, has_ended = table.profile, last_days < today
    is_followed = table.days < table.days.groupby(table.customers).transform("max")
    recently = max(today - 4 * MONTH, last_days[has_ended].median())
    for column in [*vocabulary.REASON.among(profile.columns), *profile.columns]:
        if column in profile.dates and column in vocabulary.PAUSED:
            paused = table.filled(column)
            if ((last_days - profile.days(column)).abs() <= 1)[paused.rows].mean() > 0.8:
                return paused
        elif column not in profile.values:
            # A word such as `suspended` may mean a debt too, and is believed if customers return.
            comes_back = is_followed.groupby(profile.texts[column]).mean() > 0.6
            # A state that only the latest endings are in is one that contracts come out of.
            is_passing = last_days.groupby(profile.texts[column]).min() > recently
            is_passing &= column in vocabulary.OWN_STATUS
            levels = vocabulary.INTERRUPTED.among(profile.levels(column))
            levels = [each for each in levels if comes_back[each] or is_passing[each]]
            levels += vocabulary.PAUSED.among(profile.levels(column))
            if (held := table.holding(column, levels)) and has_ended[held.rows].any():
                return held
    return None


def _read_ends(table: Draft, seen: Sightings, answers: Answers) -> Ends:
    if end_columns(table) or not (columns := _nameless_ends(table)):
        return EndReader(table, seen, answers).read()
    question = f"Table {table.name!r} looks like contracts, but no name says which date ends them."
    choices = dict.fromkeys(columns, "that one does") | {"none": "label by another table"}
    choice = answers.ask("end", question, choices)
    return Ends() if choice == "none" else Ends(cancelled=Day.of(table, choice))


def _nameless_ends(table: Draft) -> list[str]:
    """Dates that behave as ends do: months after the start, and blank in some rows."""
    start = table.profile.days(str(start_of(table)))
    lengths = {each: table.profile.days(each) - start for each in table.profile.dates}
    return [
        column
        for column, days in lengths.items()
        if table.has_few_rows_each
        if column not in vocabulary.MOVING and not vocabulary.END.excludes(column)
        if days.isna().any() and days.median() >= SHORTEST_CONTRACT and days.quantile(0.02) >= 0
    ]


def _is_ledger(table: Draft, last_days: pd.Series) -> bool:
    """Whether each row sets the customer's end anew, and one that cancels brings it forward."""
    is_earlier = last_days[table.rows_by_date].groupby(table.customers).diff() < 0
    flags = table.flags(vocabulary.IS_OVER, table.profile.columns)
    return any(is_earlier[flag.rows].mean() > 0.5 for _, flag in flags)


def _all_go_on(table: Draft, last_days: pd.Series, seen: Activity) -> bool:
    """Whether most customers are seen long after their last end, which is then not theirs."""
    last = last_days.fillna(seen.today).groupby(table.customers).max()
    last = last[last < seen.today - 4 * MONTH]
    goes_on = seen.since(last.index.to_series(), last + 2 * MONTH)
    return bool(len(last) >= FEWEST and goes_on.mean() > 0.5)


def _leave_out_unstarted(table: Draft) -> None:
    if table.days.isna().any():
        table.keep_only(table.filled(table.keys["date"]))
    for column in vocabulary.OWN_STATUS.among(table.features)[:1]:
        if (found := table.saying(column, vocabulary.NEVER_BEGAN)) and found.rows.mean() < 0.5:
            table.leave_out(found)


def _blank_open_ends(table: Draft) -> None:
    """One day that is before the start of many stands for no end: 31-DEC-99 is read as 1999."""
    for column in end_columns(table):
        days = table.profile.days(column)
        too_early = days[days < table.days - MONTH]
        if len(too_early) >= FEWEST and too_early.nunique() == 1:
            table.blank(column, too_early.iloc[0])


def _leave_out_aftermath(table: Draft) -> None:
    """In a history of states, being cancelled has a row too, from the end of the one before it."""
    over, ends = status_of(table).over, end_columns(table)
    if over and ends:
        end = table.profile.days(ends[0])[table.rows_by_date]
        follows = (table.days - end.groupby(table.customers).shift()).abs() <= 1
        if follows[over.rows].mean() > 0.9 and end[over.rows].isna().mean() > 0.5:
            table.leave_out(over)


def _settle_deletions(table: Draft, seen: Activity, answers: Answers) -> str | None:
    """A deleted contract was a mistake, unless deleting it is how the system records its end.

    If the day of deletion is the only end that there is, its column is returned.
    """
    ends = end_columns(table)
    # A row that is no longer synced keeps the end of the period that it was in.
    ends = [column for column in ends if column not in vocabulary.ROLLING] or ends
    for column, deleted in list(table.flags(vocabulary.DELETED)):
        if not ends and column in table.profile.dates:
            return column
        days = table.profile.values[ends]
        last_days = days.where(days < seen.today).max(axis="columns")
        were_real = _were_real(table, deleted.rows[table.rows], last_days, seen)
        if were_real is None:
            question = (
                f"In table {table.name!r}, the {deleted.rows[table.rows].sum():,} contracts that "
                f"are marked in {column!r} have all ended. Were they real?"
            )
            choices = {"real": "they are leavers", "void": "they were mistakes, and are left out"}
            were_real = answers.ask("deleted", question, choices) == "real"
        if not were_real:
            table.leave_out(deleted)
        table.drop(column)
    return None


def _were_real(table: Draft, rows: pd.Series, ends: pd.Series, seen: Activity) -> bool | None:
    """Whether some deleted contracts were real. None if nothing shows it.

    They may be if all have ended, after a while, and not by chance.
    """
    has_ended = ends.notna()
    by_chance = has_ended.mean() ** rows.sum() > 0.01
    has_lasted = (ends - table.days)[rows].median() > 1
    if by_chance or has_ended[rows].mean() < NEARLY_ALL or not has_lasted:
        return False
    if rows[has_ended].mean() > 0.8:  # hardly any contract ends in another way
        return True
    if table.customers[rows].isin(table.customers[~rows]).mean() > 0.8:  # each was put right
        return False
    were_used = seen.count(table.customers, table.days - 1, ends) > 0
    return bool(were_used[rows].mean() > 0.5) if seen else None
