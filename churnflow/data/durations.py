"""Reading a table of durations: what they run from, their unit, and whether they can be right."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Hashes, Mask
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

MOST_CLEARED = 0.3
"""So much larger a share of the leavers than of the stayers may have no fee."""


def learn_durations(
    raw: RawTable, spec: TableSpec, event: Target, ids: Hashes | None, times: Floats | None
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
        unit_in(spec.duration) or unit_in(spec.entry or ""),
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
    if revenue := durations.revenue:
        durations = _with_units(durations, longest)
        durations = replace(durations, typical_revenue=_typical_fee(raw, revenue, spec))
    if not durations.from_cutoff:
        durations = _of_tenures(durations, lengths, event.values == 1)
    return durations.with_horizon(spec.horizon or durations.horizon)


def _of_tenures(durations: Durations, lengths: Floats, ended: Mask) -> Durations:
    so_far, left_at = lengths[~ended & (lengths > 0)], lengths[ended]
    # Where a begun month counts as one, only a stray leaver has 0.
    leave_at_once = (left_at == 0).sum() > (left_at == 1).sum() / 4
    return replace(
        durations,
        typical_tenure=float(f"{np.median(so_far):.2g}") if len(so_far) else 0.0,
        rounded_down=bool(leave_at_once and not (lengths % 1).any()),
    )


def _with_units(durations: Durations, longest: float) -> Durations:
    """A fee and a tenure that state no unit are monthly, unless the other casts doubt on that."""
    column, fee, unit, paid = (
        *(durations.column, durations.revenue),
        *(durations.unit, durations.revenue_unit),
    )
    if not unit and (longest > MOST_MONTHS or paid not in (None, "month")):
        raise InputError(
            f"A lifetime value needs the unit of {column!r}, which reaches {longest:,.0f} and can"
            f" hardly be taken for months. Give it in the name, as '{column}_days' or"
            f" '{column}_months'."
        )
    if not paid and unit in ("quarter", "year"):
        raise InputError(
            f"{column!r} counts {unit}s, and {fee!r} may be paid by the {unit} or by the month."
            f" Say which in its name, as '{unit}ly_{fee}' or 'monthly_{fee}'."
        )
    return replace(durations, unit=unit or "month", revenue_unit=paid or "month")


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
        revenue_unit=revenue and unit_in(revenue),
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
        entry = durations.converted(raw, durations.entry, options)
        if (late := entry > lengths).any():
            raise InputError(
                f"{raw.name}, {raw.place(int(late.argmax()))}: the entry is after the exit, as in"
                f" {late.sum():,} of the {len(late):,} rows. {durations.entry!r} is the tenure at"
                f" which a customer was first seen, and {durations.column!r} their whole tenure"
                " when last seen. Correct or remove those rows."
            )
        entry = np.where(entry > 0, durations.on_the_curve(entry), 0)
    lengths, ended = durations.on_the_curve(lengths), event.values == 1
    if durations.revenue and not durations.from_cutoff:
        _require_last_fees(raw, durations.revenue, ended, options)
    return replace(event, values=lengths, classes=(), observed=ended, entry=entry)


def _require_last_fees(raw: RawTable, name: str, ended: Mask, options: FileOptions) -> None:
    """Billing often clears the fee at the exit. No leaver would then seem worth a call."""
    lacking = pd.Series(~(numbers_of(raw, name, options) > 0))
    if (share := lacking[ended].mean()) > lacking[~ended].mean() + MOST_CLEARED:
        raise InputError(
            f"{raw.name}: {name!r} is 0 or blank for {share:.0%} of those who left, so what they"
            " were worth is not known. Give the fee that they last paid, or give --value in place"
            " of --revenue and name the column in --drop."
        )


def followed_until(raw: RawTable, durations: Durations, options: FileOptions) -> Floats:
    """For each row of a snapshot, the first day that has no bearing on its duration."""
    last = times_of(raw, CUTOFF, options).values + numbers_of(raw, durations.column, options)
    return np.full(len(raw), last.max() + durations.grace)
