"""Who is best, and who is as good: a leaderboard and paired tests from out-of-fold predictions."""

import copy
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, takewhile
from typing import Any, Self

import numpy as np
import pandas as pd

from churnflow.arrays import Mask
from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.candidates import Predictions
from churnflow.evaluation.folds import UNTESTED, Folds
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.stats.classical import combined_f_test, grouped_mcnemar_test, holm
from churnflow.stats.delong import seven_of_ten
from churnflow.stats.intervals import share_of
from churnflow.stats.paired import (
    Difference,
    Influence,
    chance_test,
    difference_interval,
    fold_delong_tests,
    influence,
    paired_test,
)

ALPHA = 0.05

PAPER_VERDICTS = {0: "no difference", 1: "a is better", -1: "b is better"}

Pair = tuple[str, str]


@dataclass(frozen=True, eq=False)
class CandidateScores:
    """What is worked out once for a candidate, so that each pair of them costs little."""

    folds: pd.DataFrame
    """One row a fold, one column a metric."""
    influences: dict[str, Influence]
    correct: Mask
    """For McNemar's test: the first repeat's tested rows that were classified correctly."""


class Comparison:
    """Candidates that were tested on the same folds. Those that failed are kept apart.

    A pair has one corrected p-value for each metric, and every mark and verdict follows from those.
    """

    def __init__(
        self,
        scoring: Scoring,
        dataset: Dataset,
        folds: Folds,
        predictions: Sequence[Predictions],
        base_rate: float | None = None,
    ) -> None:
        self.scoring, self.dataset, self.folds, self.base_rate = scoring, dataset, folds, base_rate
        self.predictions = {each.name: each for each in predictions}
        self.failures = {each.name: each.failure for each in predictions if each.failure}
        self.scored = {each.name: self._score(each) for each in predictions if not each.failure}
        if not self.scored:
            name, reason = next(iter(self.failures.items()))
            raise InputError(f"Every candidate failed. {name} did so with {reason}")
        self.tested_metrics = list(scoring.statistics)
        self.metric, self.error_metric = scoring.metrics[0].key, scoring.error_metric
        self.ranking_metric = scoring.ranking_metric
        self.has_paper_rule = scoring.statistics[self.metric].has_delong_test
        self.means = pd.DataFrame(
            {name: scores.folds.mean() for name, scores in self.scored.items()}
        ).T
        self.error_test = "combined F" if folds.five_by_two else "McNemar"
        self.planned: list[Pair] = []
        self._pvalues: dict[str, dict[Pair, float]] = {}
        tested = folds.numbers[0] != UNTESTED
        self._tested_groups = None if dataset.groups is None else dataset.groups[tested]

    def _score(self, predictions: Predictions) -> CandidateScores:
        target, numbers = self.dataset.target, self.folds.numbers
        metrics, correct = [], np.zeros(len(target), bool)
        for fold, result in zip(predictions.folds, predictions.results, strict=True):
            rows = ScoredRows.in_fold(target, fold.tested, result.scores, self.base_rate)
            metrics.append(self.scoring.measure(rows))
            if fold.repeat == 0 and self.scoring.error_metric:
                correct[fold.tested] = self.scoring.predicted(rows) == rows.y
        by_row = predictions.by_row()
        influences = {
            key: influence(statistic, target, by_row, numbers, self.dataset.groups)
            for key, statistic in self.scoring.statistics.items()
        }
        return CandidateScores(pd.DataFrame(metrics), influences, correct[numbers[0] != UNTESTED])

    def planning(self, pairs: Iterable[Pair]) -> Self:
        """The same comparison, in a study that set out to ask about these pairs."""
        planned = copy.copy(self)
        planned.planned = [pair for pair in pairs if len(self.finished(pair)) == 2]
        planned._pvalues = {}
        vars(planned).pop("leaderboard", None)
        return planned

    def finished(self, names: Collection[str] | None = None) -> list[str]:
        return [name for name in (self.scored if names is None else names) if name in self.scored]

    def difference(self, a: str, b: str, metric: str | None = None) -> Difference:
        """Our paired test of a's figure minus b's."""
        metric = metric or self.metric
        return paired_test(self.scored[a].influences[metric], self.scored[b].influences[metric])

    def interval(self, a: str, b: str, metric: str | None = None) -> tuple[float, float]:
        """The 95% interval of a's figure minus b's. Equal predictions leave no doubt."""
        folds = zip(self.predictions[a].results, self.predictions[b].results, strict=True)
        if all(np.array_equal(of_a.scores, of_b.scores) for of_a, of_b in folds):
            return 0.0, 0.0
        metric = metric or self.metric
        return difference_interval(*(self.scored[name].influences[metric] for name in (a, b)))

    def pvalue(self, a: str, b: str, metric: str | None = None) -> float:
        """With Holm's correction over all pairs, since the best is picked by looking.

        A planned pair was not, so it need only be corrected over the planned ones.
        """
        metric = metric or self.metric
        if metric not in self._pvalues:
            pvalues = self._pvalues[metric] = {}
            planned = self.planned if metric == self.metric else []
            for family in list(combinations(self.scored, 2)), planned:
                corrected = holm([self._raw_pvalue(*pair, metric) for pair in family])
                for pair, pvalue in zip(family, corrected.tolist(), strict=True):
                    pvalues[pair] = pvalues[pair[::-1]] = min(pvalue, pvalues.get(pair, 1))
        return 1.0 if a == b else self._pvalues[metric][a, b]

    def ranked(self, metric: str | None = None) -> list[str]:
        """The finished candidates, best first."""
        by = next(each for each in self.scoring.metrics if each.key == (metric or self.metric))
        means = self.means[by.key]
        return list(means.sort_values(ascending=not by.greater_is_better, kind="stable").index)

    def significantly_worse(self, metric: str | None = None) -> list[str]:
        """Those that some other candidate beats significantly, best first."""
        ranked = self.ranked(metric)
        return [
            name
            for place, name in enumerate(ranked)
            if any(self.pvalue(better, name, metric) < ALPHA for better in ranked[:place])
        ]

    def as_good_as_best(self, metric: str | None = None) -> list[str]:
        """The ranking, down to the first that is significantly worse than another or far behind.

        A noisy candidate is hard to prove worse, and gains nothing by that here. The list is empty
        if the metric has no test.
        """
        metric = metric or self.metric
        if metric not in (*self.tested_metrics, self.error_metric):
            return []
        ranked, worse = self.ranked(metric), self.significantly_worse(metric)
        gaps = (self.means[metric] - self.means.loc[ranked[0], metric]).abs()
        far = self._far_behind(ranked[0], metric)
        return list(takewhile(lambda name: name not in worse and gaps[name] <= far, ranked))

    def _far_behind(self, best: str, metric: str) -> float:
        """The gap that is significant even unpaired, for a candidate as steady as the best."""
        scores, level = self.scored[best], 1 - ALPHA / max(math.comb(len(self.scored), 2), 1)
        if metric == self.error_metric:
            correct = share_of(scores.correct)
            margin = correct.value - correct.interval(self._tested_groups, level)[0]
        else:
            margin = (
                scores.influences[metric].estimate - scores.influences[metric].interval(level)[0]
            )
        return math.sqrt(2) * margin

    def _raw_pvalue(self, a: str, b: str, metric: str) -> float:
        if metric == self.error_metric:
            return self.error_pvalue(a, b)
        return self.difference(a, b, metric).pvalue

    def delong_tests(self, a: str, b: str) -> list[Difference]:
        return fold_delong_tests(*(self.scored[name].influences[self.metric] for name in (a, b)))

    def paper_rule(self, a: str, b: str) -> int:
        """1 if DeLong's test favours a in 7 of 10 folds, -1 if it favours b, else 0."""
        return seven_of_ten(self.delong_tests(a, b))

    def error_pvalue(self, a: str, b: str) -> float:
        """By `error_test`, uncorrected."""
        first, second = self.scored[a], self.scored[b]
        if not self.folds.five_by_two:
            return grouped_mcnemar_test(first.correct, second.correct, self._tested_groups).pvalue
        differences = first.folds[self.error_metric] - second.folds[self.error_metric]
        return combined_f_test(differences.to_numpy().reshape(5, 2)).pvalue

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row a finished candidate, best first."""
        board = self.means.loc[self.ranked()].copy()
        scored, ddof = [self.scored[name] for name in board.index], min(1, len(self.folds) - 1)
        key = self.ranking_metric
        board[f"{key}_std"] = [scores.folds[key].std(ddof=ddof) for scores in scored]
        board[[f"{key}_low", f"{key}_high"]] = [each.influences[key].interval() for each in scored]
        board["p_value"] = [self.pvalue(board.index[0], name) for name in board.index]
        board["as_good_as_best"] = board.index.isin(self.as_good_as_best())
        return board.rename_axis("name").reset_index()

    def beats_guessing(self, tries: int | None = None) -> bool:
        """Whether any ranks significantly better than chance, allowing for the number of
        candidates, or of the `tries` from which they were picked.

        The test is two-sided, as the cross-validated AUC of noise has a long upper tail.
        """
        key = self.ranking_metric
        chance = self.scoring.statistics[key].chance
        tests = [chance_test(each.influences[key], chance) for each in self.scored.values()]
        return 2 * min(test.pvalue_above() for test in tests) * (tries or len(tests)) < ALPHA

    @cached_property
    def fold_table(self) -> pd.DataFrame:
        places = pd.DataFrame({"repeat": fold.repeat, "fold": fold.number} for fold in self.folds)
        tables = {name: places.join(scores.folds) for name, scores in self.scored.items()}
        return pd.concat(tables, names=["name"]).reset_index("name").reset_index(drop=True)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Every test of every pair. `a` is the one that ranks higher."""
        pairs = list(combinations(self.leaderboard["name"], 2))
        table = pd.DataFrame([self._pair_tests(a, b) for a, b in pairs])
        for metric in self.tested_metrics if pairs else ():
            after = table.columns.get_loc(f"{metric}_p") + 1
            table.insert(after, f"{metric}_p_holm", [self.pvalue(*pair, metric) for pair in pairs])
        return table

    @cached_property
    def fold_tests(self) -> pd.DataFrame:
        """DeLong's test of every pair in every fold, from which the paper's rule follows."""
        return pd.DataFrame(
            {"a": a, "b": b, "repeat": fold.repeat, "fold": fold.number}
            | {"auc_difference": test.difference, "z": test.statistic, "p": test.pvalue}
            for a, b in combinations(self.leaderboard["name"], 2)
            for fold, test in zip(self.folds, self.delong_tests(a, b), strict=True)
        )

    def _pair_tests(self, a: str, b: str) -> dict[str, Any]:
        row: dict[str, Any] = {"a": a, "b": b}
        for metric in self.tested_metrics:
            test = self.difference(a, b, metric)
            row[f"{metric}_difference"] = test.difference
            row[f"{metric}_low"], row[f"{metric}_high"] = self.interval(a, b, metric)
            row[f"{metric}_p"] = test.pvalue
        if self.has_paper_rule:
            row["paper_rule"] = PAPER_VERDICTS[self.paper_rule(a, b)]
        if self.error_metric:
            row |= {"error_test": self.error_test, "error_p": self.error_pvalue(a, b)}
        return row
