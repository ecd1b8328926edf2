"""The target column: its classes, which of two is the churner, and each row's class."""

import re

import numpy as np

from churnflow.arrays import Ints
from churnflow.errors import InputError, did_you_mean
from churnflow.io.headers import listing
from churnflow.io.limits import MAX_CLASSES, MIN_CLASS_ROWS
from churnflow.io.raw_column import UNKNOWN, RawColumn
from churnflow.io.table import RawTable
from churnflow.schema.levels import Levels, learn_levels, level_key
from churnflow.schema.meanings import Meaning, meaning_of

YES = ("yes", "y", "true", "t", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
NO = ("no", "n", "false", "f", "0", "-1", "falsch", "faux", "falso", "onwaar")
CHURNS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
"""The labels that mean yes or no, with a spreadsheet's TRUE and FALSE in other languages."""
NO_LABEL = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "-"} | UNKNOWN
PAIRS = ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"1", "0"}, {"1", "-1"})
ANOTHER_CLASS = re.compile(r"(?!-?9{2,}$)[-<>]?\d")
"""Beside 0 and 1, a 2 or a 3+ is a class. 99 is not."""


def learn_classes(
    cells: RawColumn, positive: str | None, *, any_positive: bool, yes_is_positive: bool = False
) -> tuple[str, ...]:
    """Return the labels in sorted order, or for two classes the stayer's and then the churner's.

    Of yes and no, the column's name says which is churn. `yes_is_positive` is for callers that
    settle in another way whether a yes is wanted, as a campaign's goal does.
    """
    where = f"{cells.raw.name}: the target {cells.name!r}"
    distinct = int((~cells.blank).sum())
    # Spellings may join into fewer classes, but not from a column of amounts, which is slow.
    labels = learn_levels(cells) if distinct <= 10 * MAX_CLASSES else None
    if labels is None or len(labels) > MAX_CLASSES:
        raise InputError(
            f"{where} has {distinct:,} different values, and the limit is {MAX_CLASSES} classes. "
            "Set --target to a column of outcomes, not of ids. For what customers spend, give "
            "`run` --task value."
        )
    labels = _without_synonyms(labels)
    if len(labels) < 2:
        found = f"only the label {labels[0]!r}" if labels else "no labels"
        raise InputError(f"{where} has {found}. A model needs examples of at least two classes.")
    if positive is not None or not any_positive:
        _refuse_stray_labels(cells, labels)
    if positive is not None:
        return _churner_last(labels, positive, where)
    if len(labels) == 2 and {CHURNS.get(level_key(label)) for label in labels} == {False, True}:
        no, yes = sorted(labels, key=lambda label: CHURNS[level_key(label)])
        if any_positive or yes_is_positive or _yes_is_churn(cells, no, yes):
            return no, yes
        return yes, no
    if len(labels) == 2 and not any_positive:
        raise InputError(
            f"{where} has the labels {listing(labels)}. Say which means churn with --positive."
        )
    return labels


def _yes_is_churn(cells: RawColumn, no: str, yes: str) -> bool:
    """Where the name leaves it open, a yes is the event to predict only if it is the rarer."""
    meaning = meaning_of(cells.name)
    if meaning in (Meaning.LOSS, Meaning.STAY):
        return meaning is Meaning.LOSS
    if share := majority_share(cells, (no, yes)):
        raise InputError(
            f"{cells.raw.name}: the target {cells.name!r} is {yes!r} in {share:.0%} of the rows, "
            f"and its name does not say that those left. Give --positive {no} if {yes!r} means "
            f"that the customer stayed, and --positive {yes} if it means churn."
        )
    return True


def majority_share(cells: RawColumn, classes: tuple[str, ...]) -> float | None:
    """Return the last class's share, if it is further above a half than chance would put it."""
    codes = class_codes(cells, classes)
    positive = codes[codes >= 0] == len(classes) - 1
    return float(positive.mean()) if positive.mean() > 0.5 + 1 / np.sqrt(len(positive)) else None


def label_meaning(target: str, label: str) -> Meaning:
    """Say what happened to a customer who has a label, going by its words or the column's."""
    answer = CHURNS.get(level_key(label))
    if answer is None:
        return meaning_of(label)
    meaning = meaning_of(target)
    return meaning if answer else meaning.opposite


def commonest_classes(cells: RawColumn, most: int) -> tuple[str, ...]:
    """Return the `most` commonest labels, sorted. That order also settles ties."""
    counts = Levels(learn_levels(cells)).categorical(cells).value_counts()
    counts = counts[[level_key(label) not in NO_LABEL for label in counts.index]]
    return tuple(sorted(counts.nlargest(most).index, key=level_key))


def class_position(text: str, classes: tuple[str, ...]) -> int | None:
    """Return a label's position in `classes`: -1 if it means no label, and None if unknown."""
    return _position(text, Levels(classes))


def class_codes(cells: RawColumn, classes: tuple[str, ...], *, others: bool = False) -> Ints:
    """Return each row's position in `classes`: -1 for no label or, with `others`, another."""
    levels = Levels(classes)
    codes = [_position(text, levels) for text in cells.texts.to_pylist()]
    unknown = np.array([code is None for code in codes], dtype=bool)
    if unknown.any() and not others:
        raise InputError(
            f"{cells.cite(unknown)} is none of the model's labels, {listing(classes)}. "
            "Correct it, or leave it blank to skip the row."
        )
    return np.array([-1 if code is None else code for code in codes], np.int64)[cells.codes]


def small_classes(raw: RawTable, codes: Ints, classes: tuple[str, ...]) -> str:
    """Describe every class that is too small, to end a sentence that starts with "Too"."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    small = [
        f"{classes[code][:60]!r}: {counts[code]}, the first on "
        f"{raw.place(int((codes == code).argmax()))}"
        for code in np.flatnonzero(counts < MIN_CLASS_ROWS)
    ]
    if not small:
        return ""
    return f"few rows have the label {'; or '.join(small)}. Each class needs {MIN_CLASS_ROWS}"


def _refuse_stray_labels(cells: RawColumn, labels: tuple[str, ...]) -> None:
    """Yes and No beside some other word are a churn label with a flaw, not three products."""
    keys = np.array([level_key(text) for text in cells.texts.to_pylist()])
    others = [key for key in map(level_key, labels) if key not in CHURNS]
    answers = np.isin(keys, list(CHURNS))
    paired = any(pair <= set(keys) for pair in PAIRS)
    if not paired or not others or any(ANOTHER_CLASS.match(key) for key in others):
        return
    strays = np.isin(keys, others)
    if len(others) <= 2 or cells.rows_with(answers) > cells.rows_with(strays):
        raise InputError(
            f"{cells.cite(strays)} is neither yes nor no, as the target's other labels are. "
            f"Correct such labels ({cells.rows_with(strays):,} in all), or blank them to skip "
            "their rows. If they are outcomes of their own, give every class a name, such as "
            "Left, Stayed and Paused."
        )


def _without_synonyms(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Beside two real labels NA or Unknown is none; Yes, Y and 1 are one; -1, 0 and 1 three."""
    real = tuple(label for label in labels if level_key(label) not in NO_LABEL)
    keys = {level_key(label) for label in real}
    # Beside other spellings, T and F may be a product's initials.
    if keys <= CHURNS.keys() - {"t", "f"} and not {"0", "-1"} <= keys:
        return tuple({CHURNS[level_key(label)]: label for label in real}.values())
    return real if len(real) == 2 or all(key.isdigit() for key in keys) else labels


def _position(text: str, levels: Levels) -> int | None:
    if (position := levels.position(text)) is not None:
        return position
    key = level_key(text)
    if key in NO_LABEL:
        return -1
    # A model that learned Yes and No also reads a later file's 1 and 0.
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
