"""Rows of the label's log that pay money back, though their amounts are positive."""

from collections.abc import Iterator

from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.tables import Condition, Draft


def mark_refunds(table: Draft, answers: Answers) -> None:
    """Make their amounts negative, which is how a snapshot knows a return.

    Leaving them out would keep the purchases that they undo in a customer's spend.
    """
    refunds, amount = list(_refunds(table, answers)), table.amount
    if amount is None:
        for each in refunds:
            table.leave_out(each)
    elif refunds:
        test, name = " OR ".join(each.sql for each in refunds), sql.name(amount)
        signed = f"CASE WHEN {test} THEN -abs({name}) ELSE {name} END"
        table.keys.setdefault("columns", {})[amount] = signed


def _refunds(table: Draft, answers: Answers) -> Iterator[Condition]:
    for column in table.features:
        if column in vocabulary.ROW_KIND:
            found = _of_a_kind(table, column, answers)
        elif column in vocabulary.REFUND_FLAG and table.profile.is_flag(column):
            found = table.marked(column)
        elif column in vocabulary.RETURN_FLAG and table.profile.is_flag(column):
            found = table.marked(column)
            if not _is_confirmed(table, found, f"rows marked {column!r}", column, answers):
                continue
        elif column in vocabulary.QUANTITY and column in table.profile.numbers:
            found = Condition.of(f"{sql.name(column)} < 0", table.profile.values[column] < 0)
        else:
            continue
        if found and _count_as_purchases(table, found):
            yield found


def _of_a_kind(table: Draft, column: str, answers: Answers) -> Condition | None:
    levels = table.profile.all_levels(column)
    refunds = vocabulary.REFUND_ROW.among(levels)
    if vocabulary.SALE.among(levels):
        refunds += vocabulary.RETURN.among(levels)
    for level in vocabulary.MAY_BE_REFUND.among(levels):
        rows, seen = table.holding(column, [level]), f"{level!r} in {column!r}"
        if level not in refunds and _is_confirmed(table, rows, seen, level, answers):
            refunds.append(level)
    return table.holding(column, refunds)


def _is_confirmed(
    table: Draft, rows: Condition | None, seen: str, answer: str, answers: Answers
) -> bool:
    """Ask whether the rows are refunds, unless that makes no difference."""
    question = f"Table {table.name!r} has {seen}. Is that money paid back?"
    choices = {answer: "such rows are refunds", "none": "they are purchases"}
    return _count_as_purchases(table, rows) and answers.ask("refund", question, choices) == answer


def _count_as_purchases(table: Draft, rows: Condition | None) -> bool:
    """Whether they would as they stand. A sample that has none of them cannot rule that out."""
    if rows is None or rows.rows.all():
        return False
    if not rows.rows.any():
        return not table.profile.is_whole
    return table.amount is None or bool((table.profile.values[table.amount][rows.rows] > 0).any())
