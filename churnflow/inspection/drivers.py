"""The columns that move the predictions most, each with what happened in its bands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri
from sklearn.tree import DecisionTreeRegressor

from churnflow.arrays import Ints
from churnflow.inspection.bins import Bins
from churnflow.inspection.conditions import Condition
from churnflow.inspection.outcomes import Figures, Outcome, share_in_words
from churnflow.inspection.training_rows import AllRows, TrainingRows
from churnflow.inspection.wording import Wording
from churnflow.report.content import BandChart, Section, Table

MOST_DRIVERS = 6

LEAST_WEIGHT = 0.05
"""A driver moves the predictions at least this share as far as the first does."""

ALPHA = 0.01
"""Of the test that a driver's bands differ. It is strict, since the model chose the column."""

MOST_BANDS = 6
LEAST_BAND_SHARE = 0.04

ROOM = 1.2
"""The charts' axis reaches this far beyond the longest bar, to leave room for its interval."""

TEXT = (
    "The columns that move the model's predictions most. Bars show what happened on the training"
    " rows, with 95% intervals, and dots what the model expected without having seen those rows."
    " In brackets is each band's share of the customers. These are associations, not causes."
)
CAPTION = (
    "Weight is how far the column moves a prediction, as a share of how far the first does. Columns"
    " that say nearly the same count as one."
)


@dataclass(frozen=True, eq=False)
class Driver:
    """One column, which speaks for all that say nearly the same."""

    column: str
    label: str
    weight: float
    outcome: Outcome
    bands: pd.DataFrame
    """It has the columns of a `BandChart`."""

    @property
    def measure(self) -> str:
        return self.outcome.words.axis or self.outcome.words.title


def find_drivers(train: TrainingRows, counted: AllRows) -> list[Driver]:
    """The main drivers, the strongest first. `train` gives their bands and the predictions."""
    drivers: list[Driver] = []
    largest = train.topics[0].move
    for topic, name in zip(train.topics[:MOST_DRIVERS], train.speakers, strict=False):
        if topic.move <= LEAST_WEIGHT * largest:
            break
        bins, wording = train.bins[name], train.wordings[name]
        outcome = max(train.outcomes, key=lambda each: train.spread(name, each))
        count = partial(counted.figures, train.outcomes.index(outcome))
        bands = _measured_bands(bins, wording, outcome, count)
        # A chart would mislead if it left out a large band that is only a few customers' rows.
        is_whole = len(bands) > 1 and bands["share"].sum() > 1 - LEAST_BAND_SHARE
        if is_whole and (not drivers or _bands_differ(bands)):
            drivers.append(Driver(name, wording.label, topic.move / largest, outcome, bands))
    return drivers


def drivers_section(drivers: list[Driver]) -> Section:
    """A small chart for each driver, all on one scale, and their figures in a folded table."""
    # A tiny band's figure is mostly luck, and must not flatten all the charts.
    bands = pd.concat(each.bands for each in drivers)
    is_large = bands["share"] >= min(LEAST_BAND_SHARE / 2, bands["share"].max())
    figures = bands.loc[is_large, ["observed", "predicted"]].to_numpy()
    limits = ROOM * min(0, figures.min()), ROOM * max(0, figures.max())
    charts = [
        BandChart(
            f"driver_{number}",
            driver.label[0].upper() + driver.label[1:],
            driver.measure,
            driver.bands,
            driver.outcome.words.spell,
            limits,
        )
        for number, driver in enumerate(drivers, 1)
    ]
    rows = [
        {
            "Driver": driver.label,
            "Column": driver.column,
            "Weight": share_in_words(driver.weight),
            "Band": band.band,
            "Share of customers": share_in_words(band.share),
            "Figure": driver.measure,
            "Observed": driver.outcome.words.spell(band.observed),
            "Predicted": driver.outcome.words.spell(band.predicted),
        }
        for driver in drivers
        for band in driver.bands.itertuples()
    ]
    frame = pd.DataFrame(rows)
    hidden = ["Column"] if frame["Figure"].nunique() > 1 else ["Column", "Figure"]
    shown = list(frame.columns.drop(hidden))
    table = Table("drivers", "The drivers' figures", frame, CAPTION, folded=True, shown=shown)
    return Section("Main drivers", TEXT, [table], charts)


def _measured_bands(
    bins: Bins, wording: Wording, outcome: Outcome, count: Callable[[Condition], Figures]
) -> pd.DataFrame:
    """A row for each band that has enough customers to be shown."""
    key = outcome.key
    known = _ranges(bins, outcome) if bins.cuts is not None else _levels(bins, outcome)
    bands = {bins.condition(chosen).band(wording): chosen for chosen in known}
    rest = np.setdiff1d(np.arange(bins.blank), np.concatenate([[], *known]))
    rows = []
    for name, chosen in [*bands.items(), ("others", rest), (wording.none, np.array([bins.blank]))]:
        inside = np.isin(bins.codes, chosen)
        if outcome.can_measure(inside):
            figures = count(bins.condition(chosen))
            rows.append(
                {
                    "band": name,
                    "share": figures["share"],
                    "observed": figures[key],
                    "low": figures[f"{key}_low"],
                    "high": figures[f"{key}_high"],
                    "predicted": outcome.expected(inside),
                    "is_range": bins.cuts is not None and name in bands,
                }
            )
    return pd.DataFrame(rows)


def _bands_differ(bands: pd.DataFrame) -> bool:
    """Whether the observed figures differ by more than chance. If not, the model fitted noise."""
    errors = ((bands["high"] - bands["low"]) / (2 * ndtri(0.975))).clip(lower=1e-12)
    common = np.average(bands["observed"], weights=errors**-2)
    spread = (((bands["observed"] - common) / errors) ** 2).sum()
    return bool(chdtrc(len(bands) - 1, spread) < ALPHA)


def _ranges(bins: Bins, outcome: Outcome) -> list[Ints]:
    """A number's bins in a few runs, which are parted where the predictions change most."""
    known = bins.codes < bins.other
    if bins.other <= 2:  # A flag is worth showing however rare it is.
        return [np.array([each]) for each in range(bins.other)]
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_BANDS - 1, min_weight_fraction_leaf=LEAST_BAND_SHARE, random_state=0
    )
    tree.fit(bins.codes[known, None], outcome.predicted[known], outcome.weights[known])
    every = np.arange(bins.other)
    return np.split(every, np.flatnonzero(np.diff(tree.apply(every[:, None]))) + 1)


def _levels(bins: Bins, outcome: Outcome) -> list[Ints]:
    """The commonest levels, from the highest prediction to the lowest."""
    commonest = range(min(bins.other, MOST_BANDS))
    ordered = sorted(commonest, key=lambda level: -outcome.expected(bins.codes == level))
    return [np.array([level]) for level in ordered]
