"""The holdout: rows that no search or fit sees, so that the headline figures are unbiased."""

from dataclasses import dataclass, field, replace

import numpy as np

from churnflow.arrays import Floats, Mask
from churnflow.data.carry_over import labels_carry_over
from churnflow.data.dataset import Dataset
from churnflow.data.seen_rows import fingerprints_of, seen_rows
from churnflow.errors import InputError
from churnflow.evaluation.folds import require_every_class
from churnflow.evaluation.overlap import shared_outcomes
from churnflow.learners.folds import stratified_group_folds
from churnflow.model.fingerprints import Fingerprints
from churnflow.notices import Notice
from churnflow.target import minority_rows

ONE_IN = 5

FEWEST_TO_TRAIN = 5
"""Rows of each class: one for each fold of the search."""

FEWEST_TO_STAND_IN = 5
"""Controls of the rarer class to expect. With fewer, a holdout often has none, and seems exact."""

FEWEST_TO_GATE = 20
"""Fresh rows needed of each of two classes. Below this the test's level cannot be trusted."""

LABELS_CARRY_OVER = Notice(
    "labels_carry_over",
    "Churners have the same label in the latest period as before it, so a fifth of the customers is"
    " held out instead. If labels look further ahead than one period, give --horizon.",
)

NO_HORIZON = Notice(
    "no_horizon",
    "Without --horizon, the training labels are taken to end before the test period starts.",
)


@dataclass(frozen=True, eq=False)
class HoldoutSplit:
    train: Dataset
    test: Dataset
    description: str
    fingerprints: Fingerprints
    """Of the training rows."""
    customers: int
    """How many customers one campaign is about."""
    warnings: list[Notice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was done to keep the test fair. The report says so, and nobody need act on it."""
    random: bool = False
    """Whether the test rows were drawn from the same population as the training rows."""

    @property
    def blanks(self) -> dict[str, int]:
        """The number of blanks in each of the extra columns, on both sides together."""
        train, test = self.train.extra_columns, self.test.extra_columns
        return {
            name: int(np.isnan(train[name]).sum() + np.isnan(test[name]).sum()) for name in train
        }


def holdout_split(
    dataset: Dataset, test: Dataset | None, seed: int, periods: int = 1
) -> HoldoutSplit:
    """A test file, else the latest periods, else a fifth of the customers, else of the rows."""
    return with_stand_ins(_holdout_split(dataset, test, seed, periods))


def with_stand_ins(split: HoldoutSplit) -> HoldoutSplit:
    """Controls stand for those who got an offer. With too few, the test is of the others alone.

    The holdout's outcomes have no say in that, or only its lucky controls would ever stand in.
    """
    train, test, weight = split.train, split.test, split.test.target.weight
    if weight is None or (weight == 1).all():
        return split
    standing = weight > 1
    controls = standing.sum() if test.groups is None else len(np.unique(test.groups[standing]))
    if controls * train.target.scarcest().rows / len(train) >= FEWEST_TO_STAND_IN:
        return replace(split, test=test.whole())
    few = (
        f"Its {controls:,} controls are too few to stand for those who got an offer, so the figures"
        " are of the other customers, among whom there is less to find."
    )
    return replace(
        split,
        test=test.unweighted(),
        description=f"{split.description}, without those who got an offer",
        customers=round(split.customers * len(test) / weight.sum()),
        notes=[*split.notes, few],
    )


def _holdout_split(dataset: Dataset, test: Dataset | None, seed: int, periods: int) -> HoldoutSplit:
    times = dataset.times
    is_panel = test is None and times is not None and len(dataset.closed_periods) > 1
    if periods > 1 and not is_panel:
        raise InputError("--test-periods needs a --time column of several periods, and no --test.")
    if test is not None:
        return against_file(dataset, test)
    if is_panel and times is not None and not labels_carry_over(dataset, periods):
        return _by_time(dataset, times, periods)

    tested, description = _fifth(dataset, seed)
    _require_testable(dataset, tested, "the test set")
    train, test = dataset.take(~tested), dataset.take(tested)
    warnings: list[Notice] = [LABELS_CARRY_OVER] if is_panel else []
    return HoldoutSplit(
        train, test, description, fingerprints_of(train), dataset.customers, warnings, random=True
    )


def _by_time(dataset: Dataset, times: Floats, count: int) -> HoldoutSplit:
    periods, schema = dataset.closed_periods, dataset.schema
    if count >= len(periods):
        raise InputError(f"--test-periods {count} leaves none of the {len(periods)} to train on.")
    first, last = (schema.spell(schema.time or "", periods[at]) for at in (-count, -1))
    description = f"the latest period, {last}"
    if count > 1:
        description = f"the latest {count} periods, {first} to {last}"
    tested = np.isin(times, periods[-count:])
    is_small = minority_rows(dataset.target.strata()[tested]) < FEWEST_TO_GATE
    advice = [more_periods(dataset)] if is_small else []
    test = dataset.take(tested)
    try:
        split = _split(dataset, test, description, before=periods[-count])
    except InputError as error:
        raise InputError(" ".join([str(error), *advice]).strip()) from None
    few = f"The holdout has under {FEWEST_TO_GATE} rows of a second class, too few for the gate."
    split.warnings.extend(Notice("small_holdout", f"{few} {each}".strip()) for each in advice)
    return replace(split, customers=test.take(times[tested] == periods[-1]).customers)


def more_periods(dataset: Dataset) -> str:
    """How many periods would give the gate enough churners, if half of them or fewer do."""
    if (times := dataset.times) is None:
        return ""
    periods = dataset.closed_periods[::-1]
    for count, first in enumerate(periods[: len(periods) // 2], start=1):
        if (found := minority_rows(dataset.target.strata()[times >= first])) >= FEWEST_TO_GATE:
            return f"--test-periods {count} would hold out {found:,}." if count > 1 else ""
    return ""


def _fifth(dataset: Dataset, seed: int) -> tuple[Mask, str]:
    """A hash holds out the same customers every month, but may split a tiny class too unevenly."""
    if dataset.customer_hashes is not None:
        tested: Mask = dataset.customer_hashes % ONE_IN == 0
        left = dataset.target.take(~tested).stratum_sizes()
        if _testable(dataset, tested) and left.min() >= FEWEST_TO_TRAIN:
            key = dataset.schema.group or dataset.schema.id
            return tested, f"a fifth of the customers, picked by a hash of {key}"
    random = np.random.default_rng(seed)
    tested = stratified_group_folds(dataset.target.strata(), dataset.groups, ONE_IN, random) == 0
    return tested, f"a stratified fifth of the {'rows' if dataset.groups is None else 'customers'}"


def _testable(dataset: Dataset, tested: Mask) -> bool:
    return dataset.target.take(tested).scarcest().rows >= 2


def _require_testable(dataset: Dataset, tested: Mask, where: str) -> None:
    if not _testable(dataset, tested):
        require_every_class(dataset, tested, where)


def against_file(dataset: Dataset, test: Dataset) -> HoldoutSplit:
    """Outcomes that both files hold are left out of the one that loses the smaller share."""
    warnings = list(test.audit.warnings)
    in_train, in_test = shared_outcomes(dataset, test)
    if in_train.all() and in_test.all():
        raise InputError(
            f"{test.name} has the same customers and outcomes as {dataset.name}, so it cannot test"
            " a model of them. Omit --test, and a part of the table is held out."
        )
    if in_test.any():
        if in_train.mean() < in_test.mean():
            dataset, use = dataset.take(~in_train), "trained on"
        else:
            test, use = test.take(~in_test), "tested"
        text = f"{in_test.sum():,} rows of {test.name} repeat outcomes of {dataset.name}"
        warnings.append(Notice("shared_outcomes", f"{text}, and were not {use}."))
    split = _split(dataset, test, f"the file {test.name}")
    if shared := int(seen_rows(split.fingerprints, test).sum()):
        text = (
            f"{shared:,} of the {len(test):,} rows of {test.name} look like customers of"
            f" {dataset.name}. They are taken to be of a later period: name its column in --time."
        )
        warnings.append(Notice("shared_customers", text))
    return replace(split, warnings=[*split.warnings, *warnings])


def _split(
    dataset: Dataset, test: Dataset, description: str, before: float = np.inf
) -> HoldoutSplit:
    """Split by time or by file. No training label may be observed within the test period."""
    _require_testable(test, np.ones(len(test), bool), description)
    if test.times is not None:
        dataset = dataset.as_known_on(test.times.min())
    # The rows are marked first and taken once, since each copy of a large table counts.
    kept = np.ones(len(dataset), bool) if dataset.times is None else dataset.times < before
    notes = []
    if dataset.label_ends is not None and test.times is not None:
        overlapping = kept & (dataset.label_ends > test.times.min())
        kept &= ~overlapping
        if not kept.any():
            raise InputError(
                f"{dataset.name}: every earlier label's window reaches into {description}, so no"
                " row is left to train on. Add a period that starts at least a horizon before it."
            )
        if overlapping.any():
            notes.append(
                f"{overlapping.sum():,} training rows were dropped, as their labels' window"
                " reaches into the test period."
            )
    train = dataset if kept.all() else dataset.take(kept)
    has_windows = train.label_ends is not None and test.times is not None
    is_unsure = not has_windows and train.times is not None and _churners_may_recur(train, test)
    warnings: list[Notice] = [NO_HORIZON] if is_unsure else []
    fingerprints = fingerprints_of(train, None if test.times is None else float(test.times.min()))
    return HoldoutSplit(train, test, description, fingerprints, test.customers, warnings, notes)


def _churners_may_recur(train: Dataset, test: Dataset) -> bool:
    """Where no churner is seen again, no window can have told training of a test row's outcome."""
    if train.id_hashes is None or test.id_hashes is None:
        return True
    return bool(np.isin(train.id_hashes[train.target.codes() > 0], test.id_hashes).any())
