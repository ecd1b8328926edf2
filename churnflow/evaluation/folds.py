"""Which rows train and which are tested. Every candidate of a study gets the same folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.learners.folds import stratified_group_folds
from churnflow.learners.logit import MultinomialLogit

UNTESTED = -1

RISK_STRATA = 20


@dataclass(frozen=True, eq=False)
class Fold:
    repeat: int
    number: int
    tested: Mask

    @cached_property
    def digest(self) -> str:
        return blake2b(np.packbits(self.tested).tobytes(), digest_size=16).hexdigest()


@dataclass(frozen=True, eq=False)
class Folds:
    numbers: Ints
    """(repeats, rows): the fold in which each row is tested, or UNTESTED."""
    description: str

    def __iter__(self) -> Iterator[Fold]:
        for repeat, numbers in enumerate(self.numbers):
            for number in range(numbers.max() + 1):
                yield Fold(repeat, number, numbers == number)

    def __len__(self) -> int:
        return int((self.numbers.max(axis=1) + 1).sum())

    @property
    def five_by_two(self) -> bool:
        return len(self.numbers) == 5 and len(self) == 10


def cross_validation(dataset: Dataset, repeats: int, folds: int, seed: int) -> Folds:
    """Stratified folds that keep each group whole."""
    random = np.random.default_rng(seed)
    numbers = np.stack(
        [stratified_group_folds(dataset.y, dataset.groups, folds, random) for _ in range(repeats)]
    )
    kind = f"{repeats}x{folds}" if repeats > 1 else f"{folds}-fold"
    return _checked(Folds(numbers, f"{kind} cross-validation"), dataset)


def one_shot(dataset: Dataset, seed: int, risk_class: int | None) -> Folds:
    """One split into halves. They are also stratified on a logit's risk, if there is one."""
    strata = dataset.y.astype(np.int64)
    if risk_class is not None:
        risk = MultinomialLogit().fit(dataset.X, dataset.y).predict_proba(dataset.X)[:, risk_class]
        strata = strata * RISK_STRATA + pd.Series(risk).rank(pct=True) * (RISK_STRATA - 1) // 1
    halves = stratified_group_folds(
        np.asarray(strata, int), dataset.groups, 2, np.random.default_rng(seed)
    )
    return holdout(dataset, halves == 1, "one split into halves")


def holdout(dataset: Dataset, tested: Mask, description: str) -> Folds:
    return _checked(Folds(np.where(tested, 0, UNTESTED)[np.newaxis], description), dataset)


def minority_rows(y: Ints) -> int:
    """The rows of the second most frequent class. Of two classes, that is usually the churners."""
    return int(np.sort(np.bincount(y, minlength=2))[-2])


def require_every_class(dataset: Dataset, rows: Mask, where: str, least: int = 2) -> None:
    """Two rows are the fewest that give a class a variance."""
    classes = dataset.schema.cells
    counts, totals = (np.bincount(y, minlength=len(classes)) for y in (dataset.y[rows], dataset.y))
    if len(scarce := np.flatnonzero(counts < least)):
        named = ", ".join(f"{classes[c]!r} ({counts[c]} of its {totals[c]} rows)" for c in scarce)
        raise InputError(
            f"{dataset.name}: a class of {dataset.schema.target!r} is too small to split. Each"
            f" needs at least {least} in {where}, which would hold too few of {named}. Add rows"
            " (of more customers or groups), or merge the class with another."
        )


def _checked(folds: Folds, dataset: Dataset) -> Folds:
    """Where a repeat has many folds, one test row in each is enough."""
    for fold in folds:
        least = 1 if folds.numbers.max() > 1 else 2
        require_every_class(dataset, fold.tested, "a test fold", least)
        require_every_class(dataset, ~fold.tested, "a training fold")
    return folds
