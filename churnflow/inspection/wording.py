"""A column's name and values in plain words, such as "3 tickets in 90 days"."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from churnflow.feature_names import Feature, tables_among
from churnflow.schema.columns import Column
from churnflow.schema.schema import Schema
from churnflow.text import listed, number

Kind = Literal["level", "number", "count", "trend", "days", "days ago", "date"]
"""How values are said. Only models of formats 1 and 2 have dates that are not "days ago"."""

LOG_FEATURES = {
    "since_last": Feature("visits", aggregate="days_since_last"),
    "since_first": Feature("visits", aggregate="days_since_first"),
    "since_buying": Feature("purchases", aggregate="days_since_last"),
    "visits": Feature("visits", aggregate="count"),
    "spend": Feature(column="spend"),
    "trend": Feature(column="spend", aggregate="sum_trend"),
    "last_gap": Feature(column="days between the last two visits"),
    "mean_gap": Feature(column="mean days between visits"),
    "gap_spread": Feature(column="spread of days between visits"),
    "overdue": Feature(column="time away in usual gaps"),
}
"""The features of a log of purchases, by their aggregate, as a recipe's would be."""

ADJECTIVES = {
    "sum": "total",
    "sum_of_running": "total current",
    "mean": "mean",
    "max": "largest",
    "latest": "latest",
    "current": "current",
    "change": "change in",
}
"""What stands before a column's name, for each aggregate of it."""

RECENCIES = {"days_since_last": "last", "days_since_first": "first"}

WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_\s]+")
"""Where one word of a name ends and the next begins."""

CODE = re.compile(r"(?i)\b(code|id|type|zone|category|class|channel|segment|region)$")
"""The end of the name of a column whose numbers only tell kinds apart."""

DAYS_A_MONTH, DAYS_A_YEAR = 30.44, 365.25


@dataclass(frozen=True)
class Wording:
    """The words for one column. A phrase has a value, or a range, between `before` and `after`."""

    column: Column
    feature: Feature
    kind: Kind
    label: str
    """The column's readable name."""
    before: str
    after: str = ""

    @classmethod
    def of(cls, schema: Schema) -> dict[str, Self]:
        """The wording of each of a model's columns."""
        features = features_named(schema.features)
        for name, feature in features.items():
            # Beside a target of that name, a log's "spend" would read as the outcome.
            if feature == Feature(column=schema.target):
                features[name] = Feature(column=f"past {schema.target}")
        is_relative = schema.relative_dates is not None
        return {c.name: cls._of(c, features[c.name], is_relative) for c in schema.columns}

    @classmethod
    def _of(cls, column: Column, feature: Feature, is_relative: bool) -> Self:
        aggregate, subject = feature.aggregate, _subject(feature)
        period = f" in {feature.window} days" if feature.window else ""
        label = _label(feature) + period
        plain = cls(column, feature, "number", label, f"{label} is ")
        if column.kind == "category":
            return replace(plain, kind="level")
        if column.kind == "date":
            if is_relative:
                return replace(plain, kind="days ago", after=" ago")
            return replace(plain, kind="date")
        if aggregate == "count":
            period = period or " in all"
            return cls(column, feature, "count", _things(feature) + period, "", period)
        if aggregate in RECENCIES or aggregate == "days_since":
            if aggregate in RECENCIES:
                subject = f"{RECENCIES[aggregate]} {_things(feature, 1)}"
            return cls(column, feature, "days ago", subject, f"{subject} ", " ago")
        if aggregate.endswith("trend"):
            subject = _things(feature) if aggregate == "count_trend" else subject
            label = f"change in {subject} over {feature.window} days"
            return cls(column, feature, "trend", label, f"{label} is ")
        if aggregate.endswith("term_end"):
            return cls(column, feature, "days", "time to the end of the term", "term ends in ")
        if aggregate == "tenure_days":
            return cls(column, feature, "days", "time as a customer", "customer for ")
        return plain

    @property
    def is_plain(self) -> bool:
        """Whether it needs no explaining: a count, a length of time, or the user's own column."""
        return self.kind in ("count", "days", "days ago") or not self.feature.aggregate

    @property
    def is_code(self) -> bool:
        """Whether its numbers are only names, so that none is high or low."""
        return self.kind == "number" and bool(CODE.search(self.label))

    @property
    def bonus(self) -> int:
        """How many times its contribution counts when one of some similar columns is named."""
        return 2 if self.is_plain else 1

    @cached_property
    def time_unit(self) -> Literal["days", "months"] | None:
        """What its numbers count, if they are lengths of time."""
        if self.kind in ("days", "days ago"):
            return "days"
        # "spend in 3 months" is an amount, and "day minutes" is no length of time.
        label = re.sub(r"\d+ ?\w+", "", self.label.lower())
        if re.search(r"\b(days|day since)\b", label):
            return "days"
        return "months" if re.search(r"\b(months|tenure)\b", label) else None

    @property
    def blank(self) -> str:
        """The phrase for a customer who has no value."""
        if self.feature.aggregate in RECENCIES:
            return f"no {_things(self.feature)} so far"
        return f"{self.label} is {self.none}"

    @property
    def present(self) -> str:
        """The phrase for a customer who has some value."""
        if self.feature.aggregate in RECENCIES:
            return f"any {_things(self.feature)} so far"
        return f"{self.label} is filled in"

    @property
    def none(self) -> str:
        """A blank, as one of the column's values."""
        if self.feature.aggregate in RECENCIES:
            return "never"
        # The user's cells may hold a word or a figure that was read as "no value".
        if self.column.placeholders:
            return listed([*map(self.column.spell, self.column.placeholders), "blank"], "or")
        return "missing" if self.column.missing_words else "blank"

    def phrase(self, values: str) -> str:
        """A whole phrase, from a value or a range of them in words."""
        if self.kind != "count":
            return f"{self.before}{values}{self.after}"
        things = _things(self.feature, 1 if re.fullmatch(r"\D*1", values) else 2)
        return f"{'no' if values == '0' else values} {things}{self.after}"

    def spell(self, value: float | str) -> str:
        """One value, with its unit."""
        if isinstance(value, str) or self.kind == "date":
            return self.column.spell(value)
        if self.kind in ("days", "days ago"):
            return exact_duration(value)
        if self.kind == "trend":
            return _change(value)
        if self.column.percent == "sign":
            return f"{figure(100 * value)}%"
        return f"{figure(value)} {self.column.unit}".strip()


def features_named(names: Collection[str]) -> dict[str, Feature]:
    """What each column is, if a snapshot made it. Any other is a feature with just a `column`.

    >>> features_named(["order_value", "login_count"])["order_value"].column
    'order_value'
    """
    tables = tables_among(names)
    parsed = {name: Feature.parse(name, tables) for name in names}
    has_log = any(f.is_of_purchases and f.aggregate.startswith("since") for f in parsed.values())
    features = {}
    for name, feature in parsed.items():
        if feature.is_of_purchases:
            features[name] = _as_of_a_recipe(feature) if has_log else Feature(column=name)
        # A user's own name may end as a feature's does, but seldom has a window or counts days.
        elif feature.table or feature.window or (feature.column and "days" in feature.aggregate):
            features[name] = feature
        else:
            features[name] = Feature(column=name)
    return features


def words(name: str) -> str:
    """A name as prose has it.

    >>> words("MonthlyCharges"), words("StreamingTV"), words("Call  Failure"), words("days_late")
    ('monthly charges', 'streaming TV', 'call failure', 'days late')
    """
    parts = filter(None, WORD.split(name))
    return " ".join(part if part.isupper() else part.lower() for part in parts) or name


def figure(value: float) -> str:
    """A number as it is if that is short, and else to its cents or to three digits.

    >>> figure(4.962), figure(94.657123), figure(1234567), figure(1 / 81), figure(2019)
    ('4.962', '94.66', '1,234,567', '0.0123', '2019')
    """
    if math.isclose(value, float(f"{value:.6g}")):
        text = number(value + 0.0, 6)
    else:
        text = number(round(value, 2), 15) if abs(value) >= 1 else number(value, 3)
    # Four digits need no comma, and may be a year.
    return text.replace(",", "") if abs(value) < 10_000 else text


def exact_duration(days: float) -> str:
    """A length of time in days, or in years if it is a whole number of them.

    >>> exact_duration(1), exact_duration(90), exact_duration(730)
    ('1 day', '90 days', '2 years')
    """
    years = round(days / DAYS_A_YEAR)
    if years > 0 and abs(days - years * DAYS_A_YEAR) < 1:
        return _counted(years, "year")
    return _counted(days, "day")


def rough_duration(days: float) -> str:
    """A length of time as one would say it on the phone.

    >>> [rough_duration(days) for days in (1, 45.2, 201, 9900)]
    ['1 day', '45 days', '7 months', '27 years']
    """
    if days < 100:
        return _counted(round(days), "day")
    if days < 1000:
        return _counted(round(days / DAYS_A_MONTH), "month")
    return _counted(round(days / DAYS_A_YEAR), "year")


def _counted(count: float, unit: str) -> str:
    return f"{number(count + 0.0, 6)} {unit if count == 1 else unit + 's'}"


def _change(trend: float) -> str:
    """A trend, which is (recent - earlier) / (recent + earlier), as a change in per cent.

    >>> [_change(trend) for trend in (-1, -1 / 3, 0, 0.2, 1)]
    ['-100%', '-50%', '0%', '+50%', 'from none']
    """
    if trend >= 1:
        return "from none"
    change = (1 + trend) / (1 - trend) - 1
    return "0%" if math.isclose(change, 0, abs_tol=0.005) else f"{change:+,.0%}"


def _as_of_a_recipe(feature: Feature) -> Feature:
    known = LOG_FEATURES.get(feature.aggregate)
    if known is None:
        return Feature(column=replace(feature, table="", window=None).name, window=feature.window)
    return replace(known, column=known.column or feature.column, window=feature.window)


def _label(feature: Feature) -> str:
    if feature.aggregate == "distinct":
        return f"number of different {_subject(feature).removesuffix('s')}s"
    if feature.aggregate in ADJECTIVES:
        return f"{ADJECTIVES[feature.aggregate]} {_subject(feature)}"
    if feature.aggregate == "count_without":
        return f"number of {words(feature.table)} without {words(feature.column)}"
    return words(replace(feature, table=_singular(feature.table), window=None).name)


def _subject(feature: Feature) -> str:
    """What is aggregated, such as "payment amount"."""
    subject = words(f"{_singular(feature.table)} {feature.column}")
    return re.sub(" (on|at|date)$", "", subject) if feature.aggregate == "days_since" else subject


def _things(feature: Feature, count: int = 2) -> str:
    """A table's rows, or those of them that have some value: "tickets (topic billing)"."""
    noun = feature.table or feature.column
    noun = words(_singular(noun) if count == 1 else noun)
    return f"{noun} ({words(feature.column)})" if feature.table and feature.column else noun


def _singular(noun: str) -> str:
    return re.sub("(?<![su])s$", "", re.sub("ies$", "y", noun))
