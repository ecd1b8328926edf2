"""Which of a contract's dates ends its cover, and which only announces that.

Billing systems keep up to three kinds of date. An *actual* end is written when it comes, or when
it is scheduled. A *planned* end is there from the start: the last day of an agreed term, or of a
period that moves on with each bill. A *cancellation* may be the end, or only the notice of it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.snapshots.drafting import sql, vocabulary
from churnflow.snapshots.drafting.activity import Activity
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.sql import Condition
from churnflow.snapshots.drafting.tables import Draft
from churnflow.snapshots.drafting.vocabulary import Words

MONTH = 31
MEAN_MONTH = 365.25 / 12
FEWEST = 5
"""Fewer rows than this are no evidence."""
RARE = 0.02


@dataclass(frozen=True)
class Day:
    """A date of each contract, as SQL and as days. `column` is its name, if it is just a column."""

    sql: str
    days: pd.Series
    column: str | None = None

    @classmethod
    def of(cls, table: Draft, column: str) -> "Day":
        return cls(table.date_sql(column), table.profile.days(column), column)

    def otherwise(self, other: "Day") -> "Day":
        return Day(f"coalesce({self.sql}, {other.sql})", self.days.fillna(other.days))

    def only_if(self, condition: Condition) -> "Day":
        return Day(
            f"CASE WHEN {condition.sql} THEN {self.sql} END", self.days.where(condition.rows)
        )


@dataclass(frozen=True)
class Ends:
    term_end: Day | None = None
    cancelled: Day | None = None
    notice: Day | None = None

    @property
    def known_days(self) -> pd.Series:
        """`last_days`, of contracts that are known to have ends."""
        days = self.last_days
        assert days is not None
        return days

    @property
    def last_days(self) -> pd.Series | None:
        ends = [each.days for each in (self.term_end, self.cancelled) if each]
        return pd.concat(ends, axis="columns").min(axis="columns") if ends else None


class EndReader:
    """`usage` leaves out payments, of which there are none in a last period that is paid for."""

    def __init__(
        self, table: Draft, start: str, today: int, usage: Activity, seen: Activity
    ) -> None:
        self.table, self.today, self.usage, self.seen = table, today, usage, seen
        profile = self.profile = table.profile
        self.start = profile.days(start)
        others = [column for column in profile.dates if column != start]
        self.dates = [column for column in others if profile.days(column).notna().any()]
        in_order = self.start.sort_values(kind="stable")
        self.next_start = in_order.groupby(table.customers).shift(-1).reindex(self.start.index)
        self.over, self.running = status_of(table)

    def read(self, answers: Answers) -> Ends:
        notice = next(iter(self._named(vocabulary.NOTICE)), None)
        actual = self._named(vocabulary.ENDED)
        cancel = next(iter(self._named(vocabulary.CANCELLED, besides=actual)), None)
        signs = [*actual, *filter(None, [cancel, notice])]
        ends = self._named(vocabulary.END, besides=signs)
        if signs or len(ends) > 1:  # then these say how long a version of the row held
            ends = [each for each in ends if str(each.column) not in vocabulary.VALIDITY] or (
                ends if self._start_is_validity() else []
            )
        planned = [each for each in ends if self._is_planned(each, signs)]
        actual += [each for each in ends if not any(each is other for other in planned)]
        plan = next((each for each in planned if not self._is_outlived(each, signs)), None)
        if actual:
            found = self._with_actual(actual, plan, cancel)
        elif cancel and plan:
            found = self._cancelled_or_planned(cancel, plan, answers)
        else:
            found = self._planned_alone(plan) if plan else Ends(cancelled=cancel)
        found = self._with_undated_leavers(found, [cancel, plan], answers)
        has_end = found.last_days is not None
        return Ends(found.term_end, found.cancelled, (notice or found.notice) if has_end else None)

    def _named(self, names: Words, besides: list[Day] | None = None) -> list[Day]:
        taken = [each.column for each in besides or []]
        return [
            Day.of(self.table, column) for column in names.among(self.dates) if column not in taken
        ]

    def _lacking(self, dates: list[Day]) -> pd.Series:
        """The rows that have none of these dates."""
        return self.profile.values[[each.column for each in dates]].isna().all(axis="columns")

    def _start_is_validity(self) -> bool:
        firsts = vocabulary.VALIDITY.among(self.profile.dates)
        return any(self.profile.days(column).equals(self.start) for column in firsts)

    def _is_planned(self, end: Day, signs: list[Day]) -> bool:
        """Whether it is there for contracts that nobody has cancelled."""
        if str(end.column) in vocabulary.ROLLING or end.days.notna().mean() > 1 - RARE:
            return True
        ahead = end.days > self.today
        return bool(signs and ahead.any() and self._lacking(signs)[ahead].mean() > 0.5)

    def _is_outlived(self, plan: Day, signs: list[Day]) -> bool:
        """Whether customers go on after it, as they do after a minimum term."""
        if signs and str(plan.column) in vocabulary.ROLLING:
            return False
        for sign in signs:
            late = (sign.days - plan.days).dropna() > MONTH
            if late.sum() >= FEWEST and late.mean() > 0.2:
                return True
        passed = (
            (plan.days < self.today - 2 * MONTH) & self.next_start.isna() & self._lacking(signs)
        )
        goes_on = self.seen.count(self.table.customers, plan.days + MONTH, self.today) > 0
        return bool(passed.sum() >= FEWEST and (goes_on | self.running)[passed].mean() > 0.5)

    def _is_agreed(self, plan: Day) -> bool:
        """Whether it stays as it was first written. If not, it would give the label away."""
        if str(plan.column) in vocabulary.ROLLING:
            return False
        length = plan.days - self.start + 1
        if ((length - length.median()).abs().dropna() <= 3).mean() > 1 - RARE:
            return True
        passed = plan.days < self.today - MONTH
        renewed = passed & ((self.next_start - plan.days).abs() <= MONTH)
        # An end that moves on is always near, however long ago the contract began.
        left = ((plan.days - self.today) / length)[(plan.days > self.today) & (length > MONTH)]
        moves = len(left) >= 4 * FEWEST and left.median() < 0.25
        # An end that is brought forward leaves a term of no whole number of months.
        is_odd = (length - MEAN_MONTH * (length / MEAN_MONTH).round()).abs() > 3
        uncut = [is_odd[rows].mean() for rows in (renewed, plan.days > self.today) if rows.any()]
        is_cut = is_odd[passed & ~renewed].mean() > min(uncut, default=1) + 0.2
        return bool(renewed.sum() > 0.2 * passed.sum() and not moves and not is_cut)

    def _with_actual(self, actual: list[Day], plan: Day | None, cancel: Day | None) -> Ends:
        end, *others = actual
        for other in others:
            if (end.days.isna() & (other.days <= self.today - 1) & ~self.running).any():
                end = end.otherwise(other)
        term_end = plan if plan and self._is_agreed(plan) else None
        if not cancel:
            return Ends(term_end, end)
        lead = (end.days - cancel.days).dropna()
        if len(lead) <= RARE * cancel.days.count():  # each has endings of its own
            return Ends(term_end, end.otherwise(cancel))
        overdue = end.days.isna() & (cancel.days < self.today - lead.max() - MONTH) & ~self.running
        if overdue.sum() >= FEWEST:  # those that ended at once have only their cancellation
            end = end.otherwise(cancel)
        is_notice = (lead >= 0).mean() > 0.9 and (lead > 0).any()
        return Ends(term_end, end, cancel if is_notice else None)

    def _planned_alone(self, plan: Day) -> Ends:
        if self._is_agreed(plan):
            return Ends(term_end=plan)
        if self.over and str(plan.column) in vocabulary.ROLLING:
            return Ends(cancelled=plan.only_if(self.over))
        self.table.notes.append(f"{plan.column!r} seems to be rewritten, so it is no `term_end`")
        return Ends(cancelled=plan)

    def _cancelled_or_planned(self, cancel: Day, plan: Day, answers: Answers) -> Ends:
        is_agreed = self._is_agreed(plan)
        is_early = plan.days - cancel.days > 1
        lapsed = cancel.days.isna() & (plan.days < self.today - 2 * MONTH) & ~self.running
        lapses = (lapsed if not self.over else lapsed & self.over.rows).any()
        named = vocabulary.AT_PERIOD_END.among(self.profile.columns)
        flags = map(self.table.marked, filter(self.profile.is_flag, named))
        is_cancelled = sql.is_filled(cancel.sql, cancel.days.notna())
        if is_early.sum() > RARE * cancel.days.count():
            if flag := next(filter(None, flags), None):
                return Ends(
                    plan if is_agreed else None, plan.only_if(flag).otherwise(cancel), cancel
                )
            if self._runs_on(cancel, plan, is_early, is_agreed, answers):
                if is_agreed:
                    return Ends(term_end=plan, notice=cancel)
                end = plan if lapses else plan.only_if(is_cancelled)
                is_blanked = (is_cancelled.rows & plan.days.isna()).any()
                return Ends(cancelled=end.otherwise(cancel) if is_blanked else end, notice=cancel)
        if is_agreed:
            return Ends(plan, cancel)
        if lapses:
            return Ends(cancelled=cancel.otherwise(plan.only_if(self.over) if self.over else plan))
        return Ends(cancelled=cancel)

    def _runs_on(
        self, cancel: Day, plan: Day, is_early: pd.Series, is_agreed: bool, answers: Answers
    ) -> bool:
        """Whether a cancelled contract runs to its planned end. If so, it is still being used."""
        rows = is_early & self.next_start.isna() & (cancel.days < self.today)
        customers, since = self.table.customers[rows], cancel.days[rows]
        until = np.minimum(plan.days[rows], np.minimum(since + MONTH, self.today))
        before = self.usage.count(customers, 2 * since - until, since).sum()
        if before >= 4 * FEWEST:
            return bool(self.usage.count(customers, since, until).sum() > 0.15 * before)
        waiting = self.running[rows & (plan.days > self.today)]
        if len(waiting) >= FEWEST and waiting.mean() > 0.5:
            return True
        if is_agreed:
            return False
        question = (
            f"In table {self.table.name!r}, {is_early.sum():,} contracts have their "
            f"{cancel.column!r} before their {plan.column!r}. On which day do they end?"
        )
        choices = {
            str(cancel.column): "at once",
            str(plan.column): "they run on, and the cancellation is their notice",
        }
        return answers.ask("end", question, choices) == plan.column

    def _with_undated_leavers(self, found: Ends, spare: list[Day | None], answers: Answers) -> Ends:
        """Contracts whose status says that they are over, and that have no end so far."""
        if not self.over:
            return found
        last_days = found.last_days
        undated = self.over.rows & (True if last_days is None else last_days.isna())
        if found.notice:
            undated &= ~(found.notice.days > self.today - MONTH)
        if undated.sum() <= RARE * self.over.rows.sum():
            return found
        filled = [
            each for each in self.dates if self.profile.days(each)[undated].notna().mean() > 0.5
        ]
        end = next((each for each in spare if each and each.column in filled), None)
        if end is None:
            question = (
                f"In table {self.table.name!r}, {undated.sum():,} contracts are over by their "
                f"status ({self.over.sql}), but no column says when they ended. Which does?"
            )
            possible = [each for each in filled if each not in vocabulary.LOADER]
            choices = dict.fromkeys(possible, "they ended on that day")
            choices["none"] = (
                "label by another table" if last_days is None else "count them as still running"
            )
            if (choice := answers.ask("end", question, choices)) == "none":
                return found
            end = Day.of(self.table, choice)
        end = end.only_if(self.over)
        cancelled = found.cancelled.otherwise(end) if found.cancelled else end
        return Ends(found.term_end, cancelled, found.notice)


def status_of(table: Draft) -> tuple[Condition | None, pd.Series]:
    """The rows that say that they are over, and those that say that they run."""
    profile = table.profile
    for column in vocabulary.OWN_STATUS.among(profile.columns):
        over = table.saying(column, vocabulary.OVER)
        running = table.saying(column, vocabulary.RUNNING)
        if over:
            return over, running.rows if running else over.rows & False
    for column in filter(profile.is_flag, profile.columns):
        if (flag := table.marked(column)) and column in vocabulary.IS_OVER:
            return flag, ~flag.rows
        if flag and column in vocabulary.IS_RUNNING:
            return ~flag, flag.rows
    return None, pd.Series(False, profile.texts.index)
