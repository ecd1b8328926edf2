"""A labelled table that is read as a model read its own: a test file, or one for the gate."""

from collections.abc import Collection
from datetime import date

from churnflow.arrays import Floats
from churnflow.data.arms import arms_of
from churnflow.data.audit import Audit, ColumnAudit, count_positives
from churnflow.data.build import TypedTable
from churnflow.data.copies import with_copies
from churnflow.data.dataset import Dataset
from churnflow.data.durations import with_durations
from churnflow.data.keys import identify
from churnflow.data.loading import assemble
from churnflow.data.targets import (
    labelled_rows,
    without_other_classes,
    without_repeat_purchases,
)
from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.joining import with_lists
from churnflow.notices import Notice
from churnflow.options.files import FileOptions
from churnflow.options.source import Source
from churnflow.options.table_spec import TableSpec
from churnflow.schema.calendar import periods, stated_label
from churnflow.schema.levels import RARE
from churnflow.schema.personal import with_rare_pooled
from churnflow.schema.schema import Schema


def load_like(
    source: str | Source, schema: Schema, options: FileOptions, extra: Collection[str] = ()
) -> Dataset:
    """Read a test file, whose reference day is its own. See `dataset_like`."""
    return dataset_like(
        read_labelled(source, schema, options, [*schema.features, *extra]), schema, options, extra
    )


def read_labelled(
    source: str | Source, schema: Schema, options: FileOptions, more: Collection[str] = ()
) -> RawTable:
    """A file with outcomes, joined with the lists that bear on them."""
    raw = read_file(source, options, [schema.target, *more])
    return with_lists(
        raw,
        TableSpec.of(options),
        id=schema.id,
        time=schema.time,
        target=schema.target,
        offers=schema.treatment,
    )


def dataset_like(
    raw: RawTable,
    schema: Schema,
    options: FileOptions,
    extra: Collection[str] = (),
    as_of: date | None = None,
    row_periods: Floats | None = None,
) -> Dataset:
    """Type a labelled table as training typed its own. Leaks and small classes are let through.

    `row_periods` has the period of each labelled row, where another model knows them.
    """
    arms = arms_of(raw, schema.treatment, schema.time)
    raw = arms.raw
    if schema.other_classes:
        raw = without_other_classes(raw, schema.target, schema.classes)
    if schema.owned:
        raw = without_repeat_purchases(raw, schema.labels_of(raw), schema.classes, schema.owned)
    labelled = labelled_rows(raw, schema.target, schema.classes, options)
    raw, y = labelled.raw, labelled.target.codes()
    if not len(y):
        raise InputError(f"{raw.name} has no labels in {schema.target!r}. Fill in the outcomes.")
    pooling = [column for column in schema.columns if RARE in column.levels]
    X = with_rare_pooled(schema.features_of(raw, options), pooling)
    calendar = schema.calendar
    reference = calendar.reference_days(calendar.dates_of(raw, options), as_of, row_periods)
    warnings: list[Notice] = [*raw.notes, *labelled.warnings]
    warnings += [Notice(each.code, f"{raw.name}: {each}") for each in reference.warnings]
    roles = (schema.id, schema.group, schema.time)
    id, group, time = (name and raw.find(name) for name in roles)
    if absent := [name for name in (schema.id, schema.time) if name and not raw.find(name)]:
        text = (
            f"{raw.name} lacks {listing(absent)}, so rows that the model was trained on "
            "cannot be recognised in it."
        )
        warnings.append(Notice("keys_absent", text))
    keys = with_copies(identify(raw, id, group, X), raw, X, y)
    times = periods(raw, time, options, schema.period).values if time else None
    if difference := schema.label.difference(stated_label(raw, schema.period, times, options)):
        raise InputError(
            f"The outcome in {raw.name} {difference} as the model's is. Give a table with the"
            " model's own label."
        )
    columns = [ColumnAudit(n, kind, int(X[n].isna().sum()), "") for n, kind in schema.kinds.items()]
    columns.append(ColumnAudit(schema.target, "target", labelled.left_out, ""))
    audit = Audit(len(y), tuple(columns), count_positives(y, schema.classes), warnings)
    target = labelled.target
    if schema.durations:
        target = with_durations(target, raw, schema.durations, options)
    table = TypedTable(raw, X, target, schema.columns, keys, schema.period, times, audit)
    return assemble(table, arms, schema, reference, extra, TableSpec.of(options))
