"""Time as a model sees it: each row's period, and the day from which its dates are counted.

A date feature reaches a model as the days from it to its row's *reference day*, so that it means
the same every month. Before that, all dates here are days since 1970.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.duration import Duration
from churnflow.options.files import FileOptions
from churnflow.schema.columns import Column, Times, numbers_of, times_of
from churnflow.schema.dates import SECONDS_A_DAY, day_number
from churnflow.schema.label import LABEL_DEFINITION, LABEL_END, LABEL_MONTHS, Horizon, Label
from churnflow.schema.reference_day import MOST_ROWS, ReferenceDays, RelativeDates

MONTHS_A_YEAR = 12
YEAR_MONTH = r"^\d{4}[-/]?\d\d$"

STAMP = re.compile(r"(?i)(as.?of|cutoff|(export|extract|snapshot)(ed|ion)?)(.?(date|day|on|at))?")
"""The name of a column in which a table states its own day."""


class LearnedDates(NamedTuple):
    """What a training table teaches about its dates, and the reference days of its own rows."""

    relative_dates: RelativeDates | None
    reference: ReferenceDays


@dataclass(frozen=True)
class Calendar:
    """Finds the reference days of a table, and counts its dates from them."""

    columns: Mapping[str, Column]
    """The features and the period, by name."""
    period: Column | None = None
    relative_dates: RelativeDates | None = None
    """None if the model has no date feature, or takes its dates as they are."""

    def learn(self, raw: RawTable, options: FileOptions, as_of: date | None) -> LearnedDates:
        """Learn from a training table how to find the reference day of later ones."""
        features = [
            name
            for name, column in self.columns.items()
            if column.kind == "date" and column is not self.period
        ]
        if not features:
            return LearnedDates(None, self.reference_days(self.dates_of(raw, options), None))
        untrained = RelativeDates(dict.fromkeys(features, 0.0), self._stamp_in(raw, options))
        dates = replace(self, relative_dates=untrained).dates_of(raw, options)
        ranked = untrained.ranked(dates)
        reference = replace(self, relative_dates=ranked).reference_days(dates, as_of)
        learned = ranked.measured(dates, reference)
        return LearnedDates(learned, learned.told_in_training(reference))

    @property
    def day_columns(self) -> list[str]:
        """The columns that may state a row's reference day, though a table need not have them."""
        period = self.period.name if self.period else None
        stamp = self.relative_dates.stamp if self.relative_dates else None
        return [name for name in (period, stamp) if name]

    def dates_of(self, raw: RawTable, options: FileOptions) -> pd.DataFrame:
        """Read all that `reference_days` needs of a table."""
        if self.relative_dates is None:
            return pd.DataFrame(index=pd.RangeIndex(len(raw)))
        features = {
            name: self.columns[name].read_from(raw, options) for name in self.relative_dates.lags
        }
        return pd.DataFrame(features | dict(self.stated_days(raw, options)))

    def stated_days(self, raw: RawTable, options: FileOptions) -> pd.DataFrame:
        """Read those of `day_columns` that the table has."""
        names = filter(raw.find, self.day_columns)
        return pd.DataFrame(
            {name: times_of(raw, name, options, self.columns.get(name)).values for name in names}
        )

    def reference_days(
        self, dates: pd.DataFrame, as_of: date | None, parts: Floats | None = None
    ) -> ReferenceDays:
        """Return each row's period if that is a date, else `as_of`, else what the table shows.

        `parts` has a panel's periods, which each get a day, for a model that knows no periods.
        """
        relative, period = self.relative_dates, self.period
        if relative is None:
            return ReferenceDays(np.zeros(len(dates)), "nothing, as dates are absolute")
        if period is None:
            return relative.of_table(dates, parts, as_of)
        own = dates[period.name].to_numpy() if period.name in dates else None
        if own is None or period.kind != "date":
            return relative.of_table(dates, own, as_of)
        if np.isnan(own).any():
            table = relative.of_table(dates, None, as_of)
            return replace(table, days=np.where(np.isnan(own), table.days, own))
        reference = ReferenceDays(own, f"the column {period.name!r}")
        if as_of is None or day_number(as_of) == np.floor(own.max()):
            return reference
        text = f"--as-of is not used: each row's dates are counted from its {period.name!r}."
        return replace(reference, warnings=(Notice("as_of_unused", text),))

    def request_days(self, raw: RawTable, day: date) -> Floats:
        """Return the reference days of a request, which may be too small to infer anything from."""
        if self.relative_dates is None:
            return np.zeros(len(raw))
        days = np.full(len(raw), self.relative_dates.in_training_terms(day))
        if self.period and self.period.kind == "date" and raw.find(self.period.name):
            own = times_of(raw, self.period.name, FileOptions(), self.period).values
            return np.where(np.isnan(own), days, own)
        return days

    def count_dates(self, X: pd.DataFrame, reference_days: Floats) -> pd.DataFrame:
        """Return `X` with each date as the days from it to its row's reference day."""
        if self.relative_dates is None:
            return X
        X = X.copy(deep=False)
        for name in self.relative_dates.lags:
            # Rounding to the second takes off the noise that subtracting large floats leaves.
            X[name] = ((reference_days - X[name]) * SECONDS_A_DAY).round() / SECONDS_A_DAY
        return X

    def _stamp_in(self, raw: RawTable, options: FileOptions) -> str | None:
        for name in raw.cells:
            if STAMP.fullmatch(name) and name not in self.day_columns:
                try:
                    if times_of(raw, name, options).column.kind == "date":
                        return str(name)
                except InputError:  # A column called "cutoff" may hold anything.
                    continue
        return None


class FileDays:
    """The reference days of a file that is read in chunks, in memory that does not grow with it."""

    def __init__(
        self, calendar: Calendar, chunks: Iterable[pd.DataFrame], as_of: date | None
    ) -> None:
        """`chunks` are the file's `dates_of`. Raises an error if its day cannot be known."""
        self.calendar = calendar
        # Only the count of each distinct day is kept. A table of the same proportions is then
        # made from the counts, and stands in for the file.
        counts = pd.concat(self._whole_days(dates).value_counts(dropna=False) for dates in chunks)
        counts = counts.groupby(level=counts.index.names, dropna=False).sum()
        repeats = np.ceil(counts * min(1, MOST_ROWS / counts.sum())).astype(int)
        dates = counts.index.repeat(repeats).to_frame(index=False)
        self.reference = calendar.reference_days(dates, as_of)
        if self.reference.problem:
            raise InputError(self.reference.problem)
        # No column of a table has the empty name, so the days are safe under it.
        stated = dates.filter(calendar.day_columns)
        self._days = stated.assign(**{"": self.reference.days}).drop_duplicates()

    def of(self, raw: RawTable, options: FileOptions) -> Floats:
        """Return the days of one chunk's rows, which follow from their period and their stamp."""
        stated = self.calendar.stated_days(raw, options)
        if stated.empty:
            return np.full(len(raw), self.reference.days[0])
        return np.asarray(stated.merge(self._days, how="left")[""])

    def _whole_days(self, dates: pd.DataFrame) -> pd.DataFrame:
        """Keep what the day is inferred from: whole days of the first feature that has any."""
        features = dates.drop(columns=self.calendar.day_columns, errors="ignore")
        is_later = features.count().cumsum().shift(fill_value=0) > 0
        return dates.assign(**(np.floor(features) * np.where(is_later, np.nan, 1)))


def periods(raw: RawTable, name: str, options: FileOptions, known: Column | None = None) -> Times:
    """Read a column of periods, in which no row may be blank."""
    times = times_of(raw, name, options, known)
    blank = np.isnan(times.values)
    if blank.any():
        raise InputError(
            f"{raw.name}, {raw.place(int(blank.argmax()))}: column {name!r} is "
            "blank, so the row belongs to no period. Fill it in, or remove the row."
        )
    return times


def check_horizon(cells: RawColumn, period: Column, horizon: Duration) -> None:
    """Refuse a --horizon that is not in the unit of the periods.

    A bare number counts periods where they are numbered, and days where they are dates.
    """
    if period.kind != "date":
        if horizon.months:
            raise InputError(
                f"Column {cells.name!r} numbers its periods, so give --horizon as a bare number of"
                " periods."
            )
    # Beside periods such as 2024-01, whoever writes `--horizon 3` means months.
    elif 0 < horizon.days <= MONTHS_A_YEAR and matches(cells.texts, YEAR_MONTH).all():
        raise InputError(
            f"Column {cells.name!r} has months, and --horizon {horizon.days} is days. Give"
            f" --horizon '{horizon.days} months', or write the periods as days."
        )


def label_ends(raw: RawTable, times: Floats | None, options: FileOptions) -> Floats | None:
    """Return when each row's label became known, if the table has a column that says so."""
    if times is None or not raw.find(LABEL_END):
        return None
    return periods(raw, LABEL_END, options).values


def stated_label(
    raw: RawTable,
    period: Column | None,
    times: Floats | None,
    options: FileOptions,
    horizon: Duration | None = None,
) -> Label:
    """Return what the table says of its label. Where it states no windows, `horizon` does."""
    label, ends = Label(), label_ends(raw, times, options)
    if horizon and ends is None:
        label = Label((Horizon(horizon.months, horizon.days),))
    elif period and times is not None:
        label = Label.of(times, ends, is_date=period.kind == "date")
    if raw.find(LABEL_MONTHS):
        months = numbers_of(raw, LABEL_MONTHS, options)
        meant = tuple(each for each in label.horizons if each.months in months)
        label = replace(label, horizons=meant or label.horizons)
    if not raw.find(LABEL_DEFINITION):
        return label
    cells = RawColumn(raw, LABEL_DEFINITION)
    definitions = sorted(set(cells.texts.filter(~cells.blank).to_pylist()))
    if len(definitions) > 1:
        raise InputError(
            f"{raw.name} mixes labels: {definitions[0]!r} and {definitions[1]!r}. Take all its"
            " snapshots by one definition."
        )
    return replace(label, definition=next(iter(definitions), None))
