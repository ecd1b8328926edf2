"""A target that is an amount of money: telling it from classes, and what it must be like."""

import re

import numpy as np
import pandas as pd

from churnflow.arrays import Floats, Ints
from churnflow.data.leakage import SAMPLE_ROWS, LeakScore, leak_scores
from churnflow.data.targets import TargetColumn, read_classes
from churnflow.errors import InputError
from churnflow.io.limits import MAX_CLASSES, MIN_CLASS_ROWS
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.table_spec import TableSpec
from churnflow.schema.columns import numbers_of

MONEY = re.compile(r"(?i)spen[dt]|revenue|sales|amount|monetary|value|ltv|clv")

MOST_BANDS = 10
"""Whole numbers up to this may be the codes of a few bands, whatever the column is called."""

FEWEST_BUYERS = 50
"""A fifth of them is tested, and the others are shared out over five folds."""

MOST_BLANK = 0.01
"""More blanks than this, and no 0, are what a join leaves of customers without purchases."""

IN_STEP = 0.99
"""No column that is known beforehand has this rank correlation with what customers then spend."""


def is_spend(raw: RawTable, spec: TableSpec) -> bool:
    """Tell whether the target is beyond doubt an amount, and not a class that is a number."""
    if spec.positive or spec.classes or spec.owned or spec.treatment or spec.duration:
        return False
    try:
        values = pd.Series(numbers_of(raw, spec.target or "", spec)).dropna()
    except InputError:
        return False
    if MONEY.search(spec.target or ""):
        is_code = (values % 1 == 0) & (values.abs() <= MOST_BANDS)
        return bool(values.nunique() > 2 and not is_code.all())
    return bool(values.nunique() > MAX_CLASSES and values.mode().tolist() == [0])


def read_evident_target(raw: RawTable, spec: TableSpec) -> TargetColumn:
    """Read the target where no task is named."""
    return read_spend(raw, spec) if is_spend(raw, spec) else read_classes(raw, spec)


def read_spend(raw: RawTable, spec: TableSpec) -> TargetColumn:
    """Check that the target has amounts to learn from."""
    name = spec.target or ""
    if spec.positive or spec.classes or spec.owned:
        raise InputError(
            f"--positive, --classes and --owned are for classes, and {name!r} is taken as an"
            " amount. Omit them, or --task value."
        )
    amounts = numbers_of(raw, name, spec)
    if (negative := amounts < 0).any():
        cells = RawColumn(raw, name)
        raise InputError(
            f"{cells.cite(np.bincount(cells.codes, negative, len(cells.blank)) > 0)} is a negative"
            f" spend ({negative.sum():,} in all). Write 0 for a customer who returned more than"
            " they bought, as `snapshot --label spend` does."
        )
    if (buyers := int((amounts > 0).sum())) < FEWEST_BUYERS:
        raise InputError(
            f"{raw.name}: only {buyers} rows have a {name!r} above 0, and a model of spend needs"
            f" {FEWEST_BUYERS} buyers. Export more customers, or a longer horizon."
        )
    blank = np.isnan(amounts)
    if blank.mean() > MOST_BLANK and not (amounts == 0).any():
        raise InputError(
            f"{raw.name}: {name!r} is blank in {blank.sum():,} rows and never 0, so a blank may"
            " mean that nothing was spent. Write 0 there, or leave out the rows whose spend is"
            " unknown."
        )
    if np.nanmin(amounts) == np.nanmax(amounts):
        raise InputError(f"{raw.name}: the target {name!r} needs amounts that differ.")
    return TargetColumn(raw)


def amount_leak_scores(
    X: pd.DataFrame,
    amounts: Floats,
    groups: Ints | None,
    customers: Ints | None,
    times: Floats | None,
) -> dict[str, LeakScore]:
    """Try each column alone: on who spends nothing, and on the order of all the amounts.

    A fee may well tell what those who stay will pay, so to foretell the buyers' amounts is no leak.
    """
    left = (amounts <= 0).astype(np.int64)
    has_both = np.bincount(left, minlength=2).min() >= MIN_CLASS_ROWS
    scores = leak_scores(X, left, groups, customers, times) if has_both else {}
    rows = np.random.default_rng(0).permutation(len(X))[:SAMPLE_ROWS]
    places = pd.Series(amounts[rows]).rank()
    for name, column in X.select_dtypes("number").items():
        ranks = pd.Series(column.to_numpy()[rows]).rank(na_option="top")
        if ranks.nunique() > 1 and abs(ranks.corr(places)) >= IN_STEP:
            scores[name] = LeakScore(auc=1.0, best_class_auc=1.0, certainty=1.0, partial=None)
    return scores
