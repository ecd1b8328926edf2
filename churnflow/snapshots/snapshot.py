"""Putting a snapshot together: its rows, and an account of what was left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.errors import InputError
from churnflow.io.limits import check_size
from churnflow.notices import Notice
from churnflow.options.duration import Duration
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Source
from churnflow.progress import SILENT, Progress
from churnflow.schema.dates import spell_date
from churnflow.schema.label import CUTOFF, DURATION
from churnflow.snapshots.batches import finished_batches
from churnflow.snapshots.company import Company
from churnflow.snapshots.labels.base import CHURN, NEXT_CATEGORY, SPEND, Plan
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.periods.cutoffs import Period, cutoffs_in, known_until
from churnflow.snapshots.recipe.read import read_recipe
from churnflow.snapshots.rows import SnapshotRows
from churnflow.snapshots.tables.store import open_store
from churnflow.threads import Map

WINDOW_OPEN = "window_open"
"""In a table by cutoff: whether its horizon runs past the data, as only that of durations can."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A customer table, and how it came about."""

    rows: SnapshotRows
    ids: pd.Series
    counts: dict[str, int]
    """The lines that were read, the rows that were left out by reason, and those that were made."""
    cutoffs: pd.DataFrame
    """The customers at each, and their churners and churn rate."""
    tables: list[dict[str, Any]]
    """Each table's rows, and how many of them were orphans, repeats or filtered out."""
    endings: pd.DataFrame
    """What became of each ending in the label's table."""
    warnings: list[Notice]

    def whole(self, ids: pd.Series | None = None) -> pd.DataFrame:
        """The table in memory. `ids` replaces the customers' ids, which are text."""
        check_size("The snapshot", self.counts["rows"], self.rows.columns)
        return pd.concat(self.rows.chunks(self.ids if ids is None else ids), ignore_index=True)


def take_snapshot(
    source: Source | None, options: SnapshotOptions, progress: Progress = SILENT, spread: Map = map
) -> Snapshot:
    """One row for each customer and cutoff, with features from before it and a label from after.

    `source` is a single log, or else replaces the `source` of the recipe that `options` name.
    `spread` decides where the features of each batch of customers are made.
    """
    recipe = read_recipe(source, options)
    with open_store() as store:
        company = Company(store, recipe, options, progress)
        period, labeller, customers = company.period(), company.labeller, company.customers
        company.check_survivors(period)
        cutoffs = cutoffs_in(period, recipe, options)
        endings = Endings(cutoffs, recipe.horizon, period.last)
        labelled = options.label != "none"
        until = known_until(period, recipe) if labelled and recipe.label.durations else None
        plan = Plan(cutoffs, labelled, endings, until)
        if plan.labelled:
            endings.fates.update(labeller.unseen_endings())
        elif cutoffs[-1] > period.last:
            company.check_up_to_date(period)

        rows, blocks = SnapshotRows(recipe, plan.labelled), company.blocks(cutoffs)
        for batch in finished_batches(labeller, plan, blocks, progress, spread):
            rows.add(batch, blocks)
        if not plan.followed_until:  # a duration leaves no gaps
            endings.check_gaps()

        tables = company.account()
        counts = {"lines": sum(table["rows"] for table in tables), **labeller.counts}
        keys = _kept_keys(rows, counts)
        by_cutoff = _by_cutoff(keys, plan, recipe.horizon)
        counts |= {"rows": len(keys), "customers": pc.count_distinct(keys[recipe.id]).as_py()}
        if "churners" in by_cutoff:
            counts["churners"] = int(by_cutoff["churners"].sum())
        warnings = [
            *dict.fromkeys(store.warnings),  # each chunk of a file may repeat one
            *_data_warnings(counts, period, cutoffs[-1]),
            *labeller.warnings(plan, by_cutoff if "churners" in by_cutoff else None),
        ]
    return Snapshot(rows, customers.ids, counts, by_cutoff, tables, endings.table(), warnings)


def _kept_keys(rows: SnapshotRows, counts: dict[str, int]) -> pa.Table:
    """The keys of the rows that stay. With the label `next`, only the frequent categories do."""
    keys, label = pa.concat_tables(rows.keys or [pa.table({})]), rows.recipe.label
    if NEXT_CATEGORY in keys.column_names:
        labels = keys[NEXT_CATEGORY].to_pandas()
        # Sorting by name first breaks ties between equally frequent categories.
        classes = labels.value_counts().sort_index().nlargest(label.classes)
        counts["no_next_purchase"] = int(labels.isna().sum())
        counts["rare_next_category"] = int(labels.count() - classes.sum())
        rows.only = pc.field(NEXT_CATEGORY).isin(pa.array(classes.index))
        keys = keys.filter(rows.only)
    if not len(keys):
        longer = "--due" if label.kind == "contract" else "--active or --horizon"
        raise InputError(
            f"{label.table}: no customer is left. Choose other --cutoffs, or a longer {longer}."
        )
    return keys


def _by_cutoff(keys: pa.Table, plan: Plan, horizon: Duration) -> pd.DataFrame:
    """With durations, the churners are those within the horizon, so far as it has passed."""
    cutoffs = plan.cutoffs
    positions = np.searchsorted(cutoffs, keys[CUTOFF])
    index = pd.Index(map(spell_date, cutoffs), name=CUTOFF)
    table = pd.DataFrame({"customers": np.bincount(positions, minlength=len(cutoffs))}, index)
    if SPEND in keys.column_names:
        table[SPEND] = np.bincount(positions, keys[SPEND], len(cutoffs)).round(4)
        keys = keys.append_column(CHURN, pc.equal(keys[SPEND], 0))
    if CHURN in keys.column_names:
        churns, ends = keys[CHURN].to_numpy(), horizon.after(cutoffs)
        if plan.followed_until:
            churns = churns * (keys[DURATION].to_numpy() <= (ends - cutoffs)[positions])
        table["churners"] = np.bincount(positions, churns, len(cutoffs)).astype(np.int64)
        table["churn_rate"] = table["churners"] / table["customers"]
        if plan.followed_until:
            table[WINDOW_OPEN] = ends > plan.followed_until
    return table


def line_warnings(counts: dict[str, int]) -> Iterator[Notice]:
    """The lines of a log that could not be used, by a labeller's `counts`."""
    for code, lack in {"no_customer": "no customer", "no_date": "no date"}.items():
        if counts.get(code):
            yield Notice(code, f"Lines with {lack}, left out: {counts[code]:,}.")


def _data_warnings(counts: dict[str, int], period: Period, last_cutoff: int) -> Iterator[Notice]:
    yield from line_warnings(counts)
    if last_cutoff > period.last + period.longest_gap:
        text = (
            f"{period.data.capitalize()} ends on {spell_date(period.last)}, so everyone looks "
            f"inactive from then to the cutoff {spell_date(last_cutoff)}."
        )
        yield Notice("cutoff_after_data", text)
