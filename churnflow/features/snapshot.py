"""Putting a snapshot together: its cutoffs, its rows, and an account of what was left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.data.keys import CUTOFF, LABEL_END
from churnflow.errors import InputError
from churnflow.features.aggregates import features_at, tracked_categories
from churnflow.features.checks import label_warnings, log_warnings
from churnflow.features.labels import CHURN, NEXT_CATEGORY, labels_at
from churnflow.features.log import Log, read_log
from churnflow.io.limits import check_size
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Source
from churnflow.schema.dates import read_compact_dates, read_dates, spell_date

LEFT_OUT = {
    "no_customer": "Lines with no customer, left out",
    "no_date": "Lines with no date, left out",
    "no_amount": "Lines with a blank or zero amount, left out",
    "returns": "Returns, which are features of their own and count as no purchase",
    "no_next_purchase": "Rows left out because the customer bought nothing within the horizon",
    "rare_next_category": "Rows left out because their next category is beyond --classes",
}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A customer table, and how it came about."""

    table: pd.DataFrame
    """The id, `cutoff`, the features and, if labelled, `label_end` and the label."""
    counts: dict[str, int]
    """Of the log's lines by kind, and of the table's rows and customers."""
    warnings: list[str]


def take_snapshot(source: str | Source, options: SnapshotOptions) -> Snapshot:
    """One row for each customer and cutoff, with features from before it and a label from after."""
    if options.category is None and (options.label == "next" or options.category_digits):
        raise InputError("--label next and --category-digits need a column: set --category.")
    log = read_log(source, options)
    cutoffs = _cutoffs(log, options)
    tracked = tracked_categories(log, cutoffs[-1])
    parts: list[pd.DataFrame] = []
    for cutoff in cutoffs:
        parts.append(_rows_at(log, cutoff, tracked, options))
        check_size("The snapshot", sum(map(len, parts)), parts[0].shape[1])
    table, counts = pd.concat(parts, ignore_index=True), dict(log.counts)
    if options.label == "next":
        labels = table[NEXT_CATEGORY]
        # Sorting by name first breaks ties between equally frequent categories.
        kept = labels.isin(labels.value_counts().sort_index().nlargest(options.classes).index)
        counts["no_next_purchase"] = int(labels.isna().sum())
        counts["rare_next_category"] = int((labels.notna() & ~kept).sum())
        table = table[kept].reset_index(drop=True)
    if table.empty:
        raise InputError(
            f"{log.name}: no customer is left. Choose other --cutoffs, or a longer --active or "
            "--horizon."
        )
    counts |= {"rows": len(table), "customers": int(table[options.id].nunique())}
    left_out = [f"{what}: {counts[key]:,}." for key, what in LEFT_OUT.items() if counts.get(key)]
    warnings = [*log.notes, *left_out, *log_warnings(log, cutoffs, options)]
    if options.label in ("churn", "partial"):
        counts["churners"] = int(table[CHURN].sum())
        warnings += label_warnings(log, table, options.horizon)
    return Snapshot(table, counts, warnings)


def _rows_at(log: Log, cutoff: int, tracked: list[int], options: SnapshotOptions) -> pd.DataFrame:
    features = features_at(log, cutoff, tracked)
    if options.active is not None:
        features = features[features["duration_since_last"] <= options.active]
    if options.id in (CUTOFF, LABEL_END, CHURN, NEXT_CATEGORY, *features):
        raise InputError(f"A snapshot writes a column {options.id!r} itself: rename the id column.")
    keys = {options.id: log.ids[features.index], CUTOFF: spell_date(cutoff)}
    labels = []
    if options.label != "none":
        keys[LABEL_END] = spell_date(cutoff + options.horizon)
        labels = [labels_at(log, cutoff, features, options)]
    return pd.concat([pd.DataFrame(keys, features.index), features, *labels], axis="columns")


def _cutoffs(log: Log, options: SnapshotOptions) -> list[int]:
    """The cutoffs in order. Each has purchases before it, and its whole window inside the log."""
    labelled = options.label != "none"
    latest = log.last_day + 1 - (options.horizon if labelled else 0)
    first_day = max(log.first_day, int(log.purchases["day"].min()))
    span = f"{log.name} runs from {spell_date(first_day)} to {spell_date(log.last_day)}"
    if log.purchases["day"].max() > log.last_day:
        span += ", stray lines aside"
    if latest <= first_day:
        raise InputError(
            f"{span}, which leaves no history before a window of {options.horizon} days. "
            "Shorten --horizon."
        )
    cutoffs = sorted({_day(text, options) for text in options.cutoffs}) or [latest]
    if cutoffs[0] <= first_day:
        raise InputError(
            f"{span}, so nothing was bought before the cutoff {spell_date(cutoffs[0])}. "
            "Choose later --cutoffs."
        )
    if labelled and cutoffs[-1] > latest:
        raise InputError(
            f"{span}, so the {options.horizon} days from {spell_date(cutoffs[-1])} run past the "
            f"end of the log, and their outcomes are unknown. Keep --cutoffs to "
            f"{spell_date(latest)} or earlier, shorten --horizon, or set --label none."
        )
    return cutoffs


def _day(text: str, options: SnapshotOptions) -> int:
    texts = pa.array([text.strip()])
    readings = read_dates(texts)
    if options.date_order is not None:
        readings = {options.date_order: readings[options.date_order]}
    days = np.concatenate([*readings.values(), read_compact_dates(texts)])
    days = np.unique(days[~np.isnan(days)])
    if len(days) != 1 or days[0] % 1:
        raise InputError(f"--cutoffs: {text!r} does not name one day. Write it as 2024-01-31.")
    return int(days[0])
