"""The days on which a snapshot is taken."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.options.duration import Duration
from churnflow.options.snapshot import SnapshotOptions
from churnflow.schema.dates import day_number, read_compact_dates, read_dates, spell_date
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe, Schedule

LATEST = "latest"
MOST_CUTOFFS = 1000
LATE_DAYS = 7
"""A cutoff may follow the export by so many days."""
IF_WHOLE = " If the data is whole to a later day, give that as `until`."


@dataclass(frozen=True)
class Period:
    """The days that the tables cover, and the words in which a refusal tells of them."""

    first: int
    last: int
    longest_gap: float
    """So many days may pass from one row to the next."""
    text: str
    """Such as "The tables run from 2023-01-01 to 2024-12-31"."""
    nothing: str
    """What holds before the first day, such as "nothing was bought"."""
    data: str = "the data"

    @classmethod
    def of_tables(cls, first: int, span: Span, nothing: str) -> Self:
        text = f"The tables run from {spell_date(first)} to {spell_date(span.last)}"
        return cls(first, span.last, span.longest_gap, text, nothing)


def first_named(recipe: Recipe, options: SnapshotOptions) -> float:
    """The earliest cutoff in the recipe or the flags. Only rows before it choose the columns."""
    days = [_day(text, options) for text in (*recipe.cutoffs, *options.cutoffs) if text != LATEST]
    return min([*days, day_number(recipe.schedule.start) if recipe.schedule else np.inf])


def cutoffs_in(period: Period, recipe: Recipe, options: SnapshotOptions) -> list[int]:
    """The cutoffs in order. Each has data before it, and its label's whole window in the data."""
    labelled, horizon, grace = options.label != "none", recipe.horizon, recipe.label.grace
    latest = last_labelled(period, recipe) if labelled else period.last + 1
    with_grace = f" and {grace} of grace" if grace else ""
    if_whole = "" if recipe.is_single_log else IF_WHOLE
    if latest <= period.first:
        raise InputError(
            f"{period.text}, which leaves no history before a window of {horizon}{with_grace}. "
            "Shorten --horizon."
        )
    whole_window = latest
    if labelled and recipe.label.durations:
        latest = known_until(period, recipe) - 1  # a duration can be censored after any day
    if recipe.schedule and not options.cutoffs:
        cutoffs = _scheduled(recipe.schedule, latest)
    else:
        texts = options.cutoffs or recipe.cutoffs or [LATEST]
        cutoffs = sorted(
            {whole_window if each == LATEST else _day(each, options) for each in texts}
        )
    if options.until and not options.cutoffs:  # the recipe's later cutoffs were still to come
        cutoffs = [day for day in cutoffs if day <= latest] or cutoffs
    if cutoffs[0] <= period.first:
        raise InputError(
            f"{period.text}, so {period.nothing} before the cutoff {spell_date(cutoffs[0])}. "
            "Choose later --cutoffs."
        )
    if labelled and cutoffs[-1] > latest:
        raise InputError(
            f"{period.text}, so the {horizon}{with_grace} from {spell_date(cutoffs[-1])} run "
            f"past the end of {period.data}, and their outcomes are unknown. Keep --cutoffs to "
            f"{spell_date(latest)} or earlier, shorten --horizon, or set --label none." + if_whole
        )
    if cutoffs[-1] > period.last + (1 if options.until else max(LATE_DAYS, period.longest_gap)):
        # With --until the day is given, as in a scheduled job, and only newer data can help.
        otherwise = "." if options.until else f", or set --cutoffs {LATEST}.{if_whole}"
        raise InputError(
            f"{period.text}, so everyone would look inactive from then to the cutoff "
            f"{spell_date(cutoffs[-1])}. Bring the data up to date{otherwise}"
        )
    return cutoffs


def label_end(recipe: Recipe, cutoffs: ArrayLike) -> Floats:
    """The first day that has no bearing on a cutoff's label."""
    return recipe.label.grace.after(recipe.horizon.after(cutoffs))


def last_labelled(period: Period, recipe: Recipe) -> int:
    """The last cutoff whose label the data can tell."""
    days = np.arange(period.first, period.last + 1)
    return int(
        days[recipe.horizon.after(days) <= known_until(period, recipe)].max(initial=period.first)
    )


def known_until(period: Period, recipe: Recipe) -> int:
    """The first day of which the data cannot tell who left on it."""
    days = np.arange(period.first, period.last + 2)
    ends = recipe.label.grace.after(days)
    if recipe.label.kind == "contract" and not recipe.label.grace:
        ends += 1  # a renewal still starts on the day after its contract's end
    return int(days[ends <= period.last + 1].max(initial=period.first))


def _scheduled(schedule: Schedule, latest: int) -> list[int]:
    start, every = day_number(schedule.start), Duration.of(f"1 {schedule.every}")
    end = day_number(schedule.to) if schedule.to else max(start, latest)
    if end < start:
        raise InputError("The recipe's `cutoffs` end before they start. Swap `from` and `to`.")
    # Each is counted from the start, so that a short month does not move all later ones.
    days = [int(every.after(start, step)) for step in range(MOST_CUTOFFS + 1)]
    if days[-1] <= end:
        raise InputError(f"The recipe has over {MOST_CUTOFFS:,} `cutoffs`. Lengthen `every`.")
    return [day for day in days if day <= end]


def _day(text: str, options: SnapshotOptions) -> int:
    """The day that a cutoff names, in any spelling that has only one reading."""
    texts = pa.array([text.strip()])
    readings = read_dates(texts)
    if options.date_order is not None:
        readings = {options.date_order: readings[options.date_order]}
    days = np.concatenate([*readings.values(), read_compact_dates(texts)])
    days = np.unique(days[~np.isnan(days)])
    if len(days) != 1 or days[0] % 1:
        raise InputError(f"--cutoffs: {text!r} does not name one day. Write it as 2024-01-31.")
    return int(days[0])
