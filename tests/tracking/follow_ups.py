"""A champion's months, for the tests of its trend."""

import pandas as pd

import churnflow
from tests.tables import after_calls, month, unlabelled
from tests.workspace import PLAIN, TERMS

ROWS = 800


def train(name, **options):
    table = pd.concat([month(number, ROWS) for number in (1, 2)], ignore_index=True)
    return churnflow.run(table, **PLAIN, **TERMS, name=name, **options)


def follow_up(model, number, shift=0.0, **options):
    """Write the list of a month, make its calls, and monitor it."""
    table = month(number, ROWS, shift)
    listed = churnflow.score(unlabelled(table), model=model, jobs=1, contacts="none", **options)
    return churnflow.monitor(listed.table, after_calls(table, listed.table, 0.4), contacts="none")
