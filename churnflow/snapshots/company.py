"""A recipe's tables, read into the store and joined to the customers, with their labeller."""

from collections.abc import Collection
from typing import Any

import numpy as np

from churnflow.errors import InputError
from churnflow.io.headers import fold
from churnflow.options.snapshot import SnapshotOptions
from churnflow.progress import Progress
from churnflow.schema.dates import day_number, spell_date
from churnflow.snapshots.features.blocks import Block
from churnflow.snapshots.features.purchases import PurchaseBlock
from churnflow.snapshots.labels.base import Labeller
from churnflow.snapshots.labels.contracts import ContractLabeller
from churnflow.snapshots.labels.events import EventLabeller
from churnflow.snapshots.labels.purchases import PurchaseLabeller
from churnflow.snapshots.periods.coverage import feed_warnings, with_stated_end
from churnflow.snapshots.periods.cutoffs import LATE_DAYS, Period, first_named
from churnflow.snapshots.periods.span import Span
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.computed import Computed
from churnflow.snapshots.tables.customers import Customers
from churnflow.snapshots.tables.joins import Joiner
from churnflow.snapshots.tables.load import Limits, load_tables
from churnflow.snapshots.tables.store import Store


class Company:
    """All that can be done with a recipe's tables before the cutoffs are known."""

    def __init__(
        self,
        store: Store,
        recipe: Recipe,
        options: SnapshotOptions,
        progress: Progress,
        event_columns: Collection[str] | None = None,
    ) -> None:
        """With `event_columns`, the other columns of events are not read, and make no features."""
        until = day_number(options.until) if options.until else np.inf
        self.store, self.recipe = store, recipe
        self._limits = Limits(first_named(recipe, options), until, event_columns)
        loaded = load_tables(store, recipe, self._limits, progress)
        progress.begin("Joining the tables")
        self._joiner = Joiner(store, recipe, loaded)
        names = [name for name, table in recipe.tables.items() if not table.describes]
        others = [name for name in names if name != recipe.label.table]
        self.labeller = self._labeller(others, sum(each.rows for each in loaded.values()))
        self.customers = self.labeller.customers
        self.tables = [self._joiner.of_customers(name, self.customers.relation) for name in names]
        # These are the days before any filter, which may leave only rare rows of a busy table.
        days = {name: store.days(loaded[name].relation) for name in others}
        self._spans = {name: Span.of(each) for name, each in days.items() if len(each)}
        # A feed gets rows all the time. Contracts may start, and customers join, in seasons.
        self._feeds = {
            name: span
            for name, span in self._spans.items()
            if not (recipe.tables[name].is_contract or recipe.lists_customers(name))
        }

    def period(self) -> Period:
        """The days that the data covers."""
        period = self.labeller.period(list(self._spans.values()))
        return with_stated_end(period, self.recipe, self._limits.until)

    def check_survivors(self, period: Period) -> None:
        """Stop where a filter, or the export itself, has picked customers by their outcome."""
        lives, label = self.labeller.lives(period), self.recipe.label
        names = [table.name for table in self.tables if self._may_filter_by_outcome(table.name)]
        # The label's table comes last, as it inherits the rejections of the others.
        for name in sorted(names, key=lambda name: name == label.table):
            of_customers = name == label.table or self.recipe.lists_customers(name)
            lives.check_filter(self._joiner.whole(name).relation, name, of_customers)
        for table in self.tables:
            if not table.dated and table.fields:
                lives.check_absent(table.unfiltered, table.name)

    def check_up_to_date(self, period: Period) -> None:
        """A list as of the day on which the label's table stopped would call who has left since."""
        # A contract's own rows, such as its invoices, may be dated in advance.
        feeds = [name for name in self._feeds if not self.recipe.root_of(name).is_contract]
        if self.recipe.until or not feeds:
            return
        busiest = max(feeds, key=lambda name: self._feeds[name].lines)
        last = self._feeds[busiest].last
        if last > period.last + max(LATE_DAYS, period.longest_gap):
            raise InputError(
                f"Table {self.recipe.label.table!r} ends on {spell_date(period.last)}, but "
                f"{busiest!r} goes on until {spell_date(last)}. Bring it up to date, or give the "
                "last day of the data as `until` in the recipe."
            )

    def blocks(self, cutoffs: list[int]) -> list[Block | PurchaseBlock]:
        """The snapshot's features, as a block of columns for each table."""
        self.store.warnings += feed_warnings(self._feeds, cutoffs, self.recipe.until is not None)
        if self.recipe.is_single_log:
            anchor, tables = cutoffs[-1], []
        else:
            # The recipe's own first cutoff chooses the columns, so all its snapshots have the same.
            anchor, tables = int(min(self._limits.first_cutoff, cutoffs[0])), self.tables
        blocks = [Block(self.customers, table, anchor) for table in tables]
        if isinstance(self.labeller, PurchaseLabeller):
            return [PurchaseBlock(self.labeller.purchases, anchor), *blocks]
        return [*blocks]

    def account(self) -> list[dict[str, Any]]:
        """Each table's rows, and how many of them were not used."""
        return [
            {
                "table": name,
                "rows": table.rows,
                "orphans": self._joiner.orphans[name],
                "repeats": table.repeats + self._joiner.repeats[name],
                "filtered": self._joiner.filtered(name),
            }
            for name, table in self._joiner.loaded.items()
        ]

    def _labeller(self, others: list[str], rows: int) -> Labeller:
        recipe, table = self.recipe, self._joiner.joined(self.recipe.label.table)
        if not table.dated:
            raise InputError(f"The label's table {table.name!r} needs a `date`.")
        if recipe.label.kind == "event":
            joined = [self._joiner.joined(name) for name in others]
            return EventLabeller(self.store, table, joined, recipe, rows)
        labeller = ContractLabeller if recipe.label.kind == "contract" else PurchaseLabeller
        return labeller(Customers(self.store, table.relation, rows), table, recipe)

    def _may_filter_by_outcome(self, name: str) -> bool:
        """Whether a table's `where` reads a column that may have changed since a cutoff."""
        label, table = self.recipe.label, self.recipe.tables[name]
        if name == label.table and label.kind == "event":
            return False  # its rows are the outcome
        where = Computed(self.recipe, name).where
        fixed = {fold(column) for column in (table.date, *table.keep) if column}
        return where is not None and not set(map(fold, where.inputs)) <= fixed
