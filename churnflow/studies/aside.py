"""The rows that are set aside before anything else, so that the headline figures are honest."""

from dataclasses import dataclass, field

import numpy as np

from churnflow.arrays import Array, Mask
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.folds import deal, require_every_class

ONE_IN = 5


@dataclass(frozen=True, eq=False)
class Split:
    train: Dataset
    test: Dataset
    description: str
    fingerprints: Array
    """Of the training rows, and of any dropped for being too close to the test period."""
    customers: int
    """How many customers one campaign is about."""
    warnings: list[str] = field(default_factory=list)


def set_aside(dataset: Dataset, test: Dataset | None, seed: int) -> Split:
    """A test file, else the latest period, else a fifth of the customers, else of the rows."""
    if test is not None:
        return against_file(dataset, test)
    schema, times = dataset.schema, dataset.times
    if schema.time and times is not None and times.min() < times.max():
        latest = times == times.max()
        description = f"the latest period, {schema.spell(schema.time, times.max())}"
        return _split(dataset.take(~latest), dataset.take(latest), description, latest.sum())

    if dataset.customer_hashes is not None:
        tested: Mask = dataset.customer_hashes % ONE_IN == 0
        description = f"a fifth of the customers, picked by a hash of {schema.group or schema.id}"
    else:
        tested = deal(dataset.y, None, ONE_IN, np.random.default_rng(seed)) == 0
        description = "a stratified fifth of the rows"
    require_every_class(dataset, tested, "the test set")
    train, test = dataset.take(~tested), dataset.take(tested)
    return Split(train, test, description, np.unique(train.fingerprints), len(dataset))


def against_file(dataset: Dataset, test: Dataset) -> Split:
    split = _split(dataset, test, f"the file {test.name}", len(test))
    split.warnings.extend(test.audit.warnings)
    if shared := int(np.isin(test.fingerprints, split.fingerprints).sum()):
        split.warnings.append(
            f"{shared:,} of the {len(test):,} rows of {test.name} are also in {dataset.name}, by"
            f" {'id' if dataset.schema.id else 'their values'}. Unless the file is of a later"
            " period, its figures flatter."
        )
    return split


def _split(earlier: Dataset, test: Dataset, description: str, customers: int) -> Split:
    """Split by time or by file. No training label may be observed within the test period."""
    require_every_class(test, np.ones(len(test), bool), description)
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
    fingerprints = np.unique(earlier.fingerprints)
    return Split(train, test, description, fingerprints, int(customers), warnings)
