"""Dividing a node's rows between its children, eight at a time and without a branch.

Eight comparisons give a mask of eight bits. A table has, for each mask, the order that puts the
rows of its set bits first. So one shuffle packs the left rows and another the right ones. All eight
are stored each time, and the next store overwrites those that were not wanted.
"""

import numpy as np

from churnflow.arrays import Ints
from churnflow.kernels import lean_step
from churnflow.learners.simd.integers import bits_up_to, copy_in_order
from churnflow.learners.simd.vectors import WIDTH

PADDING = 2 * WIDTH
"""The room that `partition` needs after the last of a node's rows, and after their codes."""

ALL = 2**WIDTH - 1
"""The mask of all eight rows."""

_BITS = np.arange(ALL + 1)[:, np.newaxis] >> np.arange(WIDTH) & 1
_SET_FIRST = np.argsort(-_BITS, axis=1, kind="stable").astype(np.uint8)
"""For each mask, the places of its set bits and then those of the others."""
_SET_COUNT = _BITS.sum(axis=1).astype(np.uint8)


@lean_step
def goes_left(code: int, cut: int, missing_left: bool) -> bool:
    """Whether a code goes left. To send missing values right, their 0 is wrapped round to 255."""
    shift = 1 - missing_left
    return (code - shift) & 0xFF <= cut - shift


@lean_step
def partition(
    rows: Ints, start: int, size: int, codes: Ints, cut: int, missing_left: bool, scratch: Ints
) -> int:
    """Move the rows whose `codes` go left to the front, keeping order. Return their number.

    The last eight may overhang the node. Those rows count as going right, which puts them back
    where they were.
    """
    shift = 1 - missing_left
    left = right = done = 0
    while done < size:
        inside = ALL >> max(done + WIDTH - size, 0)
        lefts = bits_up_to(codes, done, shift, cut - shift) & inside
        # The right rows go to `scratch` first, since packing the left ones overwrites them.
        copy_in_order(rows, start + done, _SET_FIRST, lefts ^ ALL, scratch, right)
        copy_in_order(rows, start + done, _SET_FIRST, lefts, rows, start + left)
        done += WIDTH
        left += _SET_COUNT[lefts]
        right = done - left
    # Copying back in eights overshoots, so save what follows, to be written over itself.
    copy_in_order(rows, start + done, _SET_FIRST, ALL, scratch, right)
    back = 0
    while back < right:
        copy_in_order(scratch, back, _SET_FIRST, ALL, rows, start + left + back)
        back += WIDTH
    return left


@lean_step
def push(stack: Ints, depth: int, node: int, start: int, stop: int) -> int:
    """Put a node on the stack, unless no row has reached it, and return the new depth."""
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, start, stop
    return depth + (start < stop)
