"""Trials and free plans, whose users are not yet customers."""

from collections.abc import Iterator

import pandas as pd

from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.export import Export
from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, RARE
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.tables import Condition, Draft

LONGEST_TRIAL = 62


def settle_trials(table: Draft, export: Export, lengths: pd.Series) -> None:
    """Give contracts a `trial_end` if a trial starts a row, and filter out those that are one.

    Only the contracts that have ended have their `lengths`.
    """
    lookups, ages = export.lookups_of(table), lengths.fillna(export.today - table.days)
    first_paid = _first_paid(table, ages)
    if trial_end := _trial_end(table, lookups, lengths) or first_paid:
        table.keys["trial_end"] = trial_end
    table.drop(*vocabulary.TRIAL.among(table.profile.dates))
    kinds = vocabulary.KIND.among(table.features + table.links[1:])
    # Beside a trial's end, `trialing` only says that it has not come.
    kinds = [each for each in kinds if not (trial_end and each in vocabulary.STATUS)]
    found = [table.saying(column, vocabulary.TRIAL) for column in kinds]
    found += [_on_free_plans(table, plans) for plans in lookups]
    if not trial_end:
        found += _marked_as_trials(table, ages, export.answers)
    elif trial_end == first_paid:
        found.append(~table.filled(trial_end))
    table.drop(*vocabulary.IS_TRIAL.among(table.features))
    for trials in filter(None, found):
        if trials.rows[table.rows].any() and _leaves_leavers(trials, lengths):
            table.leave_out(trials)


def _trial_end(table: Draft, lookups: list[Draft], lengths: pd.Series) -> str | None:
    """The column with the trial's end, which is made from its length if only that is known."""
    if ends := vocabulary.TRIAL_END.among(table.profile.dates):
        return ends[0]
    for owner in (table, *lookups):
        for column in vocabulary.TRIAL_DAYS.among(owner.profile.numbers):
            days, text = owner.profile.values[column], sql.name(column)
            if owner is not table:  # SQL sees only its own row, so the plans are spelled out
                plans = days.groupby(owner.profile.ids(owner.keys["key"])).max()
                cases = [f"WHEN {sql.text(id)} THEN {n:.0f}" for id, n in plans[plans > 0].items()]
                days = table.profile.ids(_link_to(owner)).map(plans)
                text = f"CASE {sql.name(_link_to(owner))} {' '.join(cases)} END"
            if ((days > 0) & (lengths <= days)).mean() > RARE:
                return table.add_column("trial_end", _days_after_start(table, f"nullif({text}, 0)"))
    return None


def _first_paid(table: Draft, ages: pd.Series) -> str | None:
    """The day of the first bill, if it comes after the start and only short contracts lack it."""
    for column in vocabulary.FIRST_PAID.among(table.profile.dates):
        waits = table.profile.days(column) - table.days
        unpaid = ages[waits.isna()]
        if waits.median() > 2 and len(unpaid) >= FEWEST and unpaid.quantile(0.98) <= LONGEST_TRIAL:
            return column
    return None


def _days_after_start(table: Draft, days: str) -> str:
    """SQL for so many days after the start, which may be a date, a serial or a Unix time."""
    start = table.keys["date"]
    written = pd.to_numeric(table.profile.texts[start], errors="coerce")
    # This many of the column's units make a day. It is NaN if the column holds dates.
    ticks = (written / table.profile.values[start]).median()
    if ticks > 80_000:
        return f"{sql.name(start)} + {ticks:.0f} * {days}"
    return f"{sql.name(start)} + " + (days if ticks < 10 else f"INTERVAL ({days}) DAY")


def _marked_as_trials(table: Draft, ages: pd.Series, answers: Answers) -> Iterator[Condition]:
    """The rows that a flag or a price of 0 marks, if short lives or the other bear that out."""
    prices = vocabulary.PRICE.among(table.profile.numbers)
    is_free = table.profile.values[prices[0]] == 0 if prices else pd.Series(False, table.rows)
    for column, flag in table.flags(vocabulary.IS_TRIAL):
        is_sure = ages[flag.rows].quantile(0.9) <= LONGEST_TRIAL or is_free[flag.rows].all()
        if flag.rows.any() and (is_sure or _asked_free(table, column, answers)):
            yield flag
    if is_free.sum() >= FEWEST and ages[is_free].quantile(0.9) <= LONGEST_TRIAL:
        yield Condition.equals(prices[0], "0", is_free)


def _asked_free(table: Draft, column: str, answers: Answers) -> bool:
    question = (
        f"In table {table.name!r}, contracts that are marked in {column!r} last longer than a "
        "trial does. Are they paid for?"
    )
    choices = {"paid": "they only began with a trial", "free": "they are left out"}
    return answers.ask("trials", question, choices) == "free"


def _on_free_plans(table: Draft, plans: Draft) -> Condition | None:
    """The contracts that only the table of plans shows to be trials."""
    columns, ids = plans.profile.columns, plans.profile.ids(plans.keys["key"])
    found = [plans.saying(column, vocabulary.TRIAL) for column in vocabulary.KIND.among(columns)]
    found += [plans.marked(column) for column in vocabulary.IS_TRIAL.among(columns)]
    free = {id for each in found if each for id in ids[each.rows]}
    link = _link_to(plans)
    return table.holding(link, sorted(free & set(table.profile.texts[link].dropna())))


def _link_to(lookup: Draft) -> str:
    return str(lookup.keys.get("foreign_key", lookup.keys["key"]))


def _leaves_leavers(left_out: Condition, lengths: pd.Series) -> bool:
    """Whether leavers remain without some rows. A system may move them all to the free plan."""
    has_ended = lengths[left_out.rows.index].notna()
    is_short = lengths[left_out.rows.index][left_out.rows].median() <= MONTH
    return bool(is_short or (has_ended & ~left_out.rows).sum() >= 0.1 * has_ended.sum())
