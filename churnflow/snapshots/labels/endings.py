"""An account of every ending in the label's table: at which cutoff it is labelled, or why not."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from churnflow.arrays import Array, Floats, Mask
from churnflow.errors import InputError
from churnflow.options.duration import DAYS_A_MONTH, Duration
from churnflow.schema.dates import spell_date

FATES = {
    "labelled": "are labelled",
    "continued": "were followed by another contract",
    "before_first_cutoff": "came before the first cutoff",
    "after_last_window": "came after the last window",
    "scheduled": "are scheduled after the data's end",
    "between_windows": "fell between windows",
    "other_kind": "are not what the label's `where` picks",
    "not_in_snapshot": "are of customers who were not in the snapshot at their cutoff",
    "never_covered": "came before the contract had covered a day",
    "filtered": "are in rows that a `where` removed",
    "incomplete": "are in rows without a customer or a date",
}
FAR_MORE = 3
FEWEST_LOST = 20
LEAST_SHARE_LOST = 0.05
BY_CHANCE = 1e-4


class Endings:
    """Counts endings by their fate, which is one of `FATES`."""

    def __init__(self, cutoffs: list[int], horizon: Duration, last_day: int) -> None:
        self._starts, self._ends = np.array(cutoffs, np.float64), horizon.after(cutoffs)
        self._horizon, self._last_day = horizon, last_day
        self.fates: Counter[str] = Counter()
        self._labelled: Counter[float] = Counter()
        self._days: list[Floats] = [np.zeros(0)]

    def add(self, days: Array, counts: Mask, labelled_at: Floats) -> None:
        """Enter endings by their days, whether the label picks them, and their first cutoffs.

        An ending's fate is the first that fits it. `labelled_at` is NaN for one without a cutoff.
        """
        window = np.searchsorted(self._starts, days, "right") - 1
        reasons = {
            "labelled": ~np.isnan(labelled_at),
            "scheduled": days > self._last_day,
            "before_first_cutoff": window < 0,
            "after_last_window": days >= self._ends[-1],
            "other_kind": ~counts,
            "between_windows": days >= self._ends[window],
        }
        fates = np.select(list(reasons.values()), list(reasons), "not_in_snapshot")
        self.fates.update(fates.tolist())
        self._labelled.update(labelled_at[reasons["labelled"]].tolist())
        self._days.append(days[counts])

    def table(self) -> pd.DataFrame:
        """The `endings` of each `fate`, and of each `cutoff` for those that are labelled."""
        labelled = [("labelled", spell_date(day), n) for day, n in sorted(self._labelled.items())]
        others = [(fate, None, self.fates[fate]) for fate in list(FATES)[1:] if self.fates[fate]]
        return pd.DataFrame([*labelled, *others], columns=["fate", "cutoff", "endings"])

    def check_gaps(self) -> None:
        """Stop if the gaps between the windows hold far more than their share of the endings.

        Windows with gaps are a fair sample, unless contracts end on just the days that they miss.
        """
        days = np.sort(np.concatenate(self._days))
        before_start, before_end = (np.searchsorted(days, at) for at in (self._starts, self._ends))
        in_windows, window_days = before_end - before_start, self._ends - self._starts
        in_gaps = np.maximum(before_start[1:] - before_end[:-1], 0)
        gap_days = np.maximum(self._starts[1:] - self._ends[:-1], 0)
        # A gap is held against the windows beside it, as a company may grow.
        daily = in_windows / window_days
        expected = (gap_days * (daily[:-1] + daily[1:]) / 2).sum()
        lost, total = int(in_gaps.sum()), int(before_end[-1] - before_start[0])
        share_of_days = gap_days.sum() / (self._ends[-1] - self._starts[0])
        if (
            lost > FAR_MORE * expected
            and lost - expected >= max(FEWEST_LOST, LEAST_SHARE_LOST * total)
            and bdtrc(lost - 1, total, share_of_days) < BY_CHANCE
        ):
            raise InputError(
                f"{lost:,} of {total:,} endings ({lost / total:.0%}) fall between the windows of "
                f"{self._horizon}, on {share_of_days:.0%} of the days, and so would never count as "
                f"churn. Set `horizon: {self._spacing()}`, so that each window reaches the next "
                "cutoff."
            )

    def _spacing(self) -> Duration:
        """The shortest horizon that reaches from each cutoff to the next."""
        steps = np.diff(self._starts)
        months = Duration(months=round(steps.max() / DAYS_A_MONTH))
        reaches = (months.after(self._starts[:-1]) >= self._starts[1:]).all()
        is_monthly = reaches and len({spell_date(day)[-2:] for day in self._starts}) == 1
        return months if is_monthly else Duration(days=int(steps.max()))


def describe_endings(table: pd.DataFrame) -> str:
    """`Endings.table` as a sentence."""
    counts = table.groupby("fate", sort=False)["endings"].sum()
    fates = ", ".join(f"{count:,} {FATES[str(fate)]}" for fate, count in counts.items())
    return f"Of {counts.sum():,} endings, {fates}."
