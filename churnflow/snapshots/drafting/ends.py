"""Which of a contract's dates ends its cover, and which only announces that.

Billing systems keep up to three kinds of date. An *actual* end is written when it comes, or when
it is scheduled. A *planned* end is there from the start: the last day of an agreed term, or of a
period that moves on with each bill. A *cancellation* may be the end, or only the notice of it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.options.duration import DAYS_A_MONTH
from churnflow.snapshots.drafting import vocabulary
from churnflow.snapshots.drafting.export import Sightings
from churnflow.snapshots.drafting.profiles import FEWEST, MONTH, RARE
from churnflow.snapshots.drafting.questions import Answers
from churnflow.snapshots.drafting.tables import Condition, Draft


class Status(NamedTuple):
    """The contracts that say that they are over, and those that say that they run."""

    over: Condition | None
    running: pd.Series


@dataclass(frozen=True, eq=False)
class Day:
    """A date of each contract, as SQL and as days. `column` is its name, if it is just a column."""

    sql: str
    days: pd.Series
    column: str = ""

    @classmethod
    def of(cls, table: Draft, column: str) -> "Day":
        return cls(table.date_sql(column), table.profile.days(column), column)

    def otherwise(self, other: "Day | None") -> "Day":
        if other is None:
            return self
        return Day(f"coalesce({self.sql}, {other.sql})", self.days.fillna(other.days))

    def only_if(self, test: Condition) -> "Day":
        return Day(f"CASE WHEN {test.sql} THEN {self.sql} END", self.days.where(test.rows))


@dataclass(frozen=True)
class Ends:
    """The dates that a recipe gives these three roles."""

    term_end: Day | None = None
    cancelled: Day | None = None
    notice: Day | None = None

    @property
    def has_end(self) -> bool:
        return bool(self.term_end or self.cancelled)

    @property
    def last_days(self) -> pd.Series:
        ends = [each.days for each in (self.term_end, self.cancelled) if each]
        return pd.concat(ends, axis="columns").min(axis="columns")


class EndReader:
    """Gives a table's dates their roles, by their names and by what customers did after them."""

    def __init__(self, table: Draft, seen: Sightings, answers: Answers) -> None:
        self.table, self.seen, self.today, self.answers = table, seen, seen.today, answers
        profile = self.profile = table.profile
        others = [column for column in profile.dates if column != table.keys["date"]]
        self.dates = [column for column in others if profile.days(column).notna().any()]
        in_order = table.days[table.rows_by_date]
        self.next_start = in_order.groupby(table.customers).shift(-1).reindex(table.rows)
        self.over, self.running = status_of(table)

    def read(self) -> Ends:
        notice = next(iter(self._named(vocabulary.NOTICE, [])), None)
        actual = self._named(vocabulary.ENDED, [])
        cancel = next(iter(self._named(vocabulary.CANCELLED, besides=actual)), None)
        # The signs are the dates that only a leaver's contract has.
        signs = [*actual, *filter(None, [cancel, notice])]
        ends = self._named(vocabulary.END, besides=signs)
        if signs or len(ends) > 1:  # then `valid_to` says how long a version of the row held
            others = [each for each in ends if each.column not in vocabulary.VALIDITY]
            ends = ends if not others and self._start_is_validity() else others
        planned = [each for each in ends if self._is_planned(each, signs)]
        actual += [each for each in ends if each not in planned]
        plan = next((each for each in planned if not self._is_outlived(each, signs)), None)
        if actual:
            found = self._with_actual(actual, plan, cancel)
        elif cancel and plan:
            found = self._cancelled_or_planned(cancel, plan)
        else:
            found = self._planned_alone(plan) if plan else Ends(cancelled=cancel)
        found = self._with_undated_leavers(found, [cancel, plan])
        return replace(found, notice=notice or found.notice)

    def _named(self, names: vocabulary.Words, besides: list[Day]) -> list[Day]:
        taken = [each.column for each in besides]
        return [Day.of(self.table, each) for each in names.among(self.dates) if each not in taken]

    def _lacking(self, dates: list[Day]) -> pd.Series:
        """The rows that have none of these dates."""
        return self.profile.values[[each.column for each in dates]].isna().all(axis="columns")

    def _start_is_validity(self) -> bool:
        firsts = vocabulary.VALIDITY.among(self.profile.dates)
        return any(self.profile.days(column).equals(self.table.days) for column in firsts)

    def _is_planned(self, end: Day, signs: list[Day]) -> bool:
        """Whether it is there for contracts that nobody has cancelled."""
        if end.column in vocabulary.ROLLING or end.days.notna().mean() > 1 - RARE:
            return True
        ahead = end.days > self.today
        return bool(signs and ahead.any() and self._lacking(signs)[ahead].mean() > 0.5)

    def _is_outlived(self, plan: Day, signs: list[Day]) -> bool:
        """Whether customers go on after it, as they do after a minimum term."""
        if signs and plan.column in vocabulary.ROLLING:
            return False
        for sign in signs:
            late = (sign.days - plan.days).dropna() > MONTH
            if late.sum() >= FEWEST and late.mean() > 0.2:
                return True
        is_last = self.next_start.isna()
        passed = is_last & (plan.days < self.today - 2 * MONTH) & self._lacking(signs)
        goes_on = self.seen.since(self.table.customers, plan.days + MONTH)
        return bool(passed.sum() >= FEWEST and (goes_on | self.running)[passed].mean() > 0.5)

    def _is_agreed(self, plan: Day) -> bool:
        """Whether it stays as it was first written. If not, it would give the label away."""
        if plan.column in vocabulary.ROLLING:
            return False
        length = plan.days - self.table.days + 1
        if ((length - length.median()).abs().dropna() <= 3).mean() > 1 - RARE:
            return True
        passed = plan.days < self.today - MONTH
        renewed = passed & ((self.next_start - plan.days).abs() <= MONTH)
        # An end that moves on is always near, however long ago the contract began.
        left = ((plan.days - self.today) / length)[(plan.days > self.today) & (length > MONTH)]
        moves = len(left) >= 4 * FEWEST and left.median() < 0.25
        # An end that is brought forward leaves a term of no whole number of months.
        is_odd = (length - DAYS_A_MONTH * (length / DAYS_A_MONTH).round()).abs() > 3
        uncut = [is_odd[rows].mean() for rows in (renewed, plan.days > self.today) if rows.any()]
        is_cut = is_odd[passed & ~renewed].mean() > min(uncut, default=1) + 0.2
        return bool(renewed.sum() > 0.2 * passed.sum() and not moves and not is_cut)

    def _with_actual(self, actual: list[Day], plan: Day | None, cancel: Day | None) -> Ends:
        """The roles where the actual end is known. A cancellation is its notice, or another end."""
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
        if self.over and plan.column in vocabulary.ROLLING:
            return Ends(cancelled=plan.only_if(self.over))
        self.table.notes.append(f"{plan.column!r} seems to be rewritten, so it is no `term_end`")
        return Ends(cancelled=plan)

    def _cancelled_or_planned(self, cancel: Day, plan: Day) -> Ends:
        """The roles where nothing says when a contract actually ended."""
        is_agreed = self._is_agreed(plan)
        is_early = plan.days - cancel.days > 1
        lapsed = cancel.days.isna() & (plan.days < self.today - 2 * MONTH) & ~self.running
        lapses = (lapsed if not self.over else lapsed & self.over.rows).any()
        named = vocabulary.AT_PERIOD_END.among(self.profile.columns)
        flags = map(self.table.marked, filter(self.profile.is_flag, named))
        is_cancelled, term_end = self.table.filled(cancel.column), plan if is_agreed else None
        if is_early.sum() > RARE * cancel.days.count():
            if flag := next(filter(None, flags), None):
                return Ends(term_end, plan.only_if(flag).otherwise(cancel), cancel)
            if self._runs_on(cancel, plan, is_early, is_agreed):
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

    def _runs_on(self, cancel: Day, plan: Day, is_early: pd.Series, is_agreed: bool) -> bool:
        """Whether a cancelled contract runs to its planned end. If so, it is still being used."""
        rows = is_early & self.next_start.isna() & (cancel.days < self.today)
        customers, since = self.table.customers[rows], cancel.days[rows]
        until = np.minimum(plan.days[rows], np.minimum(since + MONTH, self.today))
        # Payments would not show it, as there are none in a last period that is paid for.
        before = self.seen.usage.count(customers, 2 * since - until, since).sum()
        if before >= 4 * FEWEST:
            return bool(self.seen.usage.count(customers, since, until).sum() > 0.15 * before)
        waiting = self.running[rows & (plan.days > self.today)]
        if len(waiting) >= FEWEST and waiting.mean() > 0.5:
            return True
        if is_agreed:
            return False
        question = (
            f"In table {self.table.name!r}, {is_early.sum():,} contracts have their "
            f"{cancel.column!r} before their {plan.column!r}. On which day do they end?"
        )
        runs_on = "they run on, and the cancellation is their notice"
        choices = {cancel.column: "at once", plan.column: runs_on}
        return self.answers.ask("end", question, choices) == plan.column

    def _with_undated_leavers(self, found: Ends, spare: list[Day | None]) -> Ends:
        """The ends, with one for the contracts that are over by their status but have none."""
        if not self.over:
            return found
        undated = self.over.rows & (found.last_days.isna() if found.has_end else True)
        if found.notice:
            undated &= ~(found.notice.days > self.today - MONTH)
        if undated.sum() <= RARE * self.over.rows.sum():
            return found
        shares = self.profile.values[self.dates][undated].notna().mean()
        filled = list(shares.index[shares > 0.5])
        end = next((each for each in spare if each and each.column in filled), None)
        if end is None:
            question = (
                f"In table {self.table.name!r}, {undated.sum():,} contracts are over by their "
                f"status ({self.over.sql}), but no column says when they ended. Which does?"
            )
            possible = [each for each in filled if each not in vocabulary.LOADER]
            none = "count them as still running" if found.has_end else "label by another table"
            choices = dict.fromkeys(possible, "they ended on that day") | {"none": none}
            if (choice := self.answers.ask("end", question, choices)) == "none":
                return found
            end = Day.of(self.table, choice)
        end = end.only_if(self.over)
        return replace(found, cancelled=found.cancelled.otherwise(end) if found.cancelled else end)


def status_of(table: Draft) -> Status:
    """What a table's column of statuses, or else a flag, says of its contracts."""
    profile, none = table.profile, pd.Series(False, table.rows)
    for column in vocabulary.OWN_STATUS.among(profile.columns):
        if over := table.saying(column, vocabulary.OVER):
            running = table.saying(column, vocabulary.RUNNING)
            return Status(over, running.rows if running else none)
    for column in filter(profile.is_flag, profile.columns):
        if (flag := table.marked(column)) and column in vocabulary.IS_OVER:
            return Status(flag, ~flag.rows)
        if flag and column in vocabulary.IS_RUNNING:
            return Status(~flag, flag.rows)
    return Status(None, none)
