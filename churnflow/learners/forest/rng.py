"""A tree's random numbers. Its seed alone reproduces its bootstrap sample.

An `rng` is an array of one uint64, the state of Steele, Lea and Flood's SplitMix64.
"""

import math
from typing import NamedTuple

import numpy as np

from churnflow.arrays import Array, Ints
from churnflow.kernels import lean_step

INCREMENT = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio. The state only counts on by it, and `_bits_of` scrambles that."""

NEVER_DRAWN = -1
"""The group of a row whose sample weight is zero."""


class Bootstraps(NamedTuple):
    """All that decides the trees' bootstrap samples."""

    seeds: Array
    groups: Ints
    """Each training row's group or NEVER_DRAWN. It is empty if all rows are drawn one by one."""


@lean_step
def _bits_of(state: np.uint64) -> int:
    """The high 32 bits of SplitMix64's output for this state."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(state >> np.uint64(32)))


@lean_step
def next_bits(rng: Array) -> int:
    """The next 32 random bits."""
    rng[0] += INCREMENT
    return _bits_of(rng[0])


@lean_step
def random_below(rng: Array, limit: int) -> int:
    """A whole number from 0 to `limit - 1`, by Lemire's product in place of a division."""
    return (next_bits(rng) * limit) >> 32


@lean_step
def normal(rng: Array) -> float:
    """A standard normal number, by the Box-Muller transform."""
    # Adding 1 keeps the logarithm finite.
    radius = math.sqrt(-2 * math.log((next_bits(rng) + 1) / 2**32))
    return radius * math.cos(2 * math.pi * next_bits(rng) / 2**32)


@lean_step
def draw_bootstrap(rng: Array, groups: Ints, draws: Ints) -> None:
    """Count how often each row is drawn. This is the first use of every tree's `rng`.

    Unless `groups` is empty, whole groups are drawn. They are numbered as they first appear, so
    going backwards, a row finds its group's count before another row overwrites it.
    """
    units = 0 if len(groups) else len(draws)
    for row in range(len(groups)):
        units = max(units, groups[row] + 1)
    for unit in range(units):
        draws[unit] = 0
    # This is `random_below` with the state in a register, where writes to `draws` cannot reach it.
    state = rng[0]
    for _ in range(units):
        state += INCREMENT
        draws[np.uint64((_bits_of(state) * units) >> 32)] += 1
    rng[0] = state
    for row in range(len(groups) - 1, -1, -1):
        draws[row] = 0 if groups[row] == NEVER_DRAWN else draws[groups[row]]


@lean_step
def shuffle_into(rng: Array, items: Ints, start: int, stop: int) -> None:
    """Fill `items[start:stop]` with a random choice of `items[start:]`, by Fisher and Yates."""
    state = rng[0]  # as in `draw_bootstrap`
    for place in range(start, stop):
        state += INCREMENT
        here = np.uint64(place)
        other = np.uint64(place + ((_bits_of(state) * (len(items) - place)) >> 32))
        items[here], items[other] = items[other], items[here]
    rng[0] = state
