"""False positives and power of the tests for cross-validated AUC.

    python experiments/simulations/auc_tests.py [--trials 1000] [--only pairs|verdicts]

Every trial draws new customers. Candidates see different noisy measurements of the same traits, so
they are equally good by symmetry, unless one's signal is weakened on purpose.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import ttest_1samp
from threadpoolctl import threadpool_limits

from churnflow.arrays import Floats, Mask
from churnflow.learners.forest import Binner, RandomForest
from churnflow.stats import combined_f_test, holm
from churnflow.stats.delong import seven_of_ten
from churnflow.stats.influence import AUC
from churnflow.stats.paired import (
    Influence,
    fold_delong_tests,
    influence,
    paired_test,
)
from churnflow.target import Target

ALPHA = 0.05
SHIFTS = np.array([0.8, 0.5, 0.3, 0.0, 0.0])
"""How far churners are from stayers in each feature, in standard deviations: an AUC of 0.76."""
POWER_SHARE = 0.3
"""Power is measured in this share of the trials."""


def logit(X: Floats, y: Mask, training: Mask, seed: int) -> Floats:
    """Every row's score from each training set (a row of `training`), by Newton's method."""
    design = np.column_stack([np.ones(len(X)), X])
    size = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(X), -1)
    ridge = np.diag(np.r_[0, np.ones(size - 1)])
    # Linear discriminant analysis is the start: for these features it is near the optimum.
    rows = training.sum(axis=1, keepdims=True)
    rate = (training & y).sum(axis=1, keepdims=True) / rows
    slopes = (training * (y - rate)) @ X / (rows * rate * (1 - rate))
    offsets = np.log(rate / (1 - rate)) - (slopes**2).sum(axis=1, keepdims=True) / 2
    weights = np.column_stack([offsets, slopes])
    for _ in range(4):
        risk = expit(weights @ design.T)
        gradient = (training * (y - risk)) @ design - weights @ ridge
        hessian = ((training * risk * (1 - risk)) @ products).reshape(-1, size, size) + ridge
        weights += np.linalg.solve(hessian, gradient[..., None])[..., 0]
    return np.asarray(weights @ design.T)


def forest(X: Floats, y: Mask, training: Mask, seed: int) -> Floats:
    """The same from forests of ten trees."""
    binned = Binner().fit_transform(X)
    scores = np.zeros(training.shape)
    for fold, rows in enumerate(training):
        model = RandomForest(10, max_features=2, min_samples_leaf=5, random_state=seed + fold)
        model.fit(binned.take(np.flatnonzero(rows)), y[rows])
        scores[fold, ~rows] = model.predict_proba(binned.take(np.flatnonzero(~rows)))[:, 1]
    return scores


@dataclass(frozen=True)
class Cell:
    learner: Callable[[Floats, Mask, Mask, int], Floats]
    rows: int
    rate: float
    note: str = ""
    signal: float = 1.0
    overlap: float = 0.5
    """The correlation between two candidates' measurements of a feature."""
    copies: int = 1
    """Rows for each customer, kept together as a group."""
    stayers: int | None = None
    """How many each training set keeps, if it is under-sampled."""
    repeats: int = 5
    folds: int = 2

    def __str__(self) -> str:
        name = ", ".join(filter(None, [self.learner.__name__, self.note]))
        return f"{name} | {self.rows:,} | {self.rate:.0%}"


STARVED = Cell(logit, 3000, 0.1, "20 stayers kept", overlap=0.98, stayers=20)
PAIRS = [
    *(Cell(logit, rows, rate) for rows in (1000, 3000) for rate in (0.02, 0.1, 0.3)),
    Cell(logit, 10_000, 0.02),
    Cell(forest, 500, 0.2),
    Cell(forest, 1000, 0.02),
    Cell(forest, 3000, 0.05),
    Cell(logit, 1000, 0.1, "no signal", signal=0),
    Cell(logit, 1000, 0.1, "near twins", overlap=0.98),
    Cell(logit, 1500, 0.1, "groups of 3", copies=3),
    Cell(logit, 1000, 0.1, "1x5 folds", repeats=1, folds=5),
    Cell(logit, 1000, 0.1, "1x5 folds, no signal", signal=0, repeats=1, folds=5),
    STARVED,
    Cell(logit, 1000, 0.1, "20 stayers kept, no signal", signal=0, stayers=20),
    Cell(logit, 3000, 0.02, "30 stayers kept", stayers=30),
    Cell(forest, 1000, 0.1, "20 stayers kept", overlap=0.98, stayers=20),
]
VERDICTS = [Cell(logit, 1000, 0.02), Cell(logit, 1500, 0.3), STARVED]


class Trial:
    """One sample of customers, with stratified folds that all its candidates share."""

    def __init__(self, cell: Cell, rng: np.random.Generator) -> None:
        self.cell, self.rng = cell, rng
        customers = cell.rows // cell.copies
        self.churners = round(customers * cell.rate)
        self.customer = np.arange(customers).repeat(cell.copies)
        self.y = self.customer < self.churners
        self.traits = rng.normal(size=(customers, len(SHIFTS)))[self.customer]
        dealt = np.tile(np.arange(customers) % cell.folds, (cell.repeats, 1))
        classes = [rng.permuted(part, axis=1) for part in np.hsplit(dealt, [self.churners])]
        self.folds = np.hstack(classes)[:, self.customer]

    def candidate(self, strength: float = 1.0) -> Influence:
        cell = self.cell
        noise = self.rng.normal(size=self.traits.shape)
        X = np.sqrt(cell.overlap) * self.traits + np.sqrt(1 - cell.overlap) * noise
        X[self.y] += cell.signal * strength * SHIFTS
        tested = self.folds[:, None] == np.arange(cell.folds)[:, None]
        seed = int(self.rng.integers(2**31))
        scores = cell.learner(X, self.y, self._sampled(~tested.reshape(-1, len(X))), seed)
        out_of_fold = (scores.reshape(tested.shape) * tested).sum(axis=1)
        groups = self.customer if cell.copies > 1 else None
        return influence(
            AUC, Target(self.y.astype(int)), np.asarray(out_of_fold), self.folds, groups
        )

    def _sampled(self, training: Mask) -> Mask:
        for rows in training if self.cell.stayers else ():
            stayers = self.rng.permutation(np.flatnonzero(rows & ~self.y))
            rows[stayers[self.cell.stayers :]] = False
        return training

    def weaker_candidate(self) -> Influence:
        """The gap shrinks with the sampling error, so that no cell is trivially easy."""
        gap = 4 * np.sqrt((1 - self.cell.overlap) / self.churners)
        return self.candidate(1 - gap - (3 / self.cell.stayers if self.cell.stayers else 0))


def rejections(a: Influence, b: Influence) -> list[float]:
    """Whether the t test on folds, the 7-of-10 rule, the combined F test and ours see a gap."""
    gaps = a.fold_values - b.fold_values
    return [
        ttest_1samp(gaps, 0).pvalue < ALPHA,
        seven_of_ten(fold_delong_tests(a, b)) != 0,
        combined_f_test(gaps.reshape(5, 2)).pvalue < ALPHA if len(gaps) == 10 else np.nan,
        paired_test(a, b).pvalue < ALPHA,
    ]


def pairs(trials: int) -> Iterator[str]:
    tests = ["t", "7 of 10", "F", "ours"]
    nulls, gaps = (f"{case}: {' | '.join(tests)}" for case in ("Null", "Power"))
    yield from heading(f"Learner | Rows | Churn | {nulls} | {gaps} | AUC gap")
    for number, cell in enumerate(PAIRS):
        rng = np.random.default_rng([0, number])
        equal, unequal, sizes = [], [], []
        for count in range(trials):
            trial = Trial(cell, rng)
            first = trial.candidate()
            equal.append(rejections(first, trial.candidate()))
            if cell.signal and count < POWER_SHARE * trials:
                weaker = trial.weaker_candidate()
                unequal.append(rejections(first, weaker))
                sizes.append(first.estimate - weaker.estimate)
        power = f"{percentages(unequal)} | {np.mean(sizes):.3f}" if sizes else " | ".join("-" * 5)
        yield f"| {cell} | {percentages(equal)} | {power} |"


def calls_any_worse(candidates: list[Influence]) -> list[bool]:
    """With Holm's correction over the best's pairs alone, and over all pairs."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.estimate)
    pvalues = [paired_test(a, b).pvalue for a, b in itertools.combinations(ranked, 2)]
    others = len(ranked) - 1
    return [holm(pvalues[:others]).min() < ALPHA, holm(pvalues)[:others].min() < ALPHA]


def verdicts(trials: int) -> Iterator[str]:
    yield from heading("12 equal candidates | Rows | Churn | Holm, best's pairs | Holm, all pairs")
    for number, cell in enumerate(VERDICTS):
        rng = np.random.default_rng([1, number])
        samples = (Trial(cell, rng) for _ in range(trials))
        calls = [calls_any_worse([trial.candidate() for _ in range(12)]) for trial in samples]
        yield f"| {cell} | {percentages(calls)} |"


def heading(columns: str) -> list[str]:
    return [f"\n| {columns} |", "|---" * (columns.count("|") + 1) + "|"]


def percentages(outcomes: Iterable[Iterable[float]]) -> str:
    shares = np.array(outcomes, dtype=float).mean(axis=0)
    return " | ".join("-" if np.isnan(share) else f"{100 * share:.1f}" for share in shares)


def main() -> None:
    tables = {table.__name__: table for table in (pairs, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in [options.only] if options.only else tables:
            for line in tables[name](options.trials):
                print(line, flush=True)
    print(f"\nPercentages of {options.trials:,} trials; {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
