"""What is to be predicted of each row: a class, an amount or a duration, perhaps under an offer."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from churnflow.arrays import Array, Floats, Ints, Mask

CONTROL_ARM = 0

FEWEST_ZEROS = 25
"""So many amounts of 0 are a stratum that is large enough for the gate."""


class Stratum(NamedTuple):
    name: str
    rows: int


@dataclass(frozen=True, eq=False)
class Target:
    """Every array has one entry a row.

    >>> campaign = Target(np.array([0, 1, 0, 1]), ("no", "yes"), arm=np.array([0, 0, 1, 1]))
    >>> campaign.strata().tolist(), campaign.stratum_names()[-1]
    ([0, 1, 2, 3], 'yes, treated')
    >>> Target(np.array([30.0, 400.0]), observed=np.array([True, False])).strata().tolist()
    [1, 0]
    """

    values: Array
    """Integers are positions in `classes`. Floats are amounts, or durations."""
    classes: tuple[str, ...] = ()
    observed: Mask | None = None
    """Of durations: whether the end was seen. If not, the true duration is longer."""
    arm: Ints | None = None
    """In a randomised campaign: CONTROL_ARM, or the offer's number from 1."""
    weight: Ints | None = None
    """How many customers a row counts for, where controls stand in for those who got an offer."""
    entry: Floats | None = None
    """Of durations: how much had passed when the row was first seen, if not nothing."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Self:
        """Some of the rows, by position or by mask."""
        return replace(self, **{name: each[rows] for name, each in self._arrays().items()})

    def followed_by(self, more: Self) -> Self:
        """The rows of both. An array that only one of them has is lost."""
        others = more._arrays()
        joined: dict[str, Any] = {
            name: np.concatenate([own, others[name]]) if name in others else None
            for name, own in self._arrays().items()
        }
        return replace(self, **joined)

    @property
    def is_class(self) -> bool:
        return self.values.dtype.kind != "f"

    @property
    def weights(self) -> Floats:
        """What each row counts for."""
        return np.ones(len(self)) if self.weight is None else self.weight.astype(np.float64)

    @property
    def ended(self) -> Mask:
        """The durations whose end was seen."""
        return np.ones(len(self), bool) if self.observed is None else self.observed

    @property
    def entries(self) -> Floats:
        """The duration from which each row was at risk."""
        return np.zeros(len(self)) if self.entry is None else self.entry

    def censored_at(self, limits: Floats) -> Self:
        """The durations as they would be if no row had been followed beyond its limit."""
        ended = self.ended & (self.values <= limits)
        return replace(self, values=np.minimum(self.values, limits), observed=ended)

    @property
    def treated(self) -> Mask:
        """The rows that got an offer."""
        return np.zeros(len(self), bool) if self.arm is None else self.arm != CONTROL_ARM

    def untreated(self) -> Self:
        """The rows that got no offer, as a target without arms."""
        return replace(self.take(~self.treated), arm=None)

    def codes(self) -> Ints:
        """The outcome as classes, for checks that know nothing else.

        A duration has ended or is censored. An amount is nothing or something, or if few are
        nothing, in the lower or the upper half.
        """
        if self.is_class:
            return np.asarray(self.values, np.int64)
        if self.observed is not None:
            return self.observed.astype(np.int64)
        if not len(self) or self._is_often_nothing:
            return np.asarray(self.values != 0, np.int64)
        middle = np.median(self.values)
        # Where most rows share the greatest amount, none is above the median.
        upper = self.values >= middle if middle == self.values.max() else self.values > middle
        return np.asarray(upper, np.int64)

    def code_names(self) -> tuple[str, ...]:
        if self.is_class:
            return self.classes or tuple(map(str, range(self.values.max(initial=1) + 1)))
        if self.observed is not None:
            return "censored", "ended"
        return ("nothing", "something") if self._is_often_nothing else ("lower half", "upper half")

    @property
    def _is_often_nothing(self) -> bool:
        return bool((self.values == 0).sum() >= min(FEWEST_ZEROS, len(self) / 2))

    def strata(self) -> Ints:
        """What every split keeps in proportion: the outcome's `codes`, within each arm."""
        if self.arm is None:
            return self.codes()
        return self.codes() + len(self.code_names()) * self.arm

    def stratum_names(self) -> tuple[str, ...]:
        if self.arm is None:
            return self.code_names()
        offers = int(self.arm.max(initial=1))
        arms = ["treated"] if offers == 1 else [f"offer {n}" for n in range(1, offers + 1)]
        return tuple(f"{name}, {arm}" for arm in ["control", *arms] for name in self.code_names())

    def stratum_sizes(self) -> Ints:
        return np.bincount(self.strata(), minlength=len(self.stratum_names()))

    def scarcest(self) -> Stratum:
        """The stratum whose size limits what a test can show.

        Of many classes two will do, as the metrics leave out those that are absent. An effect
        needs every outcome in every arm.
        """
        sizes = self.stratum_sizes()
        largest_first = np.argsort(-sizes, kind="stable")
        place = largest_first[1 if self.arm is None else -1]
        return Stratum(self.stratum_names()[place], int(sizes[place]))

    def _arrays(self) -> dict[str, Any]:
        found = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: each for name, each in found.items() if isinstance(each, np.ndarray)}


def minority_rows(codes: Ints) -> int:
    """The size of the second largest class. Of two classes, that is usually the churners."""
    return int(np.sort(np.bincount(codes, minlength=2))[-2])
