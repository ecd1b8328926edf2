"""Prinzie and Van den Poel's benchmark: a one-against-one radial SVM, tuned inside `fit`."""

from dataclasses import KW_ONLY, dataclass
from itertools import chain, combinations
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from churnflow.arrays import Floats, Ints, Mask
from churnflow.errors import InputError
from churnflow.learners.base import TableClassifier, columns_of
from churnflow.learners.checks import check_count
from churnflow.learners.folds import N_FOLDS, group_codes, held_out_rows, stratified_sample
from churnflow.learners.linear.encoding import LevelTerms
from churnflow.learners.logit import MultinomialLogit
from churnflow.metrics import wpcc
from churnflow.notices import Notice

ROWS_AT_ONCE = 2048
"""So many rows are predicted together, which bounds the size of their kernel matrix."""


class SearchGrid(NamedTuple):
    costs: Floats
    gammas: Floats
    fine_factors: Floats  # on both, around the best coarse point
    relative: bool  # gammas are in units of 1 / the mean squared distance between rows


def _powers(first: int, last: int) -> Floats:
    return 2.0 ** np.arange(first, last + 1, 2)


GRIDS = {
    "full": SearchGrid(_powers(-5, 13), _powers(-15, 3), np.array([0.5, 0.75, 1, 2, 3]), False),
    "light": SearchGrid(_powers(-1, 5), _powers(-4, 2), np.array([0.5, 1, 2]), True),
}


@dataclass(eq=False, repr=False)
class RadialSVM(TableClassifier):
    """An RBF support vector machine whose C and gamma maximise 5-fold wPCC.

    Probabilities come from a multinomial logit on each class's summed margins against the others,
    fitted on the held-out margins of the chosen point.

    Parameters
    ----------
    max_rows : the cost is quadratic in rows, so more than this are cut to a stratified sample.
    random_state : the seed of that sample and of the folds.
    grid : "full" is the paper's 10 x 10 then 5 x 5 search; "light" is 4 x 4 then 3 x 3.

    Attributes
    ----------
    C_, gamma_ : the chosen point.
    notes_ : sentences on the rows that were left out or clipped.
    """

    max_rows: int = 2000
    random_state: int = 0
    _: KW_ONLY
    grid: str = "full"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. With `groups`, a label for each row, the folds keep each group whole."""
        if self.grid not in GRIDS:
            raise InputError(f"grid is {self.grid!r}; give one of {list(GRIDS)}.")
        table, labels = self._learn(X, y)
        groups = group_codes(groups, len(labels))
        check_count("max_rows", self.max_rows, least=N_FOLDS * len(self.classes_))
        self._scalers = [
            _Range.learn(column) if names is None else LevelTerms.learn(column, None, len(names))
            for column, names in zip(columns_of(table), self.levels_, strict=True)
        ]
        random = np.random.default_rng(self.random_state)
        rows = self._choose_rows(table, labels, random)
        self._rows, labels = self._scaled(table[rows]), labels[rows]
        distances = euclidean_distances(self._rows, squared=True)
        groups = None if groups is None else groups[rows]
        folds = held_out_rows(labels, self.classes_, groups, random)
        best = _search(distances, labels, folds, GRIDS[self.grid])
        self.C_, self.gamma_ = best.cost, best.gamma
        self._svc = _svc(best.cost).fit(np.exp(-best.gamma * distances), labels)
        self._calibration = MultinomialLogit().fit(best.margins, labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        table = self._read_table(X)
        margins = []
        for first in range(0, len(table), ROWS_AT_ONCE):
            rows = self._scaled(table[first : first + ROWS_AT_ONCE])
            kernel = np.exp(-self.gamma_ * euclidean_distances(rows, self._rows, squared=True))
            margins.append(_votes_and_margins(self._svc, kernel)[1])
        return self._calibration.predict_proba(np.vstack(margins))

    def _choose_rows(self, table: Floats, labels: Ints, random: np.random.Generator) -> Ints:
        """Drop rows beyond [P1, P99] as the paper does, unless that halves a class; then cap."""
        outside = np.zeros(len(table), bool)
        for column, scaler in zip(columns_of(table), self._scalers, strict=True):
            if isinstance(scaler, _Range):
                outside |= (column < scaler.low) | (column > scaler.high)
        sizes = np.bincount(labels)
        remaining = np.bincount(labels[~outside], minlength=len(sizes))
        self._clipped = bool((remaining < np.maximum(sizes / 2, np.minimum(sizes, N_FOLDS))).any())
        rows = np.flatnonzero(~outside | self._clipped)
        self.notes_ = []
        beyond = f"{outside.sum():,} of {len(table):,} rows with a value outside its [P1, P99]"
        if self._clipped:
            text = f"The SVM clipped the {beyond}: too few would remain without them."
            self.notes_.append(Notice("svm_clipped", text))
        elif outside.any():
            self.notes_.append(Notice("svm_outliers", f"The SVM left out the {beyond}."))
        if len(rows) > self.max_rows:
            sample = stratified_sample(labels[rows], self.max_rows, random)
            text = f"The SVM used a stratified sample of {len(sample):,} of {len(rows):,} rows."
            self.notes_.append(Notice("svm_sampled", text))
            return rows[sample]
        return rows

    def _scaled(self, table: Floats) -> Floats:
        terms = [
            scaler.values(column, clip=self._clipped)
            if isinstance(scaler, _Range)
            else np.eye(scaler.count)[scaler.codes(column)]
            for column, scaler in zip(columns_of(table), self._scalers, strict=True)
        ]
        return np.hstack(terms)


@dataclass(frozen=True)
class _Range:
    """Maps a column's [P1, P99] to [-1, 1]. A missing cell takes the median, with a 0/1 flag."""

    low: float
    median: float
    high: float
    flagged: bool

    @classmethod
    def learn(cls, column: Floats) -> Self:
        known = column[~np.isnan(column)]
        if len(known) == 0:
            return cls(0, 0, 0, False)
        low, median, high = np.percentile(known, [1, 50, 99], method="inverted_cdf")
        if low == high:
            low, high = known.min(), known.max()
        return cls(low, median, high, len(known) < len(column))

    def values(self, column: Floats, *, clip: bool) -> Floats:
        limit = 1 if clip else 1e6
        filled = np.nan_to_num(column, nan=self.median)
        scaled = 2 * (filled - self.low) / (self.high - self.low or np.inf) - 1
        scaled = scaled.clip(-limit, limit)
        return np.column_stack([scaled, np.isnan(column)] if self.flagged else [scaled])


class _GridPoint(NamedTuple):
    wpcc: float
    cost: float
    gamma: float
    margins: Floats


def _search(distances: Floats, labels: Ints, folds: list[Mask], grid: SearchGrid) -> _GridPoint:
    """The coarse grid, then the fine one around its best point. Ties go to the smoother machine."""

    def best_of(costs: Floats, gammas: Floats) -> _GridPoint:
        points = (_cross_validate(distances, labels, folds, costs, gamma) for gamma in gammas)
        return max(chain.from_iterable(points), key=lambda at: (at.wpcc, -at.cost, -at.gamma))

    unit = 1 / (distances.mean() or 1) if grid.relative else 1
    coarse = best_of(grid.costs, grid.gammas * unit)
    return best_of(coarse.cost * grid.fine_factors, coarse.gamma * grid.fine_factors)


def _cross_validate(
    distances: Floats, labels: Ints, folds: list[Mask], costs: Floats, gamma: float
) -> list[_GridPoint]:
    """Cross-validate rising `costs` on one kernel matrix."""
    kernel = np.exp(-gamma * distances)
    votes = np.empty((len(costs), len(labels)), np.intp)
    margins = np.empty((len(costs), len(labels), labels.max() + 1))
    for test in folds:
        among_training, to_training = kernel[np.ix_(~test, ~test)], kernel[np.ix_(test, ~test)]
        for step, cost in enumerate(costs):
            svc = _svc(cost).fit(among_training, labels[~test])
            votes[step:, test], margins[step:, test] = _votes_and_margins(svc, to_training)
            if np.abs(svc.dual_coef_).max() < cost:
                break  # no row is at the bound, so every higher cost gives this same machine
    return [
        _GridPoint(wpcc(labels, votes[step]), float(cost), float(gamma), margins[step])
        for step, cost in enumerate(costs)
    ]


def _svc(cost: float) -> SVC:
    return SVC(C=cost, kernel="precomputed", decision_function_shape="ovo", random_state=0)


def _votes_and_margins(svc: SVC, kernel: Floats) -> tuple[Ints, Floats]:
    """The class that wins most one-against-one votes, and each class's summed margins."""
    classes = np.eye(len(svc.classes_))
    # A row for each pair of classes, with +1 for the first of them and -1 for the second.
    sides = np.array([first - second for first, second in combinations(classes, 2)])
    pairwise = svc.decision_function(kernel)
    if pairwise.ndim == 1:  # for two classes scikit-learn turns the sign round
        pairwise = -pairwise[:, None]
    return (np.sign(pairwise) @ sides).argmax(axis=1), pairwise @ sides
