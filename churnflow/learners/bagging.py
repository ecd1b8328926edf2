"""Random MNL and Random NB: members on bootstrap samples and random features, averaged.

Both kinds of member are linear models of one shared design, so they differ only in how the table
is encoded and how coefficients are fitted. Voting, scoring and storing are the same.
"""

import copy
import math
import zlib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy
from joblib import effective_n_jobs
from scipy.special import softmax
from sklearn.utils import check_random_state

from churnflow.arrays import Floats, Ints, State
from churnflow.errors import InputError
from churnflow.learners.base import TableClassifier
from churnflow.learners.bayes import IntervalEncoding, fit_bayes
from churnflow.learners.checks import (
    check_count,
    check_stored,
    stored_floats,
    stored_positions,
    training_labels,
)
from churnflow.learners.folds import group_codes
from churnflow.learners.linear.design import Design
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.linear.likelihood import fit_logit
from churnflow.learners.linear.permutation import votes_lost
from churnflow.learners.linear.products import add_probabilities, probabilities, scores_without
from churnflow.metrics import wpcc
from churnflow.metrics.checks import as_share
from churnflow.threads import in_threads

MEMBER_RIDGE = 1.0
MEMBER_TOLERANCE = 3e-4
"""A logit member stops at a step that would save less than this share of the intercept's loss."""

MemberFitter = Callable[[Ints, Ints], Floats]
"""Gives a member's coefficients, from its features and each row's bootstrap count."""


class Member(NamedTuple):
    """One linear model of the ensemble."""

    features: Ints
    coefficients: Floats  # float32
    seed: int = 0  # of its bootstrap sample; a stored model has no use for it


@dataclass(eq=False, repr=False)
class Bagging(TableClassifier):
    """The mechanism that `RandomMNL` and `RandomNB` share. A subclass gives `_prepare`."""

    _encoding_type: ClassVar[type[LogitEncoding] | type[IntervalEncoding]]

    n_estimators: int = 100
    max_features: int | None = None
    keep: float = 1.0
    n_jobs: int | None = 1
    random_state: Any = 0
    _: KW_ONLY
    oob_score: bool = False

    def _prepare(self, table: Floats, labels: Ints) -> tuple[Design, MemberFitter]:
        """Set `_encoding`, and do once the work that all members share."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the members. With `groups`, a label for each row, bootstraps draw whole groups."""
        check_count("n_estimators", self.n_estimators)
        as_share(self.keep, "keep", one=True)
        table, labels = self._learn(X, y)
        self._groups = group_codes(groups, len(labels))
        self.max_features_ = self._features_per_member()
        design, fit_member = self._prepare(table, labels)
        del table

        def draw_and_fit(seed: int) -> Member:
            # The seed's own stream draws the rows, which `_bootstrap` can then draw again.
            random = np.random.default_rng([seed, 1])
            features = random.choice(self.n_features_in_, self.max_features_, replace=False)
            features.sort()
            coefficients = fit_member(features, self._bootstrap(seed, len(labels)))
            return Member(features, coefficients.astype(np.float32), seed)

        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        self._members = list(in_threads(draw_and_fit, seeds.tolist(), self.n_jobs))
        self._labels_digest: int | None = zlib.crc32(labels.tobytes())
        self._keep_best(design, labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The adjusted majority vote: the mean of the kept members' probabilities."""
        table = self._read_table(X)

        def vote(rows: Floats) -> Floats:
            design = self._encoding.design(rows)
            sums = np.zeros((len(self.classes_), len(rows)))
            for member in self._kept:
                add_probabilities(design.select(member.features), member.coefficients, sums)
            sums /= sums.sum(axis=0)
            return sums.T

        parts = np.array_split(table, effective_n_jobs(self.n_jobs))
        return np.vstack(list(in_threads(vote, parts, self.n_jobs)))

    def _without_each(self, table: Floats, typical: Floats) -> Floats:
        design, usual = map(self._encoding.design, (table, typical))
        sums = np.zeros((len(self.classes_), len(table)))
        changes = np.zeros((len(sums), table.shape[1], len(table)))
        # A feature changes the votes of only those members that drew it.
        for features, coefficients, _ in self._kept:
            own = design.select(features)
            shares = probabilities(own, coefficients)
            scores = scores_without(own, usual.select(features), coefficients, features)
            changes[:, features] += softmax(scores, axis=0) - shares[:, None]
            sums += shares
        return np.moveaxis(sums[:, None] + changes, 0, -1) / len(self._kept)

    def keeping(self, keep: float, X: Any, y: Any) -> Self:
        """What fitting on `X` and `y` with this `keep` would give, without fitting again."""
        design, labels = self._training_rows(X, y)
        other = copy.copy(self)
        other.keep = keep
        other._keep_best(design, labels)
        return other

    def permutation_drops(self, X: Any, y: Any) -> Floats:
        """The fall in a member's share of correct out-of-bag votes when a feature is shuffled.

        X and y are the training rows. The result is (kept members, features).
        """
        design, labels = self._training_rows(X, y)

        def drops(member: Member) -> Floats:
            rows, own = self._out_of_bag(member, len(labels)), design.select(member.features)
            shuffled = own.take(np.random.default_rng([member.seed, 2]).permutation(rows))
            lost = votes_lost(
                own.take(rows), shuffled, member.coefficients, labels[rows], self.n_features_in_
            )
            return lost / max(len(rows), 1)

        return np.array(list(in_threads(drops, self._kept, self.n_jobs)))

    def _features_per_member(self) -> int:
        if self.max_features is None:
            return round(math.sqrt(self.n_features_in_))
        check_count("max_features", self.max_features)
        if self.max_features > self.n_features_in_:
            raise InputError(
                f"max_features is {self.max_features}, but the table has {self.n_features_in_} "
                "feature(s); give at most that many."
            )
        return int(self.max_features)

    def _keep_best(self, design: Design, labels: Ints) -> None:
        """Choose the members that vote, and if asked, let them vote on the rows they never saw."""

        def out_of_bag_votes(member: Member) -> tuple[Ints, Floats]:
            rows = self._out_of_bag(member, len(labels))
            own = design.select(member.features).take(rows)
            return rows, probabilities(own, member.coefficients)

        self._kept = self._members
        n_kept = max(1, round(as_share(self.keep, "keep", one=True) * len(self._members)))
        if n_kept < len(self._members):
            votes = in_threads(out_of_bag_votes, self._members, self.n_jobs)
            scores = np.array([_member_score(labels[rows], shares) for rows, shares in votes])
            best = np.argsort(-scores, kind="stable")[:n_kept]
            self._kept = [self._members[position] for position in sorted(best)]
        if self.oob_score:
            sums = np.zeros((len(labels), len(self.classes_)))
            for rows, shares in in_threads(out_of_bag_votes, self._kept, self.n_jobs):
                sums[rows] += shares.T
            voters = sums.sum(axis=1, keepdims=True)
            self.oob_decision_function_ = sums / np.where(voters > 0, voters, np.nan)

    def _bootstrap(self, seed: int, n_rows: int) -> Ints:
        """How often a bootstrap sample draws each row, alone or with its group."""
        units = n_rows if self._groups is None else int(self._groups.max()) + 1
        drawn = np.random.default_rng(seed).integers(units, size=units)
        draws = np.bincount(drawn, minlength=units)
        return draws if self._groups is None else draws[self._groups]

    def _out_of_bag(self, member: Member, n_rows: int) -> Ints:
        return np.flatnonzero(self._bootstrap(member.seed, n_rows) == 0)

    def _training_rows(self, X: Any, y: Any) -> tuple[Design, Ints]:
        table = self._read_table(X)
        return self._encoding.design(table), training_labels(y, len(table), self._labels_digest)

    def _fitted_state(self) -> State:
        return {
            "encoding": self._encoding.to_state(),
            "member_features": np.array([member.features for member in self._kept]),
            "member_coefficients": np.vstack([member.coefficients for member in self._kept]),
        }

    def _restore_fitted(self, state: State) -> None:
        encoding = self._encoding_type.from_state(state["encoding"], self.levels_)
        self._encoding: LogitEncoding | IntervalEncoding = encoding
        features = stored_positions(state["member_features"], self.n_features_in_)
        check_stored(features.ndim == 2 and features.size > 0, "it has no members")
        layout = encoding.layout()
        ends = np.cumsum([layout.select(own).n_terms for own in features])
        shape = int(ends[-1]), len(self.classes_) - 1
        coefficients = stored_floats(state["member_coefficients"], shape, np.float32)
        by_member = np.split(coefficients, ends[:-1])
        self._members = self._kept = list(map(Member, features, by_member))
        self._labels_digest = None


class RandomMNL(Bagging):
    """Prinzie and Van den Poel's Random Multinomial Logit: bagged logits on random features.

    >>> RandomMNL(20).fit([[1], [5], [9]] * 10, ["a", "b", "c"] * 10).predict([[8]]).tolist()
    ['c']

    Parameters
    ----------
    n_estimators : the number of members, each a `MultinomialLogit` on a bootstrap sample.
    max_features : m, the columns that each member draws. None is the square root of their number.
    keep : the share of members that vote, the best by out-of-bag wPCC. The paper's RMNL_10 is 0.1.
    n_jobs : threads. Results do not depend on it.
    random_state : the seed of the samples and the draws.
    oob_score : set `oob_decision_function_`, each training row's probabilities from the kept
        members that did not see it, or NaN if all did. It is optimistic if `keep` is below 1, since
        the same rows chose those members.
    """

    _encoding_type = LogitEncoding

    def _prepare(self, table: Floats, labels: Ints) -> tuple[Design, MemberFitter]:
        self._encoding = LogitEncoding.learn(table, self.levels_)
        design = self._encoding.design(table)
        # One Gram matrix of all rows is near enough to precondition every member.
        gram = design.gram(np.ones(len(labels)))
        tolerance = MEMBER_TOLERANCE * len(labels) * scipy.stats.entropy(np.bincount(labels))

        def fit_member(features: Ints, counts: Ints) -> Floats:
            rows, terms = np.flatnonzero(counts > 0), design.terms_of(features)
            return fit_logit(
                design.select(features).take(rows),
                labels[rows],
                counts[rows].astype(float),
                len(self.classes_),
                ridge=MEMBER_RIDGE,
                gram=gram[np.ix_(terms, terms)],
                tolerance=tolerance,
                precision=np.float32,
            ).point

        return design, fit_member


class RandomNB(Bagging):
    """Prinzie and Van den Poel's Random Naive Bayes.

    Its members are `NaiveBayes` models that share one set of MDL intervals.

    >>> RandomNB(20).fit([[1], [5], [9]] * 10, ["a", "b", "c"] * 10).predict([[8]]).tolist()
    ['c']

    Parameters
    ----------
    n_estimators : the number of members, each a `NaiveBayes` on a bootstrap sample.
    max_features, keep, n_jobs, random_state, oob_score : as in `RandomMNL`.
    """

    _encoding_type = IntervalEncoding

    def _prepare(self, table: Floats, labels: Ints) -> tuple[Design, MemberFitter]:
        self._encoding = IntervalEncoding.learn(table, self.levels_, labels)
        design = self._encoding.design(table)

        def fit_member(features: Ints, counts: Ints) -> Floats:
            return fit_bayes(design.select(features), labels, counts, len(self.classes_))

        return design, fit_member


def _member_score(labels: Ints, shares: Floats) -> float:
    """A member's out-of-bag wPCC. That needs two classes, and with fewer the member ranks last."""
    return wpcc(labels, shares.argmax(axis=0)) if len(labels) and np.ptp(labels) else -1.0
