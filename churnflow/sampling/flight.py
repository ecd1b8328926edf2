"""The cube method's random walk, from inclusion probabilities to a sample.

Each step moves the probabilities of a few units, in a direction that changes no balancing total,
until one of them reaches 0 or 1. It goes forwards or backwards at odds that keep every expectation.

With p variables, up to p undecided units are held in p slots, and their values form a basis.
`inverse[variable, slot]` is that basis's inverse, so one product writes a newcomer as a mix of the
held units. Raising the newcomer while lowering that mix is the direction. A newcomer that outlasts
a held unit takes its slot by one pivot, as in the simplex method: O(p^2) a unit, with nothing ever
factorised. A vacant slot keeps its last vector, so that the basis stays whole. A newcomer whose mix
needs that vector cannot be offset, and just takes the slot. Constant and collinear variables only
leave slots that no one ever needs.
"""

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.kernels import inlined, kernel

VACANT = -1
DECIDED = 1e-11
"""A probability this near to 0 or 1 has arrived."""
SMALLEST_PIVOT = 1e-6
"""Less of a vacant slot is ignored, at no visible cost in balance: it may be rounding error."""


@kernel
def fly_and_land(values: Floats, probabilities: Floats, rng: np.random.Generator) -> None:
    """Walk `probabilities`, in place, until at most one is not 0 or 1.

    `values` is (units, variables), of about unit scale. Its first column is all ones, which holds
    the sample's size.
    """
    units, variables = values.shape
    inverse = np.eye(variables)
    held = np.full(variables, VACANT)
    mix = np.empty(variables)
    # The flight: each unit moves until it is decided, or a slot falls vacant for it.
    for unit in range(units):
        _express(values[unit], inverse, mix)
        slot = _best_vacancy(held, mix)
        while slot == VACANT and _undecided(probabilities[unit]):
            own = probabilities[unit]
            probabilities[unit] += _step(probabilities, held, mix, 1 - own, own, rng)
            slot = _best_vacancy(held, mix)
        if _undecided(probabilities[unit]):
            _pivot(inverse, mix, slot)
            held[slot] = unit
    # The landing: to decide the units still held, give up the variables from the last one on.
    for variable in range(variables - 1, 0, -1):
        _drop(variable, inverse, probabilities, held, rng)


@inlined
def _drop(
    variable: int, inverse: Floats, probabilities: Floats, held: Ints, rng: np.random.Generator
) -> None:
    """Stop balancing a variable: admit a newcomer that has only this variable, and no bounds."""
    mix = inverse[variable].copy()
    mix /= np.abs(mix).max()
    slot = _best_vacancy(held, mix)
    while slot == VACANT:
        _step(probabilities, held, mix, np.inf, np.inf, rng)
        slot = _best_vacancy(held, mix)
    _pivot(inverse, mix, slot)
    inverse[:, slot] = 0  # Any amount of it is free from now on.


@inlined
def _step(
    probabilities: Floats,
    held: Ints,
    mix: Floats,
    forwards: float,
    backwards: float,
    rng: np.random.Generator,
) -> float:
    """Offset a move of the newcomer, which has room to go so far each way. Return the move."""
    for slot in range(len(held)):
        if held[slot] != VACANT and mix[slot] != 0:
            probability = probabilities[held[slot]]
            to_zero, to_one = probability / mix[slot], (probability - 1) / mix[slot]
            forwards = min(forwards, max(to_zero, to_one))
            backwards = min(backwards, -min(to_zero, to_one))
    # Each way's chance is in proportion to the other way's length, so the expected move is zero.
    move = forwards if rng.random() * (forwards + backwards) < backwards else -backwards
    for slot in range(len(held)):
        if held[slot] != VACANT:
            probabilities[held[slot]] -= move * mix[slot]
            if not _undecided(probabilities[held[slot]]):
                held[slot] = VACANT
    return move


@inlined
def _undecided(probability: float) -> bool:
    return DECIDED < probability < 1 - DECIDED


@inlined
def _best_vacancy(held: Ints, mix: Floats) -> int:
    """The vacant slot that the mix needs most, or VACANT if it needs none.

    The largest pivot is the one that magnifies rounding errors least.
    """
    best, largest = VACANT, SMALLEST_PIVOT
    for slot in range(len(held)):
        if held[slot] == VACANT and abs(mix[slot]) > largest:
            best, largest = slot, abs(mix[slot])
    return best


@inlined
def _express(newcomer: Floats, inverse: Floats, mix: Floats) -> None:
    """Write to `mix` how much of each slot's vector makes up the newcomer."""
    mix[:] = 0
    for variable in range(len(mix)):
        amount = newcomer[variable]
        for slot in range(len(mix)):
            mix[slot] += amount * inverse[variable, slot]


@inlined
def _pivot(inverse: Floats, mix: Floats, taken: int) -> None:
    """Update `inverse` for the newcomer's taking a slot, by one step of Gauss and Jordan."""
    for variable in range(len(mix)):
        amount = inverse[variable, taken] / mix[taken]
        for slot in range(len(mix)):
            inverse[variable, slot] -= amount * mix[slot]
        inverse[variable, taken] = amount
