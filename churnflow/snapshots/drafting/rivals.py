"""Signs that another table than the label's says who has left. Each ends in a question."""

import pandas as pd

from churnflow.io.headers import listing
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.contracts import (
    ContractTable,
    contract_score,
    end_columns,
    sightings_beside,
)
from churnflow.snapshots.drafting.export import Export
from churnflow.snapshots.drafting.ids import share_in
from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, NEARLY_ALL
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.silence import cut_short, possible_ends
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import noun


def contract_tables(candidates: list[Draft], export: Export) -> list[Draft]:
    """The tables that may hold contracts, the likeliest first. A tie is the user's to break."""
    found = sorted(filter(contract_score, candidates), key=contract_score, reverse=True)
    if found and end_columns(found[0]):
        check_whole(found[0], export.tables, export.answers)
    ending = [each for each in found if end_columns(each) and "parent" not in each.keys]
    best = [each for each in ending if contract_score(each) == contract_score(ending[0])]
    if len(best) > 1:
        choices = {each.name: f"its {len(each.profile):,} rows" for each in best}
        question = f"Tables {listing(choices)} all look like contracts. Whose ends are churn?"
        export.answers.ask("label", question, choices)
    return found


def check_events_agree(contracts: ContractTable, events: list[Draft], answers: Answers) -> None:
    """Where churn events and contracts disagree about who has left, either could be meant."""
    ends = pd.DataFrame({"customer": contracts.table.customers, "end": contracts.last_days})
    for table in events:
        rows = pd.DataFrame({"customer": table.customers, "day": table.days}).reset_index()
        rows = rows.merge(ends).set_index("index")
        agrees = (rows["end"] - rows["day"]).between(-MONTH, 12 * MONTH).groupby("index").any()
        if len(agrees) >= FEWEST and agrees.mean() < 0.5:
            question = (
                f"For {1 - agrees.mean():.0%} of the rows of {table.name!r}, no contract in "
                f"{contracts.table.name!r} ends. Which table says who has churned?"
            )
            choices = {contracts.table.name: "whose contracts end", table.name: "who has a row"}
            answers.ask("label", question, choices)


def check_nothing_better(log: Draft, export: Export) -> None:
    """A company that keeps contracts, or a list of leavers, does not count churn by silence."""
    reasons = {each.name: "none of its dates is known to be an end" for each in export.tables}
    lists = [each.name for each in export.tables if each.lists_leavers]
    lists += [name for name in export.left_out if noun(name) in vocabulary.CHURN_EVENTS]
    choices = {log.name: "a customer churns by having no row there"}
    for name, reason in (reasons | export.left_out).items():
        if vocabulary.CONTRACT.rank(noun(name)) == 0 or name in lists:
            question = (
                f"Table {name!r} should say who has left, but cannot be used: {reason}. Mend it, "
                "or count churn in another way."
            )
            export.answers.ask("label", question, choices)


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
    if other.is_lookup or not _are_alike(other, table):
        return False
    shared = share_in(other.customers, table.customers)
    if shared < (NEARLY_ALL if contract_score(table) else 0.5):
        return True
    if not (table.is_log and other.is_log):
        return False
    span = table.profile.span(table.keys["date"])
    return bool(other.days.between(span.first, span.last).mean() < 0.5)


def _are_alike(other: Draft, table: Draft) -> bool:
    theirs, ours = set(other.profile.columns), set(table.profile.columns)
    are_namesakes = bool(_stems(other) & _stems(table))
    if not contract_score(table):
        return are_namesakes and theirs == ours
    if other.noun in vocabulary.NO_CONTRACT:
        return False
    # An archive may add the day of archiving, and a table of running contracts needs no end.
    are_close = (theirs < ours or ours < theirs) and len(theirs ^ ours) <= 2
    has_everyone = share_in(table.customers, other.customers) >= NEARLY_ALL
    return theirs == ours or (are_namesakes and are_close and not has_everyone)


def _stems(table: Draft) -> set[str]:
    return {noun(word.rstrip("0123456789")) for word in table.noun.split()}


def check_no_other_ends(contracts: ContractTable, export: Export) -> None:
    """A recipe reads a contract's end from its own row, so one in another table would be lost."""
    table = contracts.table
    for other in export.owned:
        may_have_ends = other.has_few_rows_each and (other.lists_leavers or other.has_blank_dates)
        if other is table or not may_have_ends:
            continue
        seen = sightings_beside(other, export)
        if other.lists_leavers and other.is_log:
            ends = {other.keys["date"]: other.days.groupby(other.customers).max()}
        else:
            ends = possible_ends(other, seen)
        for column, days in ends.items():
            early = cut_short(days[days < export.today - MONTH], table, contracts.last_days)
            is_end = seen.have_left(early)
            if is_end is None:  # no activity shows it, so the names must
                is_person = other.noun in vocabulary.CUSTOMER and column in vocabulary.ENDED
                is_end = (other.lists_leavers or is_person) and len(early) > 0.2 * len(days)
            if is_end and len(early) >= FEWEST:
                question = (
                    f"{len(early):,} customers seem to have left on their {column!r} in "
                    f"{other.name!r}, while their contracts in {table.name!r} run on. To count "
                    f"both kinds of ending, export that day as a column of {table.name!r}. Or does "
                    "one table say who has left?"
                )
                choices = {table.name: "only its ends count"}
                if other.lists_leavers or contract_score(other):
                    choices[other.name] = "only its days count"
                export.answers.ask("label", question, choices)


def check_no_roster(log: Draft, logs: list[Draft], answers: Answers) -> None:
    """Where each month's paying customers are listed, dropping out of the list may be churn."""
    for other in logs:
        days = pd.to_datetime(other.days, unit="D").dt
        is_monthly = (days.is_month_start | days.is_month_end).mean() > 0.95
        has_price = vocabulary.PRICE.among(other.profile.numbers)
        if is_monthly and has_price and other is not log and log.noun not in vocabulary.PAYMENTS:
            question = f"Table {other.name!r} lists each month's customers. What is churn?"
            choices = {each.name: "no row in it for a while" for each in (other, log)}
            answers.ask("label", question, choices)
