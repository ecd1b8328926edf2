"""The intervals and verdicts of the lifetime task, where 80% of the durations are censored."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from churnflow.arrays import Floats, Ints
from churnflow.curves import Curves
from churnflow.data.exit_columns import exit_columns
from churnflow.evaluation.holdout import HoldoutSplit
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.model.lifetimes import with_tail
from churnflow.model.outputs import Survival
from churnflow.model.policies.calls import BREAK_EVEN, CallPolicy
from churnflow.options.duration import Duration
from churnflow.options.promote import GateOptions
from churnflow.options.run import RunOptions
from churnflow.schema.columns import Column
from churnflow.schema.durations import Durations
from churnflow.stats import kaplan_meier
from churnflow.target import Target
from churnflow.tasks import CHURN
from churnflow.tasks.earnings import measure_earnings
from churnflow.tasks.lifetime import Lifetime
from churnflow.tasks.lifetime_report import CurvesOnHoldout
from churnflow.terms import Terms
from churnflow.training.decisions import against_champion
from churnflow.training.report import against_baseline
from churnflow.training.testing import no_better_than_guessing
from experiments.simulations import settings
from experiments.simulations.settings import SETTINGS, Sample, Setting
from experiments.simulations.table import Claims, Interval

HISTORY, HORIZON = 36, 6
HAZARD = 0.0085
"""Of the median customer in a month. With it, a fifth are seen to leave."""

DURATIONS = Durations("months", Duration(months=HORIZON), "month", revenue="fee")
TASK = Lifetime(Survival(DURATIONS), CHURN)
POLICY = CallPolicy(Terms("lifetime_value", is_predicted=True), BREAK_EVEN)


@dataclass(frozen=True, eq=False)
class Lives:
    """Whole months. Half of a customer's log-hazard is in `own`, and half in `other`."""

    target: Target
    own: Floats
    other: Floats
    fees: Floats
    groups: Ints | None

    @classmethod
    def of(cls, setting: Setting, rng: Generator, rows: int | None = None) -> Self:
        """With repeated ids a customer has several equal rows, and with --time they enter late."""
        count = (rows or setting.rows) // setting.copies
        own, other = rng.normal(0, 0.7, (2, count))
        entry = np.zeros(count)
        if setting.earlier_rate:
            entry = rng.integers(0, HISTORY, count).astype(float)
        lives = np.ceil(rng.exponential(1 / (HAZARD * np.exp(own + other))))
        followed = rng.integers(1, HISTORY + 1, count)
        target = Target(
            entry + np.minimum(lives, followed),
            observed=lives <= followed,
            entry=entry if entry.any() else None,
        )
        row = np.arange(count).repeat(setting.copies)
        groups, fees = row if setting.copies > 1 else None, rng.lognormal(2.5, 0.8, count)
        return cls(target.take(row), own[row], other[row], fees[row], groups)

    def scored(self, log_risks: Floats) -> ScoredRows:
        curves = Curves(np.array([float(HISTORY)]), 1.2 * HAZARD * np.exp(log_risks)[:, None])
        return ScoredRows(self.target, with_tail(curves, 0).scores, 0.0, self.groups)

    def figures(self) -> dict[str, tuple[float, float, float]]:
        """Each figure of the report, with its limits."""
        rows = self.scored(self.own)
        tested = HoldoutEvaluation(TASK, rows)
        found = {
            TASK.titles[key]: (tested.metrics[key], *ends) for key, ends in tested.intervals.items()
        }
        found["Churn rate within the horizon"] = tuple(TASK.calibration(rows).values())[1:]
        table = CurvesOnHoldout(rows, self.target, DURATIONS).by_horizon.set_index("horizon")
        for horizon in table.index.intersection([HORIZON, 4 * HORIZON]):
            found[f"Left within {horizon:.0f} months"] = tuple(table.loc[horizon])[1:]
        (outcome,) = TASK.outcomes(rows)
        if outcome.can_measure(risky := self.own > 0.4):
            found["A band's share that left"] = tuple(outcome.figures(risky).values())[:3]
        found["Profit by lifetime value"] = self._profit(rows)
        return found

    def _profit(self, rows: ScoredRows) -> tuple[float, float, float]:
        sample = Sample(SETTINGS[0], self.target.codes(), np.arange(len(self.fees)), None)
        dataset = sample.dataset(extra_columns={"fee": self.fees})
        no_features = pd.DataFrame(index=range(len(self.fees)))
        dataset = replace(dataset, X=no_features, target=self.target, groups=self.groups)
        windows, risks = TASK.at_risk(dataset, rows.scores)
        split = HoldoutSplit(dataset, windows, "", None, 1000)
        figures = measure_earnings(POLICY, split, risks, RunOptions(data="")).figures
        return figures["profit"], figures["profit_low"], figures["profit_high"]


def _applies(setting: Setting) -> bool:
    """The setting gives the rows alone, so those that add nothing to them are left out."""
    return not setting.base_rate and setting.auc < 0.9 and setting.rows != 300


@cache
def _truths(setting: Setting) -> dict[str, float]:
    everyone = Lives.of(replace(setting, copies=1), np.random.default_rng(0), settings.POPULATION)
    return {name: value for name, (value, _, _) in everyone.figures().items()}


def lifetime_figures(setting: Setting, rng: Generator) -> Claims:
    if not _applies(setting):
        return {}
    figures, truths = Lives.of(setting, rng).figures(), _truths(setting)
    return {f"Lifetime: {name}": Interval(*figures[name], truths[name]) for name in figures}


def lifetime_verdicts(setting: Setting, rng: Generator) -> Claims:
    if not _applies(setting):
        return {}
    lives = Lives.of(setting, rng)
    noise = rng.normal(0, 0.7, len(lives.own) // setting.copies).repeat(setting.copies)
    own, equal, useless = map(lives.scored, (lives.own, lives.other, noise))
    tested, rival, guessing = (HoldoutEvaluation(TASK, each) for each in (own, equal, useless))
    # These curves hardly differ, and are the true mean one. Kaplan-Meier's is of far more rows.
    everyone = Lives.of(setting, rng, 20 * setting.rows).target
    plain = CurvesOnHoldout(_like_kaplan_meier(lives, everyone, noise), everyone, DURATIONS)
    causes = pd.DataFrame({"cause": np.exp(-2 * (lives.own + lives.other)), "fee": lives.fees})
    columns = [Column(name, "number") for name in causes]
    claims = {
        'noise escapes "Do not rely"': not no_better_than_guessing(TASK, guessing),
        "an equal is better or worse than the baseline": (
            "significantly" in against_baseline("GBM", tested, "", rival)
        ),
        "an equal passes the gate": against_champion(TASK, own, equal.scores, GateOptions()).passed,
        "an equal is nearer than Kaplan-Meier": "nearer" in plain.evidence,
        "a strong cause was measured at exit": bool(
            exit_columns(causes, columns, lives.target, DURATIONS)
        ),
    }
    return {f"Lifetime: {name}": is_false for name, is_false in claims.items()}


def _like_kaplan_meier(lives: Lives, everyone: Target, noise: Floats) -> ScoredRows:
    months = np.arange(1.0, everyone.values.max() + 1)
    curve = kaplan_meier(everyone.values, everyone.ended, everyone.entry).at(np.r_[0, months])
    hazards = -np.diff(np.log(curve.survival.clip(min=1e-9))) + 1e-9
    curves = Curves(months, np.outer(np.exp(0.02 * noise), hazards))
    return ScoredRows(lives.target, curves.scores, 0.0, lives.groups)


TRIALS = (lifetime_figures, lifetime_verdicts)
