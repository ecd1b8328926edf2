"""From a training file to a `Dataset`: read, type, audit, and refuse what would mislead."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Floats
from churnflow.data.amounts import is_spend
from churnflow.data.arms import Arms, arms_of
from churnflow.data.audit import Audit
from churnflow.data.build import TypedTable, build_table, resolve
from churnflow.data.dataset import Dataset
from churnflow.data.durations import followed_until
from churnflow.data.hashing import checksum, combine, hash_rows
from churnflow.data.roles import with_evident_roles
from churnflow.data.segments import segments_of
from churnflow.data.targets import TargetReader, read_classes, target_classes
from churnflow.errors import InputError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.joining import with_lists
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.source import Source
from churnflow.options.table_spec import TableSpec
from churnflow.schema.calendar import label_ends, stated_label
from churnflow.schema.columns import numbers_of
from churnflow.schema.label import Label
from churnflow.schema.reference_day import ReferenceDays
from churnflow.schema.schema import Schema
from churnflow.schema.treatment import CALL, Treatment


def load_dataset(
    source: str | Source,
    options: TableOptions,
    extra: Collection[str] = (),
    read_target: TargetReader = read_classes,
) -> Dataset:
    """Read, type and audit a training file. See `dataset_from`."""
    spec = TableSpec.of(options)
    raw = read_file(source, options, [_target(spec), *_named(spec), *extra, *spec.by])
    pa.default_memory_pool().release_unused()  # the reader's buffers, before the table is typed
    data = dataset_from(raw, spec, extra, read_target)
    del raw
    # Arrow would hold on to the memory of the file's text, which is larger than the typed table.
    pa.default_memory_pool().release_unused()
    return data


def dataset_from(
    raw: RawTable,
    options: TableOptions,
    extra: Collection[str] = (),
    read_target: TargetReader = read_classes,
) -> Dataset:
    """Type and audit a training table, and refuse it if a study of it would mislead.

    `extra` names columns of numbers that are wanted beside the features, such as a value.
    """
    raw, spec = with_evident_roles(raw, TableSpec.of(options))
    spec = resolve(raw, spec)
    name = _target(spec)
    raw = _with_own_lists(raw, spec)
    treatment = Treatment.learn(raw, spec)
    arms = arms_of(raw, treatment, spec.time)
    target = read_target(arms.raw, spec)
    ignored = treatment.columns_in(raw) if treatment else {}
    table = build_table(target.raw, spec, target.classes, list(target.owned.values()), ignored)
    _require_honest_features(table)
    schema = Schema(
        table.columns,
        name,
        target.classes,
        spec.id,
        spec.group,
        table.period,
        owned=target.owned,
        other_classes=bool(spec.classes),
        treatment=treatment,
        label=_label(table, spec),
        durations=table.durations,
    )
    relative_dates, reference = schema.calendar.learn(table.raw, spec, spec.as_of)
    schema = replace(schema, relative_dates=relative_dates)
    table.audit.warnings.extend(reference.warnings)
    return assemble(table, arms, schema, reference, extra, spec)


def audit_file(source: str | Source, options: TableOptions) -> Audit:
    """How a file would be read for training. Leaks and small classes are reported, not refused."""
    options = TableSpec.of(options)
    raw, options = with_evident_roles(read_file(source, options, _named(options)), options)
    options = resolve(raw, options)
    has_classes = options.target is not None and not is_spend(raw, options)
    classes = target_classes(raw, options) if has_classes else ()
    return build_table(raw, options, classes).audit


def assemble(
    table: TypedTable,
    arms: Arms,
    schema: Schema,
    reference: ReferenceDays,
    extra: Collection[str],
    spec: TableSpec,
) -> Dataset:
    """The last step for a training table and for a later one alike."""
    hashes = hash_rows(table.X)
    positions = np.arange(len(hashes), dtype=np.uint64)
    ends = label_ends(table.raw, table.times, spec)
    if ends is None and table.times is not None:
        ends = schema.label.ends(table.times)
    if durations := schema.durations:
        extra = [*extra, *filter(None, [durations.revenue])]
        if durations.label_horizon and ends is not None:
            ends = followed_until(table.raw, durations, spec)
    return Dataset(
        X=schema.calendar.count_dates(table.X, reference.days),
        target=arms.given_to(table.target, table.raw.lines),
        schema=schema,
        name=table.raw.name,
        source=table.raw.source,
        audit=table.audit,
        groups=table.keys.groups,
        customer_hashes=table.keys.hashes,
        id_hashes=table.keys.ids,
        times=table.times,
        label_ends=ends,
        extra_columns=read_extra_columns(table.raw, table.X, extra, spec),
        value_hashes=hashes,
        prefix_hashes=np.cumsum(combine(hashes, positions)) if table.keys.ids is None else None,
        lines=table.raw.lines,
        segments={name: segments_of(table.raw, name, spec) for name in spec.by},
    )


def read_extra_columns(
    raw: RawTable, X: pd.DataFrame, extra: Collection[str], options: FileOptions
) -> dict[str, Floats]:
    """Columns of numbers, by name."""
    numbers, columns = X.select_dtypes(np.float64), {}
    for name in extra:
        found = raw.find(name)
        # A feature is not read again, since only its typed column knows its words for "missing".
        is_feature = found in numbers
        columns[name] = numbers[found].to_numpy() if is_feature else numbers_of(raw, name, options)
    return columns


def _require_honest_features(table: TypedTable) -> None:
    if leaks := table.audit.leaks:
        when = "at exit" if table.durations else "after the outcome"
        raise InputError(
            f"{table.raw.name}: leak found. Alone, {'each of ' if len(leaks) > 1 else ''}"
            f"{', '.join(map(repr, leaks))} gives the target away, as a column filled in "
            f"{when} does. {_other_cause(table)}Name it in --drop, or in --keep if it is truly"
            " known beforehand."
        )
    if not table.columns:
        raise InputError(
            f"{table.raw.name} has no column to learn from: all but the target are ids, constant, "
            "empty or dropped. `churnflow audit` shows how each was read."
        )


def _other_cause(table: TypedTable) -> str:
    """Two slips look like a leak, and dropping the column would only hide them."""
    if not table.durations or table.target.entry is not None:
        return ""
    for column in table.columns:
        if column.name not in table.audit.leaks or column.kind == "category":
            continue
        if column.kind == "date":
            return (
                f"If {column.name!r} is the day of joining, the durations of those who left all"
                " end on about one day. End each on the day of leaving, and if the table lacks"
                " earlier leavers, give --entry. Otherwise: "
            )
        if (table.X[column.name] <= table.target.values).all():
            return (
                f"If {column.name!r} is the tenure at which each customer was first seen, name it"
                " in --entry. Otherwise: "
            )
    return ""


def _with_own_lists(raw: RawTable, spec: TableSpec) -> RawTable:
    treatment = None
    if column := spec.treatment or spec.offered:
        # A named column that the table lacks is a slip, unless it is the lists' own `call`.
        if column != CALL:
            raw.require([column])
        treatment = Treatment(column, randomised=spec.treatment is not None)
    return with_lists(raw, spec, id=spec.id, time=spec.time, target=_target(spec), offers=treatment)


def _label(table: TypedTable, spec: TableSpec) -> Label:
    # Beside durations, --horizon says how far a list looks, and not how long the label was watched.
    horizon = None if table.durations else spec.horizon
    label = stated_label(table.raw, table.period, table.times, spec, horizon)
    if table.times is not None or table.keys.ids is None:
        return label
    # Without periods, only the set of churners can show that a later file has these same outcomes.
    return replace(label, checksum=checksum(table.keys.ids[table.y == 1]))


def _target(options: TableOptions) -> str:
    if options.target is None:
        raise InputError("No target was given. Name the column to predict with --target.")
    return options.target


def _named(options: TableSpec) -> list[str]:
    roles = filter(None, (options.target, options.id, options.group, options.time))
    of_durations = filter(None, (options.duration, options.entry, options.revenue))
    return [*roles, *of_durations, *options.drop, *options.categorical]
