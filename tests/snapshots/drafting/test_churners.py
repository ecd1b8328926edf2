"""An unedited draft gives the churners that a plain loop finds in the business's true history."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
import yaml

import churnflow
from churnflow.snapshots.drafting.questions import OpenQuestionError
from tests.snapshots.drafting import schemas
from tests.snapshots.drafting.business import churners, churners_in
from tests.snapshots.drafting.layouts import export

SYSTEMS = "stripe recurly zuora recharge cashier lago kkbox chargebee frisbii woocommerce"


def drafted(folder, **options):
    return yaml.safe_load(churnflow.snapshot(folder, **options).recipe)


def check_churners(recipe, subscriptions):
    cutoffs, found = churners_in(churnflow.snapshot(recipe=recipe).table)
    assert found == churners(subscriptions, cutoffs)
    assert len(found) > 30
    assert cutoffs[-1] == date(2024, 11, 1)


def check_export(made, folder):
    """Whether the draft had to ask. It may only where nothing shows what a cancellation means."""
    try:
        recipe, choices = drafted(made.write(folder)), set()
    except OpenQuestionError as question:
        choices = set(question.choices)
    if asked := bool(choices):
        assert (made.habits["ends"], made.habits["visits"]) == ("period", False)
        assert choices == {made.names["notice"], made.names["period_end"]}
        recipe = drafted(folder, answer=f"end={made.names['period_end']}")
    check_churners(recipe, made.subscriptions)
    return asked


def test_an_export_with_every_habit(tmp_path):
    habits = {"trials": "plan", "ends": "notice", "pauses": "rows", "versions": "synced"}
    assert not check_export(export(100, **habits, dates="unix", deleted=True), tmp_path)


@pytest.mark.integration
@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 100), marks=pytest.mark.slow)])
def test_many_exports_of_which_at_most_a_fifth_need_an_answer(seeds, tmp_path):
    asked = [check_export(export(seed), tmp_path / str(seed)) for seed in seeds]
    assert sum(asked) <= len(asked) / 5


@pytest.mark.integration
@pytest.mark.parametrize("name", SYSTEMS.split())
def test_the_tables_of_a_real_system(name, tmp_path):
    system = getattr(schemas, name)()
    check_churners(drafted(system.write(tmp_path)), system.subscriptions)


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(2))
def test_nothing_from_the_day_of_until_changes_anything(seed, tmp_path):
    until = date(2024, 8, 10)
    made = export(seed, ends=["plain", "notice"][seed % 2], visits=True)
    recipe = drafted(made.write(tmp_path / "whole"))
    cut = {name: _as_it_stood(table, until) for name, table in made.tables.items()}
    earlier = recipe | {"source": str(replace(made, tables=cut).write(tmp_path / "cut"))}
    tables = [churnflow.snapshot(recipe=each, until=until).table for each in (recipe, earlier)]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["churn"].sum() > 10


def _as_it_stood(table, until):
    def is_later(column):
        return table[column].map(lambda day: isinstance(day, date) and day >= until)

    for column in {"end", "notice"} & set(table):
        table = table.assign(**{column: table[column].mask(is_later(column), None)})
    for column in {"start", "day"} & set(table):
        table = table[~is_later(column)]
    return table
