"""The design matrix of a linear model, laid out for the kernels.

A feature becomes numbers (its value, its rank, a flag for missing) or a code that names one of
its levels, so that hundreds of levels cost no more than two. Rows are cut into tiles, and a
tile's columns lie side by side, so one tile stays in cache while a kernel goes over it twice.

A model has a coefficient for each *term* and each class but the first, whose score is zero. The
terms are the intercept, then the numbers, then the levels of each code. A *slot* is one column
of the tiles. Choosing features only chooses slots, so all members of an ensemble share the tiles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from churnflow.arrays import Array, Floats, Ints, Mask
from churnflow.kernels import kernel
from churnflow.learners.simd.vectors import L2, aligned, prefetch

TILE = 128
"""The rows of one tile."""

INTERCEPT = -1
"""The feature that the first number, a column of ones, is said to belong to."""

TILES_AT_ONCE = 32
"""The Gram matrix is summed over so many tiles at a time, which bounds its memory."""


class Design(NamedTuple):
    """Some features of some rows. Designs of the same rows share `numbers` and `codes`."""

    numbers: Floats  # (tiles, slots, TILE) float32
    codes: Ints  # (tiles, slots, TILE) uint16
    number_slots: Ints  # the slots in use
    code_slots: Ints
    number_features: Ints  # the feature behind each slot in use
    code_features: Ints
    first_terms: Ints  # each code's first term, then the count of all terms
    n_rows: int

    @classmethod
    def blank(
        cls,
        n_rows: int,
        number_features: Sequence[int],
        code_features: Sequence[int],
        level_counts: Sequence[int],
    ) -> "Design":
        """A design with only its intercept, in slot 0: `write` must fill every other slot."""
        n_numbers, n_codes = 1 + len(number_features), len(level_counts)
        design = cls(
            _empty_tiles(n_rows, n_numbers, np.float32),
            _empty_tiles(n_rows, n_codes, np.uint16),
            np.arange(n_numbers),
            np.arange(n_codes),
            np.array([INTERCEPT, *number_features]),
            np.array(code_features, np.intp),
            np.cumsum([n_numbers, *level_counts]),
            n_rows,
        )
        write(design.numbers, 0, np.ones(n_rows))
        return design

    @property
    def n_terms(self) -> int:
        return int(self.first_terms[-1])

    def term_features(self) -> Ints:
        """The feature that each term belongs to."""
        levels = np.repeat(self.code_features, np.diff(self.first_terms))
        return np.concatenate([self.number_features, levels])

    def terms_of(self, features: Ints) -> Ints:
        """Where the terms of `select(features)` are among this design's."""
        return np.flatnonzero(_among(self.term_features(), features))

    def select(self, features: Ints) -> "Design":
        """The intercept and `features` alone. No row is copied."""
        numbers = _among(self.number_features, features)
        codes = _among(self.code_features, features)
        return self._replace(
            number_slots=self.number_slots[numbers],
            code_slots=self.code_slots[codes],
            number_features=self.number_features[numbers],
            code_features=self.code_features[codes],
            first_terms=np.append(numbers.sum(), np.diff(self.first_terms)[codes]).cumsum(),
        )

    def take(self, rows: Ints) -> "Design":
        """A compact copy of `rows`."""
        taken = Design.blank(
            len(rows),
            self.number_features[1:].tolist(),
            self.code_features.tolist(),
            np.diff(self.first_terms).tolist(),
        )
        _copy_rows(self.numbers, self.number_slots, rows, taken.numbers)
        _copy_rows(self.codes, self.code_slots, rows, taken.codes)
        return taken

    def gram(self, weights: Floats) -> Floats:
        """The weighted products X'WX of all terms, from a few tiles at a time."""
        n_numbers = len(self.number_slots)
        gram = np.zeros((self.n_terms, self.n_terms))
        # X'WX is the plain product of X times the weights' roots. Padding rows have weight zero.
        roots = tiled(np.sqrt(weights), np.float64)
        for first in range(0, len(roots), TILES_AT_ONCE):
            tiles = slice(first, first + TILES_AT_ONCE)
            root = roots[tiles].ravel()
            numbers = untiled(self.numbers[tiles], self.number_slots) * root
            gram[:n_numbers, :n_numbers] += numbers @ numbers.T
            if len(self.code_slots):
                levels = self._one_hot(tiles, root)
                gram[n_numbers:, :n_numbers] += levels.T @ numbers.T
                pairs = (levels.T @ levels).tocoo()
                gram[n_numbers + pairs.row, n_numbers + pairs.col] += pairs.data
        gram[:n_numbers, n_numbers:] = gram[n_numbers:, :n_numbers].T
        return gram

    def _one_hot(self, tiles: slice, values: Floats) -> sparse.csr_array:
        """A sparse (rows, levels) matrix with each row's value at each of its levels."""
        firsts, n_codes = self.first_terms - self.first_terms[0], len(self.code_slots)
        levels = untiled(self.codes[tiles], self.code_slots).T + firsts[:-1]
        return sparse.csr_array(
            (np.repeat(values, n_codes), levels.ravel(), np.arange(len(values) + 1) * n_codes),
            shape=(len(values), firsts[-1]),
        )


def write(tiles: Array, slot: int, column: Array) -> None:
    """Put a whole `column` in one slot of a design's numbers or codes."""
    full, rest = divmod(len(column), TILE)
    tiles[:full, slot] = column[: full * TILE].reshape(full, TILE)
    tiles[full:, slot, :rest] = column[full * TILE :]


def tiled(column: Array, dtype: type) -> Array:
    """`column` as (tiles, TILE), with zeros after the last row."""
    tiles: Array = np.zeros((-(-len(column) // TILE), TILE), dtype)
    tiles.ravel()[: len(column)] = column
    return tiles


def untiled(tiles: Array, slots: Ints) -> Array:
    """Some slots as (slots, rows), the last tile's padding included."""
    return tiles.transpose(1, 0, 2)[slots].reshape(len(slots), len(tiles) * TILE)


def _among(owners: Ints, features: Ints) -> Mask:
    """Which of `owners` are the intercept or in `features`. It is `np.isin`, but far quicker."""
    # INTERCEPT is -1, so it has the spare place at the end.
    wanted = np.zeros(max(owners.max(initial=0), features.max(initial=0)) + 2, bool)
    wanted[features] = wanted[INTERCEPT] = True
    return wanted.take(owners)


def _empty_tiles(n_rows: int, n_slots: int, dtype: type) -> Array:
    """Tiles that have yet to be filled. Only the padding after the last row is zero."""
    tiles = aligned((-(-n_rows // TILE), n_slots, TILE), dtype, np.empty)
    tiles[-1:] = 0
    return tiles


@kernel
def _copy_rows(source: Array, slots: Ints, rows: Ints, target: Array) -> None:
    """Copy `rows` of some slots. It is quickest if they are sorted, and can be fetched ahead."""
    cells = source.reshape(-1)
    # Where each row of a target tile has its first slot in `cells`.
    starts = np.empty(TILE, np.uint64)
    for tile in range(len(target)):
        n_rows = min(TILE, len(rows) - tile * TILE)
        for place in range(n_rows):
            row = rows[tile * TILE + place]
            starts[place] = row // TILE * source.shape[1] * TILE + row % TILE
        # Fetch the source tiles that the next target tile will need, but at most four.
        reached = row // TILE
        needed = rows[min((tile + 2) * TILE, len(rows)) - 1] // TILE
        for position in range(len(slots)):
            for ahead in range(reached + 1, min(needed, reached + 4) + 1):
                prefetch(source, (ahead, slots[position], 0), TILE, L2)
            shift = np.uint64(slots[position] * TILE)
            for place in range(n_rows):
                target[tile, position, place] = cells[starts[place] + shift]
