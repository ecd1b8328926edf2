"""Rows that are not what they seem: deleted rows, test data, and charges that failed."""

import pandas as pd

from churnflow.io.headers import listing
from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.questions import Answers, OpenQuestionError
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import Words, thing

RARE = 0.01


def deletions(table: Draft) -> dict[str, Condition]:
    """By column, the rows that were deleted but are still there."""
    found = {column: table.marked(column) for column in vocabulary.DELETED.among(table.features)}
    return {column: marked for column, marked in found.items() if marked}


def leave_out_deleted(table: Draft) -> None:
    for column, deleted in deletions(table).items():
        table.leave_out(deleted)
        table.drop(column)


def leave_out_tests(table: Draft) -> None:
    for column in vocabulary.TEST.among(table.features):
        if (test := table.marked(column)) and test.rows.mean() < 0.3:  # more are an experiment's
            table.leave_out(test)
            table.drop(column)
    for column in vocabulary.ENVIRONMENT.among(table.features):
        if (test := table.saying(column, vocabulary.TEST)) and not test.rows.all():
            table.leave_out(test)
            table.drop(column)
    for column in vocabulary.LIVE.among(table.features):
        if (live := table.marked(column)) and live.rows.any():
            table.keep_only(live)
            table.drop(column)


def keep_purchases(table: Draft, answers: Answers) -> None:
    """In the label's log, a charge that failed or was refunded is no purchase."""
    statuses = [
        each for each in vocabulary.STATUS.among(table.features) if not _is_place(table, each)
    ]
    for column in statuses:
        levels = table.profile.all_levels(column)
        void = [each for each in levels if each in vocabulary.FAILED or each in vocabulary.UNDONE]
        if column == statuses[0] and vocabulary.AMOUNT.among(table.profile.numbers):
            void += _answered_void(table, column, sorted(set(levels) - set(void)), answers)
        if (found := table.holding(column, void)) and not found.rows.all():
            table.leave_out(found)
            table.drop(column)
    _leave_out_refunds(table)
    for flags in (vocabulary.FAILED_FLAG, vocabulary.UNDONE_FLAG):
        for column, marked in _marked(table, flags).items():
            table.leave_out(marked)
            table.drop(column)
    for column, paid in _marked(table, vocabulary.PAID_FLAG).items():
        table.keep_only(paid)
        table.drop(column)


def _is_place(table: Draft, column: str) -> bool:
    """Whether a `state` is that of an address."""
    levels = table.profile.levels(column)
    is_short = all(len(level) <= 3 for level in levels)
    kinds = (vocabulary.SOUND, vocabulary.FAILED, vocabulary.UNDONE)
    is_unknown = not any(kind.among(levels) for kind in kinds)
    is_state = vocabulary.words(column).endswith("state")
    return is_state and column not in table.profile.values and (is_short or is_unknown)


def _leave_out_refunds(table: Draft) -> None:
    """Those that are written as positive amounts. A snapshot takes a negative one for a return."""
    for amount in vocabulary.AMOUNT.among(table.profile.numbers)[:1]:
        for column in vocabulary.TYPE.among(table.features):
            refunds = table.saying(column, vocabulary.REFUND)
            if refunds and (table.profile.values[amount][refunds.rows] > 0).any():
                table.leave_out(refunds)
        if vocabulary.UNDONE_FLAG.among(table.features):
            return
        for column in vocabulary.REFUND.among(table.profile.numbers)[:1]:
            values = table.profile.values
            whole = (values[column] >= values[amount]) & (values[amount] > 0)
            if whole.any():
                test = f"{sql.name(column)} >= {sql.name(amount)} AND {sql.name(amount)} > 0"
                table.leave_out(Condition(test, whole, f"({test}) IS NOT TRUE"))


def _answered_void(table: Draft, column: str, levels: list[str], answers: Answers) -> list[str]:
    shares = table.profile.texts[column].value_counts(normalize=True)
    common = [each for each in levels if shares.get(each, 0) > RARE]
    unknown = [each for each in common if each not in vocabulary.SOUND]
    if not unknown or shares.max() > 1 - RARE:
        return []
    if given := answers.given("void", [*levels, "none"]):
        return [each for each in given if each in levels]
    choices = {each: f"such rows ({shares[each]:.0%}) are no purchases" for each in unknown}
    raise OpenQuestionError(
        "void",
        f"Table {table.name!r} has {listing(unknown)} in {column!r}. Which of them mean that "
        "nothing was bought? Name several as void=A,void=B.",
        choices | {"none": "all are purchases"},
    )


def split_off_failures(table: Draft) -> Draft | None:
    """Beside another label, failed charges are a log of their own, and a telling one.

    A refund or an invoice's status may come after the cutoff, so neither picks rows here.
    """
    own = thing(table.name)
    if own not in vocabulary.PAYMENTS or own in vocabulary.INVOICES:
        return None
    statuses = vocabulary.REWRITTEN.among(vocabulary.STATUS.among(table.features))
    statuses += [column for column in table.features if vocabulary.words(column) == "state"]
    found = {column: table.saying(column, vocabulary.FAILED) for column in statuses}
    for column, failed in (found | _marked(table, vocabulary.FAILED_FLAG)).items():
        if failed and not failed.rows.all():
            failures = table.part(f"failed_{table.name}", failed)
            failures.drop(*failures.features)
            table.leave_out(failed)
            table.drop(column)
            return failures
    return None


def _marked(table: Draft, flags: Words) -> dict[str, Condition]:
    found = {column: table.marked(column) for column in flags.among(table.features)}
    return {column: each for column, each in found.items() if each and _varies(each.rows)}


def _varies(rows: pd.Series) -> bool:
    return bool(rows.any() and not rows.all())
