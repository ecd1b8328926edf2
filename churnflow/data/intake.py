"""The first look at a training table: each column's role and type, and the audit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data import audit
from churnflow.data.cells import Cells, matches
from churnflow.data.columns import NO_ID, Column
from churnflow.data.export import Export
from churnflow.data.identity import CUTOFF, LABEL_END, Customers, identify, periods
from churnflow.data.inference import Finding, examine
from churnflow.data.labels import class_codes, small_classes
from churnflow.data.leaks import giveaways
from churnflow.data.limits import check_size
from churnflow.data.panels import customer_codes
from churnflow.data.rounding import refuse_rounded_ids
from churnflow.errors import InputError
from churnflow.options.files import TableOptions

SNAPSHOT_CATEGORIES = {f"order_{which}_category" for which in ("first", "previous", "last")}
"""A snapshot's columns of product codes, which may look like numbers."""
SNAPSHOT_PREFIXES = ("general_", "order_", "duration_")


@dataclass(frozen=True, eq=False)
class Intake:
    """The rows that have a label, typed."""

    export: Export
    X: pd.DataFrame
    y: Ints
    """Empty without a target."""
    columns: tuple[Column, ...]
    customers: Customers
    period: Column | None
    times: Floats | None
    audit: audit.Audit


def resolve(export: Export, options: TableOptions) -> TableOptions:
    """The options with each column name as the table spells it."""
    check_size(export.name, *export.cells.shape)
    single = {
        role: export.require([name])[0]
        for role in ("target", "id", "group", "time")
        if (name := getattr(options, role)) is not None
    }
    lists = {
        role: tuple(export.require(getattr(options, role)))
        for role in ("drop", "categorical", "keep")
    }
    for one, other in (("target", "id"), ("target", "group"), ("target", "time"), ("id", "time")):
        if one in single and single[one] == single.get(other):
            raise InputError(f"Column {single[one]!r} is both --{one} and --{other}. Choose one.")
    if both := sorted(set(lists["drop"]) & set(lists["keep"])):
        raise InputError(f"Column {both[0]!r} is in both --drop and --keep. Choose one.")
    if options.horizon is not None and options.time is None:
        raise InputError("--horizon counts days from --time. Name the period column with --time.")
    return options.model_copy(update=single | lists)


def take_in(export: Export, options: TableOptions, classes: tuple[str, ...]) -> Intake:
    """Type and audit a table, given resolved options and the target's classes, if it has one."""
    warnings, roles = list(export.notes), {}
    y: Ints = np.empty(0, dtype=np.int64)
    if options.target is not None:
        y = class_codes(Cells(export, options.target), classes)
        unlabelled = int((y < 0).sum())
        roles[options.target] = Finding("target", unlabelled, _class_note(y, classes))
        warnings += audit.unlabelled_warnings(unlabelled, options.target)
        if unlabelled:
            export, y = export.take(y >= 0), y[y >= 0]
    period, times = None, None
    if options.time is not None:
        period, times = periods(export, options.time, options)
        roles[options.time] = Finding(period.kind, 0, "the period; not a feature")
    roles = _set_aside(export, options) | roles
    owners = customer_codes(export, options)
    findings = {
        name: examine(
            Cells(export, name),
            options,
            categorical=name in options.categorical or name in SNAPSHOT_CATEGORIES,
            keep=name in options.keep,
            customers=owners,
        )
        for name in export.cells
        if name not in roles
    }
    values = {name: finding.values for name, finding in findings.items() if finding.column}
    X = pd.DataFrame(values, index=pd.RangeIndex(len(export)), copy=False)
    customers = identify(export, options.id, options.group, X)
    warnings += audit.column_warnings(findings) + audit.duplicate_warnings(
        X, y if classes else None
    )
    warnings += _customer_warnings(export, options, customers, roles)
    leaks: tuple[str, ...] = ()
    if classes and (small := small_classes(export, y, classes)):
        warnings.append(f"Too {small}.")
    elif classes:
        found = giveaways(X, y, customers.groups, owners)
        if export.find(LABEL_END):
            found |= {n: found[n].predating() for n in found if n.startswith(SNAPSHOT_PREFIXES)}
        warnings += audit.leak_warnings(found, list(options.keep), classes)
        leaks = tuple(name for name in found if found[name].leaks and name not in options.keep)
    described = audit.describe({name: roles.get(name) or findings[name] for name in export.cells})
    positives = audit.count_positives(y, classes)
    return Intake(
        export,
        X,
        y,
        tuple(finding.column for finding in findings.values() if finding.column),
        customers,
        period,
        times,
        audit.Audit(len(export), described, positives, warnings, leaks),
    )


def _class_note(y: Ints, classes: tuple[str, ...]) -> str:
    if len(classes) > 2:
        return f"{len(classes)} classes"
    return f"{classes[1]!r} means churn: {(y == 1).sum() / (y >= 0).sum():.1%} of rows"


def _set_aside(export: Export, options: TableOptions) -> dict[str, Finding]:
    """The columns that the options, or a snapshot's names, keep from being features."""
    roles = dict.fromkeys(options.drop, ("ignored", "named in --drop"))
    if export.find(LABEL_END):
        window = filter(None, map(export.find, (CUTOFF, LABEL_END)))
        roles |= dict.fromkeys(window, ("ignored", "the label's window"))
    for name, note in ((options.group, "the group"), (options.id, "the customer")):
        if name is not None:
            roles[name] = ("id", note)
    findings = {}
    for name, (kind, note) in roles.items():
        cells = Cells(export, name)
        blank = cells.blank
        if kind == "id":
            refuse_rounded_ids(cells)
            blank = matches(cells.texts, NO_ID) | blank
        findings[name] = Finding(kind, cells.rows_with(blank), note)
    return findings


def _customer_warnings(
    export: Export, options: TableOptions, customers: Customers, roles: dict[str, Finding]
) -> list[str]:
    warnings = [
        f"Column {name!r} is blank in {roles[name].missing:,} rows; each is its own customer."
        for name in dict.fromkeys((options.id, options.group))
        if name is not None and roles[name].missing
    ]
    if options.time is None and customers.ids is not None:
        if repeats := int(pd.Index(customers.ids).duplicated().sum()):
            warnings.append(
                f"{repeats:,} rows repeat an id in {options.id!r}. A customer's rows stay on one "
                "side of every split; if they are periods, name the period column with --time."
            )
    elif options.time is not None and options.horizon is None and not export.find(LABEL_END):
        warnings.append(
            "Each label is taken to be known before the next period starts. If labels look "
            "further ahead, set --horizon."
        )
    return warnings
