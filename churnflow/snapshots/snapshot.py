"""Putting a snapshot together: its rows, and an account of what was left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churnflow.data.undated import UNDATED
from churnflow.errors import InputError
from churnflow.io.limits import check_size
from churnflow.notices import Notice
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Source
from churnflow.progress import SILENT, Progress
from churnflow.schema.dates import spell_date
from churnflow.schema.label import CUTOFF, LABEL_DEFINITION, LABEL_END
from churnflow.snapshots.company import Company
from churnflow.snapshots.features.blocks import Block
from churnflow.snapshots.features.names import Names
from churnflow.snapshots.features.undated import undated_cell
from churnflow.snapshots.labels.base import Plan
from churnflow.snapshots.labels.definition import label_definition
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.labels.purchases import CHURN, NEXT_CATEGORY
from churnflow.snapshots.parts import Parts
from churnflow.snapshots.periods.cutoffs import Period, cutoffs_in, day_number, first_named
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.load import Reading
from churnflow.snapshots.tables.store import open_store
from churnflow.snapshots.timeline import Rows

LABELS = (CHURN, NEXT_CATEGORY)
OWN_COLUMNS = (CUTOFF, LABEL_END, LABEL_DEFINITION, UNDATED, *LABELS)
BROKEN_LINES = {"no_customer": "no customer", "no_date": "no date"}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A customer table, and how it came about."""

    parts: Parts
    ids: pd.Series
    counts: dict[str, int]
    """Of the lines read, a log's by kind, and of the table's rows and customers."""
    cutoffs: pd.DataFrame
    """The customers at each, and their churners and churn rate."""
    tables: list[dict[str, Any]]
    endings: pd.DataFrame
    """What became of each ending in the label's table."""
    warnings: list[Notice]

    def whole(self, ids: pd.Series | None = None) -> pd.DataFrame:
        """The id, `cutoff`, the features and, if labelled, the label and what is known of it."""
        check_size("The snapshot", self.counts["rows"], self.parts.columns)
        return pd.concat(self.parts.chunks(self.ids if ids is None else ids), ignore_index=True)

    table = property(whole)


def take_snapshot(
    source: Source | None, options: SnapshotOptions, progress: Progress = SILENT
) -> Snapshot:
    """One row for each customer and cutoff, with features from before it and a label from after."""
    recipe = Recipe.of(source, options)
    until = day_number(options.until) if options.until else np.inf
    reading = Reading(first_named(recipe, options), until, bare=options.recipe is None)
    with open_store() as store:
        company = Company(store, recipe, reading, progress)
        period, subject = company.period(), company.subject
        company.check_survivors(period)
        cutoffs = cutoffs_in(period, recipe, options)
        anchor = cutoffs[-1] if reading.bare else int(min(reading.first_cutoff, cutoffs[0]))
        plan = Plan(cutoffs, anchor, labelled=options.label != "none")
        endings = Endings(cutoffs, recipe.horizon, period.last)
        if plan.labelled:
            subject.open_account(endings)
        elif cutoffs[-1] > period.last:
            company.check_up_to_date(period)
        parts, keys = _make_rows(company, plan, progress)
        endings.check_gaps()
        tables = company.account()
        counts = {"lines": sum(table["rows"] for table in tables)} | subject.counts
        kept = _kept(keys, parts, recipe, counts)
        by_cutoff = _by_cutoff(kept, cutoffs)
        counts |= {"rows": len(kept), "customers": pc.count_distinct(kept[recipe.id]).as_py()}
        if churn := CHURN in kept.column_names:
            counts["churners"] = int(by_cutoff["churners"].sum())
        warnings = [
            *dict.fromkeys(store.warnings),
            *_line_warnings(counts),
            *_late_warnings(period, cutoffs[-1]),
            *subject.warnings(plan, by_cutoff if churn else None),
        ]
    ids = company.customers.ids
    return Snapshot(parts, ids, counts, by_cutoff, tables, endings.table(), warnings)


def _make_rows(company: Company, plan: Plan, progress: Progress) -> tuple[Parts, list[pa.Table]]:
    """The rows, and each batch's ids, cutoffs and labels."""
    recipe, blocks = company.recipe, company.blocks(plan)
    parts, keys, undated = Parts(recipe, plan.labelled), [], ""
    progress.begin("Making features", len(company.customers.ids))
    for batch in company.customers.batches(len(plan.cutoffs)):
        if len(cohort := company.subject.cohort(batch, plan)):
            rows, undated = _rows(cohort, batch, blocks, recipe.id)
            parts.add(rows)
            labels = [name for name in LABELS if name in cohort]
            keys.append(rows.select([recipe.id, CUTOFF, *labels]))
        progress.advance(len(batch))
    # Also without a label, so that a recipe's snapshots differ by the label and its end alone.
    parts.constants[LABEL_DEFINITION] = label_definition(recipe, company.reading.bare)
    if undated:
        parts.constants[UNDATED] = undated
    return parts, keys


def _rows(
    cohort: pd.DataFrame, batch: range, blocks: Sequence[Block], id: str
) -> tuple[pa.Table, str]:
    """A batch's rows, and the line that names their undated features."""
    if id in (*OWN_COLUMNS, *cohort):
        raise InputError(f"A snapshot writes a column {id!r} itself: rename the id column.")
    cutoff, customer = (cohort.index.get_level_values(at).to_numpy(np.int64) for at in (0, 1))
    columns = {id: customer.astype(np.int32), CUTOFF: cutoff.astype(np.int32)}
    names, undated = Names([id, *OWN_COLUMNS]), defaultdict(list)
    for name, values in cohort.items():
        if name not in LABELS:
            columns[names.new(name) if blocks else name] = values
    for block in blocks:
        for feature, values in block.features(batch, Rows(customer, cutoff)):
            name = names.new(feature, block.table.name)
            is_made = isinstance(values, np.ndarray)  # and not a customer's own value
            columns[name] = values.round(4) if is_made else values
            if (prefix := block.undated_prefix(feature)) is not None:
                undated[prefix].append(name)
    columns |= {name: cohort[name] for name in LABELS if name in cohort}
    rows = pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})
    return rows, undated_cell(undated, columns)


def _kept(keys: list[pa.Table], parts: Parts, recipe: Recipe, counts: dict[str, int]) -> pa.Table:
    """The keys of the rows that stay. With the label `next`, those of the frequent categories."""
    kept = pa.concat_tables(keys) if keys else pa.table({})
    if NEXT_CATEGORY in kept.column_names:
        labels = kept[NEXT_CATEGORY].to_pandas()
        # Sorting by name first breaks ties between equally frequent categories.
        classes = labels.value_counts().sort_index().nlargest(recipe.label.classes)
        counts["no_next_purchase"] = int(labels.isna().sum())
        counts["rare_next_category"] = int(labels.count() - classes.sum())
        parts.only = pc.field(NEXT_CATEGORY).isin(pa.array(classes.index))
        kept = kept.filter(parts.only)
    if not len(kept):
        longer = "--due" if recipe.label.kind == "contract" else "--active or --horizon"
        raise InputError(
            f"{recipe.label.table}: no customer is left. Choose other --cutoffs, or a longer "
            f"{longer}."
        )
    return kept


def _by_cutoff(keys: pa.Table, cutoffs: list[int]) -> pd.DataFrame:
    positions = np.searchsorted(cutoffs, keys[CUTOFF])
    index = pd.Index(map(spell_date, cutoffs), name=CUTOFF)
    table = pd.DataFrame({"customers": np.bincount(positions, minlength=len(cutoffs))}, index)
    if CHURN in keys.column_names:
        table["churners"] = np.bincount(positions, keys[CHURN], len(cutoffs)).astype(np.int64)
        table["churn_rate"] = table["churners"] / table["customers"]
    return table


def _line_warnings(counts: dict[str, int]) -> list[Notice]:
    return [
        Notice(key, f"Lines with {lack}, left out: {counts[key]:,}.")
        for key, lack in BROKEN_LINES.items()
        if counts.get(key)
    ]


def _late_warnings(period: Period, cutoff: int) -> list[Notice]:
    if cutoff <= period.last + period.longest_gap:
        return []
    text = (
        f"{period.data.capitalize()} ends on {spell_date(period.last)}, so everyone looks inactive "
        f"from then to the cutoff {spell_date(cutoff)}."
    )
    return [Notice("cutoff_after_data", text)]
