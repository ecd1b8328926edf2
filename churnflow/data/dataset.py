"""A typed, audited and labelled table: what every study starts from."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.data.arms import Arms, arms_of
from churnflow.data.audit import Audit
from churnflow.data.build import TypedTable, build_table, resolve
from churnflow.data.classes import (
    offered_classes,
    target_classes,
)
from churnflow.data.hashing import Hashes, checksum, column_bits, combine, float_bits, hash_rows
from churnflow.data.roles import with_evident_roles
from churnflow.data.segments import segments_of
from churnflow.errors import InputError
from churnflow.io.headers import listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.lists.joining import with_lists
from churnflow.options.campaigns import OfferedOptions, TreatmentOptions
from churnflow.options.files import FileOptions, TableOptions
from churnflow.options.reports import SegmentOptions
from churnflow.options.source import Source
from churnflow.options.studies import ChoiceOptions
from churnflow.schema.columns import numbers_of
from churnflow.schema.label import Label
from churnflow.schema.labels import class_codes, small_classes
from churnflow.schema.periods import label_ends, stated_label
from churnflow.schema.personal import with_rare_pooled
from churnflow.schema.reference_day import ReferenceDays
from churnflow.schema.schema import Schema
from churnflow.schema.treatment import CALL, Treatment

ROW_ARRAYS = (
    *("y", "groups", "customer_hashes", "id_hashes", "times", "label_ends"),
    *("value_hashes", "prefix_hashes", "lines", "stands_for"),
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array has one entry a row of `X`."""

    X: pd.DataFrame
    y: Ints
    """Positions in `schema.cells`."""
    schema: Schema
    name: str
    source: str | None
    """The file's resolved path. None for a DataFrame."""
    audit: Audit
    """Of the whole file, also after `take`."""
    groups: Ints | None
    """Rows with one code must stay on one side of a split."""
    customer_hashes: Hashes | None
    """Of the group, else of the id: the same every month, so the holdout keeps its customers."""
    id_hashes: Hashes | None
    times: Floats | None
    """Days since 1970, or the period's own number."""
    label_ends: Floats | None
    """The time before which each label's outcome happened."""
    extra_columns: dict[str, Floats]
    """Columns of numbers that were asked for, whether or not they are features."""
    value_hashes: Hashes
    """Of each row's features as they were written."""
    prefix_hashes: Hashes | None
    """Without an id: of the row and all above it, which tells equal rows of one file apart."""
    lines: Ints
    """Where each row is in its file."""
    segments: dict[str, pd.Categorical]
    """By the columns of --by."""
    stands_for: Ints | None = None
    """How many rows each counts for, where controls stand for customers who got an offer."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def digest(self) -> str:
        """Identifies the typed rows, labels, groups and times, however the file was saved.

        The levels' spellings count, since a model that is cached under it knows them by those.
        """
        digest = hashlib.sha256(json.dumps([self.schema.kinds, self.schema.classes]).encode())
        digest.update(json.dumps(self.schema.owned).encode() if self.schema.owned else b"")
        for _, column in self.X.items():
            digest.update(column_bits(column).astype("<u8").tobytes())
            if isinstance(column.dtype, pd.CategoricalDtype):
                digest.update(json.dumps(column.cat.categories.tolist()).encode())
        for values in (self.y, self.groups, self.times, self.label_ends):
            digest.update(b"none" if values is None else values.astype("<f8").tobytes())
        return digest.hexdigest()[:32]

    @property
    def row_hashes(self) -> Hashes:
        """Recognises a row in another file: by its id, else by its values."""
        return self.value_hashes if self.id_hashes is None else self.id_hashes

    @property
    def fingerprints(self) -> Hashes:
        """Of each row and its period, as models in formats 1 and 2 stored them."""
        hashes = self.row_hashes
        return hashes if self.times is None else combine(hashes, float_bits(self.times))

    @property
    def customers(self) -> int:
        """How many different customers the rows are about."""
        offered = 0 if self.stands_for is None else int(self.stands_for.sum()) - len(self)
        return offered + (len(self) if self.id_hashes is None else len(np.unique(self.id_hashes)))

    @property
    def untreated(self) -> Mask:
        return self.y < len(self.schema.classes)

    def whole(self) -> Self:
        """The population as it was before a campaign, with each control repeated."""
        if self.stands_for is None:
            return self
        rows = np.repeat(np.arange(len(self)), self.stands_for)
        groups = rows if self.groups is None else self.groups[rows]
        return replace(self.take(rows), groups=groups, stands_for=None)

    def take(self, rows: Array) -> Self:
        """Some of the rows, by position or by mask."""
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        return replace(
            self,
            X=self.X.iloc[rows].reset_index(drop=True),
            extra_columns={name: values[rows] for name, values in self.extra_columns.items()},
            segments={name: values[rows] for name, values in self.segments.items()},
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )

    def followed_by(self, more: Self) -> Self:
        """With the rows of a file that was read like this one. What only one has is lost."""
        arrays: dict[str, Any] = {}
        for name in ROW_ARRAYS:
            parts = getattr(self, name), getattr(more, name)
            arrays[name] = None if any(part is None for part in parts) else np.concatenate(parts)
        hashes = arrays["customer_hashes"]
        arrays["groups"] = None if hashes is None else pd.factorize(hashes)[0]
        X = pd.concat([self.X, with_rare_pooled(more.X, self.schema.columns)], ignore_index=True)
        X = X.astype(dict.fromkeys(self.X.select_dtypes("category"), "category"))
        extra = {n: np.r_[own, more.extra_columns[n]] for n, own in self.extra_columns.items()}
        return replace(self, X=X, extra_columns=extra, segments={}, **arrays)


def load_dataset(
    source: str | Source,
    options: TableOptions,
    extra: Collection[str] = (),
    *,
    any_positive: bool = False,
) -> Dataset:
    """Read, type and audit a training file. See `dataset_from`."""
    raw = read_file(source, options, _wanted_columns(options, extra))
    data = dataset_from(raw, options, extra, any_positive=any_positive)
    del raw
    # Arrow would hold on to the memory of the file's text, which is larger than the typed table.
    pa.default_memory_pool().release_unused()
    return data


def _wanted_columns(options: TableOptions, extra: Collection[str]) -> list[str]:
    return [_target(options), *_named(options), *extra, *_by(options)]


def dataset_from(
    raw: RawTable, options: TableOptions, extra: Collection[str] = (), *, any_positive: bool = False
) -> Dataset:
    """Type and audit a training table, and refuse it if a study of it would mislead.

    With `any_positive`, two labels need no --positive, and are taken in sorted order.
    """
    raw, options = with_evident_roles(raw, options)
    options = resolve(raw, options)
    target = _target(options)
    raw = _with_own_lists(raw, options)
    choice = options if isinstance(options, ChoiceOptions) else None
    offers = Treatment.learn(raw, options) if isinstance(options, TreatmentOptions) else None
    ignored, arms = offers.columns_in(raw) if offers else {}, arms_of(raw, offers, options.time)
    raw, classes, owned = offered_classes(arms.raw, options, choice, any_positive=any_positive)
    if arms.treated is not None and len(classes) > 2:
        raise InputError(f"--treatment needs a target of two classes, not {listing(classes)}.")
    labels = RawColumn(raw, target)
    if small := small_classes(raw, class_codes(labels, classes), classes):
        raise InputError(
            f"{raw.name}: in the target {labels.name!r}, too {small}. Export more customers, "
            "or correct, merge or blank such labels."
            + " --classes N keeps only the commonest."
            * bool(choice and len(classes) > 3)
        )
    table = build_table(raw, options, classes, list(owned.values()), ignored)
    if leaks := table.audit.leaks:
        raise InputError(
            f"{raw.name}: leak found. Alone, {'each of ' if len(leaks) > 1 else ''}"
            f"{', '.join(map(repr, leaks))} gives the target away, as a column filled in after "
            "the outcome does. Name it in --drop, or in --keep if it is truly known beforehand."
        )
    if not table.columns:
        raise InputError(
            f"{raw.name} has no column to learn from: all but the target are ids, constant, "
            "empty or dropped. `churnflow audit` shows how each was read."
        )
    schema = Schema(table.columns, labels.name, classes, options.id, options.group, table.period)
    schema = replace(
        schema, owned=owned, other_classes=bool(choice and choice.classes), treatment=offers
    )
    schema = replace(schema, label=_label(table, options))
    relative_dates, reference = schema.calendar.learn(table.raw, options, options.as_of)
    schema = replace(schema, relative_dates=relative_dates)
    table.audit.warnings.extend(reference.warnings)
    return assemble(table, arms, schema, reference, extra, options)


def assemble(
    table: TypedTable,
    arms: Arms,
    schema: Schema,
    reference: ReferenceDays,
    extra: Collection[str],
    options: FileOptions,
) -> Dataset:
    hashes = hash_rows(table.X)
    positions = np.arange(len(hashes), dtype=np.uint64)
    treated, stands_for = arms.at(table.raw.lines)
    ends = label_ends(table.raw, table.times, options)
    if ends is None and table.times is not None:
        ends = schema.label.ends(table.times)
    return Dataset(
        schema.calendar.count_dates(table.X, reference.days),
        table.y if treated is None else table.y + 2 * treated,
        schema,
        table.raw.name,
        table.raw.source,
        table.audit,
        table.keys.groups,
        table.keys.hashes,
        table.keys.ids,
        table.times,
        ends,
        read_extra_columns(table.raw, table.X, extra, options),
        hashes,
        np.cumsum(combine(hashes, positions)) if table.keys.ids is None else None,
        table.raw.lines,
        {name: segments_of(table.raw, name, options) for name in _by(options)},
        stands_for,
    )


def _with_own_lists(raw: RawTable, options: TableOptions) -> RawTable:
    """A column that the user names and the table lacks is a slip, unless it is a list's `call`."""
    offers = None
    if isinstance(options, OfferedOptions) and (column := options.treatment or options.offered):
        raw.require([] if column == CALL else [column])
        offers = Treatment(column, randomised=options.treatment is not None)
    return with_lists(
        raw, options, id=options.id, time=options.time, target=_target(options), offers=offers
    )


def _label(table: TypedTable, options: TableOptions) -> Label:
    label = stated_label(table.raw, table.period, table.times, options, options.horizon)
    if table.times is not None or table.keys.ids is None:
        return label
    return replace(label, checksum=checksum(table.keys.ids[table.y == 1]))


def _by(options: FileOptions) -> tuple[str, ...]:
    return options.by if isinstance(options, SegmentOptions) else ()


def audit_file(source: str | Source, options: TableOptions) -> Audit:
    """How a file would be read for training. Leaks and small classes are reported, not refused."""
    raw, options = with_evident_roles(read_file(source, options, _named(options)), options)
    options = resolve(raw, options)
    classes = () if options.target is None else target_classes(raw, options)
    return build_table(raw, options, classes).audit


def _target(options: TableOptions) -> str:
    if options.target is None:
        raise InputError("No target was given. Name the column to predict with --target.")
    return options.target


def _named(options: TableOptions) -> list[str]:
    roles = filter(None, (options.target, options.id, options.group, options.time))
    return [*roles, *options.drop, *options.categorical]


def read_extra_columns(
    raw: RawTable, X: pd.DataFrame, extra: Collection[str], options: FileOptions
) -> dict[str, Floats]:
    """A feature's values where it is one, since only those know its words for "missing"."""
    numbers = X.select_dtypes(np.float64)
    return {
        name: numbers[found].to_numpy()
        if (found := raw.find(name)) in numbers
        else numbers_of(raw, name, options)
        for name in extra
    }
