"""The forest as a scikit-learn classifier."""

import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.validation import check_is_fitted, check_random_state

from churnflow.arrays import Floats, Ints, Mask, State
from churnflow.errors import InputError
from churnflow.learners.base import SharedTable, TableClassifier
from churnflow.learners.checks import (
    as_weights,
    check_count,
    check_number,
    check_stored,
    stored_floats,
    training_labels,
)
from churnflow.learners.folds import group_codes
from churnflow.learners.forest.binning import Binned, learn_bins
from churnflow.learners.forest.bootstrap import MAX_ROWS
from churnflow.learners.forest.growing import grow_trees, sort_rows
from churnflow.learners.forest.importance import accuracy_drops
from churnflow.learners.forest.predict import BLOCK, count_votes
from churnflow.learners.forest.rng import NEVER_DRAWN, Bootstraps
from churnflow.learners.forest.row_sets import Program, program_of, run_program
from churnflow.learners.forest.splitting import MinLeaf, new_search
from churnflow.learners.forest.swaps import votes_without
from churnflow.learners.forest.trees import STORED_ARRAYS, Trees, join, restore_bins, restore_trees
from churnflow.metrics.multiclass import mean_auc
from churnflow.threads import Result, in_threads

OOB_POWERS = (0.0, 0.5, 1.0, 1.5)
"""`class_weight="oob"` tries the balanced weights raised to each of these."""

MIN_WEIGHT = 1e-12
"""As a share of the heaviest. Products of lighter weights would vanish in float32."""

NO_BOOTSTRAPS = Bootstraps(np.empty(0, np.uint64), np.empty(0, np.int64))


@dataclass(eq=False, repr=False)
class RandomForest(TableClassifier):
    """Breiman's random forest, with the class weights of Chen, Liaw and Breiman.

    It takes numbers, categories and missing values as they come, or a table from a Binner, but no
    sparse matrix. A processor without fused multiply-add may break a near tie differently.

    >>> X, y = [[months] for months in range(40)], ["left"] * 10 + ["stayed"] * 30
    >>> RandomForest(n_estimators=20).fit(X, y).predict([[2], [35]]).tolist()
    ['left', 'stayed']

    Parameters
    ----------
    n_estimators : the number of trees.
    max_features : how many of the M features each split draws: a count, a share, "sqrt", or
        None for ceil(log2 M + 1).
    class_weight : weights in the Gini criterion and in the trees' votes, not in the bootstrap.
        None, "balanced", a dict from class to weight, or "oob" to pick them on out-of-bag AUC.
        That takes four fits, and the winner's out-of-bag score is slightly optimistic. With
        weights, the probabilities are those of the weighted population.
    min_samples_leaf : the fewest bootstrap draws that a leaf may hold. scikit-learn counts rows.
    n_jobs : threads, each with a copy of the table, or -1 for all cores. Results are the same.
    random_state : an int, a RandomState or None.
    oob_score : whether to set `oob_decision_function_`.
    min_weight_fraction_leaf : the least share of all rows' weight that a leaf may hold.

    Attributes
    ----------
    class_weight_ : the weight of each of `classes_`.
    max_features_ : the number of features that each split drew.
    oob_decision_function_ : each training row's probabilities from the trees that did not see it;
        NaN for a row that all of them saw.
    """

    n_estimators: int = 500
    max_features: int | float | str | None = None
    class_weight: Mapping[Any, float] | str | None = None
    min_samples_leaf: int = 1
    n_jobs: int | None = 1
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    oob_score: bool = False
    min_weight_fraction_leaf: float = 0.0

    def fit(self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """Grow the trees. With `groups`, a label for each row, bootstraps draw whole groups.

        `sample_weight` multiplies a row's count in each bootstrap sample, and so its class weight.
        Only the weights' ratios matter, and a row of weight zero is in no tree.
        """
        check_count("n_estimators", self.n_estimators)
        check_count("min_samples_leaf", self.min_samples_leaf)
        check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, most=0.5)
        binned, row_weights = self._learn_bins(X, sample_weight)
        if len(binned) > MAX_ROWS:
            raise InputError(f"X has {len(binned):,} rows. Take a sample of up to {MAX_ROWS:,}.")
        labels, used = self._learn_classes(y, binned), row_weights > 0
        self.max_features_ = _features_per_split(self.max_features, self.n_features_in_)
        random = check_random_state(self.random_state)
        seeds = random.randint(2**64, size=self.n_estimators, dtype=np.uint64)
        self._bootstraps = Bootstraps(seeds, _bootstrap_groups(groups, used))
        self._class_sizes = np.bincount(labels, row_weights) / row_weights[used].mean()
        self._labels_digest: int | None = zlib.crc32(labels.tobytes())

        def out_of_bag_auc(forest: tuple[Floats, Trees]) -> float:
            return _oob_auc(labels[used], self._out_of_bag(*forest, binned)[used])

        choices = self._weight_choices()
        # A generator, so that only the best forest so far stays in memory.
        forests = ((each, self._grow(binned, labels, each, row_weights)) for each in choices)
        best = next(forests) if len(choices) == 1 else max(forests, key=out_of_bag_auc)
        self.class_weight_, self._trees = best
        self._vote_weights = self.class_weight_
        self._programs: list[Program | None] = []
        # An earlier fit may have left one.
        self.__dict__.pop("oob_decision_function_", None)
        if self.oob_score:
            self.oob_decision_function_ = self._out_of_bag(*best, binned)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the trees' weighted votes, in the order of `classes_`."""
        binned = self._read_bins(X)
        if self._program:
            count = partial(run_program, self._program, binned)
        else:
            count = partial(count_votes, self._trees, NO_BOOTSTRAPS, len(self.classes_), binned)
        return self._vote(self._vote_weights, count, len(binned))

    @property
    def _program(self) -> Program | None:
        """The forest as steps on sets of rows, if it is small enough. It is made on first use."""
        # It is kept in a list, since predicting may not set a scikit-learn estimator's attributes.
        if not self._programs:
            self._programs.append(program_of(self._trees, self._bins, len(self.classes_)))
        return self._programs[0]

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        binned, classes = self._bins.encode(table), len(self.classes_)
        votes = votes_without(self._trees, binned, self._bins.encode(typical), classes)
        votes *= _scaled(self._vote_weights)
        return np.asarray(votes / votes.sum(axis=2, keepdims=True))

    def permutation_drops(self, X: Any, y: Any) -> Floats:
        """Breiman's permutation importance of each feature in each tree, as (trees, features).

        That is how far the tree's share of correct out-of-bag votes falls when the feature is
        permuted among those rows. `X` and `y` are the training rows, in their order. A
        stored forest keeps no bootstrap samples, and so cannot tell.
        """
        binned = self._read_bins(X)
        labels = training_labels(y, len(binned), self._labels_digest)
        trees, bootstraps = self._trees, self._bootstraps
        drops = partial(accuracy_drops, trees, bootstraps, binned, labels, self._vote_weights)
        return np.concatenate(self._in_parts(drops, len(bootstraps.seeds)))

    def _learn_bins(self, X: Any, sample_weight: Any) -> tuple[Binned, Floats]:
        """The binned table, and the rows' weights as shares of the largest."""
        table = X if isinstance(X, Binned) else self._learn_table(X)
        weights = as_weights(sample_weight, len(table))
        if isinstance(table, Binned):
            self.__dict__.pop("feature_names_in_", None)
            self._restore_table(table.bins.table)
        else:
            used = table if weights.all() else table[weights > 0]
            table = learn_bins(used, self._table_state()).encode(table)
        self._bins = table.bins
        return table, np.where(weights > 0, _scaled(weights), 0)

    def _read_bins(self, X: Any) -> Binned:
        check_is_fitted(self, "_trees")
        if isinstance(X, SharedTable):
            return X.once(self._bins.key, lambda: self._bins.encode_columns(self._read_columns(X)))
        if not isinstance(X, Binned):
            return self._bins.encode_columns(self._read_columns(X))
        if X.bins.key != self._bins.key:
            raise InputError(
                "This table has other bins than the forest's training table. "
                "Transform both with the same fitted Binner."
            )
        return X

    def _weight_choices(self) -> list[Floats]:
        """The class weights to grow a forest with: one set of them, or several to choose from."""
        sizes = self._class_sizes
        balanced = sizes[sizes > 0].mean() / np.where(sizes > 0, sizes, sizes.max())
        match self.class_weight:
            case None:
                return [np.ones(len(sizes))]
            case "balanced":
                return [balanced]
            case "oob":
                return [balanced**power for power in OOB_POWERS]
            case Mapping():
                return [_given_weights(self.class_weight, self.classes_.tolist())]
        raise InputError(
            f"class_weight is {self.class_weight!r}. "
            "Give None, 'balanced', 'oob' or a dict from class to weight."
        )

    def _grow(self, binned: Binned, labels: Ints, weights: Floats, row_weights: Floats) -> Trees:
        scaled = _scaled(weights).astype(np.float32)
        min_leaf = MinLeaf(
            draws=int(min(self.min_samples_leaf, len(labels))),
            weight=float(self.min_weight_fraction_leaf * (scaled @ self._class_sizes)),
        )

        def grow(chosen: range) -> list[Trees]:
            table = sort_rows(binned, labels, self._bootstraps.groups, scaled, row_weights)
            search = new_search(binned.shape, len(weights), min_leaf, self.max_features_)
            return list(grow_trees(self._bootstraps.seeds[chosen], table, search))

        parts = self._in_parts(grow, len(self._bootstraps.seeds))
        return join([batch for part in parts for batch in part], len(weights))

    def _out_of_bag(self, weights: Floats, trees: Trees, binned: Binned) -> Floats:
        count = partial(count_votes, trees, self._bootstraps, len(weights), binned)
        return self._vote(weights, count, len(binned))

    def _vote(self, weights: Floats, count: Callable[[range], Floats], size: int) -> Floats:
        """The probabilities of `size` rows, from the plain votes that `count` gives for a block.

        Chen's vote is a leaf's weighted shares, times the mean weight of its draws. That product is
        a class's weight times its plain share, so the weights can come last.
        """
        votes = np.zeros((len(weights), size))

        def vote(rows: range) -> None:
            for start in range(0, len(rows), BLOCK):
                block = rows[start : start + BLOCK]
                votes[:, block.start : block.stop] = count(block)[: len(votes)]

        self._in_parts(vote, size)
        votes *= _scaled(weights)[:, None]
        totals = votes.sum(axis=0)
        # A row that every tree drew has no out-of-bag vote.
        return np.asarray(votes / np.where(totals > 0, totals, np.nan)).T

    def _in_parts(self, work: Callable[[range], Result], count: int) -> list[Result]:
        """Share out `range(count)` among the threads, and give their results in order."""
        threads = min(effective_n_jobs(self.n_jobs), count)
        parts = [range(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
        return list(in_threads(work, parts, threads))

    def _fitted_state(self) -> State:
        state = {"bin_edges": self._bins.edges, "vote_weights": self._vote_weights}
        return state | dict(zip(STORED_ARRAYS, self._trees, strict=True))

    def _restore_fitted(self, state: State) -> None:
        self._bins = restore_bins(state, self._table_state())
        self._trees = restore_trees(state, self._bins, len(self.classes_))
        self.n_estimators = len(self._trees.tree_sizes)
        self._labels_digest, self._programs = None, []
        self._vote_weights = stored_floats(state["vote_weights"], self.classes_.shape)
        check_stored(self._vote_weights.min() > 0, "a class's votes have no weight")


def _bootstrap_groups(groups: Any, used: Mask) -> Ints:
    """The groups of `Bootstraps`, numbered as if the rows that are not `used` were absent."""
    codes = group_codes(groups, len(used))
    if used.all():
        return NO_BOOTSTRAPS.groups if codes is None else codes
    codes = None if codes is None else group_codes(codes[used], int(used.sum()))
    numbers = np.full(len(used), NEVER_DRAWN)
    numbers[used] = np.arange(used.sum()) if codes is None else codes
    return numbers


def _scaled(weights: Floats) -> Floats:
    """The weights as shares of the heaviest, and none under MIN_WEIGHT."""
    return np.asarray(np.maximum(weights / weights.max(), MIN_WEIGHT))


def _features_per_split(max_features: Any, features: int) -> int:
    if max_features is None:
        return min(math.ceil(math.log2(features) + 1), features)
    if max_features == "sqrt":
        return math.isqrt(features)
    if isinstance(max_features, Integral):
        if 1 <= int(max_features) <= features:
            return int(max_features)
    elif isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        return max(int(float(max_features) * features), 1)
    raise InputError(
        f"max_features is {max_features!r}. Give a count from 1 to the table's {features} "
        "feature(s), a share above 0 and up to 1.0, 'sqrt' or None."
    )


def _given_weights(given: Mapping[Any, float], classes: list[Any]) -> Floats:
    """Each class's weight in the user's dict, or 1 if it is not named."""
    # A fold may lack a class, so an unknown name is a slip only if some class went unnamed.
    unknown = [label for label in given if label not in classes]
    if unknown and any(label not in given for label in classes):
        raise InputError(f"class_weight names {unknown}, but the classes are {classes}.")
    if not all(isinstance(weight, Real) and 0 < weight < math.inf for weight in given.values()):
        raise InputError(f"class_weight is {given!r}. Every weight must be a positive number.")
    return np.array([given.get(label, 1) for label in classes], dtype=float)


def _oob_auc(labels: Ints, probabilities: Floats) -> float:
    """The mean one-against-all AUC over rows that have probabilities; 0.5 if it has no meaning."""
    scored = ~np.isnan(probabilities[:, 0])
    if len(np.unique(labels[scored])) < 2:
        return 0.5
    return mean_auc(labels[scored], probabilities[scored])
