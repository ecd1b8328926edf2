import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from churnflow.inspection.contributions import mean_move, to_all, to_likeliest
from churnflow.inspection.reasons import Reasons, Worth
from churnflow.inspection.remarks import Remarks
from churnflow.inspection.similarity import grouped
from churnflow.inspection.wording import Wording
from churnflow.model.profile import ColumnProfile
from tests.tables import churners, dataset, logins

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
    return risk.to_numpy()[:, None]


def reasons(predict, data=DATA, profiles=PROFILES, worth=None):
    found = to_likeliest(predict, data.X, profiles)
    return Reasons(data.schema, profiles).table(data.X, found, 3, worth)


def test_reasons_are_the_planted_causes_in_the_files_own_words():
    found = reasons(planted)
    monthly, complaining = DATA.X["contract"] == "monthly", DATA.X["complaints"] == 3
    assert set(map(tuple, found[monthly & complaining].to_numpy())) == {
        (
            "contract is monthly",
            "complaints is high at 3; typically 1",
            "",
        )
    }
    assert (found[~monthly & (DATA.X["complaints"] < 3)] == "").all(axis=None)


def test_with_many_classes_the_predicted_one_is_explained():
    @explainable
    def predict(X):
        return np.hstack([planted(X), (1 - planted(X)) * [0.8, 0.2]])

    found = to_likeliest(predict, DATA.X, PROFILES).by_column[
        DATA.schema.features.index("contract")
    ]
    assert (found[DATA.X["contract"] == "yearly"] > 0).all()


def test_drivers_are_the_planted_columns_and_no_others():
    moves = pd.Series(mean_move(to_all(planted, DATA.X, PROFILES)), DATA.X.columns)
    moves = moves.sort_values(ascending=False)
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

    found = reasons(twice, data, profiles)
    both = found[(data.X["contract"] == "monthly") & (data.X["complaints"] == 3)]
    assert both["reason_2"].str.startswith("complaints").all()
    assert (both["reason_3"] == "").all()


def test_a_high_value_comes_first_where_it_is_what_lifts_the_customer():
    monthly = DATA.X.index[(DATA.X["contract"] == "monthly") & (DATA.X["complaints"] == 0)]
    values = pd.Series(400.0, DATA.X.index)
    values[monthly[:2]] = 4000.0, 520.0
    found = reasons(planted, worth=Worth("AnnualFee", values, 400.0)).loc[monthly[:3]]
    assert found[["reason_1", "reason_2"]].to_numpy().tolist() == [
        ["worth more than most: annual fee is 4000; typically 400", "contract is monthly"],
        ["contract is monthly", "worth more than most: annual fee is 520; typically 400"],
        ["contract is monthly", ""],
    ]


def test_a_value_that_is_also_a_feature_is_said_once():
    worth = Worth("complaints", DATA.X["complaints"], 1.0)
    found = reasons(planted, worth=worth)[DATA.X["complaints"] >= 3]
    assert (found.map(lambda text: "complaints" in text).sum(axis=1) == 1).all()


def test_a_middling_number_is_a_reason_only_where_it_matters_much():
    @explainable
    def spiked(X):
        return planted(X) + 0.06 * X[["tenure"]].isin(range(28, 33)).to_numpy()

    found = reasons(spiked)[DATA.X["tenure"] == 30]
    is_alone = (DATA.X["contract"] != "monthly") & (DATA.X["complaints"] < 3)
    assert (found["reason_1"] == "tenure is 30").equals(is_alone[found.index])
    is_outweighed = (DATA.X["contract"] == "monthly")[found.index]
    assert not found["reason_2"][is_outweighed].str.startswith("tenure").any()


def test_what_nearly_everyone_has_is_no_reason():
    data = dataset(churners(500).assign(contract=["yearly"] * 50 + ["monthly"] * 450))
    found = reasons(planted, data, [ColumnProfile.of(x) for _, x in data.X.items()])
    assert not found.map(lambda text: "contract" in text).any(axis=None)


def test_a_date_is_said_as_it_stands_in_the_file():
    data = dataset(logins("2025-06-30"), as_of="2025-06-30")
    remarks = Remarks(Wording.of(data.schema)["last_login"], ColumnProfile.of(data.X["last_login"]))
    today = (pd.Timestamp("2025-06-30") - pd.Timestamp(0)).days
    assert remarks.on(74, today).startswith("last login is 2025-04-17; typically 2025-06-")


def remark(name, values, own):
    others = dict.fromkeys(["calls_days_since_first", "duration_since_first"], values[::-1])
    data = dataset(pd.DataFrame({name: values, **others, "churn": [0, 1] * 50}))
    return Remarks(Wording.of(data.schema)[name], ColumnProfile.of(data.X[name])).on(own)


@pytest.mark.parametrize(
    ("name", "usual", "own", "said"),
    [
        ("complaints_count_last_90_days", 0, 3, "3 complaints in 90 days; most customers have 0"),
        ("calls_type_bill_count", 0, 1, "1 call (type bill) in all; most customers have 0"),
        ("general_visits_last_30_days", 4, 0, "no visits in 30 days; most customers have 4"),
        ("general_visits_last_30_days", 0, 0, "no visits in 30 days"),
        ("duration_since_last", 12, 201, "last visit 7 months ago; typically 12 days ago"),
        ("calls_days_since_last", 12, np.nan, "no calls so far"),
        ("calls_count_trend_30_days", 0, -0.5, "calls over 30 days: down 70%; typically level"),
        ("calls_days_to_term_end", 180, 6, "term ends in 6 days; typically in 6 months"),
        ("Complain", 0, 1, "complain is 1; most customers have 0"),
        ("region_code", 2, 7, "region code is 7; most customers have 2"),
        ("login_count", 0, 1, "login count is 1; most customers have 0"),
    ],
)
def test_a_reason_is_compared_only_with_what_differs(name, usual, own, said):
    assert remark(name, [usual] * 70 + [usual + 1] * 30, own) == said


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (94.657, "monthly fee is high at 94.657; typically 49"),
        (12_345, "monthly fee is high at 12,345; typically 49"),
        (3, "monthly fee is low at 3; typically 49"),
        (49, "monthly fee is 49"),
        (53, "monthly fee is 53"),
    ],
)
def test_a_middling_number_is_neither_high_nor_low(own, said):
    assert remark("MonthlyFee", [each + 0.01 * (each % 2) for each in range(100)], own) == said
