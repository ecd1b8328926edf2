"""What counts as churn: a contract's end, a churn event, or failing those, no purchase."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.contracts import Contracts, as_contracts, end_columns, standing
from churnflow.snapshots.drafting.doubts import check_no_other_ends, check_no_roster, check_whole
from churnflow.snapshots.drafting.ends import FEWEST, MONTH
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.rows import keep_purchases, leave_out_deleted
from churnflow.snapshots.drafting.silence import filled_start, has_few_rows_each, silencing_dates
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import thing

GRACE_DAYS = 30
LAPSE_DAYS = 90


@dataclass(frozen=True)
class Label:
    table: Draft
    keys: dict[str, Any]
    fates: pd.DataFrame
    """By customer, whether they are `gone` today, their `last` day, and the `days` they stayed."""

    def written(self) -> dict[str, Any]:
        return {"table": self.table.name} | self.keys


def draft_label(
    tables: list[Draft], today: int, answers: Answers, left_out: dict[str, str]
) -> Label:
    """`left_out` has the reason for each table that reaches no customer."""
    tables += _leavers_among_customers(tables)
    possible = {each.name: each for each in tables if each.is_log or standing(each)}
    if not possible:
        names = listing(each.name for each in tables)
        others = "".join(f" {name!r} is left out: {reason}." for name, reason in left_out.items())
        raise InputError(
            f"None of {names} is a log with a customer and a date, or holds contracts with a start "
            "and an end. A table with each customer's outcome needs no recipe: give it to `run`."
            + others
        )
    chosen = [possible[name] for name in answers.given("label", possible)[:1]]
    candidates = chosen or list(possible.values())
    events = [each for each in candidates if each.lists_leavers]
    for table in _contract_tables(candidates, tables, answers):
        if contracts := as_contracts(table, tables, today, _unasked(answers, events, table)):
            _check_against(contracts, events, answers)
            check_no_other_ends(contracts, tables, today, answers)
            return _by_contracts(contracts, today)
    if events:
        leavers = max(events, key=lambda each: len(each.profile))
        check_whole(leavers, events, answers)
        return _by_events(leavers, tables)
    if not (logs := [each for each in candidates if each.is_log]):
        raise InputError(
            f"No column of {listing(possible)} says when a contract ended, and there is no log of "
            "purchases or visits. Export the ends too."
        )
    if label := _by_ending_events(logs, tables, answers):
        return label
    if chosen:
        return _by_inactivity(chosen[0], today, answers)
    if label := _by_a_silencing_date(logs, tables, today, answers):
        return label
    log = max(logs, key=_as_purchases)
    _check_nothing_better(log, tables, left_out, answers)
    check_whole(log, logs, answers)
    check_no_roster(log, logs, answers)
    return _by_inactivity(log, today, answers)


def _by_ending_events(logs: list[Draft], tables: list[Draft], answers: Answers) -> Label | None:
    for log in logs:
        if ending := _ending_events(log):
            question = (
                f"Table {log.name!r} records endings, but no table holds contracts. What is churn?"
            )
            choices = {each.name: "no row in it for a while" for each in logs}
            choices[log.name] = f"a row with {ending.sql}, even if the customer has other contracts"
            if answers.ask("label", question, choices) == log.name:
                # The other rows stay a log: an upgrade shows a customer, and ends nothing.
                endings = log.part(f"{log.name}_endings", ending)
                endings.drop(*endings.features)
                log.leave_out(ending)
                tables.append(endings)
                return _by_events(endings, tables)
    return None


def _leavers_among_customers(tables: list[Draft]) -> list[Draft]:
    """Where a table has the day on which customers left, and none on which they came."""
    if any(standing(table) or table.lists_leavers for table in tables):
        return []
    for table in (each for each in tables if each.customer is not None and not each.is_log):
        for column in vocabulary.LEAVING_DAY.among(table.profile.dates):
            return [_leavers(table, column)]
    return []


def _leavers(table: Draft, column: str) -> Draft:
    has_left = sql.is_filled(table.date_sql(column), table.profile.days(column).notna())
    leavers = table.part(f"{table.name}_leavers", has_left)
    leavers.keys["date"] = column
    leavers.keys |= {"key": table.links[0]} if table.has_versions else {}
    leavers.drop(*leavers.features)
    return leavers


def _by_a_silencing_date(
    logs: list[Draft], tables: list[Draft], today: int, answers: Answers
) -> Label | None:
    """A date after which customers fall silent says better than their silence who has left."""
    if answers.given("end", ["none"]):
        return None
    found = {
        (table, column): share
        for table in tables
        if table.customer is not None and (has_few_rows_each(table) or end_columns(table))
        for column, share in silencing_dates(table, logs, today).items()
    }
    # In a shop a few close their accounts, and most who leave just stay away.
    if max(found.values(), default=0) < 0.2:
        return None
    table, column = max(found, key=found.__getitem__)
    if (share := found[table, column]) < 0.6:
        question = (
            f"Customers fall silent after their {column!r} in {table.name!r}, but only "
            f"{share:.0%} of the silent ones have such a day. Is it churn?"
        )
        answers.ask("end", question, {column: "it is", "none": "churn is silence"})
    if not filled_start(table):
        tables.append(_leavers(table, column))
        return _by_events(tables[-1], tables)
    check_whole(table, tables, answers)
    contracts = as_contracts(table, tables, today, answers, column)
    return _by_contracts(contracts, today) if contracts else None


def _check_nothing_better(
    log: Draft, tables: list[Draft], left_out: dict[str, str], answers: Answers
) -> None:
    """A company that keeps contracts, or a list of leavers, does not count churn by silence."""
    reasons = {each.name: "none of its dates is known to be an end" for each in tables}
    lists = [each.name for each in tables if each.lists_leavers]
    lists += [name for name in left_out if thing(name) in vocabulary.CHURN_EVENTS]
    for name, reason in (reasons | left_out).items():
        if vocabulary.CONTRACT.rank(thing(name)) == 0 or name in lists:
            question = (
                f"Table {name!r} should say who has left, but cannot be used: {reason}. Mend it, "
                "or count churn in another way."
            )
            answers.ask("label", question, {log.name: "a customer churns by having no row there"})


def _contract_tables(candidates: list[Draft], tables: list[Draft], answers: Answers) -> list[Draft]:
    """The likeliest first. Of two that have ends and are equally likely, the user must choose."""
    found = sorted(filter(standing, candidates), key=standing, reverse=True)
    for table in filter(end_columns, found[:1]):
        check_whole(table, tables, answers)
    ending = [each for each in found if end_columns(each) and "parent" not in each.keys]
    rivals = [each for each in ending if standing(each) == standing(ending[0])]
    if len(rivals) > 1:
        names = [each.name for each in rivals]
        choices = {each.name: f"its {len(each.profile):,} rows" for each in rivals}
        question = f"Tables {listing(names)} all look like contracts. Whose ends are churn?"
        answers.ask("label", question, choices)
    return found


def _unasked(answers: Answers, events: list[Draft], table: Draft) -> Answers:
    """Contracts without a day for their end need no question, if churn events give one."""
    return Answers(["end=none"]) if events and not end_columns(table) else answers


def _check_against(contracts: Contracts, events: list[Draft], answers: Answers) -> None:
    """Where churn events and contracts disagree about who has left, either could be meant."""
    ends = pd.DataFrame({"customer": contracts.table.customers, "end": contracts.last_days})
    for table in events:
        rows = pd.DataFrame({"customer": table.customers, "day": table.days}).reset_index()
        rows = rows.merge(ends)
        agrees = (
            (rows["end"] - rows["day"]).between(-MONTH, 12 * MONTH).groupby(rows["index"]).any()
        )
        if len(agrees) >= FEWEST and agrees.mean() < 0.5:
            question = (
                f"For {1 - agrees.mean():.0%} of the rows of {table.name!r}, no contract in "
                f"{contracts.table.name!r} ends. Which table says who has churned?"
            )
            choices = {contracts.table.name: "whose contracts end", table.name: "who has a row"}
            answers.ask("label", question, choices)


def _by_contracts(contracts: Contracts, today: int) -> Label:
    table = contracts.table
    keys: dict[str, Any] = {"kind": "contract", "grace": GRACE_DAYS}
    if contracts.pauses:
        keys["where"] = contracts.pauses.opposite
    last = contracts.last_days.fillna(np.inf).groupby(table.customers).max()
    first = table.days.groupby(table.customers).min()
    # Who is about to leave is marked as a leaver already. A term that ends soon may be renewed.
    soon = 0 if "term_end" in table.keys else MONTH
    return Label(table, keys, _fates(last < today + soon, first, last.clip(upper=today)))


def _by_events(table: Draft, tables: list[Draft]) -> Label:
    leave_out_deleted(table)
    leavers = table.customers
    everyone = pd.concat(each.customers for each in tables if each.customer is not None)
    index = pd.Index(everyone.dropna().unique())
    logs = [each.days.groupby(each.customers).min() for each in tables if each.is_log]
    first, last = pd.concat(logs).groupby(level=0).min(), table.days.groupby(leavers).max()
    gone = pd.Series(index.isin(leavers), index)
    return Label(table, {"kind": "event"}, _fates(gone, first.reindex(index), last.reindex(index)))


def _by_inactivity(table: Draft, today: int, answers: Answers) -> Label:
    leave_out_deleted(table)
    keep_purchases(table, answers)
    amounts = vocabulary.AMOUNT.among(table.profile.numbers)
    keys = {"kind": "churn"} | ({"amount": amounts[0]} if amounts else {})
    days = table.days.groupby(table.customers)
    return Label(table, keys, _fates(days.max() < today - LAPSE_DAYS, days.min(), days.max()))


def _fates(gone: pd.Series, first: pd.Series, last: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"gone": gone, "last": last, "days": last - first})


def _ending_events(log: Draft) -> Condition | None:
    """In a log of what happens to contracts, the rows that end one."""
    if thing(log.name) not in vocabulary.LIFECYCLE:
        return None
    found = (log.saying(column, vocabulary.OVER) for column in vocabulary.KIND.among(log.features))
    return next(filter(None, found), None)


def _as_purchases(log: Draft) -> tuple[int, ...]:
    own = thing(log.name)
    return (
        own not in vocabulary.NO_PURCHASES and not standing(log),
        bool(vocabulary.AMOUNT.among(log.profile.numbers)),
        -vocabulary.PAYMENTS.rank(own),
        len(log.profile),
    )
