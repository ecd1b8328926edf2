"""Reading a table of durations: what they run from, their unit, and whether they can be right."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Hashes
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.duration import Duration
from churnflow.options.files import FileOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.columns import numbers_of, times_of
from churnflow.schema.durations import Durations, lengths_in, stated_horizon, unit_in
from churnflow.schema.label import CUTOFF, LABEL_END, LABEL_REVENUE
from churnflow.target import Target

USUAL_HORIZONS = (1, 3, 6, 12, 30, 90, 180, 365)
"""The default is the longest of these that fits four times into the longest durations."""

MOST_MONTHS = 600

NEARLY_ALL = 0.8


def learn_durations(
    raw: RawTable, spec: TableSpec, ids: Hashes | None, times: Floats | None
) -> Durations | None:
    """What a training table's durations mean, if the options name a column of them."""
    if spec.duration is None:
        if spec.entry or spec.revenue:
            flag = "--entry" if spec.entry else "--revenue"
            raise InputError(f"{flag} goes with durations. Name their column in --duration.")
        return None
    lengths = lengths_in(raw, spec.duration, spec)
    longest = float(np.quantile(lengths, 0.99)) if len(lengths) else 0
    if not longest or not np.ptp(lengths):
        raise InputError(f"{raw.name}: the durations in {spec.duration!r} need to differ.")
    usual = max(each for each in USUAL_HORIZONS if each <= max(longest / 4, 1))
    durations = Durations(
        spec.duration,
        Duration(days=usual),
        unit_in(spec.duration),
        spec.entry,
        spec.revenue,
        spec.revenue and unit_in(spec.revenue),
    )
    if horizon := stated_horizon(raw):
        durations = _of_snapshot(raw, spec, durations, horizon)
    elif ids is not None and times is not None and not spec.entry:
        durations = replace(
            durations, from_cutoff=_run_from_periods(raw, spec, lengths, ids, times)
        )
    if durations.revenue_unit == "month" and not durations.unit and longest > MOST_MONTHS:
        raise InputError(
            f"{spec.revenue!r} is paid by the month, and {spec.duration!r} reaches {longest:,.0f},"
            f" which can hardly be months. Give its unit in its name, as '{spec.duration}_days'."
        )
    if revenue := durations.revenue:
        # The fee is taken to be for one unit, so the report had better name that unit.
        durations = replace(durations, unit=durations.unit or durations.revenue_unit)
        durations = replace(durations, typical_revenue=_typical_fee(raw, revenue, spec))
    return durations.with_horizon(spec.horizon) if spec.horizon else durations


def _typical_fee(raw: RawTable, name: str, options: FileOptions) -> float:
    fees = numbers_of(raw, name, options)
    if not (fees > 0).any():
        raise InputError(f"{raw.name}: --revenue is {name!r}, which has no fee above 0.")
    return float(f"{np.nanmedian(fees):.2g}")


def _of_snapshot(raw: RawTable, spec: TableSpec, named: Durations, horizon: Duration) -> Durations:
    if spec.entry:
        raise InputError("A snapshot's durations all start at their cutoff. Omit --entry.")
    cutoffs, ends = (times_of(raw, name, spec).values for name in (CUTOFF, LABEL_END))
    revenue = spec.revenue
    if revenue is None and raw.find(LABEL_REVENUE) and "value" not in spec.model_fields_set:
        revenue = raw.find(RawColumn(raw, LABEL_REVENUE).texts[0].as_py())
    return replace(
        named,
        horizon=horizon,
        unit="day",
        revenue=revenue,
        revenue_unit=revenue and (unit_in(revenue) or "month"),
        from_cutoff=True,
        label_horizon=horizon,
        grace=float((ends - horizon.after(cutoffs)).max()),
    )


def _run_from_periods(
    raw: RawTable, spec: TableSpec, lengths: Floats, ids: Hashes, times: Floats
) -> bool:
    """Whether a customer's duration falls from one period to the next, as in a snapshot."""
    order = np.argsort(times, kind="stable")
    steps = pd.Series(lengths[order]).groupby(ids[order]).diff().dropna()
    if len(steps) < len(lengths) / 2:
        return False
    if (steps > 0).mean() > NEARLY_ALL:
        raise InputError(
            f"{raw.name} has a row for each customer and period, in which {spec.duration!r} grows,"
            " so their early months would count again and again. Name the tenure at each period's"
            " start in --entry, or keep only each customer's last row."
        )
    return bool((steps < 0).mean() > NEARLY_ALL)


def with_durations(
    event: Target, raw: RawTable, durations: Durations, options: FileOptions
) -> Target:
    """The target of these rows' durations, given that of whether they left."""
    lengths, entry = durations.read(raw, options), None
    if durations.entry:
        entry = lengths_in(raw, durations.entry, options)
        if (late := entry > lengths).any():
            raise InputError(
                f"{raw.name}, {raw.place(int(late.argmax()))}: the entry is after the exit, as in"
                f" {late.sum():,} of the {len(late):,} rows. {durations.entry!r} is the tenure at"
                f" which a customer was first seen, and {durations.column!r} their whole tenure"
                " when last seen. Correct or remove those rows."
            )
    return replace(event, values=lengths, classes=(), observed=event.values == 1, entry=entry)


def followed_until(raw: RawTable, durations: Durations, options: FileOptions) -> Floats:
    """For each row of a snapshot, the first day that has no bearing on its duration."""
    last = times_of(raw, CUTOFF, options).values + numbers_of(raw, durations.column, options)
    return np.full(len(raw), last.max() + durations.grace)
