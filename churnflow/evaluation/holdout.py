"""The holdout: rows that no search or fit sees, so that the headline figures are unbiased."""

from dataclasses import dataclass, field

import numpy as np

from churnflow.arrays import Ints, Mask
from churnflow.data.dataset import Dataset
from churnflow.data.fingerprints import Fingerprints
from churnflow.errors import InputError
from churnflow.evaluation.folds import require_every_class
from churnflow.learners.folds import stratified_group_folds

ONE_IN = 5

FEWEST_TO_TRAIN = 5
"""Rows of each class: one for each fold of the search."""


@dataclass(frozen=True, eq=False)
class HoldoutSplit:
    train: Dataset
    test: Dataset
    description: str
    fingerprints: Fingerprints
    """Of the training rows."""
    customers: int
    """How many customers one campaign is about."""
    warnings: list[str] = field(default_factory=list)
    random: bool = False
    """Whether the test rows were drawn from the same population as the training rows."""


def holdout_split(dataset: Dataset, test: Dataset | None, seed: int) -> HoldoutSplit:
    """A test file, else the latest period, else a fifth of the customers, else of the rows."""
    if test is not None:
        return against_file(dataset, test)
    schema, times = dataset.schema, dataset.times
    if schema.time and times is not None and times.min() < times.max():
        latest = times == times.max()
        description = f"the latest period, {schema.spell(schema.time, times.max())}"
        return _split(dataset.take(~latest), dataset.take(latest), description)

    tested, description = _fifth(dataset, seed)
    _require_testable(dataset, tested, "the test set")
    train, test = dataset.take(~tested), dataset.take(tested)
    return HoldoutSplit(
        train, test, description, Fingerprints.of(train), dataset.customers, random=True
    )


def _fifth(dataset: Dataset, seed: int) -> tuple[Mask, str]:
    """A hash holds out the same customers every month, but may split a tiny class too unevenly."""
    if dataset.customer_hashes is not None:
        tested: Mask = dataset.customer_hashes % ONE_IN == 0
        left = np.bincount(dataset.y[~tested], minlength=len(dataset.schema.classes))
        if _testable(dataset.y[tested]) and left.min() >= FEWEST_TO_TRAIN:
            key = dataset.schema.group or dataset.schema.id
            return tested, f"a fifth of the customers, picked by a hash of {key}"
    tested = (
        stratified_group_folds(dataset.y, dataset.groups, ONE_IN, np.random.default_rng(seed)) == 0
    )
    return tested, f"a stratified fifth of the {'rows' if dataset.groups is None else 'customers'}"


def _testable(y: Ints) -> bool:
    """Of many classes some may be absent: the metrics leave those out."""
    return bool((np.bincount(y) >= 2).sum() >= 2)


def _require_testable(dataset: Dataset, tested: Mask, where: str) -> None:
    if not _testable(dataset.y[tested]):
        require_every_class(dataset, tested, where)


def against_file(dataset: Dataset, test: Dataset) -> HoldoutSplit:
    split = _split(dataset, test, f"the file {test.name}")
    split.warnings.extend(test.audit.warnings)
    if shared := int(split.fingerprints.recognise(test).sum()):
        split.warnings.append(
            f"{shared:,} of the {len(test):,} rows of {test.name} are also in {dataset.name}, by"
            f" {'id' if dataset.schema.id else 'their values'}. Unless the file is of a later"
            " period, its figures are optimistic."
        )
    return split


def _split(earlier: Dataset, test: Dataset, description: str) -> HoldoutSplit:
    """Split by time or by file. No training label may be observed within the test period."""
    _require_testable(test, np.ones(len(test), bool), description)
    train, warnings = earlier, []
    if earlier.label_ends is not None and test.times is not None:
        overlapping = earlier.label_ends > test.times.min()
        if overlapping.all():
            raise InputError(
                f"{earlier.name}: every earlier label's window reaches into {description}, so no"
                " row is left to train on. Add a period that starts at least a horizon before it."
            )
        if overlapping.any():
            train = earlier.take(~overlapping)
            warnings.append(
                f"{overlapping.sum():,} training rows were dropped, as their labels' window"
                " reaches into the test period."
            )
    elif earlier.times is not None:
        warnings.append(
            "Without --horizon, the training labels are taken to end before the test period starts."
        )
    fingerprints = Fingerprints.of(train, None if test.times is None else float(test.times.min()))
    return HoldoutSplit(train, test, description, fingerprints, test.customers, warnings)
