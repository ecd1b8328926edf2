import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from churnflow.inspection.reasons import drivers, effects, reasons
from churnflow.inspection.similarity import grouped
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile
from tests.tables import churners, dataset

DATA = dataset(churners(500))
PROFILES = [ColumnProfile.of(cells) for _, cells in DATA.X.items()]


def explainable(model):
    """`model`, which takes typical rows the slow way: a prediction for each column and value."""

    def predict(X, typical=None):
        if typical is None:
            return model(X)
        swapped = ([model(X.assign(**{name: value})) for value in typical[name]] for name in X)
        return np.concatenate([np.mean(each, axis=0) for each in swapped])

    return predict


@explainable
def planted(X):
    risk = expit(2.0 * (X["contract"] == "monthly") + (X["complaints"] >= 3) - 3)
    return np.column_stack([1 - risk, risk])


def test_reasons_are_the_planted_causes_in_the_files_own_words():
    found = reasons(effects(planted, DATA.X, PROFILES, 1), DATA.X, DATA.schema, PROFILES, 3)
    monthly, complaining = DATA.X["contract"] == "monthly", DATA.X["complaints"] == 3
    assert set(map(tuple, found[monthly & complaining].to_numpy())) == {
        (
            "contract is monthly; so it is for 33% of customers",
            "complaints is high at 3; typically 1",
            "",
        )
    }
    assert (found[~monthly & (DATA.X["complaints"] < 3)] == "").all(axis=None)


def test_with_many_classes_the_predicted_one_is_explained():
    @explainable
    def predict(X):
        return planted(X)[:, [1, 0, 0]] * [1, 0.8, 0.2]

    found = effects(predict, DATA.X, PROFILES, None)[:, DATA.schema.features.index("contract")]
    assert (found[DATA.X["contract"] == "yearly"] > 0).all()


def test_drivers_are_the_planted_columns_and_no_others():
    moves = drivers(planted, DATA.X, PROFILES, seed=0)
    assert moves.index[:2].tolist() == ["contract", "complaints"]
    assert moves.iloc[2:].max() == pytest.approx(0)


def test_near_duplicates_give_one_reason():
    table = churners(500)
    table.insert(1, "plan", table["contract"].map({"monthly": "M", "yearly": "Y"}))
    table.insert(1, "complaints_logged", 2 * table["complaints"] + 1)
    data = dataset(table)
    profiles = grouped([ColumnProfile.of(cells) for _, cells in data.X.items()], data)

    @explainable
    def twice(X):
        copy = X.assign(
            contract=X["plan"].map({"M": "monthly"}), complaints=X["complaints_logged"] // 2
        )
        return (planted(X) + planted(copy)) / 2

    found = reasons(effects(twice, data.X, profiles, 1), data.X, data.schema, profiles, 3)
    both = found[(data.X["contract"] == "monthly") & (data.X["complaints"] == 3)]
    assert both["reason_2"].str.startswith("complaints").all()
    assert (both["reason_3"] == "").all()


@pytest.mark.parametrize(
    ("name", "usual", "own", "said"),
    [
        ("complaints_count_last_90_days", 0, 3, "3 complaints in 90 days; most customers have 0"),
        ("calls_type_bill_count", 0, 1, "1 call (type bill) in all; most customers have 0"),
        ("general_visits_last_30_days", 4, 0, "no visits in 30 days; most customers have 4"),
        ("duration_since_last", 12, 201, "last visit 7 months ago; typically 12 days ago"),
        ("calls_days_since_last", 12, np.nan, "no calls so far; that is rare"),
        ("calls_count_trend_30_days", 0, -0.5, "calls in 30 days: down 70%; typically level"),
        ("plans_days_to_term_end", 180, 6, "term ends in 6 days; typically in 6 months"),
        ("fee", 70.351, 94.657, "fee is high at 95; most customers have 70"),
    ],
)
def test_a_reason_has_a_direction_and_a_comparison(name, usual, own, said):
    values = [usual] * 70 + [usual + 1] * 30
    data = dataset(
        pd.DataFrame({name: values, "calls_days_since_first": values[::-1], "churn": [0, 1] * 50})
    )
    assert Wording(data.schema, ColumnProfile.of(data.X[name]))(own) == said
