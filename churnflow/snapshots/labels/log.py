"""A log as the label's table: who is in a snapshot, what they bought, and what they did next."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from churnflow.errors import InputError, did_you_mean
from churnflow.notices import Notice
from churnflow.schema.dates import spell_date
from churnflow.schema.levels import level_key, level_spelling
from churnflow.snapshots.features.levels import leaders, running_counts, weekly_counts
from churnflow.snapshots.features.purchases import NO_CATEGORY, Lines, features_at
from churnflow.snapshots.labels import checks
from churnflow.snapshots.labels.base import Plan, Subject
from churnflow.snapshots.labels.purchases import labels_at
from churnflow.snapshots.labels.survivors import Lives
from churnflow.snapshots.periods.cutoffs import Period
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.store import Field, Table

LEADING_CATEGORIES = 20
MOST_CATEGORIES = 40
HEADINGS = {
    "no_customer": "id IS NULL",
    "no_date": "time IS NULL",
    "no_amount": "coalesce(amount, 0) = 0",
    "returns": "amount < 0",
    "purchases": "true",
}
"""Each line is counted once, under the first that fits it."""
OF_MONEY = r"^(general|order)_(\w+_)?spend|^general_(largest_visit|return)"


class Log(Subject):
    def __init__(self, customers: Customers, table: Table, recipe: Recipe) -> None:
        super().__init__(customers, table, recipe)
        self.categories, lines = self._typed_lines()
        self.purchases = self.store.create("VIEW", f"FROM {lines} WHERE heading = 'purchases'")
        found = self.store.frame(
            f"SELECT floor(time) AS day, heading, count(*) AS n FROM {lines} GROUP BY ALL"
        )
        self.counts = {name: int(found["n"][found["heading"] == name].sum()) for name in HEADINGS}
        if not self.counts["purchases"]:
            raise InputError(
                f"{table.name} has no line with a customer, a date and a positive amount. "
                "Check --id, --date and --amount."
            )
        self.span = Span.of(found.groupby("day")["n"].sum())
        self._days = np.sort(found["day"][found["heading"] == "purchases"].to_numpy(np.int64))
        self._rows_of = customers.arrange(
            lines, ["time", "-amount AS falling", "category"], "heading IN ('purchases', 'returns')"
        )
        self._usual_gaps: list[pd.Series] = []
        self._purchases: list[pd.Series] = []
        self._tracked = cache(self._tracked_categories)
        self.store.warnings += checks.stray_notes(self.store, table, self.span)

    def period(self, others: list[Span]) -> Period:
        first, last = max(self.span.first, self._days[0]), self.span.last
        aside = ", stray lines aside" if self._days[-1] > last else ""
        text = f"{self.table.name} runs from {spell_date(first)} to {spell_date(last)}{aside}"
        return Period(first, last, self.span.longest_gap, text, "nothing was bought", "the log")

    def lives(self, period: Period) -> Lives:
        lapse = float(self.recipe.horizon.after(period.last + 1, -1))
        return Lives.of(self.store, self.table.unfiltered, "time", lapse)

    def cohort(self, batch: range, plan: Plan) -> pd.DataFrame:
        """Those who bought lately, with the log's features."""
        rows = self._rows_of(batch).to_pandas()
        rows = rows.assign(
            day=np.floor(rows["time"]).astype(np.int32), amount=rows["falling"].abs()
        )
        columns, bought = ["customer", "day", "amount", "category"], rows["falling"] < 0
        lines = Lines(rows.loc[bought, columns], rows.loc[~bought, columns], self.categories)
        self._usual_gaps.append(lines.visits["gap"].groupby("customer").median().dropna())
        self._purchases.append(lines.visits["lines"].groupby("customer").sum())
        cohort = pd.concat(dict(self._parts(lines, plan)), names=["cutoff"])
        if "amount" not in self.table.roles:
            return cohort.drop(columns=cohort.filter(regex=OF_MONEY).columns)
        return cohort

    def warnings(self, plan: Plan, rates: pd.DataFrame | None) -> list[Notice]:
        busiest = pd.concat(self._purchases).sort_values(ascending=False)
        labelled = [] if rates is None else plan.cutoffs
        found = checks.gap_warnings(self._days, self.span, labelled, self.recipe.horizon)
        found += checks.shared_id_warnings(busiest, self.recipe.id)
        if rates is not None:
            found += checks.label_warnings(pd.concat(self._usual_gaps), rates, self.recipe.horizon)
        return found

    def _parts(self, lines: Lines, plan: Plan) -> Iterator[tuple[int, pd.DataFrame]]:
        tracked = self._tracked(plan.anchor) if self.categories else []
        for cutoff in plan.cutoffs:
            features = features_at(lines, cutoff, tracked)
            lapsed = features["duration_since_last"] > self._longest_idle(cutoff)
            self.count("lapsed", lapsed)
            features = features[~lapsed]
            labels = [labels_at(lines, cutoff, features, self.recipe)] if plan.labelled else []
            yield cutoff, pd.concat([features, *labels], axis="columns")

    def _longest_idle(self, cutoff: int) -> float:
        """Whoever bought nothing for a horizon has churned already, unless the label is `next`."""
        label = self.recipe.label
        if label.active or label.kind == "next":
            return label.active or np.inf
        return cutoff - float(self.recipe.horizon.after(cutoff, -1))

    def _typed_lines(self) -> tuple[list[str] | None, str]:
        """A negative quantity or a negative price marks a return, and so do both together."""
        columns = {role: self._column(role) for role in ("amount", "quantity", "category")}
        price, count = columns["amount"] or "1.0::DOUBLE", columns["quantity"] or "1"
        amount = f"if({price} < 0 OR {count} < 0, -1, 1) * abs({price} * {count})"
        names, category, join = None, str(NO_CATEGORY), ""
        if columns["category"]:
            names, codes = self._categories(self.table.roles["category"])
            category = f"coalesce(code, {NO_CATEGORY})"
            join = f"LEFT JOIN {codes} ON {columns['category']} = stored"
        cases = " ".join(f"WHEN {test} THEN '{heading}'" for heading, test in HEADINGS.items())
        return names, self.store.create(
            "VIEW",
            f"SELECT id, time, {amount} AS amount, {category} AS category, "
            f"CASE {cases} END AS heading FROM {self.table.relation} {join}",
        )

    def _column(self, role: str) -> str | None:
        name = getattr(self.recipe.label, role)
        if name and role not in self.table.roles:
            advice = did_you_mean(name, [field.name for field in self.table.fields])
            raise InputError(
                f"The label's {role}, {name!r}, is no column of table {self.table.name!r} or of a "
                f"lookup that describes it.{advice}"
            )
        return self.table.roles[role].column if name else None

    def _categories(self, field: Field) -> tuple[list[str], str]:
        """A category goes by its earliest spelling, which no later line can change."""
        values = self.store.frame(
            f"SELECT {field.column} AS stored, min(time) AS first_seen FROM {self.table.relation} "
            "WHERE stored IS NOT NULL GROUP BY stored"
        )
        texts = field.texts.by_code[values["stored"]]
        digits = self.recipe.label.category_digits
        values["spelling"] = [level_spelling(text)[:digits].strip() for text in texts]
        keys = values["spelling"].map(level_key)
        values["code"], _ = pd.factorize(keys.mask(keys == ""), sort=True)
        earliest = values[values["code"] >= 0].sort_values(["first_seen", "spelling"])
        codes = self.store.create("TABLE", "FROM codes", codes=pa.table(values[["stored", "code"]]))
        return earliest.groupby("code")["spelling"].first().tolist(), codes

    def _tracked_categories(self, day: int) -> list[int]:
        """The categories that get columns of their own: all that have been among the leaders."""
        weekly = weekly_counts(self.store, self.purchases, f"nullif(category, {NO_CATEGORY})", day)
        tracked: dict[int, None] = {}
        for _, _, counts in running_counts(weekly, weekly["code"].to_numpy(np.int64)):
            tracked |= dict.fromkeys(leaders(counts, LEADING_CATEGORIES).tolist())
        return sorted(list(tracked)[:MOST_CATEGORIES])
