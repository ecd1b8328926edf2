from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from churnflow.data.segments import segments_of
from churnflow.evaluation.holdout_scores import HoldoutEvaluation
from churnflow.evaluation.scoring import ScoredRows
from churnflow.inspection.dominance import dominance
from churnflow.inspection.segments import Segments
from churnflow.io.table import RawTable
from churnflow.options.files import FileOptions
from churnflow.target import Target
from churnflow.tasks import CHURN
from tests.tables import dataset

RANDOM = np.random.default_rng(0)
REGION, SIGNAL = RANDOM.choice(["North", "South", "West"], 6000), RANDOM.normal(size=6000)


def scored(log_odds, truth=None):
    y = np.random.default_rng(1).random(6000) < expit(log_odds if truth is None else truth)
    return ScoredRows(Target(y.astype(int)), expit(log_odds), 0.2)


def by_region(rows, called=None):
    return Segments(CHURN, rows, {"region": pd.Categorical(REGION)}, called)


def test_a_weak_segment_is_named_with_its_own_figures():
    rows = scored(1.5 * SIGNAL - 2, 1.5 * SIGNAL * (REGION != "South") - 2)
    segments, south = by_region(rows, rows.scores > 0.5), REGION == "South"
    table = segments.table.set_index("value")
    assert table["weaker"].tolist() == [False, True, False]
    assert "weaker where region is South" in segments.sentence
    expected = {
        "rows": south.sum(),
        "auc": roc_auc_score(rows.y[south], rows.scores[south]),
        "churn_rate": rows.y[south].mean(),
        "predicted_rate": rows.scores[south].mean(),
        "share_of_calls": south[rows.scores > 0.5].mean(),
    }
    assert table.loc["South", list(expected)].to_dict() == pytest.approx(expected)


def test_segments_that_differ_only_in_their_rate_are_not_weak():
    rows = scored(0.7 * SIGNAL + 4 * (REGION == "West") - 3)
    segments = by_region(rows)
    assert segments.table["auc"].max() < roc_auc_score(rows.y, rows.scores) - 0.1
    assert "not shown to be weaker" in segments.sentence


def test_under_a_base_rate_the_segments_rates_add_up_to_it():
    table = by_region(replace(scored(SIGNAL + (REGION == "West")), base_rate=0.05)).table
    assert table["churn_rate"].min() < 0.05 < table["churn_rate"].max() < 0.12
    assert (table["churn_rate_low"] < table["churn_rate"]).all()


def test_numbers_make_bands_and_rare_values_are_not_shown():
    cells = {"age": [*range(100), *[None] * 9], "who": ["a", " A"] * 54 + ["ann@example.com"]}
    raw = RawTable.from_frame(pd.DataFrame(cells))
    columns = {name: segments_of(raw, name, FileOptions()) for name in cells}
    rows = ScoredRows(Target(np.arange(109) % 2), RANDOM.random(109), 0.5)
    table = Segments(CHURN, rows, columns).table
    assert table["value"].str.lower().tolist() == [
        *("up to 19", "20 to 39", "40 to 59", "60 to 79", "from 80", "(blank)", "a", "(other)")
    ]
    assert table["rows"].tolist() == [20] * 5 + [9, 108, 1]


@pytest.mark.parametrize("carried", [True, False])
def test_a_column_that_carries_the_model_is_named_with_the_auc_within(carried):
    days, other = RANDOM.integers(300, size=6000), RANDOM.normal(size=6000)
    rows = scored(SIGNAL + (np.where(days < 30, -1, -7) if carried else other - 2))
    frame = pd.DataFrame({"days": days, "signal": SIGNAL, "other": other, "churn": rows.y})
    data = dataset(frame, id=None, keep=["days"])
    found = dominance(data, data, HoldoutEvaluation(CHURN, rows))
    assert bool(found) == carried
    if carried:
        assert "(days is at most 29)" in found.sentence
        within = roc_auc_score(rows.y[days < 30], rows.scores[days < 30])
        assert found.figures["auc_within"] == pytest.approx(within)


def test_the_column_that_carries_the_model_is_found_where_churners_are_rare():
    random, y = np.random.default_rng(0), (np.arange(300_000) < 60).astype(int)
    days, signal = random.integers(300, size=len(y)), random.normal(size=len(y))
    days[y == 1] %= 30
    frame = pd.DataFrame({"days": days, "signal": signal, "churn": y})
    data = dataset(frame, id=None, keep=["days"])
    rows = ScoredRows(data.target, expit(signal - np.where(days < 30, 6, 12)), y.mean())
    assert "(days is at most 29)" in dominance(data, data, HoldoutEvaluation(CHURN, rows)).sentence


def test_whole_numbers_are_in_the_order_of_numbers():
    raw = RawTable.from_frame(pd.DataFrame({"products": [10, 2, 1, 12, -3] * 8}))
    segments = segments_of(raw, "products", FileOptions())
    assert list(segments.categories) == ["-3", "1", "2", "10", "12", "(blank)"]
