"""A recipe's tables, read into the store and joined to the customers."""

from dataclasses import replace
from typing import Any

from churnflow.errors import InputError
from churnflow.features.blocks import Block
from churnflow.features.customers import Customers
from churnflow.features.cutoffs import Period, day_number
from churnflow.features.doubts import contract_warnings, coverage_warnings, undated_warnings
from churnflow.features.joins import Joiner
from churnflow.features.load import load_tables
from churnflow.features.log import Log
from churnflow.features.span import Span
from churnflow.features.store import Store
from churnflow.features.subscribers import Subscribers
from churnflow.options.recipe import Recipe
from churnflow.progress import Progress
from churnflow.schema.dates import spell_date


class Company:
    """A `bare` one is a single log, of which only the label's columns are read."""

    def __init__(
        self, store: Store, recipe: Recipe, first_cutoff: float, bare: bool, progress: Progress
    ) -> None:
        self.store, self.recipe, self.bare = store, recipe, bare
        loaded = load_tables(store, recipe, first_cutoff, bare, progress)
        progress.begin("Joining the tables")
        self._joiner = Joiner(store, recipe, loaded)
        labelled = self._joiner.joined(recipe.label.table)
        if not labelled.dated:
            raise InputError(f"The label's table {labelled.name!r} needs a `date`.")
        self.customers = Customers(
            store, labelled.relation, sum(each.rows for each in loaded.values())
        )
        subject = Subscribers if labelled.recipe.is_contract else Log
        self.subject: Subscribers | Log = subject(self.customers, labelled, recipe)
        names = [name for name, table in recipe.tables.items() if not table.describes]
        self._tables = [self._joiner.of_customers(name, self.customers.relation) for name in names]
        days = {name: store.days(loaded[name].relation) for name in names if name != labelled.name}
        self._spans = {name: Span.of(each) for name, each in days.items() if len(each)}

    def period(self) -> Period:
        period = self.subject.period(list(self._spans.values()))
        if self.recipe.until is None:
            return period
        last = day_number(self.recipe.until)
        text = f"The tables run from {spell_date(period.first)} `until` {spell_date(last)}"
        return replace(period, last=last, text=text)

    def blocks(self, cutoffs: list[int], anchor: int) -> list[Block]:
        """The columns of each table, chosen from its rows before `anchor`."""
        if self.bare:
            return []
        blocks = [Block(self.customers, table, anchor) for table in self._tables]
        self.store.warnings += undated_warnings(blocks)
        for block in blocks:
            if block.table.recipe.is_contract:
                self.store.warnings += contract_warnings(self.store, block.table)
            elif span := self._spans.get(block.table.name):
                self.store.warnings += coverage_warnings(block.table.name, span, cutoffs)
        return blocks

    def account(self) -> list[dict[str, Any]]:
        orphans, repeats = self._joiner.orphans, self._joiner.repeats
        return [
            {
                "table": name,
                "rows": table.rows,
                "orphans": orphans.get(name, 0),
                "repeats": repeats.get(name, 0),
            }
            for name, table in self._joiner.loaded.items()
        ]
