"""The period of each row, and what a table says of its label's window."""

from dataclasses import replace

import numpy as np

from churnflow.arrays import Floats
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.options.duration import Duration
from churnflow.options.files import FileOptions
from churnflow.schema.columns import Column, Times, times_of
from churnflow.schema.label import LABEL_DEFINITION, LABEL_END, Horizon, Label

MONTHS_A_YEAR = 12
YEAR_MONTH = r"^\d{4}[-/]?\d\d$"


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
