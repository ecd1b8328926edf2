"""How each column of a table was read, and what looks wrong with it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from churnflow.arrays import Ints
from churnflow.data.leakage import LEAK_AUC, LeakScore
from churnflow.io.headers import listing
from churnflow.notices import Notice
from churnflow.options.files import TableOptions
from churnflow.schema.classes import CHURNS, label_meaning
from churnflow.schema.infer import InferredColumn
from churnflow.schema.levels import level_key
from churnflow.schema.meanings import Meaning


@dataclass(frozen=True)
class ColumnAudit:
    """One column. Its `kind` is "number", "category", "date", "id", "target" or "ignored"."""

    name: str
    kind: str
    missing: int
    note: str


@dataclass(frozen=True)
class Audit:
    """How a table was read. Its warnings name no customer, since they may be tracked."""

    rows: int
    """With a target, the rows that have a label."""
    columns: tuple[ColumnAudit, ...]
    positives: int | None
    """The churners, if there are two classes."""
    warnings: list[Notice]
    leaks: tuple[str, ...] = ()
    """Columns that give the target away, and were neither dropped nor kept."""
    kept: tuple[str, ...] = ()
    """Columns that the user vouches for."""
    undated: tuple[str, ...] = ()
    """Features that a snapshot took as they stand today, and that are not among those."""


def count_positives(y: Ints, classes: tuple[str, ...]) -> int | None:
    """Count the churners, where that means something."""
    return int(y.sum()) if len(classes) == 2 else None


def column_warnings(inferred: Mapping[str, InferredColumn], *, has_id: bool) -> list[Notice]:
    """Warn of what the user may want to change. What was simply done is in a column's note."""
    warnings = [warning for column in inferred.values() for warning in column.warnings]
    names = [name for name, each in inferred.items() if each.kind == "id"]
    if names and not has_id:
        text = (
            f"Left out as id-like: {listing(names)}. Name the customer's id with --id; "
            "--keep makes such a column a feature."
        )
        warnings.append(Notice("id_like", text))
    return warnings


def target_warnings(options: TableOptions, classes: tuple[str, ...]) -> list[Notice]:
    """Tell of a churn label that is not the usual yes, or that reads as its opposite."""
    if len(classes) != 2 or options.target is None:
        return []
    churn = f"{classes[1]!r} in {options.target!r}"
    if options.positive is None and CHURNS.get(level_key(classes[1])) is False:
        text = f"Going by the column's name, {churn} is churn. If it is not, give --positive."
        return [Notice("target_means_stayed", text)]
    if options.positive and label_meaning(options.target, classes[1]) is Meaning.STAY:
        text = f"--positive makes {churn} mean churn, though it reads as having stayed."
        return [Notice("positive_means_stayed", text)]
    return []


def leak_warnings(
    leak_scores: Mapping[str, LeakScore], kept: Collection[str], classes: tuple[str, ...]
) -> list[Notice]:
    """Return a warning for each column that predicts too well."""
    warnings = []
    for name, score in leak_scores.items():
        evidence = f"AUC {score.auc:.3f} alone"
        part = score.partial
        if part and score.auc < LEAK_AUC:
            evidence += (
                f"; where it {part.where}, {part.purity:.1%} are {classes[part.label]!r}, "
                f"which is {part.coverage:.0%} of that class"
            )
            if part.is_late:
                evidence += " in the latest periods"
        if score.leaks:
            remedy = "It is used because of --keep." if name in kept else "Name it in --drop."
            text = f"Leak: column {name!r} gives the target away ({evidence}). {remedy}"
            warnings.append(Notice("leak", text))
        elif score.suspect and name not in kept:
            text = (
                f"Column {name!r} predicts suspiciously well ({evidence}). If it is filled in "
                "after the outcome, name it in --drop, and otherwise in --keep."
            )
            warnings.append(Notice("suspect", text))
    return warnings
