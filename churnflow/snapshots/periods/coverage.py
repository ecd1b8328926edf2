"""How far the data goes, and whether each table goes as far."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import pandas as pd

from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.snapshots.periods.cutoffs import Period, day_number
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe

LONGEST_ADVANCE = 122
"""Days by which renewals and their invoices are dated ahead."""
LONGEST_WINDOW = 365
"""Of any feature. A table that ended before that is history, and no longer a feed."""


def span_until_today(days: pd.Series) -> Span:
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


def as_told(period: Period, recipe: Recipe, until: float) -> Period:
    """The recipe's `until` is the last day of the data. The flag is the day after the last seen."""
    last = day_number(recipe.until) if recipe.until else period.last
    if until - 1 < last + (0 if recipe.until else period.longest_gap):
        last = int(until) - 1
    elif not recipe.until:
        return period
    text = f"The tables run from {spell_date(period.first)} `until` {spell_date(last)}"
    return replace(period, last=last, text=text)


def feed_warnings(spans: Mapping[str, Span], cutoffs: list[int], vouched: bool) -> list[Notice]:
    """Stops at a table that has fallen behind, unless the recipe's `until` has `vouched` for it."""
    warnings: list[Notice] = []
    for name, span in spans.items():
        if span.first >= cutoffs[0]:
            text = (
                f"Table {name!r} starts on {spell_date(span.first)}, so it shows nothing at the "
                f"cutoff {spell_date(cutoffs[0])}, and gives only counts. Choose later cutoffs."
            )
            warnings.append(Notice("table_starts_late", text))
        if not span.has_stopped(cutoffs[-1]):
            continue
        text = (
            f"Table {name!r} ends on {spell_date(span.last)}, so everyone looks inactive in it "
            f"from then to the cutoff {spell_date(cutoffs[-1])}. Bring it up to date, or take it "
            "out of the recipe."
        )
        is_unheard_of = cutoffs[-1] - span.last > span.longest_gap
        if is_unheard_of and not vouched and cutoffs[0] - span.last <= LONGEST_WINDOW:
            raise InputError(
                f"{text} If nothing is missing, give the last day of the data as `until` in the "
                "recipe."
            )
        warnings.append(Notice("table_ends_early", text))
    return warnings
