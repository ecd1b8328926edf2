"""What counts as churn: a contract's end, a churn event, or failing those, no purchase."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.snapshots.drafting import contracts, rivals, vocabulary
from churnflow.snapshots.drafting.contracts import ContractTable, contract_score, end_columns
from churnflow.snapshots.drafting.export import Export
from churnflow.snapshots.drafting.profiles import MONTH, QUARTER
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.rows import keep_purchases, leave_out_deleted
from churnflow.snapshots.drafting.silence import filled_start, silencing_dates
from churnflow.snapshots.drafting.tables import Draft

GRACE_DAYS = 30


@dataclass(frozen=True)
class DraftLabel:
    """The label's table and other keys, and by customer how things stand today."""

    table: Draft
    keys: dict[str, Any]
    gone: pd.Series
    first_days: pd.Series
    last_days: pd.Series


def draft_label(export: Export) -> DraftLabel:
    """Choose the label, by the surest sign that the tables have. This may add a table."""
    tables, answers = export.tables, export.answers
    if not any(contract_score(each) or each.lists_leavers for each in tables):
        _add_leavers_among_customers(export)
    possible = {each.name: each for each in tables if each.is_log or contract_score(each)}
    if not possible:
        others = "".join(f" {name!r} is left out: {why}." for name, why in export.left_out.items())
        raise InputError(
            f"None of {listing(each.name for each in tables)} is a log with a customer and a date, "
            "or holds contracts with a start and an end. A table with each customer's outcome "
            f"needs no recipe: give it to `run`.{others}"
        )
    chosen = [possible[name] for name in answers.given("label", possible)[:1]]
    candidates = chosen or list(possible.values())
    events = [each for each in candidates if each.lists_leavers]
    for table in rivals.contract_tables(candidates, export):
        # Contracts without a day for their end need no question, if churn events give one.
        given = Answers(["end=none"]) if events and not end_columns(table) else answers
        if found := contracts.as_contracts(table, replace(export, answers=given)):
            rivals.check_events_agree(found, events, answers)
            rivals.check_no_other_ends(found, export)
            return _by_contracts(found, export.today)
    if events:
        leavers = max(events, key=lambda each: len(each.profile))
        rivals.check_whole(leavers, events, answers)
        return _by_events(leavers, export)
    if not (logs := [each for each in candidates if each.is_log]):
        raise InputError(
            f"No column of {listing(possible)} says when a contract ended, and there is no log of "
            "purchases or visits. Export the ends too."
        )
    if label := _by_ending_events(logs, export):
        return label
    if chosen:
        return _by_inactivity(chosen[0], export)
    if label := _by_a_silencing_date(logs, export):
        return label
    log = max(logs, key=_likeness_to_purchases)
    rivals.check_nothing_better(log, export)
    rivals.check_whole(log, logs, answers)
    rivals.check_no_roster(log, logs, answers)
    return _by_inactivity(log, export)


def _by_contracts(found: ContractTable, today: int) -> DraftLabel:
    table = found.table
    keys: dict[str, Any] = {"kind": "contract", "grace": GRACE_DAYS}
    if pauses := contracts.paused_rows(table, found.last_days, today):
        keys["where"] = pauses.opposite
    last = found.last_days.fillna(np.inf).groupby(table.customers).max()
    first = table.days.groupby(table.customers).min()
    # Who is about to leave is marked as a leaver already. A term that ends soon may be renewed.
    soon = 0 if "term_end" in table.keys else MONTH
    return DraftLabel(table, keys, last < today + soon, first, last.clip(upper=today))


def _by_events(table: Draft, export: Export) -> DraftLabel:
    leave_out_deleted(table)
    everyone = pd.Index(export.everyone.dropna().unique())
    firsts = [each.days.groupby(each.customers).min() for each in export.tables if each.is_log]
    first = pd.concat(firsts).groupby(level=0).min().reindex(everyone)
    last = table.days.groupby(table.customers).max().reindex(everyone)
    gone = pd.Series(everyone.isin(table.customers), everyone)
    return DraftLabel(table, {"kind": "event"}, gone, first, last)


def _by_inactivity(table: Draft, export: Export) -> DraftLabel:
    leave_out_deleted(table)
    keep_purchases(table, export.answers)
    keys = {"kind": "churn", "amount": table.amount} if table.amount else {"kind": "churn"}
    days = table.days.groupby(table.customers)
    return DraftLabel(table, keys, days.max() < export.today - QUARTER, days.min(), days.max())


def _by_ending_events(logs: list[Draft], export: Export) -> DraftLabel | None:
    """A log of what happens to contracts may have rows that end one."""
    for log in (each for each in logs if each.noun in vocabulary.LIFECYCLE):
        kinds = (log.saying(each, vocabulary.OVER) for each in vocabulary.KIND.among(log.features))
        if not (ending := next(filter(None, kinds), None)):
            continue
        text = f"Table {log.name!r} records endings, but no table holds contracts. What is churn?"
        choices = {each.name: "no row in it for a while" for each in logs}
        choices[log.name] = f"a row with {ending.sql}, even if the customer has other contracts"
        if export.answers.ask("label", text, choices) == log.name:
            # The other rows stay a log: an upgrade shows a customer, and ends nothing.
            export.tables.append(log.part(f"{log.name}_endings", ending))
            log.leave_out(ending)
            return _by_events(export.tables[-1], export)
    return None


def _by_a_silencing_date(logs: list[Draft], export: Export) -> DraftLabel | None:
    """A date after which customers fall silent says better than their silence who has left."""
    found = {
        (table, column): share
        for table in export.owned
        if table.has_blank_dates and (table.has_few_rows_each or end_columns(table))
        for column, share in silencing_dates(table, logs, export.today).items()
    }
    share = max(found.values(), default=0)
    # In a shop a few close their accounts, and most who leave just stay away.
    if share < 0.2 or export.answers.given("end", ["none"]):
        return None
    table, column = max(found, key=found.__getitem__)
    if share < 0.6:
        question = (
            f"Customers fall silent after their {column!r} in {table.name!r}, but only "
            f"{share:.0%} of the silent ones have such a day. Is it churn?"
        )
        export.answers.ask("end", question, {column: "it is", "none": "churn is silence"})
    if not filled_start(table):
        return _by_events(_add_leavers(table, column, export), export)
    rivals.check_whole(table, export.tables, export.answers)
    ended = contracts.as_contracts(table, export, column)
    return _by_contracts(ended, export.today) if ended else None


def _add_leavers_among_customers(export: Export) -> None:
    """A table may have the day on which customers left, and none on which they came."""
    for table in export.owned:
        if not table.is_log and (days := vocabulary.LEAVING_DAY.among(table.profile.dates)):
            _add_leavers(table, days[0], export)
            return


def _add_leavers(table: Draft, column: str, export: Export) -> Draft:
    """Add a table of churn events, made of the rows that have a date in `column`."""
    keys = {"date": column, "key": table.links[0]} if table.has_versions else {"date": column}
    export.tables.append(table.part(f"{table.name}_leavers", table.filled(column), **keys))
    return export.tables[-1]


def _likeness_to_purchases(log: Draft) -> tuple[int, ...]:
    is_eligible = log.noun not in vocabulary.NO_PURCHASES and not contract_score(log)
    return is_eligible, bool(log.amount), -vocabulary.PAYMENTS.rank(log.noun), len(log.profile)
