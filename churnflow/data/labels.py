"""The target column: its classes, which of two is the churner, and each row's class."""

import numpy as np

from churnflow.arrays import Ints
from churnflow.data.cells import Cells
from churnflow.data.headers import listing
from churnflow.data.levels import Levels, learn_levels, level_key
from churnflow.data.limits import MAX_CLASSES, MIN_CLASS_ROWS
from churnflow.errors import InputError, did_you_mean

CHURNS = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "-1"), False
)
"""Labels that say for themselves whether the customer left."""
NO_LABEL = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "-"}


def learn_classes(cells: Cells, positive: str | None, *, any_positive: bool) -> tuple[str, ...]:
    """The labels in sorted order, or for two classes the stayer's and then the churner's."""
    where = f"{cells.export.name}: the target {cells.name!r}"
    distinct = int((~cells.blank).sum())
    labels = learn_levels(cells) if distinct <= 10 * MAX_CLASSES else None
    if labels is None or len(labels) > MAX_CLASSES:
        raise InputError(
            f"{where} has {distinct:,} different values, and the limit is {MAX_CLASSES} classes. "
            "Set --target to a column of outcomes, not of amounts or ids."
        )
    labels = _without_synonyms(labels)
    if len(labels) < 2:
        found = f"only the label {labels[0]!r}" if labels else "no labels"
        raise InputError(f"{where} has {found}. A model needs examples of at least two classes.")
    if positive is not None:
        return _churner_last(labels, positive, where)
    if len(labels) == 2 and {CHURNS.get(level_key(label)) for label in labels} == {False, True}:
        return tuple(sorted(labels, key=lambda label: CHURNS[level_key(label)]))
    if len(labels) == 2 and not any_positive:
        raise InputError(
            f"{where} has the labels {listing(labels)}. Say which means churn with --positive."
        )
    return labels


def class_codes(cells: Cells, classes: tuple[str, ...]) -> Ints:
    """Each row's position in `classes`, or -1 if it has no label."""
    levels = Levels(classes)
    texts = cells.texts.to_pylist()
    codes = [_position(text, levels) for text in texts]
    unknown = np.array([code is None for code in codes], dtype=bool)
    if unknown.any():
        raise InputError(
            f"{cells.cite(unknown)} is none of the model's labels, {listing(classes)}. "
            "Correct it, or leave it blank to skip the row."
        )
    return np.array(codes, dtype=np.int64)[cells.codes]


def check_class_sizes(cells: Cells, classes: tuple[str, ...], codes: Ints) -> None:
    """Refuse a class too small to appear in every fold."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    if counts.min() < MIN_CLASS_ROWS:
        rarest = int(counts.argmin())
        raise InputError(
            f"{cells.export.name}: too few rows have the label {classes[rarest]!r} in the target "
            f"{cells.name!r}: {counts[rarest]}, the first on "
            f"{cells.export.place(int((codes == rarest).argmax()))}, where each class needs at "
            f"least {MIN_CLASS_ROWS}. Export more customers, or correct or blank that label."
        )


def _without_synonyms(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Beside two real labels NA is no label, and Yes, Y and 1 are one. -1, 0 and 1 are three."""
    real = tuple(label for label in labels if level_key(label) not in NO_LABEL)
    keys = {level_key(label) for label in real}
    if keys <= CHURNS.keys() - {"t", "f"} and not {"0", "-1"} <= keys:
        return tuple({CHURNS[level_key(label)]: label for label in real}.values())
    return real if len(real) == 2 or all(key.isdigit() for key in keys) else labels


def _position(text: str, levels: Levels) -> int | None:
    if (position := levels.position(text)) is not None:
        return position
    key = level_key(text)
    if key in NO_LABEL:
        return -1
    meanings = [CHURNS.get(level_key(label)) for label in levels.known]
    if key in CHURNS and meanings in ([False, True], [True, False]):
        return meanings.index(CHURNS[key])
    return None


def _churner_last(labels: tuple[str, ...], positive: str, where: str) -> tuple[str, ...]:
    if len(labels) > 2:
        raise InputError(
            f"{where} has {len(labels)} labels, {listing(labels)}, and --positive needs two. "
            "Correct the stray labels, or leave --positive out to predict every class."
        )
    churner = _position(positive, Levels(labels))
    if churner is None or churner < 0:
        raise InputError(
            f"{where} has the labels {listing(labels)}, but --positive is {positive!r}."
            + did_you_mean(positive, labels)
        )
    return labels[1 - churner], labels[churner]
