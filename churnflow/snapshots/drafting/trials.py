"""Trials and free plans, whose users are not yet customers."""

import pandas as pd

from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.ends import FEWEST, MONTH, RARE
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft

LONGEST_TRIAL = 62


def settle_trials(
    table: Draft, tables: list[Draft], lengths: pd.Series, today: int, answers: Answers
) -> None:
    """A trial is the start of a row, or a row of its own. Only a row that ended has a length."""
    lookups = [each for each in tables if table.name in each.keys.get("describes", ())]
    ages = lengths.fillna(today - table.days)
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
        found += _marked_as_trials(table, ages, answers)
    elif trial_end == first_paid and (paid := table.marked(trial_end)):
        found.append(~paid)
    table.drop(*vocabulary.IS_TRIAL.among(table.features))
    for trials in filter(None, found):
        is_news = trials.rows[table.profile.texts.index].any()
        if is_news and _leaves_leavers(trials, lengths):
            table.leave_out(trials)


def _trial_end(table: Draft, lookups: list[Draft], lengths: pd.Series) -> str | None:
    """Its column, which is made from the trial's length if only that is known."""
    if ends := vocabulary.TRIAL_END.among(table.profile.dates):
        return ends[0]
    for owner in (table, *lookups):
        for column in vocabulary.TRIAL_DAYS.among(owner.profile.numbers):
            days, text = owner.profile.values[column], sql.name(column)
            if owner is not table:
                by_plan = days.groupby(owner.profile.ids(owner.keys["key"])).max()
                link = _link_to(owner)
                cases = (
                    f"WHEN {sql.text(plan)} THEN {n:.0f}"
                    for plan, n in by_plan[by_plan > 0].items()
                )
                days = table.profile.ids(link).map(by_plan)
                text = f"CASE {sql.name(link)} {' '.join(cases)} END"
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
    """In SQL a Unix time is a number, of which so many make a day."""
    start = table.keys["date"]
    written = pd.to_numeric(table.profile.texts[start], errors="coerce")
    ticks = (written / table.profile.values[start]).median()
    if ticks > 80_000:
        return f"{sql.name(start)} + {ticks:.0f} * {days}"
    return (
        f"{sql.name(start)} + {days}"
        if ticks < 10
        else f"{sql.name(start)} + INTERVAL ({days}) DAY"
    )


def _marked_as_trials(table: Draft, ages: pd.Series, answers: Answers) -> list[Condition]:
    """By a flag or by having no price. Either must be borne out by short lives, or by the other."""

    def are_short(rows: pd.Series) -> bool:
        return bool(ages[rows].quantile(0.9) <= LONGEST_TRIAL)

    prices = vocabulary.PRICE.among(table.profile.numbers)
    free = sql.is_zero(prices[0], table.profile.values[prices[0]] == 0) if prices else None
    found = []
    for column in vocabulary.IS_TRIAL.among(table.features):
        if (flagged := table.marked(column)) and flagged.rows.any():
            are_free = free and free.rows[flagged.rows].all()
            if are_short(flagged.rows) or are_free or _asked_free(table, column, answers):
                found.append(flagged)
    if free and free.rows.sum() >= FEWEST and are_short(free.rows):
        found.append(free)
    return found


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
    """A system may move every leaver to the free plan, in the row that they had paid for."""
    has_ended = lengths[left_out.rows.index].notna()
    is_short = lengths[left_out.rows.index][left_out.rows].median() <= MONTH
    return bool(is_short or (has_ended & ~left_out.rows).sum() >= 0.1 * has_ended.sum())
