"""What training decided about a table, stored with the model and applied to every later file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from churnflow.arrays import Ints, Mask, State
from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.duration import Duration
from churnflow.options.files import FileOptions
from churnflow.schema.calendar import Calendar
from churnflow.schema.classes import class_codes
from churnflow.schema.columns import Column, numbers_of
from churnflow.schema.dates import spell_days
from churnflow.schema.durations import Durations, in_stated_horizon
from churnflow.schema.holdings import is_owned
from churnflow.schema.label import Horizon, Label
from churnflow.schema.reference_day import RelativeDates
from churnflow.schema.treatment import Treatment

NO_OPTIONS = FileOptions()

OF_AN_AMOUNT = ("more than 0", "0")
"""The two outcomes of an amount. Whoever spends nothing has left."""


def outcome_codes(
    raw: RawTable,
    name: str,
    labels: tuple[str, ...],
    options: FileOptions = NO_OPTIONS,
    *,
    others: bool = False,
) -> Ints:
    """Return each row's position in `labels`: -1 for a blank or, with `others`, another label."""
    if labels != OF_AN_AMOUNT:
        codes = class_codes(RawColumn(raw, name), labels, others=others)
        return in_stated_horizon(raw, codes, options)
    amounts = numbers_of(raw, name, options)
    return np.where(np.isnan(amounts), -1, amounts <= 0)


@dataclass(frozen=True)
class Schema:
    """The features, the target and its classes, and the columns that say who and when."""

    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...]
    """The target's labels. Of two, the stayer's comes first. An amount has none."""
    id: str | None = None
    group: str | None = None
    period: Column | None = None
    relative_dates: RelativeDates | None = None
    """None if there is no date feature, and in formats 1 and 2, whose dates are absolute."""
    owned: Mapping[str, str] = field(default_factory=dict)
    """By class, the feature that says whether a customer has that product."""
    other_classes: bool = False
    """Whether the target has rarer labels too, whose rows are left out."""
    treatment: Treatment | None = None
    label: Label = field(default_factory=Label)
    durations: Durations | None = None
    """If the target says who has left at all, and another column after how long."""

    @property
    def features(self) -> list[str]:
        """The features' names, in training order."""
        return [column.name for column in self.columns]

    @property
    def other_inputs(self) -> list[str]:
        """The columns that predicting reads beside the features: a tenure, and a fee."""
        if self.durations is None:
            return []
        names = [*self.durations.tenure_columns, self.durations.revenue]
        return [name for name in names if name and name not in self.features]

    def looking_ahead(self, horizon: Duration | None) -> Self:
        """The schema of a list over this horizon, or by default over the model's own."""
        if self.durations is None:
            if horizon:
                raise InputError(
                    "Only a lifetime model can look further ahead, or less far, than its label."
                    " Omit --horizon, or train a model with --duration."
                )
            return self
        durations = self.durations.with_horizon(horizon or self.durations.horizon)
        label, horizon = self.label, durations.horizon
        if durations.unit and durations.label_horizon != horizon:
            window = Horizon(horizon.months, horizon.days + durations.grace)
            label = replace(label, horizons=(window,))
        return replace(self, durations=durations, label=label)

    @property
    def kinds(self) -> dict[str, str]:
        """Each feature's kind: "number", "category" or "date"."""
        return {column.name: column.kind for column in self.columns}

    @property
    def time(self) -> str | None:
        """The name of the period column."""
        return self.period.name if self.period else None

    def features_of(self, raw: RawTable, options: FileOptions = NO_OPTIONS) -> pd.DataFrame:
        """The features: floats for numbers and dates (days since 1970), and categories of text.

        A category has the training levels first, and then any that training did not see.
        `calendar.count_dates` then makes them what a model takes.
        """
        raw.require(self.features)
        values = {column.name: column.read_from(raw, options) for column in self.columns}
        return pd.DataFrame(values, pd.RangeIndex(len(raw)), copy=False)

    @cached_property
    def calendar(self) -> Calendar:
        """Finds a table's reference days, and counts its dates from them."""
        return Calendar(self._by_name, self.period, self.relative_dates)

    @property
    def labels(self) -> tuple[str, ...]:
        """The outcomes by which a campaign is judged: the classes, or the two of an amount."""
        return self.classes or OF_AN_AMOUNT

    def labels_of(
        self, raw: RawTable, target: str | None = None, options: FileOptions = NO_OPTIONS
    ) -> Ints:
        """Each row's position in `labels`, or -1 if it has no label."""
        name = target or self.target
        return outcome_codes(raw, name, self.labels, options, others=self.other_classes)

    def holdings(self, X: pd.DataFrame) -> Mask | None:
        """(rows, classes): what each customer already has. None without --owned."""
        if not self.owned:
            return None
        nobody = np.zeros(len(X), bool)
        names = map(self.owned.get, self.classes)
        return np.column_stack([is_owned(X[name]) if name else nobody for name in names])

    def spell(self, name: str, value: object) -> str:
        """A typed value of a feature, or of the period, as the user would write it."""
        if self.relative_dates and name in self.relative_dates.lags and not pd.isna(value):
            return spell_days(float(str(value)))
        return self._by_name[name].spell(value)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in (*self.columns, self.period) if column}

    def to_state(self) -> State:
        """The schema as plain JSON values. Stored models depend on this layout."""
        return {
            "columns": [column.to_state() for column in self.columns],
            "target": self.target,
            "classes": list(self.classes),
            "id": self.id,
            "group": self.group,
            "period": self.period.to_state() if self.period else None,
            "relative_dates": self.relative_dates.to_state() if self.relative_dates else None,
            "owned": list(self.owned.items()),
            "other_classes": self.other_classes,
            "offers": self.treatment.to_state() if self.treatment else None,
            "label": self.label.to_state(),
            "durations": self.durations.to_state() if self.durations else None,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The schema that gave `state`."""
        relative = state["relative_dates"]
        return cls(
            tuple(Column.from_state(column) for column in state["columns"]),
            state["target"],
            tuple(state["classes"]),
            state["id"],
            state["group"],
            Column.from_state(state["period"]) if state["period"] else None,
            RelativeDates.from_state(relative) if relative else None,
            dict(state["owned"]),
            state["other_classes"],
            Treatment.from_state(state["offers"]) if state["offers"] else None,
            Label.from_state(state["label"]),
            Durations.from_state(state["durations"]) if state.get("durations") else None,
        )
