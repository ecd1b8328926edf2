"""The first look at a training table: each column's role and type, and the audit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data import audit
from churnflow.data.amounts import amount_leak_scores
from churnflow.data.copies import with_copies
from churnflow.data.durations import learn_durations, with_durations
from churnflow.data.exit_columns import exit_columns, exit_warnings
from churnflow.data.keys import RowKeys, identify
from churnflow.data.leakage import LeakScore, leak_scores
from churnflow.data.panels import customer_codes
from churnflow.data.roles import Roles
from churnflow.data.targets import labelled_rows
from churnflow.data.undated import UNDATED, undated_features
from churnflow.errors import InputError
from churnflow.feature_names import Feature
from churnflow.io.checksum import CHECKSUM
from churnflow.io.limits import check_size
from churnflow.io.raw_column import RawColumn, matches
from churnflow.io.table import RawTable
from churnflow.notices import Notice
from churnflow.options.files import TableOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.calendar import check_horizon, periods
from churnflow.schema.classes import small_classes
from churnflow.schema.columns import Column
from churnflow.schema.durations import Durations
from churnflow.schema.holdings import constant_column
from churnflow.schema.ids import NO_ID, id_column
from churnflow.schema.infer import InferredColumn, infer_column
from churnflow.schema.label import (
    CUTOFF,
    LABEL_DEFINITION,
    LABEL_END,
    LABEL_HORIZON,
    LABEL_MONTHS,
    LABEL_REVENUE,
)
from churnflow.schema.schema import OF_AN_AMOUNT
from churnflow.target import Target

SNAPSHOT_CATEGORIES = {f"order_{which}_category" for which in ("first", "previous", "last")}
"""A snapshot's columns of product codes, which may look like numbers."""

MAY_COINCIDE = ({"id", "group"}, {"group", "time"})
"""The roles that one column can have together."""


@dataclass(frozen=True, eq=False)
class TypedTable:
    """The rows that have a label, typed."""

    raw: RawTable
    X: pd.DataFrame
    target: Target
    """Empty if none was named."""
    columns: tuple[Column, ...]
    keys: RowKeys
    period: Column | None
    times: Floats | None
    audit: audit.Audit
    durations: Durations | None = None

    @property
    def y(self) -> Ints:
        return self.target.codes()


def resolve(raw: RawTable, options: Roles) -> Roles:
    """The options with each column name as the table spells it."""
    check_size(raw.name, *raw.cells.shape)
    single = {
        role: raw.require([name])[0]
        for role in ("target", "id", "group", "time", "duration", "entry", "revenue")
        if (name := getattr(options, role, None)) is not None
    }
    lists = {role: tuple(raw.require(getattr(options, role))) for role in ("drop", "categorical")}
    # To vouch for a company's column is to vouch for every feature that was made of it.
    made_of = undated_features(raw)
    kept = (made_of.get(name.removesuffix("_*")) or [name] for name in options.keep)
    lists["keep"] = tuple(raw.require(chain.from_iterable(kept)))
    for one, other in combinations(single, 2):
        if single[one] == single[other] and {one, other} not in MAY_COINCIDE:
            raise InputError(f"Column {single[one]!r} is both --{one} and --{other}. Choose one.")
    if both := sorted(set(lists["drop"]) & set(lists["keep"])):
        raise InputError(f"Column {both[0]!r} is in both --drop and --keep. Choose one.")
    return options.model_copy(update=single | lists)


def build_table(
    raw: RawTable,
    options: TableOptions,
    classes: tuple[str, ...],
    owned: Collection[str] = (),
    ignored: Mapping[str, str] | None = None,
) -> TypedTable:
    """Type and audit a table, given resolved options and the target's classes, if it has any.

    The `owned` columns are features in any case, and rule classes out by design. The `ignored`
    ones never are, and each has a note.
    """
    spec, warnings = TableSpec.of(options), list(raw.notes)
    roles = {name: InferredColumn("ignored", 0, note) for name, note in (ignored or {}).items()}
    if options.target in roles:
        raise InputError(f"Column {options.target!r} cannot be the outcome and the offer too.")
    target = Target(np.empty(0, dtype=np.int64))
    if options.target is not None:
        labelled = labelled_rows(raw, options.target, classes, options)
        raw, target = labelled.raw, labelled.target
        is_campaign = spec.treatment is not None
        note = _target_note(target, "is the outcome" if is_campaign else "means churn")
        roles[options.target] = InferredColumn("target", labelled.left_out, note)
        warnings += labelled.warnings
        # A campaign's outcome may well be a wanted one.
        if not is_campaign:
            warnings += audit.target_warnings(options, classes)
    period, times = None, None
    if options.time is not None:
        period, times = periods(raw, options.time, options)
        if options.horizon and not spec.duration:
            check_horizon(RawColumn(raw, options.time), period, options.horizon)
        roles[options.time] = InferredColumn(period.kind, 0, "the period; not a feature")
    roles = _non_features(raw, spec) | roles

    customers = customer_codes(raw, options)
    inferred = {
        name: infer_column(
            RawColumn(raw, name),
            options,
            categorical=name in options.categorical or name in SNAPSHOT_CATEGORIES,
            keep=name in options.keep,
            customers=customers,
        )
        for name in raw.cells
        if name not in roles
    }
    inferred |= {name: _holding(raw, name, inferred.get(name), options) for name in owned}
    values = {name: found.values for name, found in inferred.items() if found.column}
    X = pd.DataFrame(values, index=pd.RangeIndex(len(raw)), copy=False)

    y = target.codes()
    named = identify(raw, options.id, options.group, X)
    keys = with_copies(named, raw, X, y)
    warnings += audit.column_warnings(inferred, has_id=bool(options.id or options.group))
    warnings += _customer_warnings(options, keys, roles)
    columns = tuple(found.column for found in inferred.values() if found.column)
    durations, at_exit = learn_durations(raw, spec, target, keys.ids, times), {}
    if durations and options.target is not None:
        target = with_durations(target, raw, durations, options)
        at_exit = exit_columns(X, columns, target, durations)
        warnings += exit_warnings(at_exit, options.keep)
    scores: dict[str, LeakScore] = {}
    if classes and (small := small_classes(raw, y, classes)):
        warnings.append(Notice("small_class", f"Too {small}."))
    elif options.target is not None:
        # Beside durations, the latest rows were watched too briefly to be judged by themselves.
        when = None if durations else times
        scores = (
            leak_scores(X.drop(columns=list(owned)), y, named.groups, customers, when)
            if classes
            else amount_leak_scores(X, target.values, named.groups, customers, when)
        )
        if raw.find(LABEL_END):
            # A snapshot's features predate its label, so certainty in some rows is no leak.
            own = [name for name in scores if Feature.parse(name).is_of_purchases]
            scores |= {name: replace(scores[name], partial=None) for name in own}
        warnings += audit.leak_warnings(scores, options.keep, classes or OF_AN_AMOUNT)

    every = roles | inferred
    leaks = dict.fromkeys([*(name for name in scores if scores[name].leaks), *at_exit])
    undated = set(chain.from_iterable(undated_features(raw).values())) - set(options.keep)
    report = audit.Audit(
        rows=len(raw),
        columns=tuple(
            audit.ColumnAudit(name, every[name].kind, every[name].missing, every[name].note)
            for name in raw.cells
        ),
        positives=audit.count_positives(y, classes),
        warnings=warnings,
        leaks=tuple(name for name in leaks if name not in options.keep),
        kept=options.keep,
        undated=tuple(name for name in X if name in undated),
    )
    return TypedTable(raw, X, target, columns, keys, period, times, report, durations)


def _holding(
    raw: RawTable, name: str, found: InferredColumn | None, options: TableOptions
) -> InferredColumn:
    if found is None:
        raise InputError(f"--owned needs the column {name!r}. Take it out of --drop.")
    if found.column:
        return found
    column = constant_column(cells := RawColumn(raw, name))
    return InferredColumn(column.kind, found.missing, "", (), column, column.read(cells, options))


def _target_note(target: Target, meaning: str) -> str:
    if not target.is_class:
        return "an amount"
    if len(target.classes) > 2:
        return f"{len(target.classes)} classes"
    return f"{target.classes[1]!r} {meaning}: {target.values.mean():.1%} of rows"


def _non_features(raw: RawTable, options: TableSpec) -> dict[str, InferredColumn]:
    """The columns that the options, or a snapshot's names, keep from being features."""
    roles = dict.fromkeys(options.drop, ("ignored", "named in --drop"))
    if raw.find(LABEL_END):
        window = filter(None, map(raw.find, (CUTOFF, LABEL_END)))
        roles |= dict.fromkeys(window, ("ignored", "the label's window"))
    constants = (LABEL_DEFINITION, LABEL_HORIZON, LABEL_MONTHS, LABEL_REVENUE, UNDATED, CHECKSUM)
    remarks = filter(None, map(raw.find, constants))
    roles |= dict.fromkeys(remarks, ("ignored", "says how the snapshot was made"))
    for name, note in ((options.duration, "the duration"), (options.entry, "the entry")):
        if name is not None:
            roles[name] = ("target", note)
    for name, note in ((options.group, "the group"), (options.id, "the customer")):
        if name is not None:
            roles[name] = ("id", note)
    inferred = {}
    for name, (kind, note) in roles.items():
        cells = id_column(raw, name) if kind == "id" else RawColumn(raw, name)
        blank = cells.blank | matches(cells.texts, NO_ID) if kind == "id" else cells.blank
        inferred[name] = InferredColumn(kind, cells.rows_with(blank), note)
    return inferred


def _customer_warnings(
    options: TableOptions, keys: RowKeys, roles: dict[str, InferredColumn]
) -> list[Notice]:
    warnings = []
    for name in dict.fromkeys(filter(None, (options.id, options.group))):
        if blanks := roles[name].missing:
            text = f"Column {name!r} is blank in {blanks:,} rows; each is its own customer."
            warnings.append(Notice("blank_ids", text))
    if keys.hashes is None and keys.groups is not None:
        text = (
            f"{pd.Index(keys.groups).duplicated().sum():,} rows seem to be copies of others, and"
            " stay on their side of every split. If a column says who is who, name it in --id."
        )
        warnings.append(Notice("copies", text))
    if options.time is None and keys.ids is not None and not pd.Index(keys.ids).is_unique:
        text = (
            f"{pd.Index(keys.ids).duplicated().sum():,} rows repeat an id in {options.id!r}. A"
            " customer's rows stay on one side of every split; if they are periods, name the"
            " period column with --time."
        )
        warnings.append(Notice("repeated_ids", text))
    return warnings
