"""The file to score, as one model reads it.

It is held a chunk at a time, and so read up to three times: for the reference day of its dates, for
the scores, and for the reasons.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from churnflow.arrays import Floats
from churnflow.commands.score.lapsing import RECENCY, Lapsing
from churnflow.data.loading import read_extra_columns
from churnflow.errors import InputError
from churnflow.evaluation.workers import workers_for
from churnflow.inspection.reasons import effects, reasons
from churnflow.io import headers
from churnflow.io.raw_column import RawColumn
from churnflow.io.read import read_chunks
from churnflow.io.table import RawTable
from churnflow.lists import columns
from churnflow.lists.columns import ALREADY_CHURNED, BARRED, KEY, PERIOD, PROBABILITY
from churnflow.lists.customer_table import cutoffs_of
from churnflow.lists.window import Window, day_number
from churnflow.model.deployable import Model
from churnflow.model.policies.calls import CallPolicy
from churnflow.monitoring.drift import DriftDetector
from churnflow.notices import Notice
from churnflow.options.score import ScoreOptions
from churnflow.progress import Progress
from churnflow.schema.calendar import FileDays
from churnflow.schema.columns import keys_of, times_of
from churnflow.schema.label import CUTOFF, LABEL_DEFINITION, LABEL_END, Label
from churnflow.schema.labels import class_codes
from churnflow.schema.rounding import id_column
from churnflow.threads import in_threads

EXPLAINED_AT_ONCE = 4000

LEAST_OF_A_PERIOD = 0.02

MOST_RESCALING = 8
"""Values that are so many times larger or smaller than in training are in another unit."""

CHURNED, UNKNOWN = "has already churned", "unlike the customers that the model learned from"

Chunk = tuple[int, RawTable]
"""The place of its first row in the file, and its cells."""


@dataclass(eq=False)
class ScoredFile:
    model: Model
    options: ScoreOptions
    progress: Progress
    notes: list[Notice] = field(default_factory=list)
    blanks: Counter[str] = field(default_factory=Counter)
    """Of the policy's value columns."""
    period_error: InputError | None = None
    """Unreadable periods stop a list only if ids repeat, or it has controls."""
    period_column: str | None = None
    has_outcomes: bool = False
    """Whether it is a labelled snapshot, and so of the past."""
    _periods_seen: Counter[float] = field(default_factory=Counter)
    _sum_of_hashes: int = 0
    _typical_values: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        features = self.model.schema.features
        known = dict.fromkeys([*features, *self.model.policy.value_columns])
        allowed = headers.require(self.options.allow_drift, known, "--allow-drift: the model")
        self.drift, self.lapsing = DriftDetector(self.model.profiles, allowed), Lapsing(self.model)

    @cached_property
    def days(self) -> FileDays | None:
        schema, options = self.model.schema, self.options
        if schema.relative_dates is None:
            return None
        chunks = self._chunks("Reading the dates of")
        return FileDays(
            schema.calendar,
            (schema.calendar.dates_of(raw, options) for _, raw in chunks),
            options.as_of,
        )

    @cached_property
    def window(self) -> Window:
        """Once the file is scored: its latest period, else --as-of, else today. A day that is
        inferred from its dates may stand still from month to month, and so is no period."""
        schema, as_of = self.model.schema, self.options.as_of
        label, is_numbered = schema.label, bool(schema.period and schema.period.kind != "date")
        start, is_date = day_number(as_of or date.today()), True
        source = columns.AS_OF if as_of else columns.SCORED_ON
        if self.period_column and not self.period_error and self._periods_seen:
            start, source = self._latest_period(), self.period_column
            is_date = not (is_numbered and source == schema.time)
        if is_numbered and is_date:
            label = Label()  # its own counts periods, and this window days
        return Window(float(start), label.window_end(start, is_date=is_date), source, is_date)

    def _latest_period(self) -> float:
        """A few mistyped rows would date the whole list, and be all of it if ids repeat."""
        latest, most = max(self._periods_seen), max(self._periods_seen.values())
        if self._periods_seen[latest] < LEAST_OF_A_PERIOD * most:
            raise InputError(
                f"{self.options.data.name}: only {self._periods_seen[latest]:,} rows have the"
                f" latest {self.period_column!r}, where another has {most:,}. Correct them if that"
                " is a slip, or keep only the period to score."
            )
        return latest

    @property
    def checksum(self) -> str:
        """Of the probabilities, in any order of the rows."""
        return f"{self._sum_of_hashes % 2**64:x}"

    def scored(self) -> Iterator[pd.DataFrame]:
        """Each chunk's rows of the list, indexed by their places in the file."""
        with workers_for(self.model.ensemble.scores, self.options) as (predict, jobs):
            work = partial(self._scored, predict, self.days)
            for X, table, values in in_threads(work, self._chunks("Scoring"), jobs):
                self._tally(X, table, values)
                yield table

    def check_values(self) -> None:
        """A customer's value decides their call even where the model makes nothing of it."""
        policy, typical = self.model.policy, pd.Series(self._typical_values).median()
        if not isinstance(policy, CallPolicy) or {*policy.value_columns} <= {*self.drift.allowed}:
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

    def _tally(self, X: pd.DataFrame, table: pd.DataFrame, values: dict[str, Floats]) -> None:
        # To a model that knows only some kinds of customer, the others are no drift.
        known = X if self.model.audience is None else X[table[BARRED] != UNKNOWN]
        known = known if self.lapsing.days is None else known[known[RECENCY] <= self.lapsing.days]
        if len(known):
            self.drift.see(known)
        if PERIOD in table:
            self._periods_seen.update(table[PERIOD].value_counts().to_dict())
        hashes = pd.util.hash_array(table[PROBABILITY].to_numpy(np.float32))
        self._sum_of_hashes += int(hashes.sum())
        for name, each in values.items():
            self.blanks[name] += int(np.isnan(each).sum())
            self._typical_values.append(pd.Series(each[each > 0]).median())

    def reasons(self, listed: pd.Index) -> pd.DataFrame:
        model, count, parts = self.model, self.options.reasons, []
        column = model.output.explained.column
        explain = partial(
            effects, model.ensemble.explained, profiles=model.profiles, risk_class=column
        )
        with workers_for(explain, self.options) as (effects_of, jobs):

            def worded(X: pd.DataFrame) -> pd.DataFrame:
                return reasons(effects_of(X), X, model.schema, model.profiles, count)

            self.progress.begin("Finding reasons", len(listed))
            for part in in_threads(worded, self._batches(listed), jobs):
                parts.append(part)
                self.progress.advance(len(part))
        return pd.concat(parts)

    def _batches(self, listed: pd.Index) -> Iterator[pd.DataFrame]:
        """The features of the listed rows. Those of several chunks are explained together."""
        held: list[pd.DataFrame] = []
        for first, raw in self._chunks():
            X = self._features(self.days, first, raw)
            held.append(X[X.index.isin(listed)])
            while sum(map(len, held)) > EXPLAINED_AT_ONCE:
                X = pd.concat(held)
                held = [X.iloc[EXPLAINED_AT_ONCE:]]
                yield X.iloc[:EXPLAINED_AT_ONCE]
        yield pd.concat(held)

    def _chunks(self, stage: str | None = None) -> Iterator[Chunk]:
        schema, policy, options = self.model.schema, self.model.policy, self.options
        wanted = [*schema.features, *policy.value_columns, *filter(None, [options.id])]
        progress, first, done = self.progress if stage else Progress(), 0, 0.0
        progress.begin(f"{stage} {options.data.name}", 1)
        optional = [
            *schema.calendar.day_columns,
            CUTOFF,
            LABEL_END,
            LABEL_DEFINITION,
            schema.target,
        ]
        for raw in read_chunks(options.data, options, [*wanted, *options.carry], optional):
            self.notes += [note for note in raw.notes if note not in self.notes]
            yield first, raw
            progress.advance(raw.share_read - done)
            first, done = first + len(raw), raw.share_read

    def _features(self, days: FileDays | None, first: int, raw: RawTable) -> pd.DataFrame:
        schema = self.model.schema
        X = schema.features_of(raw, self.options)
        X.index += first
        return schema.calendar.count_dates(X, days.of(raw, self.options)) if days else X

    def _scored(
        self, predict: Callable[[pd.DataFrame], Floats], days: FileDays | None, chunk: Chunk
    ) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Floats]]:
        model, raw, X = self.model, chunk[1], self._features(days, *chunk)
        values = read_extra_columns(raw, X, model.policy.value_columns, self.options)
        predictions = model.output.tabulate(predict(X), model.schema.classes)
        table = model.policy.annotate(predictions, values)
        if BARRED in table:
            table = self._with_bars(table, raw, X)
        period, times = self._periods(raw)
        table = self._with_own_columns(table, raw, period)
        if times is not None:
            table[PERIOD] = times
        return X, table.set_axis(X.index), values

    def _with_bars(self, table: pd.DataFrame, raw: RawTable, X: pd.DataFrame) -> pd.DataFrame:
        model, schema = self.model, self.model.schema
        if model.audience:
            table[BARRED] = table[BARRED].where(model.audience.includes(X), UNKNOWN)
        churned, lapsed = np.zeros(len(X), bool), self.lapsing.among(raw, X)
        if model.sign < 0 and raw.find(schema.target):
            # One word in every row, such as "pending", says nothing. Others may mean churn.
            labels = RawColumn(raw, schema.target)
            churned = class_codes(labels, schema.classes, others=(~labels.blank).sum() < 2) == 1
            self.has_outcomes |= bool(churned.any() and raw.find(LABEL_END))
        table[ALREADY_CHURNED] = churned if lapsed is None else churned | lapsed
        table[BARRED] = table[BARRED].mask(table[ALREADY_CHURNED], CHURNED)
        return table

    def _periods(self, raw: RawTable) -> tuple[str | None, Floats | None]:
        """The name of the model's period column, or else of a snapshot's, and its values."""
        period, name, times = self.model.schema.period, None, None
        if period and raw.find(period.name):
            name = period.name
            try:
                times = times_of(raw, name, self.options, period)[1]
            except InputError as error:
                self.period_error = self.period_error or error
        elif raw.find(CUTOFF) and CUTOFF not in self.model.schema.features:
            times = cutoffs_of(raw, self.options)[1]
            name = None if times is None else CUTOFF
        self.period_column = self.period_column or name
        return name, times

    def _with_own_columns(
        self, table: pd.DataFrame, raw: RawTable, period: str | None
    ) -> pd.DataFrame:
        options, reasons = self.options, (f"reason_{n + 1}" for n in range(self.options.reasons))
        own = {
            *table,
            columns.WHY_NOT,
            columns.WINDOW_END,
            columns.MODEL,
            columns.SCORED_ON,
            *reasons,
        }
        if options.id in own:
            raise InputError(
                f"The list has a column {options.id!r} of its own. Rename the id column."
            )
        for name in reversed(dict.fromkeys(raw.require([*options.carry, *filter(None, [period])]))):
            if headers.find(name, [*own, columns.ROW]):
                raise InputError(
                    f"The list has a column {name!r} of its own. Rename it to --carry it."
                )
            if not (options.id and raw.find(options.id) == name):
                table.insert(0, name, _carried(raw, name))
        if options.id:
            ids = id_column(raw, options.id)
            table.insert(0, options.id, pd.array(ids.written.take(ids.codes), dtype="str"))
            table[KEY] = pd.array(keys_of(ids.written).take(ids.codes), dtype="str")
        return table


def _carried(raw: RawTable, name: str) -> ExtensionArray:
    """Bytes are spelled as an id's are."""
    if raw.cells[name].dtype.type is not bytes:
        return raw.cells[name].array
    cells = RawColumn(raw, name)
    return pd.array(cells.written.take(cells.codes), dtype="str")
