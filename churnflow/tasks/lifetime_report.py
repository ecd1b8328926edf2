"""What the report of a lifetime model says of how long customers stay, and how sure that is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Mask
from churnflow.curves import Curves
from churnflow.evaluation.comparison import ALPHA
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.outcomes import Mean, share_in_words
from churnflow.model.lifetimes import lifetime_limit, reach_of
from churnflow.report.content import Line, LineChart, Section, Table
from churnflow.schema.durations import Durations
from churnflow.stats.censoring import FollowUp
from churnflow.stats.intervals import Estimate
from churnflow.stats.paired import Difference, mean_difference
from churnflow.stats.survival import kaplan_meier
from churnflow.target import Target
from churnflow.tasks.lifetime_metrics import integrated_brier, risks_of
from churnflow.text import p_is, with_interval

FEWEST_FOLLOWED = 10
"""A share that has left is measured only at a time up to which so many were followed."""

RISK_BANDS = 5
CURVE_POINTS = 120


@dataclass(frozen=True, eq=False, kw_only=True)
class ShareLeft(Mean):
    """The share of some customers who leave within a horizon, by their own Kaplan-Meier curve."""

    horizon: float

    def can_measure(self, inside: Mask) -> bool:
        return super().can_measure(inside) and is_followed(self._follow_up(inside), self.horizon)

    def estimate(self, inside: Mask) -> Estimate:
        share, deviations = self._follow_up(inside).share_left(self.horizon), np.zeros(len(inside))
        deviations[inside] = share.deviations
        return replace(share, deviations=deviations)

    def _follow_up(self, inside: Mask) -> FollowUp:
        # A control who stands in for others has been repeated already.
        return FollowUp.of(replace(self.rows.target.take(inside), weight=None))


def is_followed(follow_up: FollowUp, horizon: float) -> bool:
    reached = (follow_up.time >= horizon).sum()
    return bool(reached >= FEWEST_FOLLOWED or follow_up.is_known_at(horizon).all())


@dataclass(frozen=True, eq=False)
class CurvesOnHoldout:
    """The model's curves beside the holdout's outcomes, and one Kaplan-Meier curve for all."""

    rows: ScoredRows
    train: Target
    durations: Durations

    @cached_property
    def against_kaplan_meier(self) -> tuple[float, Difference]:
        """The Brier score of the training rows' curve, and how much lower the model's is."""
        target, train = self.rows.target, self.train
        curve = kaplan_meier(train.values, train.ended, train.entry)
        before = 1.0 if target.entry is None else curve.at(target.entry).survival.clip(min=1e-12)
        plain = integrated_brier(
            target, lambda horizon: 1 - curve.at(target.entries + horizon).survival / before
        )
        own = integrated_brier(target, risks_of(self.rows))
        gains = plain.value - own.value + len(target) * (plain.deviations - own.deviations)
        return plain.value, mean_difference(gains, self.rows.groups)

    @property
    def figures(self) -> dict[str, float]:
        plain, gain = self.against_kaplan_meier
        return {"kaplan_meier_brier": plain, "brier_p_against_kaplan_meier": gain.pvalue}

    @property
    def evidence(self) -> str:
        plain, gain = self.against_kaplan_meier
        relation = "cannot be told from"
        if gain.pvalue < ALPHA:
            relation = (
                f"are {'nearer to' if gain.difference > 0 else 'further from'} what happened than"
            )
        return (
            f"Its survival curves {relation} one Kaplan-Meier curve for everybody (Brier score"
            f" {plain - gain.difference:.3f} against {plain:.3f}, {p_is(gain.pvalue)})."
        )

    @cached_property
    def horizons(self) -> list[float]:
        """The list's own, and others as far as the holdout was followed."""
        follow_up, span = FollowUp.of(self.rows.target), self.durations.span
        shorter = [each for each in (span // 4, span // 2) if each >= 1]
        wanted = [*shorter, *(span * times for times in (1, 2, 4, 8, 16, 32))]
        reached = [each for each in wanted if each <= follow_up.time.max()]
        return [each for each in reached if is_followed(follow_up, each)] or [span]

    @cached_property
    def by_horizon(self) -> pd.DataFrame:
        """The share that was predicted to have left at each horizon, and the share that had."""
        follow_up, risks, table = FollowUp.of(self.rows.target), risks_of(self.rows), []
        for horizon in self.horizons:
            left = follow_up.share_left(horizon)
            low, high = left.interval(self.rows.groups)
            predicted = float(np.average(risks(horizon), weights=self.rows.target.weights))
            figures = {"left": left.value, "left_low": low, "left_high": high}
            table.append({"horizon": horizon, "predicted": predicted} | figures)
        return pd.DataFrame(table)

    @property
    def calibration_chart(self) -> LineChart:
        """A line for each of a few horizons, through the fifths of the predicted risk."""
        target, lines = self.rows.target, []
        for horizon in sorted({self.horizons[0], self.durations.span, self.horizons[-1]}):
            risks, points = risks_of(self.rows)(horizon), []
            for band in np.array_split(np.argsort(risks), min(RISK_BANDS, len(risks))):
                if is_followed(follow_up := FollowUp.of(target.take(band)), horizon):
                    points.append((risks[band].mean(), follow_up.share_left(horizon).value))
            if points:
                name = f"within {self.durations.spell(horizon)}"
                predicted, left = np.transpose(points)
                lines.append(Line(name, predicted, left, "points"))
        ideal = np.array([0, max((max(*line.x, *line.y) for line in lines), default=1)])
        lines.append(Line("ideal", ideal, ideal, "guide"))
        title = "Predicted against observed leaving, by horizon"
        return LineChart("calibration", title, "Predicted", "Left", lines, "percent", "percent")

    @property
    def section(self) -> Section:
        spell, table = self.durations.spell, self.by_horizon
        page = {
            "Within": list(map(spell, table["horizon"])),
            "Predicted to leave": [f"{each:.1%}" for each in table["predicted"]],
            "Left": [with_interval(row, "left", "{:.1%}") for row in table.to_dict("records")],
        }
        caption = (
            "Of the holdout's customers, from when each was first seen. Those who left are counted"
            " by Kaplan-Meier, and in brackets is a 95% interval."
        )
        text = (
            f"The data follows customers for {spell(self._reach)}, and the holdout tests the curves"
            f" up to {spell(self.horizons[-1])}. Beyond the data, each customer's hazard goes on as"
            " it was, and falls only as fast as it has been seen to."
        )
        figures = Table("by_horizon", "Leaving by horizon", pd.DataFrame(page), caption)
        return Section("How long they stay", text, [figures], [self._survival_chart])

    @property
    def _reach(self) -> float:
        return reach_of(Curves.of(self.rows.scores))

    @property
    def _survival_chart(self) -> LineChart:
        curves, reach = Curves.of(self.rows.scores), self._reach
        times = np.linspace(0, reach, CURVE_POINTS)
        fifths = np.array_split(np.argsort(curves.expected_life(0, reach)), RISK_BANDS)
        shown = {
            "everybody": np.concatenate(fifths),
            "most loyal fifth": fifths[-1],
            "riskiest fifth": fifths[0],
        }
        lines = []
        for name, rows in shown.items():
            some = curves.take(rows)
            staying = [1 - some.risk(0, time).mean() for time in times]
            lines.append(Line(name, times, np.array(staying)))
        unit = self.durations.unit
        since = "from the cutoff" if self.durations.from_cutoff else "since joining"
        axis = f"{unit.capitalize()}s {since}" if unit else self.durations.column
        title = "Who is predicted to be still there"
        return LineChart("survival", title, axis, "Still customers", lines, y_scale="percent")


@dataclass(frozen=True, eq=False)
class RemainingLife:
    """What is still to come of some present customers."""

    curves: Curves
    tenures: Floats

    @property
    def limit(self) -> float:
        return lifetime_limit(self.curves)

    @cached_property
    def lives(self) -> Floats:
        return self.curves.expected_life(self.tenures, self.limit)

    @cached_property
    def extrapolated(self) -> float:
        """The share of it that lies beyond what the data has seen of anybody."""
        seen = (reach_of(self.curves) - self.tenures).clip(min=0)
        return float(1 - self.curves.expected_life(self.tenures, seen).sum() / self.lives.sum())

    @property
    def figures(self) -> dict[str, float]:
        life = {"expected_lifetime": float(self.lives.mean()), "lifetime_limit": self.limit}
        return life | {"extrapolated": self.extrapolated}

    def sentence(self, durations: Durations) -> str:
        return (
            f"A customer is expected to stay another {durations.spell(self.lives.mean())}, counting"
            f" no more than the next {durations.spell(self.limit)}. Of that,"
            f" {share_in_words(self.extrapolated)} is extrapolated beyond the data."
        )
