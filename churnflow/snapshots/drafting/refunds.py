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
        elif column in vocabulary.QUANTITY and column in table.profile.numbers:
            found = Condition.of(f"{sql.name(column)} < 0", table.profile.values[column] < 0)
        else:
            continue
        if found and _count_as_purchases(table, found):
            yield found


def _of_a_kind(table: Draft, column: str, answers: Answers) -> Condition | None:
    levels = table.profile.all_levels(column)
    refunds = vocabulary.REFUND_ROW.among(levels)
    for level in [*vocabulary.RETURN.among(levels), *vocabulary.CREDIT.among(levels)]:
        # A return may be a ticket, unless it stands beside sales. A credit may be either direction.
        if level in vocabulary.RETURN and vocabulary.SALE.among(levels):
            refunds.append(level)
        elif _count_as_purchases(table, table.holding(column, [level])):
            question = f"Table {table.name!r} has {level!r} in {column!r}. Is that money paid back?"
            choices = {level: "such rows are refunds", "none": "they are purchases"}
            refunds += [level] if answers.ask("refund", question, choices) == level else []
    return table.holding(column, refunds)


def _count_as_purchases(table: Draft, rows: Condition | None) -> bool:
    """Whether they would as they stand. A sample that has none of them cannot rule that out."""
    if rows is None or rows.rows.all():
        return False
    if not rows.rows.any():
        return not table.profile.is_whole
    return table.amount is None or bool((table.profile.values[table.amount][rows.rows] > 0).any())
