"""Which rows train and which are tested. Every candidate of a study gets the same folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints, Mask
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.learners.folds import stratified_group_folds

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
    strata = dataset.target.strata()
    numbers = np.stack(
        [stratified_group_folds(strata, dataset.groups, folds, random) for _ in range(repeats)]
    )
    kind = f"{repeats}x{folds}" if repeats > 1 else f"{folds}-fold"
    return _checked(Folds(numbers, f"{kind} cross-validation"), dataset)


def one_shot(dataset: Dataset, seed: int, risk: Floats | None) -> Folds:
    """One split into halves, as in the papers. They are also stratified on a `risk`, if given."""
    strata = dataset.target.strata()
    if risk is not None:
        strata = strata * RISK_STRATA + pd.Series(risk).rank(pct=True) * (RISK_STRATA - 1) // 1
    halves = stratified_group_folds(
        np.asarray(strata, int), dataset.groups, 2, np.random.default_rng(seed)
    )
    return holdout(dataset, halves == 1, "one split into halves")


def holdout(dataset: Dataset, tested: Mask, description: str) -> Folds:
    return _checked(Folds(np.where(tested, 0, UNTESTED)[np.newaxis], description), dataset)


def require_every_class(dataset: Dataset, rows: Mask, where: str, least: int = 2) -> None:
    """Two rows are the fewest that give a class a variance."""
    classes, totals = dataset.target.stratum_names(), dataset.target.stratum_sizes()
    counts = np.bincount(dataset.target.strata()[rows], minlength=len(classes))
    if len(scarce := np.flatnonzero(counts < least)):
        named = ", ".join(f"{classes[c]!r} ({counts[c]} of its {totals[c]} rows)" for c in scarce)
        raise InputError(
            f"{dataset.name}: a class of {dataset.schema.target!r} is too small to split. Each"
            f" needs at least {least} in {where}, which would hold too few of {named}. Add rows"
            " (of more customers or groups), or merge the class with another."
        )


def _checked(folds: Folds, dataset: Dataset) -> Folds:
    # Where a repeat has many folds, one test row in each is enough.
    least = 1 if folds.numbers.max() > 1 else 2
    for fold in folds:
        require_every_class(dataset, fold.tested, "a test fold", least)
        require_every_class(dataset, ~fold.tested, "a training fold")
    return folds
