"""Rows that are not what they seem: deleted rows, test data, and charges that failed."""

from churnflow.io.headers import listing
from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.questions import Answers, OpenQuestionError
from churnflow.snapshots.drafting.refunds import mark_refunds
from churnflow.snapshots.drafting.tables import Condition, Draft

RARE = 0.01


def leave_out_deleted(table: Draft) -> None:
    for column, deleted in list(table.flags(vocabulary.DELETED)):
        table.leave_out(deleted, column)


def leave_out_tests(table: Draft) -> None:
    for column, test in table.flags(vocabulary.TEST):
        if test.rows.mean() < 0.3:  # more are an experiment's
            table.leave_out(test, column)
    for column in vocabulary.ENVIRONMENT.among(table.features):
        if (sandbox := table.saying(column, vocabulary.TEST)) and not sandbox.rows.all():
            table.leave_out(sandbox, column)
    for column, live in table.flags(vocabulary.LIVE):
        if live.rows.any():
            table.keep_only(live, column)


def keep_purchases(table: Draft, answers: Answers) -> None:
    """In the label's log, a charge that failed or was refunded is no purchase."""
    statuses = vocabulary.STATUS.among(table.features)
    for position, column in enumerate([each for each in statuses if not _is_place(table, each)]):
        levels = table.profile.all_levels(column)
        void = [each for each in levels if each in vocabulary.FAILED or each in vocabulary.UNDONE]
        if position == 0 and table.amount:
            void += _answered_void(table, column, sorted(set(levels) - set(void)), answers)
        if (found := table.holding(column, void)) and not found.rows.all():
            table.leave_out(found, column)
    if table.amount:
        _leave_out_refunded(table, table.amount)
    for names in (vocabulary.FAILED_FLAG, vocabulary.UNDONE_FLAG):
        for column, marked in _varying_flags(table, names).items():
            table.leave_out(marked, column)
    for column, paid in _varying_flags(table, vocabulary.PAID_FLAG).items():
        table.keep_only(paid, column)
    mark_refunds(table, answers)


def _is_place(table: Draft, column: str) -> bool:
    """Whether a `state` is that of an address."""
    levels = table.profile.levels(column)
    is_short = all(len(level) <= 3 for level in levels)
    kinds = (vocabulary.SOUND, vocabulary.FAILED, vocabulary.UNDONE)
    is_unknown = not any(kind.among(levels) for kind in kinds)
    is_state = vocabulary.words(column).endswith("state")
    return is_state and column not in table.profile.values and (is_short or is_unknown)


def _leave_out_refunded(table: Draft, amount: str) -> None:
    """Leave out purchases whose own rows say that they were refunded in full."""
    for column in vocabulary.TYPE.among(table.features):
        undone = table.saying(column, vocabulary.REFUNDED)
        if undone and (table.profile.values[amount][undone.rows] > 0).any():
            table.leave_out(undone)
    refunded, values = vocabulary.REFUND.among(table.profile.numbers), table.profile.values
    refunded = [column for column in refunded if not table.profile.is_flag(column)]
    if refunded and not vocabulary.UNDONE_FLAG.among(table.features):
        in_full = (values[refunded[0]] >= values[amount]) & (values[amount] > 0)
        if in_full.any():
            test = f"{sql.name(refunded[0])} >= {sql.name(amount)} AND {sql.name(amount)} > 0"
            table.leave_out(Condition.of(test, in_full))


def _answered_void(table: Draft, column: str, levels: list[str], answers: Answers) -> list[str]:
    """The statuses that the user says are no purchases. Only common ones are asked about."""
    shares = table.profile.texts[column].value_counts(normalize=True)
    common = [each for each in levels if shares.get(each, 0) > RARE]
    unknown = [each for each in common if each not in vocabulary.SOUND]
    if not unknown or shares.max() > 1 - RARE:
        return []
    if given := answers.given("void", [*levels, "none"]):
        return [each for each in given if each in levels]
    choices = {each: f"such rows ({shares[each]:.0%}) are no purchases" for each in unknown}
    question = (
        f"Table {table.name!r} has {listing(unknown)} in {column!r}. Which of them mean that "
        "nothing was bought? Name several as void=A,void=B."
    )
    raise OpenQuestionError("void", question, choices | {"none": "all are purchases"})


def split_off_failures(table: Draft) -> Draft | None:
    """Beside another label, failed charges are a log of their own, and a telling one.

    A refund or an invoice's status may come after the cutoff, so neither picks rows here.
    """
    if table.noun not in vocabulary.PAYMENTS or table.noun in vocabulary.INVOICES:
        return None
    statuses = vocabulary.REWRITTEN.among(vocabulary.STATUS.among(table.features))
    statuses += [column for column in table.features if vocabulary.words(column) == "state"]
    found = {column: table.saying(column, vocabulary.FAILED) for column in statuses}
    for column, failed in (found | _varying_flags(table, vocabulary.FAILED_FLAG)).items():
        if failed and not failed.rows.all():
            failures = table.part(f"failed_{table.name}", failed)
            table.leave_out(failed, column)
            return failures
    return None


def _varying_flags(table: Draft, names: vocabulary.Words) -> dict[str, Condition]:
    return {column: flag for column, flag in table.flags(names) if flag.rows.nunique() > 1}
