"""A tree's bootstrap sample: one 64-bit entry for each distinct row, sorted by class.

An entry holds the row's number, how often it was drawn and its class. A node is a stretch of the
bag. Splitting keeps the order, so within every node each class is one run of entries.
"""

from churnflow.arrays import Array, Ints
from churnflow.kernels import lean_kernel, lean_step
from churnflow.learners.forest.chance import draw_bootstrap


@lean_step
def row_of(entry: int) -> int:
    return entry & 0xFFFFFFFF


@lean_step
def draws_of(entry: int) -> int:
    return (entry >> 32) & 0xFF


@lean_step
def class_of(entry: int) -> int:
    return (entry >> 40) & 0x7FFFFF


@lean_kernel
def fill_bag(stream: Array, labels: Ints, rows_by_class: Ints, draws: Ints, bag: Ints) -> int:
    """Draw a bootstrap sample into `bag`, and return its number of entries."""
    draw_bootstrap(stream, draws)
    size = 0
    for row in rows_by_class:
        bag[size] = row | draws[row] << 32 | labels[row] << 40
        size += draws[row] > 0
    return size
