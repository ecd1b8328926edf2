"""A company's year through the Python functions, with the slips of a user in a hurry.

Whatever the slips, no control is called inside its window, nothing of the user's is lost, and a
campaign's figures are those of a plain count, or are refused.
"""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import churnflow
from churnflow.errors import InputError
from tests.tables import called, controls
from tests.workspace import PLAIN, TERMS

pytestmark = pytest.mark.integration

CUSTOMERS, SAVED, FIRST_MONTH = 3000, 0.4, 5
CHAMPION = "models:/churn@champion"


def day(month):
    return pd.Timestamp("2024-09-01") + pd.DateOffset(months=month - 1)


class Company:
    """Risk persists from month to month. A call keeps some from leaving while its window lasts."""

    def __init__(self, random, horizon):
        self.random, self.horizon = random, horizon
        self.traits = pd.DataFrame(random.normal(size=(CUSTOMERS, 3)), columns=["a", "b", "c"])
        self.exports, self.left_in, self.kept_until = {}, {}, {}

    def export(self, month):
        table = self.traits.round(3).reset_index(names="id").assign(cutoff=day(month))
        self.exports[month] = table.assign(id=table["id"].map("C{:05d}".format))
        return self.exports[month]

    def live(self, month, offered):
        ids, traits, random = self.exports[month]["id"], self.traits, self.random
        self.kept_until |= dict.fromkeys(offered, month + self.horizon)
        kept = (ids.map(self.kept_until) > month) & (random.random(CUSTOMERS) < SAVED)
        risk = expit(-3 + 0.7 * (month > 11) + traits.to_numpy() @ [1, 0.6, 0.6])
        leaves = np.asarray((random.random(CUSTOMERS) < risk) & ~kept)
        self.left_in |= dict.fromkeys(ids[leaves], month)
        new = pd.DataFrame(random.normal(size=(leaves.sum(), 3)), columns=traits.columns)
        traits = pd.concat([traits[~leaves], new.set_axis(new.index + traits.index.max() + 1)])
        self.traits = 0.8 * traits + 0.6 * random.normal(size=traits.shape)

    def labelled(self, months, horizon=None):
        def one(month):
            end, table = month + (horizon or self.horizon), self.exports[month]
            return table.assign(label_end=day(end), churn=table["id"].map(self.left_in) < end)

        return pd.concat(map(one, months), ignore_index=True)


class Analyst:
    def __init__(self, company, random):
        self.company, self.random, self.happened = company, random, Counter()
        self.lists, self.controls_until, self.offered = {}, {}, set()
        Path("notes.csv").write_text("id,note\nC00001,call after six\n")
        with closing(sqlite3.connect("crm.db")) as database:
            invoices = pd.DataFrame({"id": range(9), "cutoff": "2024-01-01", "model": "x"})
            invoices.to_sql("invoices", database, index=False)
        self.own = self.belongings()

    def belongings(self):
        with closing(sqlite3.connect("crm.db")) as database:
            return Path("notes.csv").read_text(), database.execute(
                "SELECT * FROM invoices"
            ).fetchall()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def attempt(self, name, command, *tables, **options):
        try:
            result = command(*tables, **options)
        except InputError:
            result = None
        self.happened[name, result is not None] += 1
        assert self.belongings() == self.own
        return result

    def score(self, month, of=None, **options):
        of = of or month
        table = self.company.exports[of]
        result = self.attempt("score", churnflow.score, table, model=CHAMPION, jobs=1, **options)
        if result is None:
            return
        listed = result.table
        assert not {id for id in called(listed) if self.controls_until.get(id, 0) > month}
        self.offered |= called(listed)
        if of == month and "control" in listed:
            self.controls_until |= dict.fromkeys(controls(listed), month + self.company.horizon)
            self.lists.setdefault(month, []).append(listed)

    def slip(self, month):
        some = self.company.exports[month][["id"]].sample(30, random_state=month)
        self.score(
            month,
            **self.pick(
                {},
                {"control": 0.5, "seed": 3},
                {"exclude": some, "output": "calls.csv"},
                {"top": 200, "value": 700},
                {"of": month - 1},
                {"output": "notes.csv"},
                {"output": "sqlite:///crm.db", "output_table": self.pick("invoices", "calls")},
            ),
        )

    def follow_up(self, month):
        """Of the list whose window has just closed."""
        company, lists = self.company, self.lists[month]
        wrong = [company.labelled([month - 1]), company.labelled([month], 3 - company.horizon)]
        outcomes = company.labelled(range(1, month + 1))
        for command in churnflow.monitor, churnflow.recalibrate:
            assert not self.attempt("misfit", command, lists[0], self.pick(*wrong))
        if told := self.attempt("monitor", churnflow.monitor, lists[0], outcomes):
            self.check(told.campaign, lists[:1], month)
            if told.advice == "recalibrate":
                assert churnflow.recalibrate(lists[0], outcomes).version
        own = company.labelled([month])
        if found := self.attempt("campaign", churnflow.campaign, own, target="churn"):
            self.check(found.fields, lists, month)

    def check(self, figures, lists, month):
        rows = pd.concat(lists).dropna(subset="value_if_saved").drop_duplicates("id", keep="last")
        churn = rows["id"].map(self.company.labelled([month]).set_index("id")["churn"])
        treated, lost = ~rows["control"], rows["value_if_saved"] * churn
        assert (figures["treated"], figures["controls"]) == (treated.sum(), (~treated).sum())
        if figures["finding"] == "not random":
            return
        costs = (rows["offer_cost"] * ~churn + rows["contact_cost"])[treated].sum()
        saved = (lost[~treated].mean() - lost[treated].mean()) * treated.sum()
        assert figures["effect"] == pytest.approx(churn[~treated].mean() - churn[treated].mean())
        assert figures["profit"] == pytest.approx(saved - costs)
        self.happened["counted"] += 1

    def retrain(self, last, horizon=None, **options):
        table = self.company.labelled(range(1, last + 1), horizon)
        result = churnflow.run(table, name="churn", **PLAIN, **options)
        self.happened["promoted"] += result.promoted
        return result


@pytest.mark.parametrize(("seed", "horizon"), [(0, 1), pytest.param(1, 2, marks=pytest.mark.slow)])
def test_a_year_of_slips_spoils_nothing(workspace, seed, horizon):
    random = np.random.default_rng(seed)
    analyst = Analyst(company := Company(random, horizon), random)
    for month in range(1, FIRST_MONTH + 12):
        company.export(month)
        analyst.offered, known = set(), month - horizon
        if month == FIRST_MONTH:
            analyst.retrain(known, drop="c", budget=6000, **TERMS)
        if known in analyst.lists and random.random() < 0.6:
            analyst.follow_up(known)
        if month >= FIRST_MONTH:
            analyst.score(month, control=analyst.pick(0.2, 0.4), output="calls.csv")
        if month == FIRST_MONTH + 4:
            assert not analyst.retrain(month - 2, horizon=3 - horizon).promoted
            analyst.retrain(known)
        for _ in range(random.integers(1, 4) if month >= FIRST_MONTH else 0):
            analyst.slip(month)
        company.live(month, analyst.offered)

    assert sorted(analyst.lists) == list(range(FIRST_MONTH, FIRST_MONTH + 12))
    assert max(len(called(listed)) for listed in analyst.lists[month]) <= 6000 // 17
    happened = analyst.happened
    assert happened["promoted"] == 2
    assert happened["score", False] >= 2
    assert happened["counted"] >= 8
