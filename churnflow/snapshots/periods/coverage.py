"""How far the data goes, and whether each table goes as far."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import pandas as pd

from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import day_number, spell_date
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe

LONGEST_ADVANCE = 122
"""Renewals and their invoices are dated ahead by at most so many days."""
LONGEST_WINDOW = 365
"""No feature looks back further. A table that ended before that is history, and no feed."""


def span_until_today(days: pd.Series) -> Span:
    """The span of the rows on some `days`, without those that are dated in the future."""
    come = days[days.index <= day_number(date.today())]
    return Span.of(come if len(come) else days)


def deciding_span(own: Span, events: list[Span], ends: Span | None = None) -> Span:
    """The span with which the data ends: that of the label's `own` table, or of some `events`.

    What trails on for a while after a busier table has stopped was dated in advance, unless all
    else goes on too. If it is the label's table that stops, later events do not make up for it.
    Contracts' `ends` may be scheduled, so they show only that their table has not stopped.
    """
    signs_of_life = [own, ends] if ends else [own]
    reached, *rest = [*sorted(events, key=lambda span: -span.lines), own]
    others = [*rest, *signs_of_life]
    # The busiest table does not decide if every other one goes on without it.
    if len(rest) > 1 and all(reached.has_stopped(span.last) for span in others):
        reached, *rest = rest
    for span in rest:
        ahead = span.last - reached.last
        if ahead > LONGEST_ADVANCE or (ahead > 0 and not reached.is_silent_until(span.last)):
            reached = span
    if all(span.has_stopped(reached.last) or span.last < own.last for span in signs_of_life):
        reached = own
    if reached is own and ends and 0 < ends.last - own.last < own.longest_gap:
        return replace(own, last=ends.last)  # no start was due in those few days
    return reached


def with_stated_end(period: Period, recipe: Recipe, until: float) -> Period:
    """The period, ending where the user says.

    The recipe's `until` is the last day of the data. The flag `until` is the first day not seen.
    """
    last = int(day_number(recipe.until)) if recipe.until else period.last
    # A few quiet days before the flag's day do not mean that the data ended earlier.
    if until - 1 < last + (0 if recipe.until else period.longest_gap):
        last = int(until) - 1
    elif not recipe.until:
        return period
    text = f"The tables run from {spell_date(period.first)} `until` {spell_date(last)}"
    return replace(period, last=last, text=text)


def feed_warnings(spans: dict[str, Span], cutoffs: list[int], is_whole: bool) -> Iterator[Notice]:
    """Tables that miss a cutoff. Stop at one that has fallen behind, unless the data `is_whole`."""
    for name, span in spans.items():
        if span.first >= cutoffs[0]:
            text = (
                f"Table {name!r} starts on {spell_date(span.first)}, so it shows nothing at the "
                f"cutoff {spell_date(cutoffs[0])}, and gives only counts. Choose later cutoffs."
            )
            yield Notice("table_starts_late", text)
        if not span.has_stopped(cutoffs[-1]):
            continue
        text = (
            f"Table {name!r} ends on {spell_date(span.last)}, so everyone looks inactive in it "
            f"from then to the cutoff {spell_date(cutoffs[-1])}. Bring it up to date, or take it "
            "out of the recipe."
        )
        is_unheard_of = cutoffs[-1] - span.last > span.longest_gap
        if is_unheard_of and not is_whole and cutoffs[0] - span.last <= LONGEST_WINDOW:
            raise InputError(
                f"{text} If nothing is missing, give the last day of the data as `until` in the "
                "recipe."
            )
        yield Notice("table_ends_early", text)
