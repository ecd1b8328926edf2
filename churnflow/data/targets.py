"""Reading a table's target: its classes or amounts, and the rows that can teach it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.classes import class_codes, commonest_classes, learn_classes, small_classes
from churnflow.schema.columns import numbers_of
from churnflow.schema.holdings import PLACE, constant_column, is_owned, owned_columns
from churnflow.target import Target

MOST_REPEATS = 0.5
"""If more rows than this own their next product, the holdings were exported after the purchase."""


@dataclass(frozen=True, eq=False)
class TargetColumn:
    """What a task finds out about the target, before the table is typed."""

    raw: RawTable
    """The rows to learn from."""
    classes: tuple[str, ...] = ()
    """Empty if the target is an amount."""
    owned: Mapping[str, str] = field(default_factory=dict)
    """By class, the column that says who has that product."""


TargetReader = Callable[[RawTable, TableSpec], TargetColumn]


@dataclass(frozen=True, eq=False)
class LabelledRows:
    raw: RawTable
    target: Target
    left_out: int
    """How many rows had no outcome."""
    warnings: list[Notice]


def read_classes(raw: RawTable, spec: TableSpec, *, any_positive: bool = False) -> TargetColumn:
    """With `any_positive`, two labels need no --positive, and are taken in sorted order."""
    name = spec.target or ""
    if spec.classes:
        commonest = commonest_classes(RawColumn(raw, name), spec.classes)
        raw = without_other_classes(raw, name, commonest)
    column = TargetColumn(raw, target_classes(raw, spec, any_positive=any_positive))
    if spec.owned:
        column = _with_holdings(column, name, spec.owned)
    raw, classes = column.raw, column.classes
    if spec.treatment and len(classes) > 2:
        raise InputError(f"--treatment needs a target of two classes, not {listing(classes)}.")
    if small := small_classes(raw, class_codes(RawColumn(raw, name), classes), classes):
        advice = "Export more customers, or correct, merge or blank such labels."
        if len(classes) > 3:
            advice += " For the next product, --classes N keeps only the commonest."
        raise InputError(f"{raw.name}: in the target {name!r}, too {small}. {advice}")
    return column


def read_amounts(raw: RawTable, spec: TableSpec) -> TargetColumn:
    amounts = numbers_of(raw, spec.target or "", spec)
    if len(np.unique(amounts[~np.isnan(amounts)])) < 2:
        raise InputError(f"{raw.name}: the target {spec.target!r} needs amounts that differ.")
    return TargetColumn(raw)


def target_classes(
    raw: RawTable, options: TableOptions, *, any_positive: bool = False
) -> tuple[str, ...]:
    """The target's labels. Of two, the second is churn, or what a campaign's goal is about."""
    return learn_classes(
        RawColumn(raw, options.target or ""),
        options.positive,
        any_positive=any_positive,
        yes_is_positive=TableSpec.of(options).treatment is not None,
    )


def target_values(
    raw: RawTable,
    name: str,
    classes: tuple[str, ...],
    options: FileOptions,
    *,
    others: bool = False,
) -> np.ma.MaskedArray:
    """Each row's position in `classes`, or without classes its amount.

    Blanks are masked. So are labels beyond `classes`, if the column may have such `others`.
    """
    if classes:
        return np.ma.masked_less(class_codes(RawColumn(raw, name), classes, others=others), 0)
    return np.ma.masked_invalid(numbers_of(raw, name, options))


def labelled_rows(
    raw: RawTable, name: str, classes: tuple[str, ...], options: FileOptions
) -> LabelledRows:
    """The rows that have an outcome, and a warning that counts the others."""
    values = target_values(raw, name, classes, options)
    target, blank = Target(values.compressed(), classes), np.ma.getmaskarray(values)
    count = int(blank.sum())
    if not count:
        return LabelledRows(raw, target, 0, [])
    rows, were = ("1 row has", "was") if count == 1 else (f"{count:,} rows have", "were")
    warning = Notice("unlabelled", f"{rows} no label in {name!r}, and {were} left out.")
    return LabelledRows(raw.take(~blank), target, count, [warning])


def _with_holdings(column: TargetColumn, name: str, pattern: str) -> TargetColumn:
    raw, classes = column.raw, column.classes
    if len(classes) < 3:
        raise InputError("--owned is for the next product, so it needs three classes or more.")
    owned = owned_columns(raw, pattern, classes)
    if absent := [pattern.replace(PLACE, label) for label in classes if label not in owned]:
        note = f"--owned: there is no column {listing(absent)}, so nobody is taken to own that."
        raw = replace(raw, notes=(*raw.notes, Notice("owned_by_nobody", note)))
    y = class_codes(RawColumn(raw, name), classes)
    return TargetColumn(without_repeat_purchases(raw, y, classes, owned), classes, owned)


def without_other_classes(raw: RawTable, target: str, classes: tuple[str, ...]) -> RawTable:
    labels = RawColumn(raw, target)
    rare = (class_codes(labels, classes, others=True) < 0) & ~labels.blank[labels.codes]
    return _without(raw, rare, f"are of classes beyond the {len(classes)} commonest")


def without_repeat_purchases(
    raw: RawTable, y: Ints, classes: tuple[str, ...], owned: Mapping[str, str]
) -> RawTable:
    """A product that is owned is never offered, so buying it again is no outcome."""
    again = np.zeros(len(raw), bool)
    for label, name in owned.items():
        cells = RawColumn(raw, name)
        has = is_owned(pd.Series(constant_column(cells).read(cells, FileOptions()), name=name))
        again |= has & (y == classes.index(label))
    if again.mean() > MOST_REPEATS:
        raise InputError(
            f"{raw.name}: {again.mean():.0%} of the rows already own their next product. The"
            " columns of --owned must show the holdings before that purchase."
        )
    return _without(raw, again, "bought a product that they already owned")


def _without(raw: RawTable, rows: Mask, why: str) -> RawTable:
    if not rows.any():
        return raw
    note = f"{rows.sum():,} rows of {raw.name} {why}, and were left out."
    return replace(raw.take(~rows), notes=(*raw.notes, Notice("rows_left_out", note)))
