"""A column as its distinct values, so that predicting works out each of them once.

Most of a customer's figures are counts, days or prices, which have a few hundred values in any
number of rows. They are found once, and each learner of a model then only looks up its results.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from churnflow.arrays import Array, Floats, Ints, read_only
from churnflow.kernels import lean_kernel

MOST_VALUES = 4096
"""A column with more is left as it is, since its lookups would no longer be in the cache."""

SLOT_BITS = 14
"""The hash table has four slots for each value, so that few values meet another in theirs."""

SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
"""2 ** 64 over the golden ratio. The top bits of a product with it are Knuth's hash."""


@dataclass(frozen=True, eq=False)
class Distinct:
    """Row `i` holds `values[places[i]]`, or without `places` simply `values[i]`.

    >>> column = Distinct.of(np.array([7.0, 2.0, 7.0]))
    >>> doubled = np.empty(3)
    >>> column.spread(2 * column.values, doubled)
    >>> column.values.tolist(), doubled.tolist()
    ([7.0, 2.0], [14.0, 4.0, 14.0])
    """

    values: Floats
    places: Ints | None = None

    @classmethod
    def of(cls, column: Floats) -> Self:
        column = read_only(column)
        bits = column.view(np.uint64)  # which are compared, since NaN equals no number
        found, places = np.empty(MOST_VALUES, np.uint64), np.empty(len(column), np.uint16)
        count = _find_distinct(bits, np.zeros(2**SLOT_BITS, np.uint16), found, places)
        return cls(column) if count > MOST_VALUES else cls(found[:count].view(np.float64), places)

    def __len__(self) -> int:
        return len(self.values if self.places is None else self.places)

    def spread(self, results: Array, rows: Array) -> None:
        """Give each of the `rows` its value's result."""
        if self.places is None:
            rows[:] = results
        else:
            _look_up(results, self.places, rows)

    def add(self, results: Floats, sums: Floats) -> None:
        """Add to each row's sum its value's result."""
        if self.places is None:
            sums += results
        else:
            _add_looked_up(results, self.places, sums)


@lean_kernel
def _find_distinct(bits: Ints, slots: Ints, found: Ints, places: Ints) -> int:
    """Fill `found` and `places`. Return how many were found, or one more than there is room for.

    A slot holds a value's place plus one, or 0 if it is free. A value takes the first free slot
    from that of its hash on.
    """
    count = 0
    for row in range(len(bits)):
        value = bits[row]
        slot = (value * SCRAMBLER) >> np.uint64(64 - SLOT_BITS)
        while slots[slot] and found[np.uint16(slots[slot] - 1)] != value:
            slot = (slot + np.uint64(1)) & np.uint64(2**SLOT_BITS - 1)
        if not slots[slot]:
            if count == len(found):
                return count + 1
            found[count] = value
            count += 1
            slots[slot] = count
        places[row] = slots[slot] - 1
    return count


@lean_kernel
def _look_up(results: Array, places: Ints, rows: Array) -> None:
    for row in range(len(places)):
        rows[row] = results[places[row]]


@lean_kernel
def _add_looked_up(results: Floats, places: Ints, sums: Floats) -> None:
    for row in range(len(places)):
        sums[row] += results[places[row]]
