"""The file to score, as one model reads it.

It is held a chunk at a time, and so read up to three times: for the reference day of its dates, for
the scores, and for the reasons. Chunks are scored on several threads, and tallied on one.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from churnflow.arrays import Floats
from churnflow.commands.score.lapsing import RECENCY, Lapsing
from churnflow.data.loading import read_extra_columns
from churnflow.errors import InputError
from churnflow.evaluation.workers import workers_for
from churnflow.io import headers
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_chunks
from churnflow.io.table import RawTable
from churnflow.lists import columns
from churnflow.lists.columns import (
    ALREADY_CHURNED,
    BARRED,
    DURATION_SO_FAR,
    KEY,
    PERIOD,
    PROBABILITY,
)
from churnflow.lists.customer_table import periods_of
from churnflow.lists.window import Window
from churnflow.model.deployable import Model
from churnflow.model.scoring import score_chunk
from churnflow.monitoring.drift import DriftDetector
from churnflow.notices import Notice
from churnflow.options.score import ScoreOptions
from churnflow.progress import Progress
from churnflow.schema.calendar import FileDays
from churnflow.schema.classes import class_codes
from churnflow.schema.dates import day_number
from churnflow.schema.ids import id_column, keys_of
from churnflow.schema.label import CUTOFF, LABEL_DEFINITION, LABEL_END, Label
from churnflow.threads import in_threads

LEAST_OF_A_PERIOD = 0.02
"""The latest period is a slip if it has under this share of the rows of the largest."""

MOST_RESCALING = 8
"""Values that are so many times larger or smaller than in training are in another unit."""

MOST_AGEING = 4
"""Tenures that are so many times longer are, at the least, weeks for months."""

CHURNED, UNFAMILIAR = "has already churned", "unlike the customers that the model learned from"

ADDED_LATER = (
    columns.WHY_NOT,
    columns.HORIZON_DAYS,
    columns.WINDOW_END,
    columns.MODEL,
    columns.SCORED_ON,
)


class ListRows(NamedTuple):
    """A chunk's rows of the list, with the features and the customers' values behind them."""

    rows: pd.DataFrame
    features: pd.DataFrame
    values: dict[str, Floats]


class ScoredFile:
    """Iterate over `scored()` once. The attributes, `window` and `check` then describe the file."""

    def __init__(self, model: Model, options: ScoreOptions, progress: Progress) -> None:
        self.model, self.options, self.progress = model, options, progress
        self.notes: list[Notice] = []
        self.blank_values: Counter[str] = Counter()
        self.period_column: str | None = None
        # Unreadable periods stop a list only if ids repeat, or it has controls.
        self.period_error: InputError | None = None
        self.is_labelled = False  # a snapshot with outcomes, and so of the past
        self._period_rows: Counter[float] = Counter()
        self._sum_of_hashes = 0
        self._median_values: list[float] = []
        self._median_tenures: list[float] = []
        known = dict.fromkeys(
            [*model.schema.features, *model.schema.other_inputs, *model.policy.value_columns]
        )
        allowed = headers.require(options.allow_drift, known, "--allow-drift: the model")
        self._drift, self._lapsing = DriftDetector(model.profiles, allowed), Lapsing(model)
        self.days, calendar = None, model.schema.calendar
        if model.schema.relative_dates:
            dates = (calendar.dates_of(raw, options) for raw in self.chunks("Reading the dates of"))
            self.days = FileDays(calendar, dates, options.as_of)

    def chunks(self, stage: str | None = None) -> Iterator[RawTable]:
        """Read the file. Progress is shown if the `stage` is named."""
        schema, policy, options = self.model.schema, self.model.policy, self.options
        wanted = [*schema.features, *policy.value_columns, *filter(None, [options.id])]
        optional = [*schema.calendar.day_columns, CUTOFF, LABEL_END, schema.target]
        optional += schema.other_inputs
        if self._lapsing.days is not None:
            optional.append(LABEL_DEFINITION)
        progress, done = self.progress if stage else Progress(), 0.0
        progress.begin(f"{stage} {options.data.name}", 1)
        for raw in read_chunks(options.data, options, [*wanted, *options.carry], optional):
            self.notes += [note for note in raw.notes if note not in self.notes]
            yield raw
            progress.advance(raw.share_read - done)
            done = raw.share_read

    def days_of(self, raw: RawTable) -> Floats:
        assert self.days is not None
        return self.days.of(raw, self.options)

    def scored(self) -> Iterator[pd.DataFrame]:
        """Yield each chunk's rows of the list, indexed by their places in the file."""
        first_row = 0
        with workers_for(self.model.ensemble.scores, self.options) as (predict, jobs):
            for part in in_threads(partial(self._score, predict), self.chunks("Scoring"), jobs):
                self._tally(part)
                yield part.rows.set_axis(part.rows.index + first_row)
                first_row += len(part.rows)

    @cached_property
    def window(self) -> Window:
        """It starts with the file's latest period, else --as-of, else today.

        A day that is inferred from the dates may stand still from month to month, and is no period.
        """
        schema, as_of = self.model.schema, self.options.as_of
        label, is_numbered = schema.label, bool(schema.period and schema.period.kind != "date")
        start, is_date = day_number(as_of or date.today()), True
        source = columns.AS_OF if as_of else columns.SCORED_ON
        if self.period_column and not self.period_error and self._period_rows:
            start, source = self._latest_period(), self.period_column
            is_date = not (is_numbered and source == schema.time)
        if is_numbered and is_date:
            label = Label()  # the model's own counts periods, and this window days
        return Window(float(start), label.window_end(start, is_date=is_date), source, is_date)

    @property
    def horizon_days(self) -> int | None:
        """The window's length, unless that is only assumed or counts numbered periods."""
        schema = self.model.schema
        if not schema.label.horizons or (schema.period and schema.period.kind != "date"):
            return None
        return round(self.window.end - self.window.start)

    @property
    def checksum(self) -> str:
        """That of a call list's probabilities, in any order of the rows."""
        return f"{self._sum_of_hashes & 0xFFFF_FFFF_FFFF_FFFF:x}"

    def check(self, rows_a_customer: float) -> list[Notice]:
        """Stop if the export would spoil the list. Otherwise return what has drifted."""
        self._lapsing.check(self.options.data.name)
        drift = self._drift.result(self.model.ensemble.explained, rows_a_customer)
        drift.check(self.options.data.name, strict=self.options.strict)
        self._check_values()
        self._check_tenures()
        return drift.warnings

    def _score(self, predict: Callable[[pd.DataFrame], Floats], raw: RawTable) -> ListRows:
        model, options = self.model, self.options
        X, scores = score_chunk(model.ensemble, raw, self.days_of, options, predict)
        values = read_extra_columns(raw, X, model.policy.value_columns, options)
        rows = model.policy.annotate(scores, values)
        if model.call_policy:
            self._add_bars(rows, raw, X)
        self._add_own_columns(rows, raw, self._add_periods(rows, raw))
        return ListRows(rows, X, values)

    def _add_bars(self, rows: pd.DataFrame, raw: RawTable, X: pd.DataFrame) -> None:
        """Bar from a call those who have left, and those of whom the model knows nothing."""
        model, schema = self.model, self.model.schema
        if model.audience:
            rows[BARRED] = rows[BARRED].where(model.audience.includes(X), UNFAMILIAR)
        rows[ALREADY_CHURNED] = self._lapsing.among(raw, X)
        if not schema.classes:
            # A column of that name in today's table may well be last period's spend.
            if raw.find(LABEL_END) and raw.find(schema.target):
                self.is_labelled |= not RawColumn(raw, schema.target).blank.all()
        elif model.sign < 0 and raw.find(schema.target):
            # One word in every row, such as "pending", says nothing. Others may mean churn.
            labels = RawColumn(raw, schema.target)
            churned = class_codes(labels, schema.classes, others=(~labels.blank).sum() < 2) == 1
            rows[ALREADY_CHURNED] |= churned
            if churned.any() and raw.find(LABEL_END):
                self.is_labelled = True
        rows[BARRED] = rows[BARRED].mask(rows[ALREADY_CHURNED], CHURNED)

    def _add_periods(self, rows: pd.DataFrame, raw: RawTable) -> str | None:
        """Read the model's period column, or else a snapshot's cutoff. Return its name."""
        schema = self.model.schema
        name = schema.time if schema.time and raw.find(schema.time) else None
        try:
            found = periods_of(raw, schema.time, self.options, schema.period)
            if found and (name or CUTOFF not in schema.features):
                name, rows[PERIOD] = name or CUTOFF, found.values
        except InputError as error:
            self.period_error = self.period_error or error
        self.period_column = self.period_column or name
        return name

    def _add_own_columns(self, rows: pd.DataFrame, raw: RawTable, period: str | None) -> None:
        """Put the id first, and then the columns of --carry and the period."""
        id, reasons = self.options.id, (f"reason_{n + 1}" for n in range(self.options.reasons))
        # The working columns, whose names start with a space, are never written.
        ours = {name for name in (*rows, *ADDED_LATER, *reasons) if not name.startswith(" ")}
        if id in ours:
            raise InputError(f"The list has a column {id!r} of its own. Rename the id column.")
        carried = raw.require([*self.options.carry, *filter(None, [period])])
        for name in reversed(dict.fromkeys(carried)):
            if headers.find(name, [*ours, columns.ROW]):
                raise InputError(
                    f"The list has a column {name!r} of its own. Rename it to --carry it."
                )
            if not (id and raw.find(id) == name):
                is_bytes = raw.cells[name].dtype.type is bytes  # which are spelled as an id's are
                cells = _text(RawColumn(raw, name)) if is_bytes else raw.cells[name].array
                rows.insert(0, name, cells)
        if id:
            ids = id_column(raw, id)
            rows.insert(0, id, _text(ids))
            rows[KEY] = pd.array(keys_of(ids.written).take(ids.codes), dtype="str")

    def _tally(self, part: ListRows) -> None:
        rows, familiar = part.rows, part.features
        # To a model that knows only some kinds of customer, the others are no drift.
        if self.model.audience:
            familiar = familiar[rows[BARRED] != UNFAMILIAR]
        if DURATION_SO_FAR in rows:  # and its profiles are of those who were still there
            present = rows[DURATION_SO_FAR][~rows[ALREADY_CHURNED]]
            familiar = familiar.loc[present.index]
            self._median_tenures.append(present[present > 0].median())
        if self._lapsing.days is not None:
            familiar = familiar[familiar[RECENCY] <= self._lapsing.days]
        if len(familiar):
            self._drift.see(familiar)
        if PERIOD in rows:
            self._period_rows.update(rows[PERIOD].value_counts().to_dict())
        if self.model.call_policy:
            hashes = pd.util.hash_array(rows[PROBABILITY].to_numpy(np.float32))
            self._sum_of_hashes += int(hashes.sum())
        for name, values in part.values.items():
            self.blank_values[name] += int(np.isnan(values).sum())
            self._median_values.append(pd.Series(values[values > 0]).median())

    def _latest_period(self) -> float:
        latest, most = max(self._period_rows), max(self._period_rows.values())
        # A few mistyped rows would date the whole list, and be all of it if ids repeat.
        if self._period_rows[latest] < LEAST_OF_A_PERIOD * most:
            raise InputError(
                f"{self.options.data.name}: only {self._period_rows[latest]:,} rows have the"
                f" latest {self.period_column!r}, where another has {most:,}. Correct them if that"
                " is a slip, or keep only the period to score."
            )
        return latest

    @property
    def typical_value(self) -> float:
        """About the median of the --value column's positive figures, or NaN if it has none."""
        return float(pd.Series(self._median_values).median())

    def _check_values(self) -> None:
        """A customer's value decides their call even where the model makes nothing of it."""
        policy, typical = self.model.call_policy, self.typical_value
        if policy is None or set(policy.value_columns).issubset(self._drift.allowed):
            return
        found = f"is typically {typical:,.6g}, against {policy.typical_value} in training"
        if np.isnan(typical):
            found = "has no value above 0"
        elif 1 / MOST_RESCALING < typical / (policy.typical_value or typical) < MOST_RESCALING:
            return
        raise InputError(
            f"{self.options.data.name}: {policy.terms.value!r}, which is what a customer is worth,"
            f" {found}. Correct the export. If that is real, name the column in --allow-drift."
        )

    def _check_tenures(self) -> None:
        """A tenure is no feature, and in another unit would put everyone elsewhere on the curve."""
        durations, typical = self.model.schema.durations, pd.Series(self._median_tenures).median()
        if not (durations and durations.typical_tenure) or durations.column in self._drift.allowed:
            return
        if typical > MOST_AGEING * durations.typical_tenure or (
            typical < durations.typical_tenure / MOST_RESCALING
        ):
            raise InputError(
                f"{self.options.data.name}: {durations.column!r} is typically {typical:,.4g},"
                f" against {durations.typical_tenure:,g} in training, so it seems to have another"
                " unit. Correct the export. If that is real, name the column in --allow-drift."
            )


def _text(cells: RawColumn) -> pd.api.extensions.ExtensionArray:
    return pd.array(cells.written.take(cells.codes), dtype="str")
