"""Who is best, and who is as good: a leaderboard and paired tests from out-of-fold predictions."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from churnflow.data.dataset import Dataset
from churnflow.errors import InputError
from churnflow.evaluation.candidates import Predictions
from churnflow.evaluation.folds import Folds
from churnflow.evaluation.scoring import score_predictions
from churnflow.stats.classical import combined_f_test, holm, mcnemar_test
from churnflow.stats.delong import seven_of_ten
from churnflow.stats.paired import Difference, chance_test, fold_delong_tests, paired_test

ALPHA = 0.05

F_TEST_ALPHA = 0.10
"""The paper's level for the combined F test."""


class Comparison:
    """Candidates that were tested on the same folds. Those that failed are kept apart."""

    def __init__(
        self,
        dataset: Dataset,
        folds: Folds,
        predictions: Sequence[Predictions],
        base_rate: float | None = None,
    ) -> None:
        self.dataset, self.folds, self.base_rate = dataset, folds, base_rate
        self.predictions = {each.name: each for each in predictions}
        self.failures = {each.name: each.failure for each in predictions if each.failure}
        self.cards = {
            each.name: score_predictions(each, dataset, folds, base_rate)
            for each in predictions
            if not each.failure
        }
        if not self.cards:
            name, reason = next(iter(self.failures.items()))
            raise InputError(f"Every candidate failed. {name} did so with {reason}")
        self.tested_metrics = list(next(iter(self.cards.values())).influences)
        self.metric = self.tested_metrics[0]
        self.churn = self.metric == "auc"
        self.means = pd.DataFrame({name: card.folds.mean() for name, card in self.cards.items()}).T

    def finished(self, names: Collection[str] | None = None) -> list[str]:
        return [name for name in (self.cards if names is None else names) if name in self.cards]

    def difference(self, a: str, b: str, metric: str | None = None) -> Difference:
        """Our paired test of a's figure minus b's."""
        metric = metric or self.metric
        return paired_test(self.cards[a].influences[metric], self.cards[b].influences[metric])

    def corrected(
        self, pairs: Sequence[tuple[str, str]], metric: str | None = None
    ) -> dict[tuple[str, str], float]:
        """The p-values of `pairs`, with Holm's correction for asking about them all."""
        pvalues = [self.difference(a, b, metric).pvalue for a, b in pairs]
        return dict(zip(pairs, holm(pvalues).tolist(), strict=True)) if pairs else {}

    def against_best(self, names: Sequence[str], metric: str | None = None) -> pd.Series:
        """Each one's p-value against the best of them, best first.

        The best was picked by looking, so the correction runs over all pairs and not just its own.
        """
        ranked = self.means.loc[list(names), metric or self.metric]
        best, *others = ranked.sort_values(ascending=False, kind="stable").index
        pvalues = self.corrected(list(combinations([best, *others], 2)), metric)
        return pd.Series({best: 1.0} | {name: pvalues[best, name] for name in others})

    def best(self, names: Sequence[str], metric: str) -> str:
        means = self.means.loc[list(names), metric]
        return str(means.idxmin() if metric == "error" else means.idxmax())

    def as_good_as_best(self, names: Sequence[str], metric: str) -> list[str]:
        """Those not significantly worse than the best of them. Empty if the metric has no test."""
        if metric in self.tested_metrics:
            pvalues = self.against_best(names, metric)
            return list(pvalues.index[pvalues >= ALPHA])
        if metric in ("error", "pcc"):
            best, (_, level) = self.best(names, metric), self.error_test
            return [name for name in names if self.error_pvalue(best, name) >= level]
        return []

    def delong_tests(self, a: str, b: str) -> list[Difference]:
        return fold_delong_tests(self.cards[a].influences["auc"], self.cards[b].influences["auc"])

    def paper_rule(self, a: str, b: str) -> int:
        """1 if DeLong's test favours a in 7 of 10 folds, -1 if it favours b, else 0."""
        return seven_of_ten(self.delong_tests(a, b))

    @property
    def error_test(self) -> tuple[str, float]:
        """The name and the level of the test behind `error_pvalue`."""
        return ("combined F", F_TEST_ALPHA) if self.folds.five_by_two else ("McNemar", ALPHA)

    def error_pvalue(self, a: str, b: str) -> float:
        first, second = self.cards[a], self.cards[b]
        if not self.folds.five_by_two:
            return mcnemar_test(first.correct, second.correct).pvalue
        differences = (first.folds - second.folds)["error" if self.churn else "pcc"]
        return combined_f_test(differences.to_numpy().reshape(5, 2)).pvalue

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row a finished candidate, best first."""
        pvalues = self.against_best(self.finished())
        board = self.means.loc[pvalues.index].copy()
        for name in board.index:
            card = self.cards[name]
            board.loc[name, "auc_std"] = card.folds["auc"].std(ddof=min(1, len(self.folds) - 1))
            board.loc[name, ["auc_low", "auc_high"]] = card.influences["auc"].interval()
        board["p_value"], board["as_good_as_best"] = pvalues, pvalues >= ALPHA
        return board.rename_axis("name").reset_index()

    @property
    def beats_guessing(self) -> bool:
        """Whether any AUC is significantly above 0.5, allowing for the number of tries."""
        tests = [chance_test(card.influences["auc"], 0.5) for card in self.cards.values()]
        return bool(holm([test.pvalue_above() for test in tests]).min() < ALPHA)

    @cached_property
    def fold_table(self) -> pd.DataFrame:
        places = pd.DataFrame({"repeat": fold.repeat, "fold": fold.number} for fold in self.folds)
        tables = {name: places.join(card.folds) for name, card in self.cards.items()}
        return pd.concat(tables, names=["name"]).reset_index("name").reset_index(drop=True)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Every test of every pair. `a` is the one that ranks higher."""
        pairs = list(combinations(self.leaderboard["name"], 2))
        table = pd.DataFrame([self._pair_tests(a, b) for a, b in pairs])
        for metric in self.tested_metrics if pairs else ():
            after = table.columns.get_loc(f"{metric}_p") + 1
            table.insert(after, f"{metric}_p_holm", holm(table[f"{metric}_p"]))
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
            row[f"{metric}_low"], row[f"{metric}_high"] = test.interval()
            row[f"{metric}_p"] = test.pvalue
        if self.churn:
            row["paper_rule"] = ("no difference", "a is better", "b is better")[
                self.paper_rule(a, b)
            ]
        return row | {"error_test": self.error_test[0], "error_p": self.error_pvalue(a, b)}
