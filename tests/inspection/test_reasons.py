import numpy as np
import pytest
from scipy.special import expit

from churnflow.inspection.reasons import drivers, effects, reasons
from churnflow.model.profile import ColumnProfile
from tests.tables import churners, dataset

DATA = dataset(churners(500))
PROFILES = [ColumnProfile.of(cells) for _, cells in DATA.X.items()]


def planted(X):
    risk = expit(2.0 * (X["contract"] == "monthly") + (X["complaints"] >= 3) - 3)
    return np.column_stack([1 - risk, risk])


def test_reasons_are_the_planted_causes_in_the_files_own_words():
    found = reasons(effects(planted, DATA.X, PROFILES, 1), DATA.X, DATA.schema.spell, 3)
    monthly, complaining = DATA.X["contract"] == "monthly", DATA.X["complaints"] == 3
    assert set(map(tuple, found[monthly & complaining].to_numpy())) == {
        ("contract = monthly", "complaints = 3", "")
    }
    assert (found[~monthly & (DATA.X["complaints"] < 3)] == "").all(axis=None)


def test_with_many_classes_the_predicted_one_is_explained():
    def predict(X):
        return planted(X)[:, [1, 0, 0]] * [1, 0.8, 0.2]

    found = effects(predict, DATA.X, PROFILES, None)[:, DATA.schema.features.index("contract")]
    assert (found[DATA.X["contract"] == "yearly"] > 0).all()


def test_drivers_are_the_planted_columns_and_no_others():
    moves = drivers(planted, DATA.X, seed=0)
    assert moves.index[:2].tolist() == ["contract", "complaints"]
    assert moves.iloc[2:].max() == pytest.approx(0)
