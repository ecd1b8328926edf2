"""Signs in the other tables that the label's table does not tell of everyone who has left."""

import pandas as pd

from churnflow.io.headers import listing
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.activity import Activity, Sightings
from churnflow.snapshots.drafting.contracts import Contracts, logs_beside, standing
from churnflow.snapshots.drafting.ends import FEWEST, MONTH
from churnflow.snapshots.drafting.links import share_in
from churnflow.snapshots.drafting.profiles import NEARLY_ALL
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.silence import (
    cut_short,
    has_blank_dates,
    has_few_rows_each,
    have_left,
    possible_ends,
)
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import thing


def check_whole(table: Draft, tables: list[Draft], answers: Answers) -> None:
    """An archive, or a file for each year, has leavers or purchases that the label would miss."""
    if parts := [each.name for each in tables if each is not table and _is_part(each, table)]:
        question = (
            f"Tables {listing([table.name, *parts])} have like columns, and seem to be parts "
            "of one table. Put their rows into one file, or one view, in place of the parts. Or "
            "does one part say who has left?"
        )
        answers.ask("label", question, {table.name: "only its rows count"})


def _is_part(other: Draft, table: Draft) -> bool:
    """Whether it has the same columns, for other customers or other days."""
    if other.customer is None or not _are_alike(other, table):
        return False
    if share_in(other.customers, table.customers) < (NEARLY_ALL if standing(table) else 0.5):
        return True
    if not (table.is_log and other.is_log):
        return False
    span = table.profile.span(table.keys["date"])
    return bool(other.days.between(span.first, span.last).mean() < 0.5)


def _are_alike(other: Draft, table: Draft) -> bool:
    theirs, ours = set(other.profile.columns), set(table.profile.columns)
    are_namesakes = bool(_stems(other) & _stems(table))
    if not standing(table):
        return are_namesakes and theirs == ours
    if thing(other.name) in vocabulary.NO_CONTRACT:
        return False
    # An archive may add the day of archiving, and a table of running contracts needs no end.
    are_close = (theirs < ours or ours < theirs) and len(theirs ^ ours) <= 2
    has_everyone = share_in(table.customers, other.customers) >= NEARLY_ALL
    return theirs == ours or (are_namesakes and are_close and not has_everyone)


def _stems(table: Draft) -> set[str]:
    return {thing(word.rstrip("0123456789")) for word in thing(table.name).split()}


def check_no_other_ends(
    contracts: Contracts, tables: list[Draft], today: int, answers: Answers
) -> None:
    """A recipe reads a contract's end from its own row, so one in another table would be lost."""
    table = contracts.table
    for other in (each for each in tables if each is not table and each.customer is not None):
        if not (has_few_rows_each(other) and (other.lists_leavers or has_blank_dates(other))):
            continue
        seen = Sightings.of([each for each in logs_beside(tables) if each is not other])
        for column, days in _leaving_days(other, seen.both, today).items():
            early = cut_short(days[days < today - MONTH], table, contracts.last_days)
            is_end = have_left(early, seen, today)
            if is_end is None:
                is_person = thing(other.name) in vocabulary.CUSTOMER and column in vocabulary.ENDED
                is_end = (other.lists_leavers or is_person) and len(early) > 0.2 * len(days)
            if is_end and len(early) >= FEWEST:
                question = (
                    f"{len(early):,} customers seem to have left on their {column!r} in "
                    f"{other.name!r}, while their contracts in {table.name!r} run on. To count "
                    f"both kinds of ending, export that day as a column of {table.name!r}. Or does "
                    "one table say who has left?"
                )
                choices = {table.name: "only its ends count"}
                if other.lists_leavers or standing(other):
                    choices[other.name] = "only its days count"
                answers.ask("label", question, choices)


def _leaving_days(table: Draft, seen: Activity, today: int) -> dict[str, pd.Series]:
    if table.lists_leavers and table.is_log:
        return {table.keys["date"]: table.days.groupby(table.customers).max()}
    return possible_ends(table, seen, today)


def check_no_roster(log: Draft, logs: list[Draft], answers: Answers) -> None:
    """Where each month's paying customers are listed, dropping out of the list may be churn."""
    for other in logs:
        days = pd.to_datetime(other.days, unit="D").dt
        is_monthly = (days.is_month_start | days.is_month_end).mean() > 0.95
        has_price = vocabulary.PRICE.among(other.profile.numbers)
        if is_monthly and has_price and thing(log.name) not in vocabulary.PAYMENTS:
            choices = {each.name: "no row in it for a while" for each in (other, log)}
            if len(choices) > 1:
                question = f"Table {other.name!r} lists each month's customers. What is churn?"
                answers.ask("label", question, choices)
